/** @import { Finding, Label, Team, TeamEvent, Visit } from "../../types.js" */
/** @import { AppNames } from "../words/teams.js" */
/** @import { Moment } from "../parts/timeline.js" */
import { change, get, messageOf, path } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../parts/action.js";
import {
  badge,
  banner,
  card,
  columns,
  counted,
  empty,
  entries,
  facts,
  heading,
  note,
  theirs,
} from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { follow, live, region, unlessMissing } from "../parts/region.js";
import { appNames, changeMoment, isTeamId } from "../parts/teams.js";
import { timeline } from "../parts/timeline.js";
import { browserZone, clockWithSeconds, dayAndClock, now, relative } from "../time.js";
import { appName, describeFinding, describeResource, NOT_COMPARED, OBSTACLES, TEAM_STATUSES } from "../words/teams.js";

/** How long the page watches closely for a sync that was asked for. */
const SYNC_WATCH_MS = 120_000;

/**
 * @param {Finding} finding
 * @returns {Label}
 */
function findingMark({ blocked, enforced, excused, kind }) {
  if (excused) return { label: "Excused", tone: "quiet" };
  if (blocked) return TEAM_STATUSES.blocked;
  if (kind === "unreadable") return TEAM_STATUSES.unchecked;
  return { ...TEAM_STATUSES.drifted, label: enforced ? "To correct" : "Reported" };
}

/**
 * @param {Team} team
 * @param {AppNames} apps
 */
function findings({ status, findings }, apps) {
  const listed = findings.map((finding) => ({
    name: describeFinding(finding, apps),
    mark: findingMark(finding),
    lines: [
      finding.excused && [`Until ${dayAndClock(finding.excused.until)}: `, theirs(finding.excused.reason)],
      finding.blocked && OBSTACLES[finding.blocked],
      finding.detail,
      finding.rule && `Rule ${finding.rule}`,
    ],
  }));
  const why = NOT_COMPARED[status];
  if (!why) return entries(listed, "Nothing differs from the policy.");
  return listed.length ? [note(why, " This is what was last seen."), entries(listed, "")] : empty(why);
}

/**
 * @param {Team} team
 * @param {AppNames} apps
 */
function details({ id, status, rules, policy_version, checked_at, apps: installed, owners, guests }, apps) {
  return facts({
    Status: badge(TEAM_STATUSES[status]),
    Checked: checked_at ? relative(checked_at) : "Never",
    Policy: policy_version
      ? h("a", { href: `#/policy?version=${policy_version}` }, `Version ${policy_version}`)
      : "None",
    Rules: rules.join(", ") || "None",
    Apps: installed.map((app) => appName(app, apps)).join(", ") || (checked_at && "None"),
    Owners: owners?.toLocaleString("en"),
    Guests: guests?.toLocaleString("en"),
    Id: h("code", {}, id),
  });
}

/**
 * @param {TeamEvent} event
 * @param {AppNames} apps
 * @returns {Moment}
 */
function eventMoment(event, apps) {
  if (event.type === "change") return changeMoment(event, apps);
  return {
    at: event.at,
    name: h("span", { title: event.resource }, `${describeResource(event.resource, apps)} ${event.change_type}`),
    mark: { label: "Notification", tone: "wait" },
  };
}

/**
 * How a sync that was asked for has ended, if it has.
 * @param {Team} team
 * @param {string} requestedAt
 */
function syncEnding({ status, checked_at, retrying }, requestedAt) {
  if (retrying) return h("span", { class: "error" }, "Graph is failing for this team. It is being tried again.");
  if (!checked_at || Date.parse(checked_at) < Date.parse(requestedAt)) return undefined;
  if (status === "unchecked") return undefined;
  return `Synced at ${clockWithSeconds(checked_at)}: ${TEAM_STATUSES[status].label.toLowerCase()}.`;
}

/** @param {string} why */
const noSuchTeam = (why) => card("No such team", empty([why, " ", h("a", { href: "#/teams" }, "See all teams")]));

/** @param {Visit} visit */
export default async function team({ id, reach, feeds }) {
  // Any other word could be one of the API's own routes.
  if (!isTeamId(id)) return [heading(theirs(id)), noSuchTeam("A team's id is a GUID.")];
  const base = path`/v1/teams/${id}`;
  /** @type {string | undefined} */
  let requestedAt;
  const isSyncing = (/** @type {Team} */ team) =>
    requestedAt !== undefined && now() - Date.parse(requestedAt) < SYNC_WATCH_MS && !syncEnding(team, requestedAt);
  const team = feeds.addSubject("the team", () => get(base), isSyncing);
  const apps = appNames(feeds);
  const journal = pagedList(feeds, { name: "the journal", url: `${base}/events`, size: 25 });

  const sync = action("Sync this team", async () => {
    /** @type {{ requested_at: string }} */
    const { requested_at } = await change("POST", `${base}/sync`);
    requestedAt = requested_at;
    journal.rewind();
    feeds.hurry();
    const lateness = () => (team.value && isSyncing(team.value) ? "Syncing." : "The sync has not ended yet.");
    return live([team], () => (team.value && syncEnding(team.value, requested_at)) ?? lateness());
  });
  const trouble = () => {
    const retrying = team.value?.retrying;
    return retrying && banner("warn", `Graph has failed ${counted(retrying.attempts, "time")}.`, retrying.error);
  };
  const drawJournal = (/** @type {TeamEvent[]} */ events) => {
    const moments = events.map((event) => eventMoment(event, apps.value));
    return timeline(moments, "No notification or change yet.");
  };
  const content = columns(
    [
      live([team], trouble),
      card(
        "Findings",
        region(team, (team) => findings(team, apps.value), apps),
      ),
      card("Journal", journal.view(drawJournal, { uses: [apps] })),
    ],
    card(
      "Details",
      region(team, (team) => details(team, apps.value), apps),
    ),
  );
  const name = h("bdi", {});
  follow([team], () => fill(name, team.value?.name || id));
  await team.firstAttempt;
  return [
    heading(name, `Times are in ${browserZone()}.`, reach.mayChange.teams && sync),
    unlessMissing(team, content, () => noSuchTeam(`The stack says: ${messageOf(team.error)}`)),
  ];
}
