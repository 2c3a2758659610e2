// Buttons that change something.
/** @import { Child } from "../../types.js" */
import { messageOf } from "../api.js";
import { button, fill, h } from "../dom.js";

/** The stack can answer between the two halves of a double click, or of a key that is pressed twice. */
const REST_MS = 1000;

/**
 * A button that does one thing at a time and says how it went.
 * @param {string} label
 * @param {() => Promise<Child>} work
 * @param {{ choices?: Child, isPrimary?: boolean }} [options]
 */
export function action(label, work, { choices, isPrimary = true } = {}) {
  const outcome = h("div", { role: "status" });
  const run = async (/** @type {MouseEvent} */ { detail: nthClick }) => {
    // Not `disabled`, which would take the keyboard's focus away.
    if (trigger.ariaDisabled || nthClick > 1) return;
    trigger.ariaDisabled = "true";
    const rested = new Promise((resolve) => setTimeout(resolve, REST_MS));
    fill(outcome, await work().catch((error) => h("span", { class: "error" }, messageOf(error))));
    await rested;
    trigger.ariaDisabled = null;
  };
  const trigger = button(label, run, { class: isPrimary && "primary" });
  return h("div", { class: "action" }, outcome, choices, trigger);
}
