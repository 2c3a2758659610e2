// The fields of a form.
/** @import { Category } from "../../types.js" */
/** @import { Feeds } from "../feeds.js" */
import { getAll } from "../api.js";
import { h } from "../dom.js";

/** Built in, so it can be offered before the categories have come. */
const FIRST_CATEGORY = "custom";

/** @type {(label: string, control: Node) => HTMLElement} */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/**
 * Options are only added, so that a refresh never changes what is chosen.
 * @param {HTMLSelectElement} choice
 * @param {string[]} values
 */
export function offer(choice, values) {
  const fresh = values.filter((value) => ![...choice.options].some((option) => option.value === value));
  choice.append(...fresh.map((value) => h("option", {}, value)));
}

/** @param {Feeds} feeds */
export function categoryChoice(feeds) {
  const choice = h("select", {}, h("option", {}, FIRST_CATEGORY));
  /** @type {() => Promise<Category[]>} */
  const load = () => getAll("/v1/categories");
  const categories = feeds.add("the categories", load);
  categories.listen(() => offer(choice, categories.value?.map(({ name }) => name) ?? []));
  return choice;
}

export function variablesField() {
  const input = h("textarea", { rows: 3, spellcheck: "false", placeholder: '{"name": "Insulin"}' });
  /** @returns {Record<string, unknown>} */
  const read = () => {
    try {
      return JSON.parse(input.value.trim() || "{}");
    } catch {
      throw new Error('The variables must be JSON, such as {"name": "Insulin"}.');
    }
  };
  return { element: field("Variables", input), read };
}
