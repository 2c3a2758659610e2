/** @import { Push, Visit } from "../../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, heading } from "../parts/basics.js";
import { notification } from "../parts/preview.js";
import { region } from "../parts/region.js";
import { clockWithSeconds } from "../time.js";
import { PROVIDERS } from "../words/deliveries.js";

/** @param {Push} push */
function received({ at, provider, token, title, body }) {
  const time = h("time", { datetime: at, title: at }, clockWithSeconds(at));
  return notification({ title, body }, time, [`${PROVIDERS[provider]} `, h("code", {}, token)]);
}

/** @param {Visit} visit */
export default function phone({ feeds }) {
  /** @type {() => Promise<{ items: Push[] }>} */
  const load = () => get("/dev/inbox");
  const inbox = region(
    feeds.add("the pushes", load, () => true),
    ({ items }) =>
      items.length ? h("ol", {}, items.map(received)) : empty("No pushes yet. A user's page can send a test push."),
  );
  return [
    heading("Fake phone", "What the built-in push services have delivered since they started, to any device."),
    h("section", { class: "phone", "aria-label": "Inbox", tabindex: 0 }, inbox),
  ];
}
