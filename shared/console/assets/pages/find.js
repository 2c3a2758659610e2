/** @import { Team, User, Visit } from "../../types.js" */
/** @import { Feeds } from "../feeds.js" */
import { get, isAbsence, path } from "../api.js";
import { h } from "../dom.js";
import { card, empty, entries, heading, theirs } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { region } from "../parts/region.js";
import { isTeamId, teamLink } from "../parts/teams.js";
import { zoneName } from "../time.js";
import { TEAM_STATUSES } from "../words/teams.js";

/**
 * What a URL names, as a list of one or none.
 * @template T
 * @param {string} url
 * @returns {Promise<T[]>}
 */
const lookUp = (url) =>
  get(url).then(
    (found) => [found],
    (error) => {
      if (isAbsence(error)) return [];
      throw error;
    },
  );

/** @param {User[]} users */
function userEntries(users) {
  const found = users.map(({ id, time_zone }) => ({
    name: id && h("a", { href: path`#/users/${id}` }, theirs(id)),
    lines: [zoneName(time_zone)],
  }));
  return entries(found, "No user's id starts so. Capital letters count.");
}

/** @param {Team[]} teams */
function teamEntries(teams) {
  const found = teams.map(({ id, name, status }) => ({
    name: teamLink(id, name),
    mark: TEAM_STATUSES[status],
    lines: [h("code", {}, id)],
  }));
  return entries(found, "No team has this in its name, or as its id.");
}

/**
 * @param {Feeds} feeds
 * @param {string} text
 */
function findUsers(feeds, text) {
  const list = pagedList(feeds, { name: "the users", url: "/v1/users", size: 25, query: () => ({ prefix: text }) });
  return card("Users", list.view(userEntries));
}

/**
 * @param {Feeds} feeds
 * @param {string} text
 */
function findTeams(feeds, text) {
  if (isTeamId(text)) {
    const feed = feeds.add("the team", () => lookUp(path`/v1/teams/${text}`));
    return card("Teams", region(feed, teamEntries));
  }
  const list = pagedList(feeds, { name: "the teams", url: "/v1/teams", size: 25, query: () => ({ name: text }) });
  return card("Teams", list.view(teamEntries));
}

/** @param {Visit} visit */
export default function find({ query, reach, feeds }) {
  const text = query.get("q")?.trim();
  if (!text) return [heading("Search"), empty("Type into the search field, and press Enter.")];
  return [
    heading("Search", ["For ", theirs(text)]),
    reach.reminders && findUsers(feeds, text),
    reach.teams && findTeams(feeds, text),
  ];
}
