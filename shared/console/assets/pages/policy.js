/** @import { Policy, Visit } from "../../types.js" */
/** @import { AppNames } from "../words/teams.js" */
import { get, isAbsence } from "../api.js";
import { h } from "../dom.js";
import { banner, card, columns, counted, empty, entries, facts, heading, theirs } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { live, region, unlessMissing } from "../parts/region.js";
import { appNames, teamLink } from "../parts/teams.js";
import { dayAndClock, now } from "../time.js";
import { describeMode, differences, enforces, ruleLines } from "../words/policy.js";
import { appName } from "../words/teams.js";

const VERSIONS = "/v1/teams/policy/versions";
/** Each team's name costs a request. Exceptions past this many show the team's id. */
const NAMES_LOADED = 20;

const MARKS = /** @type {const} */ ({
  enforced: { label: "Enforced", tone: "warn" },
  reported: { label: "Reported", tone: "quiet" },
  ended: { label: "Ended", tone: "quiet" },
  inForce: { label: "In force", tone: "good" },
});

/** @typedef {Awaited<ReturnType<typeof loadVersion>>} Version */

const savedLine = (/** @type {Policy} */ { saved_at, saved_by }) =>
  [saved_at && dayAndClock(saved_at), saved_by && `by ${saved_by}`].filter(Boolean).join(" ");

/** @param {string | null} number the one in force without it */
async function loadVersion(number) {
  /** @type {Policy} */
  const policy = await get(number ? `${VERSIONS}/${Number(number)}` : "/v1/teams/policy");
  const version = policy.version ?? 0;
  /** @type {Policy | undefined} */
  const previous = version > 1 ? await get(`${VERSIONS}/${version - 1}`) : undefined;
  return { policy, previous };
}

/** @param {Policy | undefined} policy */
async function loadTeamNames(policy) {
  const ids = [...new Set(policy?.exceptions?.map(({ team }) => team))].slice(0, NAMES_LOADED);
  /** @type {Record<string, string>} */
  const names = {};
  // One at a time: on Lambda each is an invocation, and a new account allows few at once.
  for (const id of ids) {
    names[id] = await get(`/v1/teams/${id}`).then(
      (team) => team.name,
      (error) => (isAbsence(error) ? id : Promise.reject(error)),
    );
  }
  return names;
}

/** @param {Version} version */
function summary({ policy }) {
  const { version, mode, rules, notify, max_removals_per_hour: limit } = policy;
  const enforced = rules.filter((rule) => enforces(policy, rule)).map(({ name }) => name);
  return facts({
    Version: version,
    Saved: savedLine(policy),
    Mode: describeMode(mode, enforced),
    Brake: limit ? `At ${counted(limit, "team")} an hour` : "At the default limit",
    Notifies: notify ? theirs(notify) : "Nobody",
  });
}

/**
 * @param {Version} version
 * @param {AppNames} apps
 */
function rules({ policy }, apps) {
  const listed = policy.rules.map((rule) => ({
    name: theirs(rule.name),
    mark: enforces(policy, rule) ? MARKS.enforced : MARKS.reported,
    lines: ruleLines(rule, apps),
  }));
  return entries(listed, "No rules, so no team is managed.");
}

/**
 * @param {Version} version
 * @param {AppNames} apps
 * @param {Record<string, string>} [teams]
 */
function exceptions({ policy }, apps, teams) {
  const listed = (policy.exceptions ?? []).map(({ team, subject, until, reason }) => {
    const hasEnded = Date.parse(until) <= now();
    return {
      name: [appName(subject, apps), " in ", teamLink(team, teams?.[team])],
      mark: hasEnded && MARKS.ended,
      lines: [theirs(reason), `Until ${dayAndClock(until)}`],
    };
  });
  return entries(listed, "No finding is excused.");
}

/**
 * @param {Version} version
 * @param {AppNames} apps
 */
function changes({ policy, previous }, apps) {
  if (!previous) return empty("This is the first version.");
  const { removed, added } = differences(previous, policy, apps);
  if (!removed.length && !added.length) return empty(`It has the same effect as version ${previous.version}.`);
  /** @type {(label: string, tone: string) => (line: string) => Node} */
  const row = (label, tone) => (line) => h("li", {}, h("span", { class: `badge ${tone}` }, label), line);
  return h("ul", { class: "differences" }, removed.map(row("Removed", "bad")), added.map(row("Added", "good")));
}

/** @param {Policy[]} versions */
function versionEntries(versions) {
  const listed = versions.map((policy, index) => ({
    name: h("a", { href: `#/policy?version=${policy.version}` }, `Version ${policy.version}`),
    mark: index === 0 && MARKS.inForce,
    lines: [savedLine(policy)],
  }));
  return entries(listed, "None yet.");
}

/** @param {Visit} visit */
export default function policy({ query, feeds }) {
  const number = query.get("version");
  const shown = feeds.addSubject("the policy", () => loadVersion(number));
  const apps = appNames(feeds);
  const teams = feeds.add("the names of teams", () => shown.refresh().then(() => loadTeamNames(shown.value?.policy)));
  const versions = pagedList(feeds, { name: "the versions", url: VERSIONS, size: 10 });

  const outdated = () => {
    const [chosen = 0, inForce = 0] = [shown.value?.policy.version, versions.feed.value?.items[0]?.version];
    const link = h("a", { href: "#/policy" }, `See version ${inForce}`);
    return chosen > 0 && chosen < inForce && banner("wait", `Version ${chosen} is no longer in force.`, "", link);
  };
  const content = columns(
    [
      live([shown, versions.feed], outdated),
      card(
        "Rules",
        region(shown, (version) => rules(version, apps.value), apps),
      ),
      card(
        "Exceptions",
        region(shown, (version) => exceptions(version, apps.value, teams.value), apps, teams),
      ),
      card(
        "Changes from the version before",
        region(shown, (version) => changes(version, apps.value), apps),
      ),
    ],
    [card("Details", region(shown, summary)), card("Versions", versions.view(versionEntries))],
  );
  const missing = number
    ? ["The policy has no such version. ", h("a", { href: "#/policy" }, "See the one in force")]
    : ["No policy has been saved. Save one with ", h("code", {}, "tasan teams apply"), "."];
  return [
    heading("Policy", "What teams should look like."),
    unlessMissing(shown, content, () => card("No policy", empty(missing))),
  ];
}
