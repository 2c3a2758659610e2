/** @import { Template, Visit } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { card, empty, heading, note, table, theirs } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";

/** @param {Template[]} templates */
function rows(templates) {
  if (!templates.length) return empty("No template has been saved.");
  return table(templates, {
    Template: ({ id }) => id && h("a", { href: path`#/templates/${id}` }, id),
    Languages: ({ locales }) => Object.keys(locales).join(", "),
    Text: ({ locales, fallback }) => note(theirs(locales[fallback]?.title || locales[fallback]?.body || "")),
  });
}

/** @param {Visit} visit */
export default function templates({ feeds }) {
  const list = pagedList(feeds, { name: "the templates", url: "/v1/templates", size: 20 });
  return [heading("Templates", "Wording that is kept in one place."), card("All templates", list.view(rows))];
}
