import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { startPushService } from "./push-service.js";
import { register, startStack, until, userPath } from "./stack.js";
import { button, card, open, passTime, sees, visit } from "./visit.js";

const expo = await startPushService();
const stack = await startStack("--expo-url", expo.url, "--now", "2027-03-01T06:00:00Z");
after(stack.stop);

const deliveriesOf = async (/** @type {string} */ user) =>
  (await stack.call("GET", `${userPath(user)}/deliveries`)).items;

/** @type {(user: string, details?: object) => Promise<unknown>} */
const notify = (user, details) =>
  stack.call("POST", `${userPath(user)}/notifications`, { category: "meal", title: "Lunch", ...details });

/** @type {(user: string, status: string) => Promise<void>} */
const untilNewestIs = (user, status) =>
  until(`a delivery is ${status}`, async () => (await deliveriesOf(user))[0]?.status === status);

/**
 * @param {import("node:test").TestContext} test
 * @param {string} user
 */
async function visitUser(test, user) {
  const page = await visit(test, stack.link);
  await open(page, `/users/${encodeURIComponent(user)}`);
  return page;
}

test("a push that reaches one device of two says what became of each", async (t) => {
  await register(stack, "ben", "ben-phone");
  await register(stack, "ben", "ben-uninstalled");
  const page = await visitUser(t, "ben");
  await button(page, "Send a test push").click();
  await sees(card(page, "Timeline"), /ben-phone0+ sent/, /ben-uninstalled0 failed because the app was uninstalled/);
  await sees(card(page, "Devices").locator("li"), "ben-uninstalled", "Inactive");
});

test("a double click sends one test push, which leaves the daily cap alone", async (t) => {
  await stack.call("PUT", "/v1/categories/sleep", { daily_cap: 1 });
  await register(stack, "cai", "cai-phone");
  const page = await visitUser(t, "cai");
  await page.getByLabel("Category").selectOption("sleep");
  const { x = 0, y = 0 } = (await button(page, "Send a test push").boundingBox()) ?? {};
  await page.mouse.click(x + 20, y + 10);
  await sees(page.getByRole("status"), "Queued");
  await button(page, "Send a test push").dispatchEvent("click", { detail: 2 });
  await sees(card(page, "Timeline"), "Sent");
  assert.equal((await deliveriesOf("cai")).length, 1);
  await notify("cai", { category: "sleep" });
  await until("both are sent", async () => (await stack.call("GET", "/v1/stats")).categories.sleep?.success === 2);
});

test("a test push whose answer was lost is not sent again by another try", async (t) => {
  await register(stack, "dan", "dan-phone");
  const page = await visitUser(t, "dan");
  await page.route("**/notifications", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Send a test push").click();
  await sees(page.getByRole("status"), "did not answer");
  await button(page, "Send a test push").click();
  await sees(page.getByRole("status"), "Queued");
  assert.equal((await deliveriesOf("dan")).length, 1);
});

test("all of the page follows a change made elsewhere, and an erasure", async (t) => {
  const guest = "eva_x.example#EXT#@tenant.example";
  await register(stack, guest, "eva-phone");
  const page = await visitUser(t, guest);
  await sees(card(page, "Reminders"), "No reminders");
  await stack.call("PATCH", userPath(guest), { paused: true, time_zone: "Asia/Tokyo" });
  await stack.call("PUT", `${userPath(guest)}/reminders/a`, {
    category: "meal",
    title: "Supper",
    schedule: { times: ["19:00"] },
  });
  await passTime(page);
  await sees(page.locator(".heading"), guest, "Asia/Tokyo");
  await sees(page.locator(".banner"), "has paused");
  await sees(card(page, "Preferences"), "Asia/Tokyo", /Paused\s*Yes/);
  await sees(card(page, "Reminders"), "Supper");
  await sees(card(page, "Coming up"), "Supper", "19:00", "Will skip");

  await stack.call("DELETE", userPath(guest));
  await passTime(page);
  await card(page, "No such user").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /Supper|test push/);
});

for (const [zone, time] of Object.entries({ "GMT+05:30": "11:3", "GMT+8": "14:0", "GMT-3": "03:0" })) {
  test(`a user in ${zone} has their own times, under that name`, async (t) => {
    const user = `in-${zone.replace(/\W/g, "")}`;
    await register(stack, user, user, { time_zone: zone });
    await notify(user);
    const page = await visitUser(t, user);
    await sees(page.locator(".heading"), `Times are in ${zone}.`);
    await sees(card(page, "Timeline").locator("time"), time);
    await sees(card(page, "Preferences"), zone);
    await open(page, "/users");
    await sees(page.locator("tr"), user, zone);
  });
}

test("scheduled notifications are under Coming up, soonest first, and leave the timeline to the past", async (t) => {
  await register(stack, "fay", "fay-phone");
  await notify("fay");
  for (let day = 2; day < 24; day++)
    await notify("fay", { send_at: new Date(Date.UTC(2027, 2, day, 10)).toISOString() });
  const page = await visitUser(t, "fay");
  await sees(card(page, "Timeline"), "Sent");
  assert.equal(await card(page, "Timeline").locator("li").count(), 1);
  const coming = card(page, "Coming up").locator("li");
  await sees(coming.first(), "Tue 2 Mar, 12:00");
  await button(page, "Show all 22").click();
  assert.equal(await coming.count(), 22);
});

test("a user without a device has a warning, which goes when one is registered", async (t) => {
  await stack.call("PUT", userPath("gus"), { time_zone: "UTC" });
  const page = await visitUser(t, "gus");
  await sees(page.locator(".banner"), "No active device", "open the app");
  await register(stack, "gus", "gus-phone");
  await passTime(page);
  await sees(card(page, "Devices"), "Active");
  assert.doesNotMatch(await page.locator("main").innerText(), /open the app/);
});

test("advice stays on a delivery only until a later push has been sent", async (t) => {
  await register(stack, "hal", "hal-phone");
  await notify("hal", { send_at: "2027-02-28T12:00:00Z" });
  await untilNewestIs("hal", "is_missed");
  const page = await visitUser(t, "hal");
  await sees(card(page, "Timeline"), "See whether the stack was down");
  await button(page, "Send a test push").click();
  await sees(card(page, "Timeline"), "accepted it", "later than its category allows");
  assert.doesNotMatch(await card(page, "Timeline").innerText(), /See whether/);
});

test("each device names its provider, and the channels that are switched off on it", async (t) => {
  await register(stack, "ida", "ida-expo");
  await register(stack, "ida", "ida-iphone", { provider: "apns", token: "ab".repeat(32), app: "com.example.app" });
  await register(stack, "ida", "ida-pixel", {
    provider: "fcm",
    token: `ida:${"cd".repeat(70)}`,
    platform: "android",
    muted_channels: ["meal"],
  });
  const devices = card(await visitUser(t, "ida"), "Devices").locator("li");
  await sees(devices, "ida-expo", "iOS, through Expo");
  await sees(devices, "ida-iphone", "iOS, through APNs");
  await sees(devices, "ida-pixel", "Android, through FCM", "Switched off on the phone: meal");
});

test("a push that could not be worded says why it had the generic text", async (t) => {
  await register(stack, "jon", "jon-phone");
  const template = (/** @type {string} */ title) =>
    stack.call("PUT", "/v1/templates/dose", { fallback: "en", locales: { en: { title } } });
  await template("Take {{ drug }}");
  await stack.call("PUT", "/v1/sending", { mode: "live", categories: { mood: "hold" } });
  await notify("jon", { category: "mood", title: undefined, template: "dose", vars: { drug: "insulin" } });
  await template("Take {{ medicine }}");
  await stack.call("PUT", "/v1/sending", { mode: "live" });
  await untilNewestIs("jon", "success");
  await sees(card(await visitUser(t, "jon"), "Timeline"), "generic text because its template uses a variable");
});

test("a long id squeezes no other column, and breaks no short word", async (t) => {
  const user = "x".repeat(256);
  await stack.call("PUT", userPath(user), { time_zone: "UTC" });
  await notify(user, { category: "medication" });
  await untilNewestIs(user, "is_missed");
  const page = await visit(t, stack.link, { viewport: { width: 1000, height: 800 } });
  await open(page, "/deliveries");
  const row = page.locator("tr", { hasText: user });
  const [word, why] = [await row.getByText("medication").boundingBox(), await row.locator("td").last().boundingBox()];
  assert(word && word.height < 25, "the category is on one line");
  assert(why && why.width > 200, "the explanation has room");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 1000);
});

test("a logged dose, an interval, the caregivers and the tags all show", async (t) => {
  await register(stack, "kai", "kai-phone");
  await register(stack, "nurse", "nurse-phone");
  await stack.call("PUT", "/v1/users/kai/tags", { tags: ["ward-3"] });
  await stack.call("PUT", "/v1/users/kai/reminders/pill", {
    category: "medication",
    title: "Pill",
    schedule: { interval_minutes: 480, first_at: "2027-03-01T10:00:00Z" },
    escalate: { after_minutes: 30, to: ["nurse"], title: "No answer" },
  });
  await stack.call("POST", "/v1/users/kai/reminders/pill/log");
  const page = await visitUser(t, "kai");
  await sees(card(page, "Doses in the last 30 days"), "Pill", "1 dose logged");
  await sees(card(page, "Timeline").locator("li"), "Pill", "Logged");
  await sees(card(page, "Reminders"), "Every 8 h · from 1 Mar, 12:00", "After 30 min without an answer, tells nurse");
  await card(page, "Preferences").getByRole("link", { name: "ward-3" }).click();
  await sees(card(page, "Tagged ward-3"), "kai");
  assert.equal(await page.locator("tbody tr").count(), 1);
});

test("adherence is a bar of each dose's answer, and a dose without one says that it was escalated", async (t) => {
  const data = await mkdtemp(join(tmpdir(), "tasan-console-"));
  const before = await startStack("--data", data, "--now", "2027-03-01T06:00:00Z");
  for (const user of ["lea", "nurse"]) await register(before, user, `${user}-phone`);
  await before.call("PUT", "/v1/users/lea/reminders/pill", {
    category: "medication",
    title: "Pill",
    schedule: { times: ["08:10", "08:20", "08:30", "08:40"] },
    escalate: { after_minutes: 1, to: ["nurse"], title: "No answer" },
  });
  const { items } = await before.call("GET", "/v1/users/lea/upcoming");
  for (const [index, answer] of ["done", "done", "skip"].entries()) {
    await before.call("POST", `/v1/users/lea/deliveries/${encodeURIComponent(items[index].delivery)}/${answer}`);
  }
  await before.stop();
  const later = await startStack("--data", data, "--now", "2027-03-01T06:42:00Z");
  t.after(() => later.stop().then(() => rm(data, { recursive: true })));
  await until(
    "it is escalated",
    async () => (await later.call("GET", "/v1/users/lea/deliveries")).items[0].escalated_at,
  );

  const page = await visit(t, later.link);
  await open(page, "/users/lea");
  const doses = card(page, "Doses in the last 30 days");
  await sees(doses, "Pill", "2 of 4 done", "Done 2", "Skipped 1", "No answer 1");
  const widths = await doses.locator("rect").evaluateAll((all) => all.map((one) => one.getAttribute("width")));
  assert.deepEqual(widths, ["2", "1", "1"]);
  await sees(card(page, "Timeline").locator("li"), "08:40", "escalated to the caregivers at 08:4");
});
