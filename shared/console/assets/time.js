// Instants as people read them. A missing zone means the browser's.

export const HOUR = 3_600_000;
const UNITS = /** @type {const} */ ([
  ["day", 24 * HOUR],
  ["hour", HOUR],
  ["minute", 60_000],
]);

/** @typedef {string | number} Instant */

/** `tasan dev --now` runs on a clock of its own. */
let stackAhead = 0;

/** @param {string} stackNow */
export function setClock(stackNow) {
  stackAhead = Date.parse(stackNow) - Date.now();
}

export const now = () => Date.now() + stackAhead;
export const browserZone = () => zoneName(new Intl.DateTimeFormat().resolvedOptions().timeZone);

/**
 * The whole hours that cover the last `hours`. Counts are kept by the hour, so lists use these too.
 * @param {number} hours
 */
export function lastHours(hours) {
  const first = (Math.floor(now() / HOUR) - hours) * HOUR;
  const starts = Array.from({ length: hours + 1 }, (_, index) => first + index * HOUR);
  return { starts, from: new Date(first).toISOString() };
}

/**
 * A zone as people write it. The database counts westwards, so its `Etc/GMT-8` is GMT+8.
 * @param {string} zone
 */
export const zoneName = (zone) =>
  zone.replace(/^Etc\/GMT([+-])(?=[1-9])/, (_, sign) => (sign === "-" ? "GMT+" : "GMT-"));

/**
 * The stack's name for a zone as the browser knows it, or undefined if the zone is newer than the browser.
 * @param {string} zone
 */
export function usableZone(zone) {
  const timeZone = zone.replace(/^GMT(?=[+-]\d\d:\d\d$)/, "");
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return timeZone;
  } catch {
    return undefined;
  }
}

/**
 * @param {Intl.DateTimeFormatOptions} options
 * @returns {(at: Instant, timeZone?: string) => string}
 */
const format = (options) => (at, timeZone) => new Date(at).toLocaleString("en-GB", { ...options, timeZone });

export const clock = format({ hour: "2-digit", minute: "2-digit" });
export const clockWithSeconds = format({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const weekday = format({ weekday: "short" });
export const day = format({ weekday: "long", day: "numeric", month: "long", year: "numeric" });
const yearOf = format({ year: "numeric" });

/** @type {ReturnType<typeof format>} With the year, unless it is this one. */
export function dayAndClock(at, zone) {
  const year = yearOf(at, zone) === yearOf(now(), zone) ? undefined : "numeric";
  return format({ year, day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" })(at, zone);
}

/**
 * Such as "in 2 hours" or "5 minutes ago".
 * @param {string} at
 */
export function relative(at) {
  const ahead = Date.parse(at) - now();
  const unit = UNITS.find(([, length]) => Math.abs(ahead) >= length);
  if (!unit) return ahead > 5000 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(ahead / unit[1]), unit[0]);
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 2 * HOUR ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / HOUR)} h`;
}
