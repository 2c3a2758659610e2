// What the statuses, findings and changes of the Teams half mean.
/** @import { Change, Finding, Label, Obstacle, SyncReason, TeamStatus } from "../../types.js" */

/** @typedef {Record<string, string> | undefined} AppNames by catalog id, of the apps that some team has */

/** @type {Record<TeamStatus, Label>} */
export const TEAM_STATUSES = {
  blocked: { label: "Blocked", tone: "bad" },
  drifted: { label: "Drifted", tone: "warn" },
  unchecked: { label: "Unchecked", tone: "doubt" },
  compliant: { label: "Compliant", tone: "good" },
  unmanaged: { label: "Unmanaged", tone: "quiet" },
  archived: { label: "Archived", tone: "quiet" },
  deleted: { label: "Deleted", tone: "quiet" },
};

/** @type {Partial<Record<TeamStatus, string>>} */
export const NOT_COMPARED = {
  unchecked: "Not compared with the policy: it has not been read since the last change, or its last read failed.",
  unmanaged: "Not compared with the policy: no rule holds for this team.",
  archived: "Not compared with the policy: the team is archived.",
  deleted: "Not compared with the policy: the team is deleted.",
};

/** @type {Record<Change["outcome"], Label>} */
export const OUTCOMES = {
  applied: { label: "Applied", tone: "good" },
  accepted: { label: "Not yet seen", tone: "wait" },
  not_held: { label: "Did not hold", tone: "bad" },
  already_done: { label: "Already done", tone: "quiet" },
  refused: { label: "Refused", tone: "bad" },
  failed: { label: "Failed", tone: "warn" },
  unknown: { label: "In doubt", tone: "doubt" },
};

/** @type {Record<Obstacle, string>} */
export const OBSTACLES = {
  refused: "Graph refused the request.",
  no_owner: "Graph installs no app in a team without an owner. Give the team one.",
  brake: "The brake holds back removals.",
  keeps_returning: "It was corrected repeatedly within an hour, and something keeps undoing that.",
  keeps_failing: "Graph has been failing for this team. The attempts go on.",
  not_held: "Graph accepted the change, and a later read did not show it.",
  needs_consent: "The app asks for permissions that the policy does not list for it, so nothing was granted.",
  not_shown: "Graph does not show this setting, so a change could not be checked.",
};

/** @type {Record<SyncReason, string>} */
export const SYNC_REASONS = {
  daily: "The daily schedule",
  manual: "A request",
  policy: "A new policy",
  resume: "The release of the brake",
  gap: "A new subscription",
  notification: "A notification from Graph",
};

/** @type {Record<Change["trigger"], string>} */
const TRIGGERS = {
  sync: "found by a sync",
  notification: "after a notification",
  manual: "on request",
  retry: "on a later attempt",
  exception_ended: "after an exception ended",
  undo: "by an undo",
};

/**
 * @param {string} id
 * @param {AppNames} apps
 */
export const appName = (id, apps) => apps?.[id] ?? id;

const shown = (/** @type {unknown} */ value) => String(value ?? "not shown");

/**
 * @param {Finding} finding
 * @param {AppNames} apps
 */
export function describeFinding({ kind, subject, app_name, expected, actual }, apps) {
  const app = app_name ?? appName(subject, apps);
  return {
    setting: `${subject} is ${shown(actual)}, should be ${shown(expected)}`,
    forbidden_app: `Has the forbidden app ${app}`,
    missing_app: `Lacks the required app ${app}`,
    too_few_owners: `Has ${shown(actual)} of the ${shown(expected)} owners that it needs`,
    too_many_guests:
      actual === null
        ? `May have over ${shown(expected)} guests: Graph does not say`
        : `Has ${shown(actual)} guests, and may have ${shown(expected)}`,
    unreadable: "Could not be read",
  }[kind];
}

/**
 * @param {Change} change
 * @param {AppNames} apps
 */
export function describeChange({ action, subject, app_name, before, after }, apps) {
  const app = app_name ?? appName(subject, apps);
  return {
    change_setting: `Set ${subject} from ${shown(before)} to ${shown(after)}`,
    remove_app: `Remove ${app}`,
    install_app: `Install ${app}`,
  }[action];
}

/** @param {Change} change */
export function describeGrounds({ rule, policy_version, trigger, requested_by, undoes }) {
  const grounds = undoes
    ? `Undoing policy ${undoes}`
    : rule
      ? `Rule ${rule} of policy ${policy_version}`
      : `Policy ${policy_version}`;
  return `${grounds}, ${requested_by ? `requested by ${requested_by}` : TRIGGERS[trigger]}`;
}

/**
 * What a subscription watches or a notification is about.
 * @param {string} resource Graph's path
 * @param {AppNames} apps
 */
export function describeResource(resource, apps) {
  const app = /teamsApps(?:\/|\(')([^/']+)/i.exec(resource)?.[1];
  if (app) return `Installation of ${appName(app, apps)}`;
  if (/members/i.test(resource)) return "Membership";
  return /^\/?teams(\('[^']*'\))?$/i.test(resource) ? "Team" : resource;
}
