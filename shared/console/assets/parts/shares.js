// One bar, divided by counts.
/** @import { Label } from "../../types.js" */
import { h, svg } from "../dom.js";

/**
 * The legend has the figures, so the bar itself is hidden from screen readers.
 * @param {(Label & { count: number })[]} parts
 */
export function shares(parts) {
  const total = parts.reduce((sum, { count }) => sum + count, 0);
  let left = 0;
  const pieces = parts.map(({ tone, count }) => {
    left += count;
    return count > 0 && svg("rect", { class: tone, x: left - count, width: count, height: 1 });
  });
  const bar = svg(
    "svg",
    { viewBox: `0 0 ${total || 1} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    pieces,
  );
  const keys = parts.map(({ label, tone, count }) =>
    h("span", { class: `key ${tone}` }, label, " ", h("b", {}, count)),
  );
  return h("figure", { class: "shares" }, bar, h("figcaption", {}, keys));
}
