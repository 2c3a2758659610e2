// A reminder's schedule in words.
/** @import { Reminder } from "../../types.js" */
import { dayAndClock, zoneName } from "../time.js";

const capitalised = (/** @type {string} */ word) => word.charAt(0).toUpperCase() + word.slice(1);
const ordinal = (/** @type {number} */ nth) => ["1st", "2nd", "3rd"][nth - 1] ?? (nth < 0 ? "last" : `${nth}th`);

const span = (/** @type {number} */ minutes) => (minutes % 60 ? `${minutes} min` : `${minutes / 60} h`);

/**
 * The schedules that do not follow the wall clock.
 * @param {Reminder["schedule"]} schedule
 * @param {string} zone
 */
function describeInterval({ as_needed, interval_minutes, after_done_minutes, first_at, count }, zone) {
  const parts = [
    as_needed && "As needed",
    interval_minutes && `Every ${span(interval_minutes)}`,
    after_done_minutes && `${span(after_done_minutes)} after the last dose`,
    first_at && `from ${dayAndClock(first_at, zone)}`,
    count && (count === 1 ? "once" : `${count} times`),
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {Reminder["schedule"]} schedule
 * @param {string} zone the user's
 */
export function describeSchedule(schedule, zone) {
  if (schedule.as_needed || schedule.first_at) return describeInterval(schedule, zone);
  const { at, times, every_minutes, between, days, every_days, month_days, month_weekday, cycle } = schedule;
  const { start, end, except, time_zone } = schedule;
  const dayRules = [
    days?.map(capitalised).join(", "),
    every_days && `every ${every_days} days`,
    month_days && `day ${month_days.map((day) => (day === -1 ? "last" : day)).join(", ")} of the month`,
    month_weekday && `${ordinal(month_weekday.nth)} ${capitalised(month_weekday.day)} of the month`,
    cycle && `${cycle.on} days on, ${cycle.off} off`,
  ].filter(Boolean);
  const parts = [
    at && `Once, ${at.replace("T", " at ")}`,
    times?.join(", "),
    every_minutes && `Every ${every_minutes} min, ${between?.join(" to ")}`,
    ...(at || dayRules.length ? dayRules : ["daily"]),
    start && `from ${start}`,
    end && `until ${end}`,
    except?.length && `except ${except.join(", ")}`,
    time_zone && `${zoneName(time_zone)} time`,
  ];
  return parts.filter(Boolean).join(" · ");
}
