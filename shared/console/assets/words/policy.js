// A Teams policy in words, and how two versions differ.
/** @import { Policy, Rule } from "../../types.js" */
/** @import { AppNames } from "./teams.js" */
import { appName } from "./teams.js";

/**
 * A rule can enforce in a policy that only reports, and the other way round.
 * @param {Policy["mode"]} mode
 * @param {string[]} enforcedRules
 */
export function describeMode(mode, enforcedRules) {
  if (!enforcedRules.length) return "Report only";
  return `${mode === "enforce" ? "Enforces" : "Reports, but enforces"} ${enforcedRules.join(", ")}`;
}

/**
 * @param {Policy} policy
 * @param {Rule} rule
 */
export const enforces = (policy, rule) => (rule.mode ?? policy.mode) === "enforce";

/** @param {Rule["match"]} match */
function matchLines(match) {
  const { name, visibility, ids, except = [] } = match ?? {};
  const conditions = [
    name !== undefined && `Only teams named ${name}`,
    visibility && `Only ${visibility} teams`,
    ids?.length === 0 && "No team, as its list of ids is empty",
    ...(ids ?? []).map((id) => `For team ${id}`),
  ].filter(Boolean);
  return [...(conditions.length ? conditions : ["For every team"]), ...except.map((id) => `Not for team ${id}`)];
}

/**
 * @param {unknown} settings
 * @param {string[]} path
 * @returns {string[]}
 */
function settingLines(settings, path = []) {
  if (!settings || typeof settings !== "object") return [`${path.join(".")} must be ${settings}`];
  return Object.entries(settings).flatMap(([name, value]) => settingLines(value, [...path, name]));
}

/**
 * One line for each thing that a rule says.
 * @param {Rule} rule
 * @param {AppNames} names
 */
export function ruleLines({ match, apps, settings, min_owners, max_guests }, names) {
  const lines = [
    ...matchLines(match),
    ...(apps?.required ?? []).map((app) => `Requires ${appName(app, names)}`),
    ...(apps?.forbidden ?? []).map((app) => `Forbids ${appName(app, names)}`),
    ...Object.entries(apps?.consent ?? {}).flatMap(([app, permissions]) =>
      permissions.map((permission) => `Grants ${appName(app, names)} ${permission}`),
    ),
    ...settingLines(settings ?? {}),
    typeof min_owners === "number" && `Reports fewer than ${min_owners} owners`,
    typeof max_guests === "number" && `Reports more than ${max_guests} guests`,
  ];
  return lines.filter((line) => typeof line === "string");
}

/**
 * @param {Policy} policy
 * @param {AppNames} names
 */
function policyLines(policy, names) {
  const { mode, notify, max_removals_per_hour: limit, rules, exceptions = [] } = policy;
  const lines = [
    `Mode: ${mode}`,
    notify && `Notifies ${notify}`,
    typeof limit === "number" && `The brake engages at ${limit} teams an hour`,
    ...rules.flatMap((rule) =>
      [enforces(policy, rule) ? "Enforced" : "Only reported", ...ruleLines(rule, names)].map(
        (line) => `Rule ${rule.name}: ${line}`,
      ),
    ),
    ...exceptions.map(
      ({ team, subject, until, reason }) =>
        `Excuses ${appName(subject, names)} in team ${team} until ${until}: ${reason}`,
    ),
  ];
  return lines.filter((line) => typeof line === "string");
}

/**
 * The lines that one version has and the other has not.
 * @param {Policy} before
 * @param {Policy} after
 * @param {AppNames} names
 */
export function differences(before, after, names) {
  // Two apps can have one name, and replacing one with the other is a difference.
  const withIds = Object.fromEntries(
    Object.entries(names ?? {}).map(([id, name]) => [id, name === id ? id : `${name} (${id})`]),
  );
  const linesOf = (/** @type {Policy} */ policy, /** @type {Policy} */ other) => {
    const shared = policy.rules.filter(({ name }) => other.rules.some((rule) => rule.name === name));
    return new Set([
      ...policyLines(policy, withIds),
      `Order of the rules: ${shared.map(({ name }) => name).join(", ")}`,
    ]);
  };
  const [old, current] = [linesOf(before, after), linesOf(after, before)];
  return {
    removed: [...old].filter((line) => !current.has(line)),
    added: [...current].filter((line) => !old.has(line)),
  };
}
