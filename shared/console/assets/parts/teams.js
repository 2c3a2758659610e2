// What the pages of the Teams half share.
/** @import { AppSeen, Change } from "../../types.js" */
/** @import { Feed, Feeds } from "../feeds.js" */
/** @import { AppNames } from "../words/teams.js" */
import { getAll, path } from "../api.js";
import { h } from "../dom.js";
import { describeChange, describeGrounds, OUTCOMES } from "../words/teams.js";
import { theirs } from "./basics.js";

export const isTeamId = (/** @type {string} */ text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

/**
 * @param {Feeds} feeds
 * @returns {Feed<NonNullable<AppNames>>}
 */
export const appNames = (feeds) =>
  feeds.add("the names of apps", async () => {
    /** @type {AppSeen[]} */
    const apps = await getAll("/v1/teams/apps");
    return Object.fromEntries(apps.map(({ id, name }) => [id, name ?? id]));
  });

/**
 * @param {string} id
 * @param {string} [name]
 */
export const teamLink = (id, name) => h("a", { href: path`#/teams/${id}` }, theirs(name || id));

/**
 * @param {Change} change
 * @param {AppNames} apps
 */
export const changeMoment = (change, apps) => ({
  at: change.at,
  name: describeChange(change, apps),
  mark: OUTCOMES[change.outcome],
  lines: [change.error, describeGrounds(change), change.request_id && h("code", {}, "request-id ", change.request_id)],
});
