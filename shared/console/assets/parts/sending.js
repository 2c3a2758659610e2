// The sending mode, and the buttons that hold and release.
/** @import { Sending } from "../../types.js" */
/** @import { Feeds } from "../feeds.js" */
import { change, get } from "../api.js";
import { action } from "./action.js";
import { banner } from "./basics.js";

/** @typedef {Sending["mode"]} Mode */

/**
 * Such as " for meal" or " except for safety"; empty for every category, and undefined for none.
 * @param {Sending} sending
 * @param {Mode} wanted
 */
export function scopeOf({ mode, categories = {} }, wanted) {
  const isGeneral = mode === wanted;
  const names = Object.keys(categories).filter((name) => (categories[name] === wanted) !== isGeneral);
  if (!names.length) return isGeneral ? "" : undefined;
  return ` ${isGeneral ? "except for" : "for"} ${names.join(", ")}`;
}

/**
 * Moves every category from one mode to another. Those in the third stay there, so shadow mode is never ended here.
 * @param {Feeds} feeds
 * @param {{ label: string, from: Mode, to: Mode, effect: string }} move
 */
function modeAction(feeds, { label, from, to, effect }) {
  const work = async () => {
    /** @type {Sending} The page's own copy can be half a minute old. */
    const sending = await get("/v1/sending");
    const scope = scopeOf(sending, from);
    if (scope !== undefined && confirm(`${label}${scope || " for every category"}? ${effect}`)) {
      if (JSON.stringify(await get("/v1/sending")) !== JSON.stringify(sending))
        throw new Error("Someone changed the sending mode meanwhile, so this did nothing.");
      const moved = (/** @type {Mode} */ mode) => (mode === from ? to : mode);
      const own = Object.entries(sending.categories ?? {}).map(([name, mode]) => [name, moved(mode)]);
      await change("PUT", "/v1/sending", { mode: moved(sending.mode), categories: Object.fromEntries(own) });
    }
    feeds.hurry();
    return "";
  };
  return action(label, work, { isPrimary: to === "live" });
}

/** @param {Feeds} feeds */
export function holdAction(feeds) {
  const effect = "Pushes then wait, urgent ones too, and are missed if the hold outlasts their limit.";
  return modeAction(feeds, { label: "Hold sending", from: "live", to: "hold", effect });
}

/** @param {Feeds} feeds */
export function releaseAction(feeds) {
  const effect = "Sending goes live, and what is waiting is pushed to phones unless it is too late.";
  return modeAction(feeds, { label: "Release sending", from: "hold", to: "live", effect });
}

/**
 * @param {Sending} sending
 * @param {Node} [release]
 */
export function sendingNotices(sending, release) {
  const author = sending.updated_by && ` Set by ${sending.updated_by}.`;
  const [shadow, hold] = [scopeOf(sending, "shadow"), scopeOf(sending, "hold")];
  const waiting = "Pushes wait, and are missed if the hold outlasts their limit.";
  return [
    shadow !== undefined &&
      banner("warn", `Shadow mode${shadow}.`, ["Deliveries are recorded and nothing is pushed.", author]),
    hold !== undefined && banner("warn", `Sending is on hold${hold}.`, [waiting, author], release),
  ];
}
