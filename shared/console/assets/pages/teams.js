/** @import { Child, Team, TeamStatus, Tenant, Visit } from "../../types.js" */
/** @import { Feed, Feeds } from "../feeds.js" */
/** @import { AppNames } from "../words/teams.js" */
import { change, get, Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../parts/action.js";
import { badge, card, columns, counted, empty, entries, facts, filter, heading, note, table } from "../parts/basics.js";
import { isLive, teamsNotices } from "../parts/notices.js";
import { pagedList } from "../parts/paged.js";
import { follow, live, region } from "../parts/region.js";
import { hasEndedSince, syncFacts, syncResult } from "../parts/sync.js";
import { appNames, teamLink } from "../parts/teams.js";
import { relative } from "../time.js";
import { describeMode } from "../words/policy.js";
import { describeFinding, describeResource, NOT_COMPARED, TEAM_STATUSES } from "../words/teams.js";

const STATUS_ORDER = /** @type {TeamStatus[]} */ (Object.keys(TEAM_STATUSES));
/** Not a status: the teams whose last read or correction failed, or was held back. */
const IN_TROUBLE = "in_trouble";
const PAGE_SIZE = 100;
const FINDINGS_SHOWN = 3;

/**
 * @param {Team[]} teams
 * @param {AppNames} apps
 */
function rows(teams, apps) {
  if (!teams.length) return empty("No teams here. A sync reads all of the tenant's teams.");
  const rank = (/** @type {Team} */ team) => STATUS_ORDER.indexOf(team.status);
  const worstFirst = teams.toSorted((one, other) => rank(one) - rank(other) || one.name.localeCompare(other.name));
  // A longer list keeps the API's order, so that each further page lands at its end.
  return table(teams.length < PAGE_SIZE ? worstFirst : teams, {
    Team: ({ id, name }) => teamLink(id, name),
    Status: ({ status }) => badge(TEAM_STATUSES[status]),
    Findings: ({ status, findings }) => [
      NOT_COMPARED[status] && note("Not compared"),
      findings
        .slice(0, FINDINGS_SHOWN)
        .map((finding) => h("p", {}, describeFinding(finding, apps), finding.excused && " (excused)")),
      findings.length > FINDINGS_SHOWN && note(`and ${findings.length - FINDINGS_SHOWN} more`),
    ],
  });
}

/** @param {Tenant} tenant */
function policyFacts({ policy_version, mode, enforced_rules, brake }) {
  return facts({
    Version: policy_version ? h("a", { href: "#/policy" }, `Version ${policy_version}`) : "None saved yet",
    Mode: describeMode(mode, enforced_rules),
    Brake: brake.engaged ? "On" : brake.approval ? `Released by ${brake.approval.by}` : "Off",
    Removals: [
      `From ${counted(brake.teams_this_hour, "team")} this hour`,
      !brake.approval && note(brake.counted, " of ", brake.limit, " towards the brake"),
    ],
  });
}

/**
 * @param {Tenant} tenant
 * @param {AppNames} apps
 */
function subscriptions({ subscriptions }, apps) {
  const watches = subscriptions.map((watch) => ({
    name: h("span", { title: watch.resource }, describeResource(watch.resource, apps)),
    mark: isLive(watch) ? { ...TEAM_STATUSES.compliant, label: "Live" } : { ...TEAM_STATUSES.blocked, label: "Down" },
    lines: [watch.expires_at && `${isLive(watch) ? "Expires" : "Expired"} ${relative(watch.expires_at)}`, watch.error],
  }));
  return entries(watches, "None yet. A sync sets them up.");
}

/**
 * The release is of the version that the page shows. The stack refuses it if another has been saved since.
 * @param {Feeds} feeds
 * @param {Feed<Tenant>} tenant
 */
function releaseAction(feeds, tenant) {
  return action("Release the brake", async () => {
    const version = tenant.value?.policy_version;
    const effect = "Its removals then go on without a limit for 24 hours.";
    if (!confirm(`Release the brake for policy version ${version}? ${effect}`)) return "";
    try {
      await change("POST", "/v1/teams/resume", { policy_version: version });
    } catch (error) {
      const isOutdated = error instanceof Refusal && error.status === 409;
      throw isOutdated ? new Error(`Not released: version ${version} is no longer in force.`) : error;
    } finally {
      feeds.hurry();
    }
    return "";
  });
}

/**
 * @param {Feeds} feeds
 * @param {Feed<Tenant>} tenant
 */
function syncAction(feeds, tenant) {
  return action("Sync all teams", async () => {
    /** @type {{ requested_at: string }} */
    const { requested_at } = await change("POST", "/v1/teams/sync");
    feeds.hurry();
    return region(tenant, ({ sync }) => {
      if (sync && hasEndedSince(sync, requested_at)) return h("p", {}, "Sync finished: ", syncResult(sync), ".");
      return !sync || sync.finished_at ? "Waiting for the sync to start." : "Syncing.";
    });
  });
}

/** @param {Visit} visit */
export default function teams({ query, reach, feeds }) {
  const apps = appNames(feeds);
  const isSyncing = (/** @type {Tenant} */ { sync }) => Boolean(sync && !sync.finished_at && !sync.error);
  const tenant = feeds.add("the state of the Teams half", () => get("/v1/teams/status"), isSyncing);

  const counts = new Map(STATUS_ORDER.map((status) => [status, h("b", {})]));
  follow([tenant], () => counts.forEach((count, status) => fill(count, tenant.value?.counts[status])));
  /** @type {[string, Child][]} */
  const options = STATUS_ORDER.map((status) => [status, [TEAM_STATUSES[status].label, " ", counts.get(status)]]);
  const status = filter("Status", query, "status", [["", "All"], [IN_TROUBLE, "In trouble"], ...options]);
  const total = () =>
    Object.entries(tenant.value?.counts ?? {})
      .filter(([name]) => !status.value || name === status.value)
      .reduce((sum, [, count]) => sum + count, 0);
  const list = pagedList(feeds, {
    name: "the teams",
    url: "/v1/teams",
    size: PAGE_SIZE,
    query: () => (status.value === IN_TROUBLE ? { in_trouble: "true" } : { status: status.value }),
  });
  const draw = (/** @type {Team[]} */ teams) => rows(teams, apps.value);

  const release = reach.mayChange.teams && releaseAction(feeds, tenant);
  return [
    heading("Teams", "How each team compares with the policy.", reach.mayChange.teams && syncAction(feeds, tenant)),
    live([tenant], () => tenant.value && teamsNotices(tenant.value, release)),
    status.element,
    columns(card("Teams", list.view(draw, { total, uses: [apps, tenant] })), [
      card("Sync", region(tenant, syncFacts())),
      card("Policy", region(tenant, policyFacts)),
      card(
        "Subscriptions",
        region(tenant, (tenant) => subscriptions(tenant, apps.value), apps),
      ),
    ]),
  ];
}
