import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { after, test } from "node:test";
import { addTeams, addUsers, AINO, DEVICELESS, MISSED, START } from "./examples.js";
import { serve } from "./loopback.js";
import { startStack } from "./stack.js";
import { accessibilityFaults, button, card, MARKUP, open, passTime, sees, tile, visit } from "./visit.js";

const stack = await startStack("--now", START);
after(stack.stop);
await addUsers(stack, MARKUP);
const team = await addTeams(stack, MARKUP);
const later = { audience: { tag: "pilot" }, category: "custom", title: MARKUP, send_at: "2027-04-01T09:00:00Z" };
const broadcast = (await stack.call("POST", "/v1/broadcasts", later)).id;
await stack.call("PUT", "/v1/endpoints/backend", { url: await serve((_, response) => response.end()), events: ["*"] });
const ainosPage = `/users/${encodeURIComponent(AINO)}`;
const ROUTES = [
  ...["/overview", "/users", ainosPage, "/deliveries", "/phone", "/find?q=e"],
  ...["/broadcasts", `/broadcasts/${broadcast}`, "/compose", "/templates", "/templates/recall"],
  ...["/teams", `/teams/${team}`, "/policy", "/changes", "/endpoints", "/endpoints/backend"],
];

test("every file is served without a key, under a policy that allows only the origin", async () => {
  const names = await readdir(new URL("../assets", import.meta.url), { recursive: true });
  for (const name of names.filter((name) => name.includes("."))) {
    const response = await fetch(`${stack.origin}/console/${name.replace("index.html", "")}`);
    assert.equal(response.status, 200, name);
    const policy = response.headers.get("content-security-policy") ?? "";
    assert.match(policy, /default-src 'none'.*require-trusted-types-for 'script'/);
    assert.doesNotMatch(policy, /unsafe|\*|:/);
  }
});

test("the charts give the totals, and the arrow keys each hour's figures", async (t) => {
  const page = await visit(t, stack.link);
  const chart = card(page, "Deliveries per hour").locator("figure");
  await sees(chart, "Sent 1", "Skipped 1", `Missed ${MISSED}`);
  assert.equal(await card(page, "Lateness of sent pushes").locator(".piece").count(), 1);
  await chart.press("ArrowLeft");
  await sees(chart, "09:00 to 10:00", "Sent 1");
  await chart.press("ArrowLeft");
  await sees(chart, "08:00 to 09:00", "Sent 0");
});

test("the keyboard alone finds a user by the start of their id, whose page explains what was sent and what is coming", async (t) => {
  const page = await visit(t, stack.link);
  await page.getByRole("searchbox").focus();
  await page.keyboard.type("auth0|a\n");
  await card(page, "Users").getByRole("link").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  const [past, coming] = [card(page, "Timeline").locator("li"), card(page, "Coming up").locator("li")];
  await sees(past, "09:00", MARKUP, /accepted it .+ after it was due/);
  await sees(past, "How are you?", "Left out because the user muted this category.");
  await sees(coming, "How are you?", "Will skip", "muted");
  await sees(coming, "Water the plants", "quiet hours to end at 07:00");
  await sees(card(page, "Devices"), "iOS", "Active");
  await sees(card(page, "Reminders"), "23:00 · Mon");
});

test("whatever an address names that does not exist, or cannot, says so", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, "/users/nobody");
  await sees(card(page, "No such user"), "match exactly");
  for (const id of [encodeURIComponent(MARKUP), "a%20b", "%", "..", `${encodeURIComponent(AINO)}%2Fdevices`]) {
    await open(page, `/users/${id}`);
    await sees(card(page, "No such user"), "user id has");
  }
  for (const id of ["status", "policy", "00000000-0000-4000-8000-00000000dead"]) {
    await open(page, `/teams/${id}`);
    await card(page, "No such team").waitFor();
  }
  for (const kind of ["broadcast", "template", "endpoint"]) {
    for (const id of ["nothing", ".."]) {
      await open(page, `/${kind}s/${id}`);
      await card(page, `No such ${kind}`).waitFor();
    }
  }
  await open(page, "/policy?version=99");
  await sees(card(page, "No policy"), "no such version");
  assert.equal(await page.getByRole("alert").count(), 0);
  await open(page, "/nothing");
  await sees(page.locator("h1"), "No such page");
});

test("the deliveries that did not succeed are filtered and paged", async (t) => {
  const page = await visit(t, stack.link);
  const rows = card(page, "Newest first").locator("tbody tr");
  await page.getByRole("link", { name: /^Missed/ }).click();
  await sees(rows, DEVICELESS, "no active device");
  assert.equal(await rows.count(), 25);
  await sees(page.locator(".more"), `25 of ${MISSED}`);
  await page.getByRole("button", { name: "Show more" }).click();
  await page.getByRole("button", { name: "Show more" }).waitFor({ state: "detached" });
  assert.equal(await rows.count(), MISSED);
  await page.getByRole("link", { name: "Skipped" }).press("Enter");
  await sees(rows, AINO, "muted");
  assert.equal(await rows.count(), 1);
  assert.equal(await page.locator(":focus").textContent(), "Skipped");
  await page.getByRole("link", { name: "Failed" }).click();
  await sees(card(page, "Newest first"), "No delivery matches");
});

test("Back from a row finds the same rows, place and focus", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, "/deliveries?status=is_missed");
  await button(page, "Show more").click();
  await sees(page.locator(".more"), `All ${MISSED}, as of`);
  const last = page.getByRole("link", { name: DEVICELESS }).last();
  await last.focus();
  const place = await page.evaluate(() => scrollY);
  assert(place > 0);
  await last.press("Enter");
  await sees(page.locator("h1"), DEVICELESS);
  await page.goBack();
  await sees(page.locator("h1"), "Not delivered");
  assert.equal(await page.locator("tbody tr").count(), MISSED);
  assert.equal(await page.evaluate(() => scrollY), place);
  assert(await last.evaluate((link) => link === document.activeElement));
});

test("a team is found from any page by part of its name, or by its id", async (t) => {
  const page = await visit(t, stack.link);
  for (const text of ["ONERROR", team]) {
    await open(page, "/changes");
    await page.getByRole("searchbox").fill(text);
    await page.keyboard.press("Enter");
    await sees(card(page, "Users"), "No user's id starts so");
    await sees(card(page, "Teams").locator("li"), MARKUP, "Blocked");
    assert.equal(await card(page, "Teams").locator("li").count(), 1);
  }
});

test("a request that fails takes only its own part of a page", async (t) => {
  const page = await visit(t, stack.link);
  await page.route(/\/v1\/(categories|teams\/(apps|status))|\/reminders/, (route) => route.fulfill({ status: 500 }));
  await page.reload();
  await sees(tile(page, "Missed"), String(MISSED));
  await open(page, ainosPage);
  await sees(page.getByRole("alert"), "Could not load the reminders and the categories.", "status 500");
  await sees(card(page, "Timeline"), "pill", "Sent");
  await sees(card(page, "Reminders"), "Not loaded");
  for (const route of ["/teams", `/teams/${team}`, "/changes"]) {
    await open(page, route);
    await sees(page.locator("main"), MARKUP, "the names of apps");
  }
});

test("a stack that is down gets one banner, which goes when it is back", async (t) => {
  const page = await visit(t, stack.link);
  await sees(tile(page, "Missed"), String(MISSED));
  await page.route("**/v1/**", (route) => route.abort());
  await passTime(page);
  await sees(page.getByRole("alert"), "the counts", "the Teams half", "did not answer", "out of date");
  assert.equal(await page.getByRole("alert").count(), 1);
  await page.unrouteAll();
  await button(page, "Try again").press("Enter");
  await page.getByRole("alert").waitFor({ state: "detached" });
  assert.equal(await page.locator(":focus").textContent(), "Overview");
});

test("a test push shows in the timeline and on the fake phone", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, ainosPage);
  await page.getByRole("button", { name: "Send a test push" }).click();
  await sees(card(page, "Timeline").locator("li"), "One-off notification", "accepted it");
  await open(page, "/phone");
  await sees(card(page, "Inbox").locator("li"), "Test push");
  await sees(card(page, "Inbox").locator("li"), MARKUP);
});

test("a blocked team shows its finding, its journal and its changes, and can be synced", async (t) => {
  const page = await visit(t, stack.link);
  await page.locator(".banner", { hasText: "1 team blocked." }).getByRole("link").click();
  await sees(card(page, "Subscriptions"), "Installation of Helpdesk", "Live");
  await sees(card(page, "Policy"), "Enforces baseline", /Brake\s*Off/);
  await page.getByRole("link", { name: MARKUP }).click();
  await sees(card(page, "Findings"), "Has the forbidden app Meme", "Graph refused");
  await sees(card(page, "Journal").locator("li"), "allowGiphy from true to false", "Applied");

  await stack.call("PATCH", `/dev/graph/teams/${team}`, { funSettings: { allowGiphy: true } });
  await page.getByRole("button", { name: "Sync this team" }).click();
  await sees(page.getByRole("status"), /Synced at .+: blocked/);
  await sees(card(page, "Journal").locator("li"), "Team updated", "Notification");
  await open(page, "/changes");
  await sees(card(page, "Newest first").locator("li"), MARKUP, "Rule baseline");
  await sees(card(page, "Newest first").locator("h3"), "1 March 2027");
});

for (const [route, requests] of Object.entries({
  [ainosPage]: 8,
  "/teams": 3,
  [`/teams/${team}`]: 3,
  "/changes": 2,
})) {
  test(`the page ${route} asks for all of its data before any has come`, async (t) => {
    const page = await visit(t, stack.link);
    await open(page, "/phone");
    /** @type {(() => Promise<void>)[]} */
    const held = [];
    await page.route("**/v1/**", (request) => {
      if (held.push(() => request.continue()) === requests) held.forEach((release) => release());
    });
    await open(page, route);
    assert.equal(held.length, requests);
    assert.equal(await page.getByRole("alert").count(), 0);
  });
}

for (const [colorScheme, width] of /** @type {const} */ ([
  ["light", 1280],
  ["dark", 360],
])) {
  test(`every page fits ${width} pixels and passes the accessibility rules in ${colorScheme}`, async (t) => {
    const page = await visit(t, stack.link, { colorScheme, viewport: { width, height: 800 } });
    for (const route of ROUTES) {
      await open(page, route);
      assert.equal(await page.getByRole("alert").count(), 0, route);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, route);
      assert.deepEqual(await accessibilityFaults(page), [], route);
    }
  });
}

test("a read key sees every page, and no button that changes something", async (t) => {
  await stack.call("PUT", "/v1/sending", { mode: "live", categories: { meal: "hold" } });
  t.after(() => stack.call("PUT", "/v1/sending", { mode: "live" }));
  const buttonsOf = async (/** @type {string} */ link) => {
    const page = await visit(t, link);
    const names = [];
    for (const route of ROUTES) {
      await open(page, route);
      assert.equal(await page.getByRole("alert").count(), 0, route);
      names.push(...(await page.getByRole("button").allInnerTexts()));
    }
    return [...new Set(names)].sort();
  };
  const reading = ["Show more", "Sign out"];
  const changing = ["Hold sending", "Release sending", "Send a test push", "Sync all teams", "Sync this team"];
  changing.push("Cancel the broadcast", "Review", "Preview", "Send a test event", "Replay the failures");
  assert.deepEqual(await buttonsOf(stack.readOnlyLink), reading);
  assert.deepEqual(await buttonsOf(stack.link), [...reading, ...changing].sort());
});

for (const { half, absent, links } of [
  {
    half: "reminders",
    absent: /\/v1\/teams|\/dev\//,
    links: ["Overview", "Users", "Not delivered", "Broadcasts", "Templates"],
  },
  { half: "Teams", absent: /\/v1\/(?!teams|endpoints)|\/dev\//, links: ["Teams", "Policy", "Changes"] },
]) {
  test(`where only the ${half} half answers, the console has only its pages`, async (t) => {
    const page = await visit(t, `${stack.origin}/console`);
    await page.route(absent, (route) => route.fulfill({ status: 404, json: { message: "Not Found" } }));
    await page.keyboard.type(`${stack.key}\n`);
    await page.locator("table").first().waitFor();
    assert.deepEqual(await page.getByRole("navigation", { name: "Pages" }).getByRole("link").allInnerTexts(), [
      ...links,
      "Endpoints",
    ]);
    assert.equal(await page.getByRole("alert").count(), 0);
  });
}
