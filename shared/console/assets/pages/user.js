/** @import { Adherence, Delivery, Device, Listing, Reminder, Upcoming, User, Visit } from "../../types.js" */
/** @import { Feed, Feeds } from "../feeds.js" */
/** @import { Context } from "../parts/user-lists.js" */
import { canBeId, change, get, getAll, messageOf, newId, path, withQuery } from "../api.js";
import { button, fill, h } from "../dom.js";
import { Signal } from "../feeds.js";
import { action } from "../parts/action.js";
import { banner, card, columns, empty, entries, facts, heading, note, theirs } from "../parts/basics.js";
import { categoryChoice } from "../parts/fields.js";
import { pagedList } from "../parts/paged.js";
import { follow, live, region, unlessMissing } from "../parts/region.js";
import { timeline } from "../parts/timeline.js";
import {
  adherenceList,
  deliveryMoment,
  deviceEntry,
  reminderEntry,
  scheduledEntry,
  upcomingEntry,
} from "../parts/user-lists.js";
import { HOUR, now, usableZone, zoneName } from "../time.js";
import { OVERDUE_MS } from "../words/deliveries.js";

const SCHEDULED_SHOWN = 3;
/** The page knows the stack's clock only this well. */
const CLOCK_ERROR_MS = 5000;
const ADHERENCE_DAYS = 30;

/** @param {Delivery} delivery */
const isAhead = ({ status, due_at }) =>
  ["pending", "skipped"].includes(status) && Date.parse(due_at) > now() + CLOCK_ERROR_MS;

/** @param {Delivery} delivery */
const isLeaving = ({ status, reason, due_at }) =>
  status === "pending" && !reason && Math.abs(now() - Date.parse(due_at)) < OVERDUE_MS;

/**
 * @param {User} user
 * @param {string[]} [tags]
 */
function preferences({ time_zone, locale, paused, muted, quiet_hours: quiet, discreet, follow_device }, tags) {
  const tagLinks = tags?.map((tag) => [h("a", { href: withQuery("#/users", { tag }) }, tag), " "]);
  return facts({
    "Time zone": [zoneName(time_zone), follow_device && note("follows the device")],
    Language: locale,
    "Quiet hours": quiet ? `${quiet.from} to ${quiet.to}` : "None",
    Muted: muted?.join(", ") || "Nothing",
    Paused: paused ? "Yes" : "No",
    "Lock screen": discreet && "Generic text",
    Tags: tagLinks?.length === 0 ? "None" : tagLinks,
  });
}

/** @param {User} [user] */
function zoneLine(user) {
  if (!user) return "Times are in UTC.";
  const name = zoneName(user.time_zone);
  return usableZone(user.time_zone) ? `Times are in ${name}.` : `Times are in UTC: this browser does not know ${name}.`;
}

/**
 * @param {User} [user]
 * @param {Device[]} [devices]
 */
function warnings(user, devices) {
  const mend = "The user needs to open the app, sign in and allow notifications.";
  return [
    devices?.every(({ active }) => !active) && banner("bad", "No active device, so nothing reaches this user.", mend),
    user?.paused && banner("warn", "This user has paused their reminders.", "Only categories that ignore it are sent."),
  ];
}

/**
 * @param {Feeds} feeds
 * @param {string} base
 * @param {() => unknown} onQueued
 */
function testPush(feeds, base, onQueued) {
  const choice = categoryChoice(feeds);
  // It changes only once a push is queued, so another try after a lost answer sends no second one.
  let attempt = newId();
  const send = async () => {
    const push = { category: choice.value, title: "Test push", body: "Notifications reach this device.", test: true };
    await change("POST", `${base}/notifications`, push, { "idempotency-key": `${attempt}-${choice.value}` });
    attempt = newId();
    onQueued();
    return "Queued. The timeline shows how it goes.";
  };
  return action("Send a test push", send, { choices: h("label", { class: "choice" }, "Category", choice) });
}

/**
 * @param {Delivery[]} scheduled soonest first
 * @param {Signal<boolean>} showsAll
 * @param {Context} context
 */
function scheduledList(scheduled, showsAll, context) {
  const shown = showsAll.value ? scheduled : scheduled.slice(0, SCHEDULED_SHOWN);
  const toggle = button(showsAll.value ? "Show fewer" : `Show all ${scheduled.length}`, () =>
    showsAll.set(!showsAll.value),
  );
  const listed = shown.map((delivery) => scheduledEntry(delivery, context));
  return [
    h("h3", {}, "Scheduled once"),
    entries(listed, ""),
    scheduled.length > SCHEDULED_SHOWN && h("div", { class: "more" }, toggle),
  ];
}

/** @param {string} why */
const noSuchUser = (why) => card("No such user", empty([why, " ", h("a", { href: "#/users" }, "See all users")]));

/** @param {Visit} visit */
export default function user({ id, reach, feeds }) {
  if (!canBeId(id)) return [heading(theirs(id)), noSuchUser("A user id has none of / \\ ? %, and is more than dots.")];
  const base = path`/v1/users/${id}`;
  /** @type {Feed<User>} */
  const user = feeds.addSubject("the user", () => get(base));
  /** @type {Feed<Reminder[]>} */
  const reminders = feeds.add("the reminders", () => getAll(`${base}/reminders`));
  /** @type {Feed<Device[]>} */
  const devices = feeds.add("the devices", () => getAll(`${base}/devices`));
  /** @type {Feed<Listing<Upcoming>>} */
  const upcoming = feeds.add("what is coming", () => get(`${base}/upcoming`, { limit: 5 }));
  /** @type {Feed<{ tags: string[] }>} */
  const tags = feeds.add("the tags", () => get(`${base}/tags`));
  const since = () => new Date(now() - ADHERENCE_DAYS * 24 * HOUR).toISOString();
  /** @type {Feed<Listing<Adherence>>} */
  const adherence = feeds.add("the adherence", () => get(`${base}/adherence`, { from: since() }));
  const history = pagedList(feeds, {
    name: "the timeline",
    url: `${base}/deliveries`,
    size: 20,
    isAside: isAhead,
    isBusy: (deliveries) => deliveries.some(isLeaving),
  });
  const context = () => ({
    zone: usableZone(user.value?.time_zone ?? "UTC") ?? "UTC",
    reminders: reminders.value ?? [],
  });

  const drawTimeline = (/** @type {Delivery[]} */ deliveries) => {
    const moments = deliveries.map((delivery) => deliveryMoment(delivery, deliveries, context()));
    return timeline(moments, "Nothing has been due for this user yet.", context().zone);
  };
  const showsAll = new Signal(false);
  const drawComing = (/** @type {Listing<Upcoming>} */ { items }) => {
    // A reminder's own occurrence is stored early once it is answered, and still belongs to its schedule.
    const isOneOff = (/** @type {Delivery} */ { reminder, parent }) => !reminder || parent;
    const scheduled = history.feed.value?.aside.filter(isOneOff).reverse() ?? [];
    const listed = items.map((item) => upcomingEntry(item, context()));
    return [
      (listed.length > 0 || scheduled.length === 0) && entries(listed, "No reminder is coming."),
      scheduled.length > 0 && scheduledList(scheduled, showsAll, context()),
    ];
  };
  const drawReminders = (/** @type {Reminder[]} */ all) =>
    entries(
      all.map((one) => reminderEntry(one, context())),
      "No reminders.",
    );
  const content = [
    live([user, devices], () => warnings(user.value, devices.value)),
    columns(
      [
        card(
          `Doses in the last ${ADHERENCE_DAYS} days`,
          region(adherence, ({ items }) => adherenceList(items, context()), reminders),
        ),
        card("Timeline", history.view(drawTimeline, { uses: [user, reminders] })),
      ],
      [
        card(
          "Devices",
          region(devices, (all) => entries(all.map(deviceEntry), "No devices.")),
        ),
        card("Coming up", region(upcoming, drawComing, user, reminders, history.feed, showsAll)),
        card(
          "Preferences",
          region(user, (user) => preferences(user, tags.value?.tags), tags),
        ),
        card("Reminders", region(reminders, drawReminders)),
      ],
    ),
  ];

  const push = reach.mayChange.reminders && testPush(feeds, base, () => [history.rewind(), feeds.hurry()]);
  const subtitle = h("span", {});
  follow([user], () => {
    fill(subtitle, !user.isMissing && zoneLine(user.value));
    if (push) push.hidden = user.isMissing;
  });
  const why = () => (user.status === 404 ? "Ids must match exactly, also in case." : messageOf(user.error));
  return [heading(theirs(id), subtitle, push), unlessMissing(user, content, () => noSuchUser(why()))];
}
