// The state of the providers, the queues and the deliveries that wait.
/** @import { Backlog, Delivery, Health, Label, ProviderAccess, Reason } from "../../types.js" */
/** @import { Waiting } from "./counts.js" */
import { withQuery } from "../api.js";
import { h } from "../dom.js";
import { dayAndClock, duration, now } from "../time.js";
import { because, OVERDUE_MS, PROVIDERS, remedy } from "../words/deliveries.js";
import { banner, counted, entries, facts, note } from "./basics.js";
import { atLeast } from "./counts.js";

const QUEUES = { urgent: "Urgent", high: "High", normal: "Normal", low: "Low" };
/** A heartbeat passes through each queue every five minutes, so this is two of them and some slack. */
const SILENCE_MS = 11 * 60_000;

/** @type {Record<ProviderAccess, Label & { trouble?: string }>} */
const ACCESS = {
  working: { label: "Working", tone: "good" },
  credentials_refused: { label: "Refused", tone: "bad", trouble: "refuses the stack's credentials" },
  failing: { label: "Failing", tone: "bad", trouble: "is failing" },
  not_configured: { label: "Not set up", tone: "quiet" },
};

/**
 * The stack remembers an outage until a push succeeds or some minutes pass. So while the provider answers the health
 * check, an outage counts only if deliveries still wait for it.
 * @param {Health} health
 * @param {Waiting} [waiting]
 */
export function providerEntries({ providers }, waiting) {
  const listed = providers.map(({ provider, access, outage_since: since, outage_reason: reason, rate }) => {
    const holdsBack = since && reason && waiting?.deliveries.some((delivery) => delivery.reason === reason);
    return {
      name: PROVIDERS[provider],
      mark: holdsBack && access === "working" ? ACCESS.failing : ACCESS[access],
      lines: [
        holdsBack && `Pushes have waited since ${dayAndClock(since)} ${because(reason)}.`,
        access !== "not_configured" && rate ? ["Up to ", rate, " a second"] : null,
      ],
    };
  });
  return entries(listed, "");
}

/** @param {Backlog} backlog */
export function backlogFacts({ depths }) {
  const rows = Object.entries(QUEUES).map(([name, label]) => [
    label,
    depths[name] ? counted(depths[name], "job") : "Empty",
  ]);
  return [facts(Object.fromEntries(rows)), note("A job holds one push or many, and may be for a later time.")];
}

/** @param {Backlog} backlog */
export function backlogNotices({ dead_letters: dead }) {
  const redrive = ["They failed again and again. Mend the cause, and run ", h("code", {}, "tasan redrive"), "."];
  return dead > 0 && banner("bad", `${counted(dead, "job")} in the dead-letter queue.`, redrive);
}

/** @param {Health} health */
export function healthNotices({ providers, heartbeats, now: checkedAt }) {
  const doctor = () => ["Run ", h("code", {}, "tasan doctor"), " to find the cause."];
  const troubles = providers.map(({ provider, access }) => {
    const { trouble } = ACCESS[access];
    return trouble && banner("bad", `${PROVIDERS[provider]} ${trouble}.`, doctor());
  });
  const age = (/** @type {string} */ at) => Date.parse(checkedAt) - Date.parse(at);
  const silent = Object.entries(heartbeats).filter(([, at]) => age(at) > SILENCE_MS);
  const queues = new Intl.ListFormat("en-GB").format(
    silent.map(([queue, at]) => `${queue} (${duration(age(at))} ago)`),
  );
  const text = [`No heartbeat has come through lately: ${queues}. `, doctor()];
  return [troubles, silent.length > 0 && banner("bad", "A queue is not being worked on.", text)];
}

/**
 * What keeps a delivery from leaving, unless that is only its user's quiet hours or the moment that sending takes.
 * @param {Delivery} delivery
 * @returns {Reason | "overdue" | undefined}
 */
function obstacle({ reason, due_at, deferred_to }) {
  const late = now() - Date.parse(deferred_to ?? due_at);
  if (late < 0) return undefined;
  if (reason && reason !== "quiet_hours") return reason;
  return late < OVERDUE_MS ? undefined : "overdue";
}

/**
 * @param {Waiting} waiting
 * @param {string} hours
 */
export function waitingNotices(waiting, hours) {
  const obstacles = waiting.deliveries.flatMap((delivery) => obstacle(delivery) ?? []);
  if (!obstacles.length) return false;
  const kinds = [...new Set(obstacles)];
  const causes = kinds.map((kind) => {
    const count = kinds.length > 1 ? `${obstacles.filter((other) => other === kind).length} wait` : "They wait";
    if (kind === "overdue") return `${count} for their turn, over a minute late. `;
    return [`${count} ${because(kind)}. `, remedy(kind), " "];
  });
  const link = h("a", { href: withQuery("#/deliveries", { status: "pending", hours }) }, "See which");
  return banner("warn", `${atLeast(obstacles.length, waiting)} waiting.`, causes, link);
}
