// Which page an address names.
/** @import { Page, Reach } from "../types.js" */

/**
 * Pages load when visited: on Lambda each file is an invocation, and a new account allows few at once.
 * @typedef {() => Promise<{ default: Page }>} Loader
 * @typedef {{ name: string, label: string, needs?: "reminders" | "teams" | "phone", list: Loader, one?: Loader }} Section
 * @type {Section[]}
 */
const SECTIONS = [
  { name: "overview", label: "Overview", needs: "reminders", list: () => import("./pages/overview.js") },
  {
    name: "users",
    label: "Users",
    needs: "reminders",
    list: () => import("./pages/users.js"),
    one: () => import("./pages/user.js"),
  },
  { name: "deliveries", label: "Not delivered", needs: "reminders", list: () => import("./pages/deliveries.js") },
  {
    name: "broadcasts",
    label: "Broadcasts",
    needs: "reminders",
    list: () => import("./pages/broadcasts.js"),
    one: () => import("./pages/broadcast.js"),
  },
  { name: "compose", label: "New broadcast", needs: "reminders", list: () => import("./pages/compose.js") },
  {
    name: "templates",
    label: "Templates",
    needs: "reminders",
    list: () => import("./pages/templates.js"),
    one: () => import("./pages/template.js"),
  },
  {
    name: "teams",
    label: "Teams",
    needs: "teams",
    list: () => import("./pages/teams.js"),
    one: () => import("./pages/team.js"),
  },
  { name: "policy", label: "Policy", needs: "teams", list: () => import("./pages/policy.js") },
  { name: "changes", label: "Changes", needs: "teams", list: () => import("./pages/changes.js") },
  {
    name: "endpoints",
    label: "Endpoints",
    list: () => import("./pages/endpoints.js"),
    one: () => import("./pages/endpoint.js"),
  },
  { name: "phone", label: "Fake phone", needs: "phone", list: () => import("./pages/phone.js") },
  { name: "find", label: "Search", list: () => import("./pages/find.js") },
];

/** @param {Reach} [reach] all sections without it */
export const sectionsFor = (reach) => SECTIONS.filter(({ needs }) => !reach || !needs || reach[needs]);

/** @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    // Someone typed a bare percent sign.
    return segment;
  }
}

/** @param {Section[]} sections */
export function addressed(sections) {
  const [route = "", ...query] = location.hash.split("?");
  const [, name, id = ""] = route.split("/");
  const section = name ? sections.find((section) => section.name === name) : sections[0];
  const load = id ? section?.one : section?.list;
  return { section, load, id: decoded(id), query: new URLSearchParams(query.join("?")) };
}
