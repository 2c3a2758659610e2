// The entries of the lists on a user's page.
/** @import { Adherence, Delivery, Device, Reminder, Upcoming } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { clock, dayAndClock, relative, weekday } from "../time.js";
import { advice, because, explain, INACTIVE, markOf, PROVIDERS, REACTIONS, STATUSES } from "../words/deliveries.js";
import { describeSchedule } from "../words/schedule.js";
import { counted, empty, note, theirs } from "./basics.js";
import { shares } from "./shares.js";

const PLATFORMS = { ios: "iOS", android: "Android" };

/** @typedef {{ zone: string, reminders: Reminder[] }} Context */

/**
 * A delivery keeps no text, so it goes by its reminder's present title.
 * @param {string | null | undefined} id
 * @param {Context} context
 */
function titleOf(id, { reminders }) {
  const reminder = reminders.find((reminder) => reminder.id === id);
  return theirs(reminder?.title || reminder?.body || id || "One-off notification");
}

/** @type {(at: string, context: Context) => string} */
const when = (at, { zone }) => `${weekday(at, zone)} ${dayAndClock(at, zone)} · ${relative(at)}`;

/**
 * @param {Delivery} delivery
 * @param {Delivery[]} history
 * @param {Context} context
 */
export function deliveryMoment(delivery, history, context) {
  const { category, parent, attempts, devices, response, responded_at, taken_at, escalated_at, wording_error } =
    delivery;
  const details = [
    category,
    parent && "a snooze or repeat",
    attempts > 1 && `${attempts} attempts`,
    response && responded_at && `${REACTIONS[response]} at ${clock(responded_at, context.zone)}`,
    taken_at && taken_at !== responded_at && `taken ${dayAndClock(taken_at, context.zone)}`,
  ];
  const perDevice = devices.map(({ id, status, reason }) => [
    h("code", {}, id),
    ` ${STATUSES[status].label.toLowerCase()}${reason ? ` ${because(reason)}` : ""}`,
  ]);
  const devicesDiffer = devices.some(
    ({ status, reason }) => status !== delivery.status || reason !== devices[0]?.reason,
  );
  return {
    at: delivery.due_at,
    name: titleOf(delivery.reminder, context),
    mark: markOf(delivery),
    text: [explain(delivery, context.zone), " ", advice(delivery, history)],
    lines: [
      escalated_at && `It had no answer, and was escalated to the caregivers at ${clock(escalated_at, context.zone)}.`,
      wording_error && `It had the generic text ${because(wording_error)}.`,
      ...(devicesDiffer ? perDevice : []),
      details.filter(Boolean).join(" · "),
    ],
  };
}

/**
 * @param {Upcoming} upcoming
 * @param {Context} context
 */
export function upcomingEntry({ reminder, at, suppressed_by, deferred_to }, context) {
  const isHeld = suppressed_by === "hold";
  const waits = isHeld || deferred_to;
  return {
    name: titleOf(reminder, context),
    mark: waits
      ? { ...STATUSES.pending, label: "Will wait" }
      : Boolean(suppressed_by) && { ...STATUSES.skipped, label: "Will skip" },
    lines: [
      when(at, context),
      suppressed_by && `${isHeld ? "Held" : "Left out"} ${because(suppressed_by)}.`,
      deferred_to && `Waits for quiet hours to end at ${clock(deferred_to, context.zone)}.`,
    ],
  };
}

/**
 * A notification, snooze or repeat that is not due yet.
 * @param {Delivery} delivery
 * @param {Context} context
 */
export function scheduledEntry({ reminder, category, parent, due_at, status, reason }, context) {
  const isSkipped = status === "skipped";
  return {
    name: titleOf(reminder, context),
    mark: isSkipped && { ...STATUSES.skipped, label: "Will skip" },
    lines: [
      when(due_at, context),
      parent ? `${category} · a snooze or repeat` : category,
      isSkipped && reason && `Left out ${because(reason)}.`,
    ],
  };
}

/** @param {Device} device */
export function deviceEntry({ id, active, reason, platform, provider, muted_channels: muted, registered_at }) {
  return {
    name: `${platform ? PLATFORMS[platform] : "Device"}, through ${PROVIDERS[provider]}`,
    mark: active ? { ...STATUSES.success, label: "Active" } : { ...STATUSES.is_missed, label: "Inactive" },
    lines: [
      h("code", {}, id),
      reason ? INACTIVE[reason] : `Registered ${relative(registered_at)}`,
      active && muted.length > 0 && `Switched off on the phone: ${muted.join(", ")}`,
    ],
  };
}

/**
 * @param {Reminder} reminder
 * @param {Context} context
 */
export function reminderEntry({ id, category, schedule, enabled, escalate }, context) {
  const mark = enabled === false && { ...STATUSES.skipped, label: "Off" };
  const caregivers = escalate?.to.map((user, index) => [
    index > 0 && ", ",
    h("a", { href: path`#/users/${user}` }, theirs(user)),
  ]);
  const escalation = escalate && [`After ${escalate.after_minutes} min without an answer, tells `, caregivers];
  return {
    name: titleOf(id, context),
    mark,
    lines: [`${describeSchedule(schedule, context.zone)} · ${category}`, escalation],
  };
}

/**
 * Reminders that have had no dose are left out.
 * @param {Adherence[]} all
 * @param {Context} context
 */
export function adherenceList(all, context) {
  const rows = all
    .filter(({ due, logged }) => due + logged > 0)
    .map(({ reminder, due, done, skipped, unanswered, logged }) => {
      const share = due > 0 && h("span", {}, done, " of ", due, " done");
      const bar = shares([
        { label: "Done", tone: "good", count: done },
        { label: "Skipped", tone: "quiet", count: skipped },
        { label: "No answer", tone: "warn", count: unanswered },
      ]);
      const top = h("div", { class: "line" }, h("strong", {}, titleOf(reminder, context)), share);
      return h(
        "li",
        {},
        top,
        due > 0 && bar,
        logged > 0 && note(`${counted(logged, "dose")} logged outside the schedule`),
      );
    });
  return rows.length ? h("ul", { class: "adherence" }, rows) : empty("No reminder has been due.");
}
