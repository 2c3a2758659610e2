/** @import { Broadcast, Child, NewBroadcast, Template, Visit } from "../../types.js" */
/** @import { Feed, Feeds } from "../feeds.js" */
import { change, get, getAll, newId, path, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../parts/action.js";
import { card, columns, counted, empty, heading, note } from "../parts/basics.js";
import { categoryChoice, field, offer, variablesField } from "../parts/fields.js";
import { lockScreen, notification, previewTemplate } from "../parts/preview.js";
import { browserZone, dayAndClock, now } from "../time.js";

/**
 * The form, and a function that reads the request from it.
 * @param {Feeds} feeds
 */
function broadcastForm(feeds) {
  const audience = h(
    "select",
    {},
    h("option", { value: "tag" }, "Users with a tag"),
    h("option", { value: "all" }, "Everyone"),
  );
  const tag = h("input", { required: true, autocapitalize: "off", spellcheck: "false" });
  const category = categoryChoice(feeds);
  const template = h("select", {}, h("option", { value: "" }, "None: write the text here"));
  /** @type {Feed<Template[]>} */
  const templates = feeds.add("the templates", () => getAll("/v1/templates"));
  templates.listen(() => offer(template, templates.value?.flatMap(({ id }) => id ?? []) ?? []));
  const [title, body, url] = [h("input", {}), h("textarea", { rows: 3 }), h("input", { autocapitalize: "off" })];
  const variables = variablesField();
  const start = h("input", { type: "datetime-local" });

  const [tagField, textFields] = [field("Tag", tag), [field("Title", title), field("Body", body)]];
  const form = h(
    "form",
    { class: "fields" },
    [field("Audience", audience), tagField, field("Category", category), field("Template", template)],
    [
      textFields,
      variables.element,
      field("Link (optional)", url),
      field(`Start, in ${browserZone()} (optional)`, start),
    ],
  );
  const showWhatApplies = () => {
    tagField.hidden = tag.disabled = audience.value === "all";
    for (const text of textFields) text.hidden = Boolean(template.value);
    variables.element.hidden = !template.value;
  };
  form.addEventListener("input", showWhatApplies);
  showWhatApplies();

  /** @returns {NewBroadcast} */
  const read = () => ({
    audience: audience.value === "all" ? { all: true } : { tag: tag.value.trim() },
    category: category.value,
    ...(template.value
      ? { template: template.value, vars: variables.read() }
      : { title: title.value || undefined, body: body.value || undefined }),
    url: url.value.trim() || undefined,
    send_at: start.value ? new Date(start.value).toISOString() : undefined,
  });
  return { form, read };
}

/** @typedef {{ recipients: number, template?: Template }} Outlook */

/**
 * What the request would do now. Both parts can change while the form does not.
 * @param {NewBroadcast} request
 * @returns {Promise<Outlook>}
 */
async function outlookOf(request) {
  if (request.send_at && Date.parse(request.send_at) < now())
    throw new Error("The start is in the past. Leave it empty to send now.");
  /** @type {{ recipients: number }} */
  const { recipients } = await change("POST", "/v1/broadcasts", { ...request, dry_run: true });
  return { recipients, template: request.template ? await get(path`/v1/templates/${request.template}`) : undefined };
}

/** @param {unknown} error */
function explainFailedSend(error) {
  if (error instanceof Refusal && error.status < 500) return error;
  return new Error(
    "The stack did not answer, so it may have been sent. Sending it again from here, unchanged, is safe.",
  );
}

/**
 * @param {NewBroadcast} request
 * @param {Outlook} outlook
 */
async function preview({ vars, title, body, category }, { template }) {
  if (template) return previewTemplate(template, vars ?? {});
  return lockScreen(notification({ title: title ?? "", body: body ?? "" }, category));
}

/** @param {Visit} visit */
export default function compose({ reach, feeds }) {
  if (!reach.mayChange.reminders) return [heading("New broadcast"), empty("This key cannot send a broadcast.")];
  const { form, read } = broadcastForm(feeds);
  const reviewed = h("div", { class: "region" });
  const verdict = h("span", {});
  /** One key until a broadcast is made, so that another try after a lost answer makes no second one. */
  let attempt = newId();
  let edits = 0;
  const forgetReview = () => {
    edits += 1;
    fill(verdict);
    fill(reviewed, empty("Review the broadcast to see it, and how many it goes to."));
  };
  form.addEventListener("input", forgetReview);
  forgetReview();

  /** @type {(request: NewBroadcast, outlook: Outlook) => Child} */
  const sendAction = (request, outlook) =>
    action(`Send to ${counted(outlook.recipients, "user")}`, async () => {
      if (JSON.stringify(await outlookOf(request)) !== JSON.stringify(outlook))
        throw new Error("The audience or the template has changed. Review it again.");
      const when = request.send_at ? `on ${dayAndClock(request.send_at)}, or to as many as there are then` : "now";
      if (!confirm(`Send this to ${counted(outlook.recipients, "user")} ${when}? What has left cannot be called back.`))
        return "";
      /** @type {Broadcast} */
      const { id } = await change("POST", "/v1/broadcasts", request, { "idempotency-key": attempt }).catch((error) => {
        throw explainFailedSend(error);
      });
      attempt = newId();
      forgetReview();
      location.hash = path`#/broadcasts/${id}`;
      return "";
    });

  const review = async () => {
    if (!form.reportValidity()) return "";
    const [request, editsBefore] = [read(), edits];
    const outlook = await outlookOf(request);
    const shown = await preview(request, outlook);
    if (edits !== editsBefore) return "It was edited meanwhile. Review it again.";
    const caveat = note("The count includes users who have no device, or have muted the category.");
    fill(reviewed, shown, caveat, sendAction(request, outlook));
    fill(verdict, `It goes to ${counted(outlook.recipients, "user")}. Nothing is sent yet.`);
    return verdict;
  };
  form.append(action("Review", review, { isPrimary: false }));
  return [
    heading("New broadcast", "Each user gets it once, by their own wishes and language."),
    columns(card("Message", form), card("Preview", reviewed)),
  ];
}
