// The entries of the lists on a user's page.
/** @import { Delivery, Device, Reminder, Upcoming } from "../../types.js" */
import { h } from "../dom.js";
import { clock, dayAndClock, relative, weekday } from "../time.js";
import { advice, because, explain, INACTIVE, PROVIDERS, REACTIONS, STATUSES } from "../words/deliveries.js";
import { describeSchedule } from "../words/schedule.js";
import { theirs } from "./basics.js";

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
  const { category, parent, attempts, devices, response, responded_at, wording_error } = delivery;
  const details = [
    category,
    parent && "a snooze or repeat",
    attempts > 1 && `${attempts} attempts`,
    response && responded_at && `${REACTIONS[response]} at ${clock(responded_at, context.zone)}`,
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
    mark: STATUSES[delivery.status],
    text: [explain(delivery, context.zone), " ", advice(delivery, history)],
    lines: [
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
export function reminderEntry({ id, category, schedule, enabled }, context) {
  const mark = enabled === false && { ...STATUSES.skipped, label: "Off" };
  return { name: titleOf(id, context), mark, lines: [`${describeSchedule(schedule)} · ${category}`] };
}
