/** @import { Push, Visit } from "../../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, heading, note, theirs } from "../parts/basics.js";
import { region } from "../parts/region.js";
import { clockWithSeconds } from "../time.js";
import { PROVIDERS } from "../words/deliveries.js";

/** @param {Push} push */
function notification({ at, provider, token, title, body }) {
  const time = h("time", { datetime: at, title: at }, clockWithSeconds(at));
  const top = h("div", { class: "line" }, h("strong", {}, theirs(title)), time);
  return h(
    "li",
    { class: "card" },
    top,
    h("p", {}, theirs(body)),
    note(`${PROVIDERS[provider]} `, h("code", {}, token)),
  );
}

/** @param {Visit} visit */
export default function phone({ feeds }) {
  /** @type {() => Promise<{ items: Push[] }>} */
  const load = () => get("/dev/inbox");
  const inbox = region(
    feeds.add("the pushes", load, () => true),
    ({ items }) =>
      items.length ? h("ol", {}, items.map(notification)) : empty("No pushes yet. A user's page can send a test push."),
  );
  return [
    heading("Fake phone", "What the built-in push services have delivered since they started, to any device."),
    h("section", { class: "phone", "aria-label": "Inbox", tabindex: 0 }, inbox),
  ];
}
