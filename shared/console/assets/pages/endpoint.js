/** @import { Endpoint, FailedEvent, Reach, Visit } from "../../types.js" */
/** @import { Feed } from "../feeds.js" */
import { canBeId, change, get, path, send } from "../api.js";
import { h } from "../dom.js";
import { action } from "../parts/action.js";
import { badge, card, columns, counted, empty, facts, heading, theirs } from "../parts/basics.js";
import { endpointHost, endpointMark, failingNotice } from "../parts/endpoints.js";
import { pagedList } from "../parts/paged.js";
import { live, region, unlessMissing } from "../parts/region.js";
import { timeline } from "../parts/timeline.js";
import { browserZone, dayAndClock } from "../time.js";

const MARKS = /** @type {const} */ ({
  retried: { label: "Will retry", tone: "wait" },
  givenUp: { label: "Given up", tone: "bad" },
});

const noSuchEndpoint = () => card("No such endpoint", empty(h("a", { href: "#/endpoints" }, "See all endpoints")));

/**
 * A key needs the scope of each half whose events the endpoint takes.
 * @param {Endpoint} endpoint
 * @param {Reach} reach
 */
const mayUse = ({ events }, { mayChange: { reminders, teams } }) =>
  events.every((pattern) => (pattern === "*" ? reminders && teams : /^teams?\./.test(pattern) ? teams : reminders));

/** @param {Endpoint} endpoint */
function details(endpoint) {
  return facts({
    State: badge(endpointMark(endpoint)),
    Host: endpointHost(endpoint),
    Events: endpoint.events.join(", "),
    Format: endpoint.format === "teams" ? "A card for Teams" : "JSON",
    "Saved by": endpoint.updated_by,
  });
}

/** @param {FailedEvent[]} failures */
function failureList(failures) {
  const moments = failures.map(({ id, type, timestamp, attempts, error, next_attempt_at: next }) => ({
    at: timestamp,
    name: type,
    mark: next ? MARKS.retried : MARKS.givenUp,
    text: theirs(error),
    lines: [[counted(attempts, "attempt"), next && `, the next at ${dayAndClock(next)}`], h("code", {}, id)],
  }));
  return timeline(moments, "No event is waiting after a failure.");
}

/** @param {Visit} visit */
export default function endpoint({ id, reach, feeds }) {
  if (!canBeId(id)) return [heading(theirs(id)), noSuchEndpoint()];
  const url = path`/v1/endpoints/${id}`;
  /** @type {Feed<Endpoint>} */
  const feed = feeds.addSubject("the endpoint", () => get(url));
  const failures = pagedList(feeds, { name: "the failures", url: `${url}/failures`, size: 25 });

  const sendTest = async () => {
    /** @type {{ error: string | null }} */
    const { error } = await change("POST", `${url}/test`);
    return error ? h("span", { class: "error" }, `The test failed: ${error}`) : "The endpoint took the test event.";
  };
  const test = action("Send a test event", sendTest, { isPrimary: false });
  const replay = action("Replay the failures", async () => {
    await send(`${url}/replay`, { method: "POST" });
    failures.rewind();
    feeds.hurry();
    return "The replay has started.";
  });
  const tools = live(
    [feed],
    () => feed.value && !feed.isMissing && mayUse(feed.value, reach) && h("div", { class: "tools" }, test, replay),
  );
  const content = [
    live([feed], () => feed.value && failingNotice(feed.value)),
    columns(card("Failures", failures.view(failureList)), card("Details", region(feed, details))),
  ];
  return [
    heading(theirs(id), `An endpoint. Times are in ${browserZone()}.`, tools),
    unlessMissing(feed, content, noSuchEndpoint),
  ];
}
