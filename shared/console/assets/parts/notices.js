// Banners for what needs a person in the Teams half.
/** @import { Child, Tenant } from "../../types.js" */
import { h } from "../dom.js";
import { now, relative } from "../time.js";
import { banner, counted } from "./basics.js";

/** @param {Tenant["subscriptions"][number]} subscription */
export const isLive = ({ expires_at }) => Date.parse(expires_at ?? "") > now();

/**
 * @param {Tenant} tenant
 * @param {Child} brakeTool
 */
export function teamsNotices(tenant, brakeTool) {
  const { brake, graph, missing_permissions, subscriptions, sync, unreadable, notify_missing, policy_version } = tenant;
  const lapsed = subscriptions.filter((subscription) => !isLive(subscription)).length;
  const { limit, policy_version: engagedUnder } = brake.cause ?? { limit: brake.limit, policy_version };
  const cause = brake.engaged_at && [
    `Removals under policy version ${engagedUnder} reached the limit of ${counted(limit, "team")} an hour`,
    ` ${relative(brake.engaged_at)}. Check `,
    h("a", { href: "#/policy" }, `version ${policy_version}`),
    ", which is in force, first.",
  ];
  return [
    cause && banner("bad", "The brake is on.", cause, brakeTool),
    unreadable > 0 &&
      banner(
        "warn",
        `${counted(unreadable, "team")} could not be read.`,
        "Nobody knows whether they follow the policy.",
        h("a", { href: "#/teams?status=in_trouble" }, "See which"),
      ),
    notify_missing && banner("warn", "The policy's user to notify does not exist.", "Nobody hears of blocked teams."),
    graph?.error && banner("bad", "Graph cannot be used.", graph.error),
    sync?.error && banner("warn", "The sync cannot list the teams.", sync.error),
    missing_permissions.length > 0 &&
      banner("warn", "The Entra app lacks permissions:", missing_permissions.join(", ")),
    lapsed > 0 && banner("warn", `${counted(lapsed, "subscription")} not live.`, "Changes may wait for the next sync."),
  ];
}
