/** @import { Broadcast, Status, Visit } from "../../types.js" */
/** @import { Feed } from "../feeds.js" */
import { canBeId, change, get, path } from "../api.js";
import { h } from "../dom.js";
import { action } from "../parts/action.js";
import { badge, card, columns, empty, facts, heading } from "../parts/basics.js";
import { lockScreen, notification } from "../parts/preview.js";
import { live, region, unlessMissing } from "../parts/region.js";
import { shares } from "../parts/shares.js";
import { browserZone, dayAndClock, now } from "../time.js";
import { BROADCAST_STATES, describeAudience } from "../words/broadcasts.js";
import { STATUSES } from "../words/deliveries.js";

const noSuchBroadcast = () => card("No such broadcast", empty(h("a", { href: "#/broadcasts" }, "See all broadcasts")));

const isOpen = (/** @type {Broadcast} */ { state }) => state === "scheduled" || state === "sending";

/** @param {Broadcast} broadcast */
function progress({ counts }) {
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES));
  const parts = statuses.map((status) => ({ ...STATUSES[status], count: counts[status] ?? 0 }));
  return parts.some(({ count }) => count) ? shares(parts) : empty("No delivery has ended.");
}

/** @param {Broadcast} broadcast */
function details({ state, audience, category, send_at, updated_by }) {
  return facts({
    State: badge(BROADCAST_STATES[state]),
    To: describeAudience(audience),
    Category: category,
    Starts: dayAndClock(send_at),
    By: updated_by,
  });
}

/** @param {Broadcast} broadcast */
function wording({ title, body, template, category }) {
  if (template) return h("p", {}, h("a", { href: path`#/templates/${template}` }, `Template ${template}`));
  return lockScreen(notification({ title: title ?? "", body: body ?? "" }, category));
}

/** @param {Visit} visit */
export default function broadcast({ id, reach, feeds }) {
  if (!canBeId(id)) return [heading("Broadcast"), noSuchBroadcast()];
  const url = path`/v1/broadcasts/${id}`;
  const isBusy = (/** @type {Broadcast} */ one) => isOpen(one) && Date.parse(one.send_at) < now() + 60_000;
  /** @type {Feed<Broadcast>} */
  const feed = feeds.addSubject("the broadcast", () => get(url), isBusy);
  const cancel = action("Cancel the broadcast", async () => {
    if (confirm("Cancel this broadcast? What has left cannot be called back.")) {
      await change("POST", `${url}/cancel`).finally(() => feeds.hurry());
    }
    return "";
  });
  const tools = reach.mayChange.reminders && live([feed], () => feed.value && isOpen(feed.value) && cancel);
  const content = columns(card("Deliveries so far", region(feed, progress)), [
    card("Details", region(feed, details)),
    card("Text", region(feed, wording)),
  ]);
  return [heading("Broadcast", `Times are in ${browserZone()}.`, tools), unlessMissing(feed, content, noSuchBroadcast)];
}
