// How many deliveries there are. The tiles and their lists ask in the same way, so that they agree.
/** @import { Delivery, Listing, Stats } from "../../types.js" */
import { get } from "../api.js";
import { lastHours } from "../time.js";

/** The stack counts deliveries once they have ended, so those that wait are listed, up to this many. */
const MOST_WAITING = 500;

/** @typedef {Awaited<ReturnType<typeof loadWaiting>>} Waiting */

/** @param {number} hours */
export async function loadStats(hours) {
  const { from, starts } = lastHours(hours);
  /** @type {Stats} */
  const stats = await get("/v1/stats", { from });
  return { stats, starts };
}

/** @param {number} hours */
export async function loadWaiting(hours) {
  /** @type {Listing<Delivery>} */
  const page = await get("/v1/deliveries", { status: "pending", from: lastHours(hours).from, limit: MOST_WAITING });
  return { deliveries: page.items, areMore: Boolean(page.next) };
}

/**
 * @param {number} count of waiting deliveries
 * @param {Waiting} waiting
 */
export const atLeast = (count, { areMore }) => `${count.toLocaleString("en")}${areMore ? "+" : ""}`;
