/** @import { User, Visit } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { card, empty, heading, note, table, theirs } from "../parts/basics.js";
import { pagedList } from "../parts/paged.js";
import { zoneName } from "../time.js";

/** @param {User} user */
function preferences({ paused, muted, quiet_hours: quiet }) {
  const parts = [paused && "paused", muted?.length && `muted ${muted.join(", ")}`];
  return [...parts, quiet && `quiet ${quiet.from} to ${quiet.to}`].filter(Boolean).join(" · ");
}

/** @param {User[]} users */
function rows(users) {
  return table(users, {
    User: ({ id }) => id && h("a", { href: path`#/users/${id}` }, theirs(id)),
    "Time zone": (user) => zoneName(user.time_zone),
    Preferences: (user) => note(preferences(user)),
  });
}

/** @param {Visit} visit */
export default function users({ query, feeds }) {
  const tag = query.get("tag");
  const list = pagedList(feeds, { name: "the users", url: "/v1/users", size: 25, query: () => ({ tag }) });
  const none = tag ? "No user has this tag." : "No users yet. The first appears when an app registers a device.";
  return [
    heading("Users", "Open a user to see what they were sent, what is coming, and why."),
    card(
      tag ? `Tagged ${tag}` : "All users",
      list.view((users) => (users.length ? rows(users) : empty(none))),
    ),
  ];
}
