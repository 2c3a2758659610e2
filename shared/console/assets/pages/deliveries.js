/** @import { Delivery, Visit } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { badge, card, empty, filter, heading, note, table, theirs } from "../parts/basics.js";
import { loadStats, loadWaiting } from "../parts/counts.js";
import { pagedList } from "../parts/paged.js";
import { browserZone, dayAndClock, lastHours } from "../time.js";
import { explain, markOf, STATUSES } from "../words/deliveries.js";

const UNSUCCESSFUL = /** @type {const} */ (["failed", "is_missed", "unknown", "pending", "skipped"]);

/** @param {Delivery[]} deliveries */
function rows(deliveries) {
  if (!deliveries.length) return empty("No delivery matches in this period.");
  return table(deliveries, {
    Due: ({ due_at }) => h("time", { datetime: due_at, title: due_at }, dayAndClock(due_at)),
    Status: (delivery) => badge(markOf(delivery)),
    User: ({ user }) => h("a", { href: path`#/users/${user}` }, theirs(user)),
    Reminder: ({ reminder, category }) => [reminder ?? "One-off", reminder !== category && note(category)],
    Why: (delivery) => explain(delivery),
  });
}

/**
 * Null if too many are waiting to count them.
 * @param {(typeof UNSUCCESSFUL)[number][]} statuses
 * @param {number} hours
 */
async function loadTotal(statuses, hours) {
  const ended = statuses.filter((status) => status !== "pending");
  const [{ stats }, waiting] = await Promise.all([
    loadStats(hours),
    statuses.includes("pending") ? loadWaiting(hours) : undefined,
  ]);
  if (waiting?.areMore) return null;
  return ended.reduce((sum, status) => sum + stats.total[status], waiting?.deliveries.length ?? 0);
}

/** @param {Visit} visit */
export default function deliveries({ query, feeds }) {
  /** @type {[string, string][]} */
  const statuses = UNSUCCESSFUL.map((status) => [status, STATUSES[status].label]);
  const status = filter("Status", query, "status", [["", "All"], ...statuses]);
  const period = filter("Period", query, "hours", [
    ["24", "24 hours"],
    ["72", "3 days"],
    ["168", "7 days"],
    ["720", "30 days"],
  ]);
  const hours = Number(period.value);
  const list = pagedList(feeds, {
    name: "the deliveries",
    url: "/v1/deliveries",
    size: 25,
    query: () => ({ status: status.value, from: lastHours(hours).from }),
  });
  const chosen = UNSUCCESSFUL.filter((one) => !status.value || one === status.value);
  const total = feeds.add("their total", () => loadTotal(chosen, hours));
  return [
    heading("Not delivered", `Every delivery that did not succeed, in ${browserZone()} time.`, period.element),
    status.element,
    card("Newest first", list.view(rows, { total: () => total.value ?? undefined, uses: [total] })),
  ];
}
