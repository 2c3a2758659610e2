// Signs in, and shows the page that the URL's fragment names.
/** @import { Reach } from "../types.js" */
/** @import { Shown } from "./history.js" */
import { messageOf, Refusal } from "./api.js";
import { fill } from "./dom.js";
import { Feeds } from "./feeds.js";
import { frame } from "./frame.js";
import { forgetPages, keep, kept, leave, returnTo } from "./history.js";
import { key } from "./key.js";
import { signIn } from "./pages/sign-in.js";
import { empty, failure, heading } from "./parts/basics.js";
import { addressed, sectionsFor } from "./routes.js";
import { connect } from "./session.js";

/** @type {Reach | undefined} */
let reach;
let visits = 0;

/** Leaves nothing that was read with the key, on the screen or behind the Back button. */
function clear() {
  visits += 1;
  reach = undefined;
  forgetPages();
  fill(document.body);
}

/** @param {string} [why] */
function askForKey(why) {
  clear();
  document.title = "Sign in · tasan";
  fill(document.body, signIn(why, show));
  document.querySelector("input")?.focus();
}

function signOut() {
  key.forgetEverywhere();
  askForKey();
}

function takeKeyFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!given) return;
  clear();
  key.set(given);
  history.replaceState(null, "", "#/");
}

/**
 * @param {Reach} reach
 * @returns {Promise<Shown>}
 */
async function build(reach) {
  const sections = sectionsFor(reach);
  const { section, load, id, query } = addressed(sections);
  const feeds = new Feeds();
  const content = load
    ? await load()
        .then((page) => page.default({ id, query, reach, feeds }))
        .catch((error) => [heading("This page did not load"), failure(error, () => location.reload())])
    : [heading("No such page"), empty("This stack has no such page, or your key does not reach it.")];
  const element = frame({ sections, current: section, reach, signOut }, content);
  element.querySelector(".heading")?.after(feeds.failures);
  return { element, feeds, title: `${section?.label ?? "No such page"} · tasan` };
}

/** @param {Shown} page */
function open(page) {
  const followedFilter = document.activeElement?.closest(".filter") && document.activeElement.textContent;
  keep(page);
  // The focus stays on a filter, and otherwise starts at the top of the new page.
  const nameOf = (/** @type {string | null | undefined} */ text) => text?.replace(/ [\d,]*$/, "");
  const filters = followedFilter ? [...document.links].filter((link) => link.closest(".filter")) : [];
  const filter = filters.find((link) => nameOf(link.textContent) === nameOf(followedFilter));
  (filter ?? document.querySelector("h1"))?.focus({ preventScroll: true });
  if (!filter) scrollTo(0, 0);
}

async function show() {
  takeKeyFromLink();
  if (!key.get()) return askForKey();
  const visit = ++visits;
  leave();
  const earlier = kept();
  if (earlier) return returnTo(earlier);
  // The page's files load while the key is tried. A failure shows when the page is opened.
  const { load } = addressed(sectionsFor());
  load?.().catch(() => {});
  try {
    const reached = reach ?? (await connect());
    if (visit !== visits) return;
    reach = reached;
    const page = await build(reached);
    if (visit === visits) open(page);
  } catch (error) {
    const wasRefused = error instanceof Refusal && error.status === 401;
    if (!wasRefused && visit === visits) askForKey(messageOf(error));
  }
}

addEventListener("keyrefused", () => {
  const why = key.get() ? "The stack does not know this key." : undefined;
  key.forget();
  if (why || reach) askForKey(why);
});
// Another tab has signed out.
addEventListener("storage", () => !key.get() && askForKey());
// The browser may keep this page whole and bring it back after a sign-out.
addEventListener("pagehide", clear);
addEventListener("pageshow", ({ persisted }) => persisted && show());
addEventListener("hashchange", show);
show();
