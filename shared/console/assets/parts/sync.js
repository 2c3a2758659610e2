// How far a sync of all teams has come.
/** @import { Tenant } from "../../types.js" */
import { h } from "../dom.js";
import { relative } from "../time.js";
import { SYNC_REASONS } from "../words/teams.js";
import { counted, empty, facts } from "./basics.js";

/** @typedef {NonNullable<Tenant["sync"]>} Sync */

/**
 * Whether a sync has started since an instant and ended.
 * @param {Tenant["sync"]} sync
 * @param {string} since
 */
export const hasEndedSince = (sync, since) =>
  Boolean(sync?.finished_at && Date.parse(sync.started_at) >= Date.parse(since));

/** @param {Sync} sync */
export function syncResult({ checked, unread = 0, found, error }) {
  const parts = [
    `${checked.toLocaleString("en")} of ${counted(found, "team")} read`,
    unread > 0 && `${unread.toLocaleString("en")} could not be read`,
    error && "the list of teams is incomplete",
  ];
  return h("span", { class: (unread > 0 || Boolean(error)) && "error" }, parts.filter(Boolean).join(", "));
}

/**
 * Makes the function that describes a sync. A sync finds teams as it goes, so a bar against those found would run
 * backwards. It measures against the teams known at the start, and has no end once more than those are found.
 */
export function syncFacts() {
  let expected = { by: "", teams: 0 };
  return (/** @type {Tenant} */ { sync, counts }) => {
    if (!sync) return empty("No sync has run yet.");
    const { reason, requested_by, started_at, finished_at, checked, unread = 0, found } = sync;
    const known = Object.entries(counts).reduce((sum, [status, count]) => sum + (status === "deleted" ? 0 : count), 0);
    if (expected.by !== started_at) expected = { by: started_at, teams: known };
    const share = found <= expected.teams && expected.teams > 0 && { value: checked + unread, max: expected.teams };
    return facts({
      State: finished_at
        ? `Finished ${relative(finished_at)}`
        : ["Running ", h("progress", { ...share, "aria-label": "Teams that have had their turn" })],
      Teams: syncResult(sync),
      "Started by": [SYNC_REASONS[reason], requested_by && ` (${requested_by})`],
    });
  };
}
