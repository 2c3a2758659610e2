// The only way in which the console makes nodes. Strings always become text.
/** @import { Child } from "../types.js" */

/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (typeof child === "number") return [child.toLocaleString("en")];
  return child ? [child] : [];
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/**
 * Fills an element again without losing the keyboard's place. The focus stays with the same link, else with whatever
 * took its place, and else goes to the page's heading.
 * @param {Element} element
 * @param {() => Child} draw a function, since drawing can move the node that has the focus
 */
export function redraw(element, draw) {
  const stops = () => [...element.querySelectorAll("a, button, select, [tabindex]")];
  const focused = document.activeElement;
  const index = stops().findIndex((stop) => stop === focused);
  const twins = () => stops().filter((stop) => stop.matches("a") && stop.isEqualNode(focused));
  const nthTwin = index < 0 ? -1 : twins().findIndex((twin) => twin === focused);
  fill(element, draw());
  if (index < 0) return;
  const same = focused?.isConnected ? focused : twins()[nthTwin];
  const stop = same ?? stops()[index] ?? stops().at(-1) ?? document.querySelector("h1");
  if (stop instanceof HTMLElement) stop.focus({ preventScroll: true });
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Child} label
 * @param {(click: MouseEvent) => unknown} onClick
 * @param {Attributes} [attributes]
 */
export function button(label, onClick, attributes) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", onClick);
  return element;
}
