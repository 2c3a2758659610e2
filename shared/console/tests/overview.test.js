/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { startPushService } from "./push-service.js";
import { register, startStack, until } from "./stack.js";
import { button, card, open, passTime, pressAndAnswer, sees, tile, visit } from "./visit.js";

/**
 * A stack of the test's own, with one user, since a provider's trouble outlasts a test.
 * @param {TestContext} test
 */
async function setUp(test) {
  const expo = await startPushService();
  const stack = await startStack("--expo-url", expo.url, "--receipt-delay", "1");
  test.after(stack.stop);
  await register(stack, "ben", "ben-phone");
  const push = (user = "ben") =>
    stack.call("POST", `/v1/users/${user}/notifications`, { category: "medication", title: "A" });
  const total = async () => (await stack.call("GET", "/v1/stats")).total;
  return { stack, faults: expo.faults, push, total };
}

test("a new stack says what is missing", async (t) => {
  const stack = await startStack();
  t.after(stack.stop);
  const page = await visit(t, stack.link);
  await sees(card(page, "Deliveries per hour"), "Nothing was due");
  await sees(page.locator(".badge"), "Live mode");
  for (const name of ["Expo", "APNs", "FCM"]) await sees(card(page, "Providers").locator("li"), name, "Working");
  await sees(card(page, "Backlog"), /Urgent.*High.*Normal.*Low/);
  await open(page, "/users");
  await sees(card(page, "All users"), "No users yet");
  await open(page, "/changes");
  await sees(card(page, "Newest first"), "No team has been changed");
  await open(page, "/policy");
  await sees(card(page, "No policy"), "No policy has been saved");
});

for (const { fault, cause, state } of [
  { fault: { status: 503 }, cause: "could not be reached", state: "Failing" },
  { fault: { status: 429 }, cause: "asked for a slower pace" },
  { fault: { status: 401 }, cause: "refused the stack's credentials", state: "Refused" },
  { fault: { ticketError: "InvalidCredentials" }, cause: "refused the app's push credentials" },
]) {
  test(`pushes that wait because the provider ${cause} are counted, with that cause`, async (t) => {
    const { stack, faults, push } = await setUp(t);
    Object.assign(faults, fault);
    const users = Array.from({ length: 12 }, (_, number) => `user-${number}`);
    for (const user of users) await register(stack, user, `${user}-phone`);
    for (let round = 0; round < 10; round++) await Promise.all(users.map(push));
    const page = await visit(t, stack.link);
    const banner = page.locator(".banner", { hasText: "120 waiting." });
    await until("all wait for a reason", async () => {
      await passTime(page);
      return banner.isVisible();
    });
    await sees(banner, cause);
    await sees(tile(page, "Waiting"), /^120$/);
    if (state) await sees(card(page, "Providers").locator("li"), "Expo", state, cause);
    await sees(card(page, "Providers").locator("li"), "APNs", "Working");
    assert.doesNotMatch(await page.locator("main").innerText(), /Nothing was due/);
    await banner.getByRole("link").click();
    await sees(page.locator(".more"), "25 of 120");
  });
}

test("pushes without a clear answer have a tile, and the banner goes when the provider recovers", async (t) => {
  const { stack, faults, push, total } = await setUp(t);
  faults.status = 504;
  await push();
  await until("it is in doubt", async () => (await total()).unknown === 1);
  const page = await visit(t, stack.link);
  await sees(tile(page, "In doubt"), /^1$/);
  await sees(page.locator(".banner"), "Expo");
  faults.status = undefined;
  await passTime(page);
  await sees(card(page, "Providers").locator("li"), "Expo", "Working");
  assert.equal(await page.locator(".banner").count(), 0);
});

test("a queue that no heartbeat has come through has a banner", async (t) => {
  const { stack } = await setUp(t);
  const health = await stack.call("GET", "/v1/health");
  const ago = (/** @type {number} */ minutes) => new Date(Date.parse(health.now) - minutes * 60_000).toISOString();
  const page = await visit(t, stack.link);
  await page.route("**/v1/health", (route) =>
    route.fulfill({ json: { ...health, heartbeats: { urgent: ago(20), low: ago(6) } } }),
  );
  await passTime(page);
  await sees(page.locator(".banner"), "not being worked on", "lately: urgent (20 min ago).");
});

test("lateness leaves out a push whose receipt failed", async (t) => {
  const { stack, push, total } = await setUp(t);
  await register(stack, "cai", "cai-too-big");
  for (const user of ["ben", "ben", "ben", "cai"]) await push(user);
  await until("the receipt has failed", async () => (await total()).failed === 1 && (await total()).success === 3);
  const page = await visit(t, stack.link);
  await sees(tile(page, "Sent"), /^3$/);
  const bands = await card(page, "Lateness of sent pushes").locator(".key b").allInnerTexts();
  assert.equal(
    bands.reduce((sum, count) => sum + Number(count), 0),
    3,
  );
});

test("a tile and its list cover the same hours", async (t) => {
  const data = await mkdtemp(join(tmpdir(), "tasan-console-"));
  const yesterday = await startStack("--data", data, "--now", "2027-03-01T09:40:00Z");
  await yesterday.call("PUT", "/v1/users/ben", { time_zone: "UTC" });
  await yesterday.call("POST", "/v1/users/ben/notifications", { category: "meal", title: "Lunch" });
  await until("it is missed", async () => (await yesterday.call("GET", "/v1/stats")).total.is_missed === 1);
  await yesterday.stop();
  t.after(() => rm(data, { recursive: true }));

  for (const [time, missed] of Object.entries({ "09:10": 1, "09:55": 1, "10:05": 0 })) {
    const stack = await startStack("--data", data, "--now", `2027-03-02T${time}:00Z`);
    const page = await visit(t, stack.link);
    await sees(tile(page, "Missed"), new RegExp(`^${missed}$`));
    await tile(page, "Missed").click();
    await sees(card(page, "Newest first"), missed ? "ben" : "No delivery matches");
    await stack.stop();
  }
});

test("sending is held and released, after asking, and a category in shadow mode stays there", async (t) => {
  const { stack, push, total } = await setUp(t);
  await stack.call("PUT", "/v1/sending", { mode: "live", categories: { mood: "shadow" } });
  const page = await visit(t, stack.link);
  await sees(page.locator(".banner"), "Shadow mode for mood.");
  assert.match(await pressAndAnswer(page, "Hold sending", "dismiss"), /^Hold sending except for mood\?.*urgent/);
  assert.equal((await stack.call("GET", "/v1/sending")).mode, "live");

  await pressAndAnswer(page, "Hold sending", "accept");
  await sees(page.locator(".banner"), "Sending is on hold except for mood.");
  await push();
  await until("the push is held", async () => {
    const { items } = await stack.call("GET", "/v1/users/ben/deliveries");
    return Boolean(items[0]?.reason);
  });
  await passTime(page);
  await sees(page.locator(".banner"), "1 waiting.", "on hold");
  assert.equal(await button(page, "Hold sending").count(), 0);

  await pressAndAnswer(page, "Release sending", "accept");
  await until("the held push is sent", async () => (await total()).success === 1);
  await button(page, "Release sending").waitFor({ state: "detached" });
  assert.equal(await page.locator(":focus").textContent(), "Overview");
  const { mode, categories } = await stack.call("GET", "/v1/sending");
  assert.deepEqual([mode, categories], ["live", { mood: "shadow" }]);
});
