// Pushes as a phone shows them.
/** @import { Child, Template, Text } from "../../types.js" */
import { change, path, Refusal } from "../api.js";
import { h } from "../dom.js";
import { note, theirs } from "./basics.js";

/**
 * @param {Text} text
 * @param {Child} corner
 * @param {Child} [footnote]
 */
export function notification({ title = "", body = "" }, corner, footnote) {
  const top = h("div", { class: "line" }, h("strong", {}, theirs(title)), h("span", { class: "corner" }, corner));
  return h("li", { class: "card" }, top, h("p", {}, theirs(body)), footnote && note(footnote));
}

/** @param {Child} notifications */
export const lockScreen = (notifications) => h("ol", { class: "lock-screen" }, notifications);

/**
 * The template in each of its languages. One that cannot be worded with these variables says why.
 * @param {Template} template
 * @param {object} vars
 */
export async function previewTemplate({ id, locales }, vars) {
  const notifications = [];
  // One at a time: on Lambda each is an invocation, and a new account allows few at once.
  for (const locale of Object.keys(locales)) {
    try {
      notifications.push(
        notification(await change("POST", path`/v1/templates/${id ?? ""}/preview`, { locale, vars }), locale),
      );
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 400)) throw error;
      notifications.push(
        notification({ title: "Cannot be worded" }, locale, h("span", { class: "error" }, error.message)),
      );
    }
  }
  return lockScreen(notifications);
}
