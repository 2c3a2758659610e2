/** @import { Broadcast, Visit } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { badge, card, empty, heading, note, table, theirs } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { browserZone, dayAndClock } from "../time.js";
import { BROADCAST_STATES, broadcastName, describeAudience } from "../words/broadcasts.js";

/** @param {Broadcast[]} broadcasts */
function rows(broadcasts) {
  if (!broadcasts.length) return empty("No broadcast has been sent or scheduled.");
  return table(broadcasts, {
    Starts: ({ send_at }) => h("time", { datetime: send_at }, dayAndClock(send_at)),
    State: ({ state }) => badge(BROADCAST_STATES[state]),
    To: ({ audience, counts }) => [describeAudience(audience), note(counts.success ?? 0, " sent")],
    Text: (broadcast) => h("a", { href: path`#/broadcasts/${broadcast.id}` }, theirs(broadcastName(broadcast))),
  });
}

/** @param {Visit} visit */
export default function broadcasts({ reach, feeds }) {
  const isBusy = (/** @type {Broadcast[]} */ all) => all.some(({ state }) => state === "sending");
  const list = pagedList(feeds, { name: "the broadcasts", url: "/v1/broadcasts", size: 25, isBusy });
  const compose = reach.mayChange.reminders && h("a", { class: "button", href: "#/compose" }, "New broadcast");
  return [
    heading("Broadcasts", `One push to everyone or to a tag. Times are in ${browserZone()}.`, compose),
    card("Latest first", list.view(rows)),
  ];
}
