// Parts of a page that follow its data.
/** @import { Child } from "../../types.js" */
/** @import { Feed, Signal } from "../feeds.js" */
import { h, redraw } from "../dom.js";
import { empty } from "./basics.js";

/**
 * Calls `update` once the signals have all settled, and again whenever what they hold has changed.
 * @param {Signal<unknown>[]} signals
 * @param {() => void} update
 */
export function follow(signals, update) {
  let shown = "";
  const check = () => {
    if (!signals.every((signal) => signal.isSettled)) return;
    // The minute is part of it so that "5 minutes ago" stays true. The stack's clock is not, as it always differs.
    const held = signals.map(({ value, error }) => [value, Boolean(error)]);
    const state = JSON.stringify([held, new Date().getMinutes()], (name, value) => (name === "now" ? "" : value));
    if (state !== shown) update();
    shown = state;
  };
  for (const signal of signals) signal.listen(check);
  check();
}

/**
 * Content that does without the signals that could not be loaded, and takes no room while it is empty.
 * @param {Signal<unknown>[]} signals
 * @param {() => Child} draw
 */
export function live(signals, draw) {
  const element = h("div", { class: "region", "aria-busy": "true" });
  follow(signals, () => {
    redraw(element, draw);
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Content that needs one feed, and is better with some others.
 * @template T
 * @param {Signal<T | undefined>} feed
 * @param {(value: T) => Child} draw
 * @param {Signal<unknown>[]} others
 */
export function region(feed, draw, ...others) {
  const element = live([feed, ...others], () => (feed.value === undefined ? empty("Not loaded.") : draw(feed.value)));
  element.classList.add("awaited");
  return element;
}

/**
 * The content, or something else while the subject does not exist.
 * @param {Feed<unknown>} subject
 * @param {Child} content
 * @param {() => Child} instead
 */
export function unlessMissing(subject, content, instead) {
  const element = h("div", { class: "region" });
  /** @type {boolean | undefined} */
  let wasMissing;
  follow([subject], () => {
    if (subject.isMissing !== wasMissing) redraw(element, subject.isMissing ? instead : () => content);
    wasMissing = subject.isMissing;
  });
  return element;
}
