// What the statuses and reasons of the reminders half mean.
/** @import { Delivery, Inactive, Label, Provider, Reaction, Reason, Status } from "../../types.js" */
import { dayAndClock, duration, HOUR, now } from "../time.js";

export const OVERDUE_MS = 60_000;

/** @type {Record<Status, Label>} */
export const STATUSES = {
  success: { label: "Sent", tone: "good" },
  skipped: { label: "Skipped", tone: "quiet" },
  is_missed: { label: "Missed", tone: "warn" },
  failed: { label: "Failed", tone: "bad" },
  unknown: { label: "In doubt", tone: "doubt" },
  pending: { label: "Waiting", tone: "wait" },
};

/** A dose that the user logs is stored as a delivery that needed no push. */
export const markOf = (/** @type {Delivery} */ { status, reason }) =>
  reason === "logged" ? { ...STATUSES.success, label: "Logged" } : STATUSES[status];

/** @type {Record<Provider, string>} */
export const PROVIDERS = { expo: "Expo", apns: "APNs", fcm: "FCM" };

/** @type {Record<Reason, [cause: string, remedy?: string]>} A cause completes "because …". */
const REASONS = {
  muted: ["the user muted this category"],
  paused: ["the user paused their reminders"],
  quiet_hours: ["of the user's quiet hours"],
  daily_cap: ["of this category's daily cap"],
  already_done: ["the user marked it done"],
  skipped_by_user: ["the user chose to skip it"],
  snoozed: ["the user snoozed it"],
  superseded: ["a later dose had been marked done"],
  undone: ["of an answer that the user later took back"],
  logged: ["the user logged it outside the schedule"],
  cancelled: ["its broadcast was cancelled"],
  channel_muted: ["its channel was switched off in the phone's settings"],
  reminder_removed: ["the reminder was deleted, switched off or moved to another time"],
  shadow: ["of shadow mode, which records and does not push"],
  hold: ["sending was put on hold", "Release it on the Overview."],
  too_late: ["it was later than its category allows", "See whether the stack was down or behind at that time."],
  no_active_device: ["the user had no active device"],
  template_missing: ["its template does not exist", "Save the template, or name another."],
  template_variable_missing: ["its template uses a variable that it was not given", "Add the variable to its vars."],
  template_failed: ["its template could not be rendered", "Check the template against its vars."],
  provider_unavailable: ["the provider could not be reached"],
  rate_limited: ["the provider asked for a slower pace", "Lower its rate if other senders share the project."],
  credentials_refused: ["the provider refused the stack's credentials", "Store valid ones in the stack's secret."],
  invalid_message: [
    "the provider rejected the message as invalid",
    "Check its data and sound, and the device's token.",
  ],
  no_clear_answer: ["the provider gave no clear answer"],
  interrupted: ["the function stopped while it was sending"],
  restored: ["the table was restored from a backup, and the record of what happened is lost"],
  bad_token: ["the provider did not accept the device's token", "Check the environment that the app registers."],
  wrong_app: ["the token is for another app than the one named", "Check the bundle id that the app registers."],
  other_provider_error: ["the provider reported an error that tasan does not know"],
  DeviceNotRegistered: ["the app was uninstalled or its push token had expired"],
  MessageRateExceeded: ["this device was getting pushes too often"],
  MessageTooBig: ["the message was over the size limit", "Shorten its text or data."],
  InvalidCredentials: ["Apple or Google refused the app's push credentials", "Replace them where they are stored."],
  MismatchSenderId: [
    "the app was built for another Firebase project than the FCM key's",
    "Use one project for the key and for google-services.json.",
  ],
  DeveloperError: ["Expo found a fault in the app's push setup", "Check the Expo project's credentials."],
  ExpoError: ["of an error inside Expo"],
  ProviderError: ["of an error at Apple's or Google's push service"],
};

/** @type {Record<Inactive, string>} */
export const INACTIVE = {
  logged_out: "The user logged out.",
  replaced: "The device or its token was registered elsewhere.",
  DeviceNotRegistered: "The app was uninstalled or its token expired.",
  repeated_failures: "Too many pushes to it failed in a row.",
};

/** @type {Record<Reaction, string>} */
export const REACTIONS = { opened: "Opened", snooze: "Snoozed", skip: "Skipped by the user", done: "Marked done" };

export const because = (/** @type {Reason} */ reason) => `because ${REASONS[reason][0]}`;
export const remedy = (/** @type {Reason} */ reason) => REASONS[reason][1];

/** @type {Reason[]} States of the stack. Once a delivery has ended, the state may have too. */
const PASSING = ["hold", "rate_limited", "credentials_refused", "InvalidCredentials"];

/**
 * What to do about a delivery, while that may still help: it is waiting, or it ended within a day and nothing has
 * been sent since.
 * @param {Delivery} delivery
 * @param {Delivery[]} history the user's deliveries
 */
export function advice({ status, reason, due_at }, history) {
  if (!reason || status === "pending") return reason && remedy(reason);
  const due = Date.parse(due_at);
  const wasMended = history.some((other) => other.status === "success" && Date.parse(other.due_at) >= due);
  return !wasMended && !PASSING.includes(reason) && now() - due < 24 * HOUR && remedy(reason);
}

/**
 * One sentence on what became of a delivery.
 * @param {Delivery} delivery
 * @param {string} [zone]
 */
export function explain({ status, reason, due_at, deferred_to, sent_at }, zone) {
  const start = Date.parse(deferred_to ?? due_at);
  const why = reason ? ` ${because(reason)}` : "";
  switch (status) {
    case "success": {
      const lateness = sent_at ? ` ${duration(Math.max(0, Date.parse(sent_at) - start))}` : "";
      return `The provider accepted it${lateness} after ${deferred_to ? "quiet hours ended" : "it was due"}.`;
    }
    case "pending":
      if (deferred_to && start > now()) return `Waiting for quiet hours to end, ${dayAndClock(deferred_to, zone)}.`;
      if (start > now()) return "Not due yet.";
      if (reason) return `Waiting${why}. It will be tried again.`;
      return now() - start < OVERDUE_MS ? "On its way." : `Not sent yet, ${duration(now() - start)} overdue.`;
    case "skipped":
      return reason === "logged" ? "The user logged a dose outside the schedule." : `Left out${why}.`;
    case "is_missed":
      return `Never sent${why}.`;
    case "failed":
      return `Not delivered${why}.`;
    case "unknown":
      return `It may or may not have arrived${why}.`;
  }
}
