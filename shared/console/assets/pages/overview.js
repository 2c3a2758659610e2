/** @import { Backlog, Child, Counts, Endpoint, Health, Label, Sending, Stats, Tenant, Visit } from "../../types.js" */
/** @import { Feed } from "../feeds.js" */
/** @import { Waiting } from "../parts/counts.js" */
import { get, getAll, withQuery } from "../api.js";
import { h } from "../dom.js";
import { badge, banner, card, columns, counted, empty, filter, heading, note, table } from "../parts/basics.js";
import { chart } from "../parts/chart.js";
import { atLeast, loadStats, loadWaiting } from "../parts/counts.js";
import { endpointLink, failingNotice } from "../parts/endpoints.js";
import { teamsNotices } from "../parts/notices.js";
import { backlogFacts, backlogNotices, healthNotices, providerEntries, waitingNotices } from "../parts/pipeline.js";
import { live, region } from "../parts/region.js";
import { holdAction, releaseAction, scopeOf, sendingNotices } from "../parts/sending.js";
import { browserZone, duration } from "../time.js";
import { STATUSES } from "../words/deliveries.js";

const ENDINGS = /** @type {const} */ (["success", "skipped", "is_missed", "failed", "unknown"]);

/** @type {Record<string, Label>} */
const LATENESS = {
  within_250ms: { label: "≤ 250 ms", tone: "good" },
  within_1s: { label: "≤ 1 s", tone: "fair" },
  within_1m: { label: "≤ 1 min", tone: "mild" },
  within_10m: { label: "≤ 10 min", tone: "warn" },
  later: { label: "Later", tone: "bad" },
};

const meanLateness = (/** @type {Counts} */ { mean_lateness_ms: mean }) =>
  typeof mean === "number" ? duration(mean) : "–";

/** Rounded down, so that 100% means all. */
function shareWithinASecond(/** @type {Counts} */ { lateness }) {
  const all = Object.values(lateness).reduce((total, count) => total + count, 0);
  const punctual = (lateness.within_250ms ?? 0) + (lateness.within_1s ?? 0);
  return all ? `${Math.floor((1000 * punctual) / all) / 10}%` : "–";
}

/**
 * @param {string} hours
 * @param {Counts} [total]
 * @param {Waiting} [waiting]
 */
function tiles(hours, total, waiting) {
  /** @type {(label: string, value: Child, detail: string, status?: string) => Node} */
  const tile = (label, value, detail, status) => {
    const content = [h("span", {}, label), h("b", {}, value ?? "–"), note(detail)];
    const href = withQuery("#/deliveries", { status, hours });
    return status ? h("a", { class: "card", href }, content) : h("div", { class: "card" }, content);
  };
  return h(
    "div",
    { class: "tiles" },
    tile("Sent", total?.success, "accepted by a provider"),
    tile("Within a second", total && shareWithinASecond(total), `mean lateness ${total ? meanLateness(total) : "–"}`),
    tile("Waiting", waiting && atLeast(waiting.deliveries.length, waiting), "due, and not yet sent", "pending"),
    tile("Missed", total?.is_missed, "too late, or no device", "is_missed"),
    tile("Failed", total?.failed, "refused by a provider", "failed"),
    tile("In doubt", total?.unknown, "may have arrived", "unknown"),
  );
}

/**
 * @param {Stats} stats
 * @param {number[]} starts
 */
function charts(stats, starts) {
  const byStart = new Map(Object.entries(stats.hours).map(([hour, counts]) => [Date.parse(hour), counts]));
  /** @type {(title: string, series: Label[], read: (counts?: Counts) => number[]) => Node} */
  const hourly = (title, series, read) => {
    const bars = starts.map((start) => ({ start, values: read(byStart.get(start)) }));
    return card(title, chart(title, series, bars));
  };
  const statuses = ENDINGS.map((status) => STATUSES[status]);
  const bands = Object.keys(LATENESS);
  return h(
    "div",
    { class: "charts" },
    hourly("Deliveries per hour", statuses, (counts) => ENDINGS.map((status) => counts?.[status] ?? 0)),
    hourly("Lateness of sent pushes", Object.values(LATENESS), (counts) =>
      bands.map((band) => counts?.lateness[band] ?? 0),
    ),
  );
}

/** @param {Stats} stats */
function categories(stats) {
  const rows = Object.entries(stats.categories).map(([name, counts]) => ({ name, ...counts }));
  /** @type {Record<string, (row: (typeof rows)[number]) => Child>} */
  const cells = { Category: (row) => row.name };
  for (const status of ENDINGS) cells[STATUSES[status].label] = (row) => row[status] || h("span", { class: "note" }, 0);
  const figures = table(rows, { ...cells, "Within a second": shareWithinASecond }, "figures");
  return rows.length ? h("div", { class: "scrolls", tabindex: 0 }, figures) : empty("No delivery has ended.");
}

/** @param {Tenant} tenant */
function teamsState(tenant) {
  const { blocked } = tenant.counts;
  const link = () => h("a", { href: "#/teams?status=blocked" }, "See which");
  const why = "The policy cannot be enforced there.";
  return [
    teamsNotices(tenant, link()),
    blocked ? banner("warn", `${counted(blocked, "team")} blocked.`, why, link()) : null,
  ];
}

/**
 * @param {Awaited<ReturnType<typeof loadStats>>} counts
 * @param {Waiting} [waiting]
 */
function history({ stats, starts }, waiting) {
  if (Object.keys(stats.hours).length) return charts(stats, starts);
  const text =
    waiting?.deliveries.length === 0
      ? "Nothing was due in this period. A user's page can send a test push."
      : "No delivery has ended in this period.";
  return card("Deliveries per hour", empty(text));
}

/** @param {Visit} visit */
export default function overview({ query, reach, feeds }) {
  const period = filter("Period", query, "hours", [
    ["24", "24 hours"],
    ["72", "3 days"],
    ["168", "7 days"],
  ]);
  const counts = feeds.add("the counts", () => loadStats(Number(period.value)));
  const waiting = feeds.add("what is waiting", () => loadWaiting(Number(period.value)));
  /** @type {Feed<Health>} */
  const health = feeds.add("the providers", () => get("/v1/health"));
  /** @type {Feed<Backlog>} */
  const backlog = feeds.add("the queues", () => get("/v1/queues"));
  /** @type {Feed<Sending>} */
  const sending = feeds.add("the sending mode", () => get("/v1/sending"));
  /** @type {Feed<Endpoint[]>} */
  const endpoints = feeds.add("the endpoints", () => getAll("/v1/endpoints"));
  /** @type {Feed<Tenant> | false} */
  const tenant = reach.teams && feeds.add("the state of the Teams half", () => get("/v1/teams/status"));

  /** @type {<T>(feed: Feed<T>, draw: (value: T) => Child) => Node} */
  const notices = (feed, draw) => live([feed], () => feed.value && draw(feed.value));
  const [hold, release] = reach.mayChange.reminders ? [holdAction(feeds), releaseAction(feeds)] : [];
  const mode = notices(sending, (sending) => {
    const scope = scopeOf(sending, "live");
    const mark = scope === "" && badge({ label: "Live mode", tone: "good" });
    return scope !== undefined && h("div", { class: "tools" }, mark, hold);
  });
  const tools = h("div", { class: "tools" }, mode, period.element);
  return [
    heading("Overview", `Deliveries by the hour in which they were due, in ${browserZone()} time.`, tools),
    notices(health, healthNotices),
    notices(backlog, backlogNotices),
    notices(waiting, (waiting) => waitingNotices(waiting, period.value)),
    notices(sending, (sending) => sendingNotices(sending, release)),
    notices(endpoints, (all) => all.map((one) => failingNotice(one, endpointLink(one.id, "See its failures")))),
    tenant && notices(tenant, teamsState),
    live([counts, waiting], () => tiles(period.value, counts.value?.stats.total, waiting.value)),
    region(counts, (counts) => history(counts, waiting.value), waiting),
    columns(
      card(
        "By category",
        region(counts, ({ stats }) => categories(stats)),
      ),
      [
        card(
          "Providers",
          region(health, (health) => providerEntries(health, waiting.value), waiting),
        ),
        card("Backlog", region(backlog, backlogFacts)),
      ],
    ),
  ];
}
