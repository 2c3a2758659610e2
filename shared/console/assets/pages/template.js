/** @import { Template, Visit } from "../../types.js" */
/** @import { Feed } from "../feeds.js" */
import { canBeId, get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../parts/action.js";
import { card, columns, empty, entries, heading, theirs } from "../parts/basics.js";
import { variablesField } from "../parts/fields.js";
import { previewTemplate } from "../parts/preview.js";
import { region, unlessMissing } from "../parts/region.js";

const noSuchTemplate = () => card("No such template", empty(h("a", { href: "#/templates" }, "See all templates")));

/** @param {Template} template */
function languages({ locales, fallback }) {
  const listed = Object.entries(locales).map(([locale, { title, body }]) => ({
    name: locale,
    mark: locale === fallback && /** @type {const} */ ({ label: "Fallback", tone: "quiet" }),
    lines: [title, body].map((source) => source && h("code", {}, theirs(source))),
  }));
  return entries(listed, "");
}

/** @param {string} url */
function previewForm(url) {
  const variables = variablesField();
  const shown = h("div", { class: "region" });
  const work = async () => {
    fill(shown);
    fill(shown, await previewTemplate(await get(url), variables.read()));
    return "";
  };
  return card("Preview", h("div", { class: "fields" }, variables.element, action("Preview", work), shown));
}

/** @param {Visit} visit */
export default function template({ id, reach, feeds }) {
  if (!canBeId(id)) return [heading(theirs(id)), noSuchTemplate()];
  const url = path`/v1/templates/${id}`;
  /** @type {Feed<Template>} */
  const feed = feeds.addSubject("the template", () => get(url));
  const source = card("Languages", region(feed, languages));
  // A preview is a POST, which a key that only reads cannot make.
  const content = reach.mayChange.reminders ? columns(source, previewForm(url)) : source;
  return [heading(theirs(id), "A template."), unlessMissing(feed, content, noSuchTemplate)];
}
