// The small pieces that pages are made of.
/** @import { Child, Label, Tone } from "../../types.js" */
import { messageOf, withQuery } from "../api.js";
import { button, h } from "../dom.js";

export const brand = () => h("div", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "tasan");
export const empty = (/** @type {Child} */ text) => h("p", { class: "empty" }, text);
export const note = (/** @type {Child[]} */ ...text) => h("p", { class: "note" }, text);
export const badge = (/** @type {Label} */ { label, tone }) => h("span", { class: `badge ${tone}` }, label);

/** Users' text, set apart so that right-to-left characters in it cannot reorder ours. */
export const theirs = (/** @type {string} */ text) => h("bdi", {}, text);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {Child} title
 * @param {Child} [subtitle]
 * @param {Child} [tools]
 */
export function heading(title, subtitle, tools) {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), subtitle && note(subtitle));
  return h("div", { class: "heading" }, text, tools);
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const card = (title, ...content) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), content);

/**
 * @param {Child} main
 * @param {Child} aside
 */
export const columns = (main, aside) =>
  h("div", { class: "columns" }, h("div", { class: "stack" }, main), h("div", { class: "stack" }, aside));

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {Child} text
 * @param {Child} [tool]
 */
export const banner = (tone, title, text, tool) =>
  h("div", { class: `banner ${tone}` }, h("p", {}, h("strong", {}, title), " ", text), tool);

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export const failure = (error, retry) =>
  h("div", { role: "alert" }, banner("bad", "Could not load this.", messageOf(error), button("Try again", retry)));

/**
 * Names with their values. One without a value is left out.
 * @param {Record<string, Child>} entries
 */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * A list whose entries have a name, perhaps a badge, and lines of detail.
 * @param {{ name: Child, mark?: Label | false, lines: Child[] }[]} items
 * @param {string} whenEmpty
 */
export function entries(items, whenEmpty) {
  const rows = items.map(({ name, mark, lines }) =>
    h(
      "li",
      {},
      h("div", { class: "line" }, h("strong", {}, name), mark && badge(mark)),
      lines.map((line) => line && note(line)),
    ),
  );
  return rows.length ? h("ul", { class: "entries" }, rows) : empty(whenEmpty);
}

/**
 * @template T
 * @param {T[]} items
 * @param {Record<string, (item: T) => Child>} cells by the title of their column
 * @param {string} [kind]
 */
export function table(items, cells, kind = "records") {
  const titles = Object.keys(cells).map((title) => h("th", { scope: "col" }, title));
  const row = (/** @type {T} */ item) => Object.values(cells).map((cell) => h("td", {}, h("div", {}, cell(item))));
  const rows = items.map((item) => h("tr", {}, row(item)));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
}

/**
 * Links that each set one parameter of the page, so that a filtered view has its own address. The first is the default.
 * @param {string} title
 * @param {URLSearchParams} query
 * @param {string} name
 * @param {[value: string, label: Child][]} options
 */
export function filter(title, query, name, options) {
  const chosen = options.find(([value]) => value === query.get(name)) ?? options[0];
  const [page = ""] = location.hash.split("?");
  const links = options.map((option) => {
    const href = withQuery(page || "#/", { ...Object.fromEntries(query), [name]: option[0] });
    return h("a", { href, "aria-current": option === chosen && "true" }, option[1]);
  });
  return { value: chosen?.[0] ?? "", element: h("nav", { class: "filter", "aria-label": title }, links) };
}
