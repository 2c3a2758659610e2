// Lists that grow a page at a time.
/** @import { Child, Listing, Query } from "../../types.js" */
/** @import { Feeds, Signal } from "../feeds.js" */
import { get } from "../api.js";
import { button, h } from "../dom.js";
import { clockWithSeconds, now } from "../time.js";
import { note } from "./basics.js";
import { region } from "./region.js";

/** Pages can be short, or full of items that are set aside. One load asks for no more than this many. */
const MAX_REQUESTS = 20;
const LONG_PAGE = 500;

/**
 * @template T
 * @typedef {{ items: T[], aside: T[], hasMore: boolean, frozenAt?: number }} Rows
 */

/**
 * Once it has grown the list stands still, so that rows do not move under the reader, and says since when.
 * @template T
 * @param {Feeds} feeds
 * @param {object} list
 * @param {string} list.name
 * @param {string} list.url
 * @param {number} list.size
 * @param {() => Query} [list.query]
 * @param {(item: T) => boolean} [list.isAside] whether an item is shown elsewhere, and takes no place in the list
 * @param {(items: T[]) => boolean} [list.isBusy]
 */
export function pagedList(feeds, { name, url, size, query, isAside, isBusy }) {
  /** @type {{ all: T[], next: string | null, at: number } | undefined} */
  let loaded;
  let [wanted, growsTo, mustReload] = [size, size, false];
  const listed = (/** @type {T[]} */ all) => all.filter((item) => !isAside?.(item));

  /** @returns {Promise<Rows<T>>} */
  async function load() {
    const [target, isGrowing] = [growsTo, growsTo > wanted];
    let rows = target > size && !mustReload ? loaded : undefined;
    mustReload = false;
    const mayAsk = !rows || isGrowing;
    for (let asked = 0; !rows || (mayAsk && rows.next && asked < MAX_REQUESTS); asked++) {
      const lacking = target - listed(rows?.all ?? []).length;
      if (rows && lacking <= 0) break;
      const limit = asked > 0 && isAside ? LONG_PAGE : Math.min(Math.max(size, lacking), LONG_PAGE);
      /** @type {Listing<T>} */
      const page = await get(url, { ...query?.(), limit, cursor: rows?.next });
      rows = { all: [...(rows?.all ?? []), ...page.items], next: page.next, at: rows?.at ?? now() };
    }
    [loaded, wanted] = [rows, target];
    const items = listed(rows.all);
    return {
      items: items.slice(0, target),
      aside: rows.all.filter((item) => isAside?.(item)),
      hasMore: items.length > target || Boolean(rows.next),
      frozenAt: target > size ? rows.at : undefined,
    };
  }

  const feed = feeds.add(name, load, ({ items, frozenAt }) => !frozenAt && Boolean(isBusy?.(items)));

  function showMore() {
    growsTo = wanted + size;
    feed.reload();
  }

  function reload() {
    mustReload = true;
    feed.reload();
  }

  /**
   * @param {Rows<T>} rows
   * @param {number} [total]
   */
  function footer({ items, hasMore, frozenAt }, total = 0) {
    if (!hasMore && !frozenAt) return false;
    const count = total > items.length ? [items.length, " of ", total] : ["The first ", items.length];
    const summary = note(
      hasMore ? count : ["All ", items.length],
      frozenAt ? `, as of ${clockWithSeconds(frozenAt)}` : "",
    );
    const more = hasMore && button("Show more", showMore);
    return h("div", { class: "more" }, summary, more, frozenAt !== undefined && button("Refresh", reload));
  }

  /**
   * @param {(items: T[]) => Child} draw
   * @param {{ total?: () => number | undefined, uses?: Signal<unknown>[] }} [options]
   */
  const view = (draw, { total, uses = [] } = {}) =>
    region(feed, (rows) => [draw(rows.items), footer(rows, total?.())], ...uses);

  /** Back to a first page that refreshes, for when the operator has started something that will show there. */
  function rewind() {
    growsTo = wanted = size;
  }

  return { feed, view, rewind };
}
