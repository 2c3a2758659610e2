// The navigation around every page.
/** @import { Child, Reach } from "../types.js" */
/** @import { Section } from "./routes.js" */
import { withQuery } from "./api.js";
import { button, h, svg } from "./dom.js";
import { badge, brand } from "./parts/basics.js";

/** @type {Record<string, string>} Outlines on a grid of 20, for the sections that are in the navigation. */
const ICONS = {
  overview: "M4 16v-5M8 16V7M12 16V4M16 16V9",
  users: "M10 10a3 3 0 1 0 0-6 3 3 0 0 0 0 6ZM4 17c.6-2.7 3-4 6-4s5.4 1.3 6 4",
  deliveries: "M10 3 2.5 16.5h15ZM10 8.5v3.5M10 14.2v.1",
  broadcasts: "M3 8v4h3l8 4V4L6 8ZM6.5 12.5l1 4M16.5 8v4",
  templates: "M5 2.5h10v15H5ZM8 6.5h4M8 10h4M8 13.5h2",
  teams: "M3.5 3.5h5v5h-5ZM11.5 3.5h5v5h-5ZM3.5 11.5h5v5h-5ZM11.5 14l2 2 3.5-4",
  policy: "M10 2.5 4 5v5c0 3.5 2.5 6 6 7.5 3.5-1.5 6-4 6-7.5V5Z",
  changes: "M4 7h12l-3-3M16 13H4l3 3",
  endpoints: "M2.5 10h9M8.5 6.5 12 10l-3.5 3.5M12.5 4h3a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-3",
  phone: "M7 2.5h6A1.5 1.5 0 0 1 14.5 4v12a1.5 1.5 0 0 1-1.5 1.5H7A1.5 1.5 0 0 1 5.5 16V4A1.5 1.5 0 0 1 7 2.5ZM9 15h2",
};

/** @param {Reach} reach */
function search({ reminders, teams }) {
  const label = reminders && teams ? "User id or team name" : reminders ? "User id" : "Team name";
  const text = { "aria-label": label, placeholder: label, autocapitalize: "off", spellcheck: "false" };
  const input = h("input", { type: "search", required: true, pattern: ".*\\S.*", ...text });
  const form = h("form", { role: "search" }, input);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = withQuery("#/find", { q: input.value.trim() });
  });
  return form;
}

/**
 * @param {{ sections: Section[], current?: Section, reach: Reach, signOut: () => void }} around
 * @param {Child} content
 */
export function frame({ sections, current, reach, signOut }, content) {
  const link = (/** @type {Section} */ section) =>
    h(
      "a",
      { href: `#/${section.name}`, "aria-current": section === current && "page" },
      svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: ICONS[section.name] })),
      section.label,
    );
  const nav = h("nav", { "aria-label": "Pages" }, sections.filter(({ name }) => name in ICONS).map(link));
  const isReadOnly = !reach.mayChange.reminders && !reach.mayChange.teams;
  const who = [isReadOnly && badge({ label: "Read-only key", tone: "quiet" }), h("p", {}, location.host)];
  const account = h("div", { class: "account" }, who, button("Sign out", signOut));
  const side = h("header", { class: "side" }, brand(), search(reach), nav, account);
  return h("div", { class: "frame" }, side, h("main", {}, content));
}
