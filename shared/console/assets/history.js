// Keeps the last few pages whole, so that Back finds the same rows, place and focus.
/** @import { Feeds } from "./feeds.js" */
import { newId } from "./api.js";
import { fill } from "./dom.js";

const PAGES_KEPT = 10;

/** @typedef {{ element: HTMLElement, feeds: Feeds, title: string, top?: number, focused?: Element | null }} Shown */

/** @type {Map<string, Shown>} by the id in their entries of the browser's history */
const pages = new Map();
/** @type {Shown | undefined} */
let current;

history.scrollRestoration = "manual";

/** @param {Shown} page */
function display(page) {
  current = page;
  page.element.classList.remove("leaving");
  fill(document.body, page.element);
  document.title = page.title;
  page.feeds.start();
}

/** The page that the present entry of the history had. */
export const kept = () => pages.get(history.state?.page);

/**
 * Shows a new page as the present entry's.
 * @param {Shown} page
 */
export function keep(page) {
  const id = newId();
  history.replaceState({ page: id }, "");
  pages.set(id, page);
  for (const old of [...pages.keys()].slice(0, -PAGES_KEPT)) pages.delete(old);
  display(page);
}

export function leave() {
  if (!current) return;
  Object.assign(current, { top: scrollY, focused: document.activeElement });
  current.feeds.stop();
  current.element.classList.add("leaving");
  current = undefined;
}

/** @param {Shown} page */
export function returnTo(page) {
  display(page);
  const hadFocus = page.focused instanceof HTMLElement && page.element.contains(page.focused) && page.focused;
  (hadFocus || document.querySelector("h1"))?.focus({ preventScroll: true });
  scrollTo(0, page.top ?? 0);
  page.feeds.refresh();
}

export function forgetPages() {
  leave();
  pages.clear();
}
