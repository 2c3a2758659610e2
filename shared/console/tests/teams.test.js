/** @import { TestContext } from "node:test" */
/** @import { Stack } from "./stack.js" */
import assert from "node:assert/strict";
import { test } from "node:test";
import { buffer } from "node:stream/consumers";
import { serve } from "./loopback.js";
import { HELPDESK, MEME_MAKER, startStack, until } from "./stack.js";
import { button, card, open, passTime, pressAndAnswer, sees, visit } from "./visit.js";

const NO_MEMES = { name: "no-memes", apps: { forbidden: [MEME_MAKER] } };

/**
 * @param {Stack} stack
 * @param {object} policy
 */
async function apply(stack, policy) {
  const { version } = await stack.call("PUT", "/v1/teams/policy", policy);
  await until("the sync has ended", async () => {
    const { sync } = await stack.call("GET", "/v1/teams/status");
    return sync?.finished_at && sync.policy_version === version;
  });
}

/**
 * A stack of the test's own. Its Graph is another stack's fake, behind a door that can fail. Nothing can subscribe
 * through the door, so only the syncs that a test asks for read a team.
 * @param {TestContext} test
 */
async function setUp(test) {
  // The host calls its fake too, so under Graph's limits the two stacks would throttle each other.
  const host = await startStack("--graph-rate", "0");
  test.after(host.stop);
  const graph = { failsFor: /^$/ };
  const door = await serve(async (request, response) => {
    const { method, url = "" } = request;
    if (graph.failsFor.test(url)) return void response.writeHead(503).end();
    if (url.includes("/subscriptions") && method === "POST") return void response.writeHead(403).end();
    const headers = {
      authorization: request.headers.authorization ?? "",
      "content-type": request.headers["content-type"] ?? "",
    };
    const body = method === "GET" ? undefined : await buffer(request);
    const answer = await fetch(`${host.origin}/dev/graph${url}`, { method, headers, body }).catch(() =>
      Response.error(),
    );
    const text = (await answer.text()).replaceAll(`${host.origin}/dev/graph`, door);
    response.writeHead(answer.status || 502, { "content-type": "application/json" }).end(text);
  });
  const stack = await startStack("--graph-url", door, "--login-url", door);
  test.after(stack.stop);

  /** @type {(team: object) => Promise<string>} */
  const addTeam = async (team) => (await host.call("POST", "/dev/graph/teams", team)).id;
  return { stack, graph, addTeam };
}

test("a sync while Graph fails ends, and says what it could not read", async (t) => {
  const { stack, graph, addTeam } = await setUp(t);
  const team = await addTeam({ name: "Unlucky" });
  await apply(stack, { rules: [NO_MEMES] });
  const page = await visit(t, stack.link);
  await open(page, "/teams");
  graph.failsFor = new RegExp(team);
  await button(page, "Sync all teams").click();
  await sees(page.getByRole("status"), "Sync finished", "1 could not be read");
  await page.locator(".banner", { hasText: "1 team could not be read." }).getByRole("link").click();
  await sees(page.locator(".filter [aria-current]"), "In trouble");
  await sees(card(page, "Teams").locator("tr"), "Unlucky", "Unchecked", "Not compared");
  assert.equal(await page.locator("tbody tr").count(), 1);

  await page.getByRole("link", { name: "Unlucky" }).click();
  await sees(card(page, "Findings"), "Not compared with the policy");
  await button(page, "Sync this team").click();
  await sees(page.getByRole("status"), "Graph is failing for this team");
  graph.failsFor = /^$/;
  await until("the team is read", async () => (await stack.call("GET", `/v1/teams/${team}`)).status === "compliant");
  await passTime(page);
  await sees(page.getByRole("status"), /Synced at .+: compliant/);
});

test("a long list keeps its rows through a sync, whose bar never runs backwards", async (t) => {
  const { stack, addTeam } = await setUp(t);
  for (let number = 0; number < 110; number++) await addTeam({ name: `Team ${number}` });
  await apply(stack, { rules: [NO_MEMES] });
  const page = await visit(t, stack.link);
  await open(page, "/teams");
  await sees(page.locator(".more"), /100 of 11\d/);
  await button(page, "Sync all teams").click();
  await button(page, "Show more").click();
  await sees(page.locator(".more"), /All 11\d, as of/);
  const rows = await page.locator("tbody tr").count();
  /** @type {number[]} */
  const shares = [];
  await until("the sync has ended", async () => {
    const share = await page.evaluate(() => document.querySelector("progress")?.position);
    if (share !== undefined) shares.push(share);
    return (await page.getByRole("status").innerText()).includes("Sync finished");
  });
  assert(new Set(shares).size > 1, "the bar moved");
  assert.deepEqual(
    shares,
    shares.toSorted((one, other) => one - other),
  );
  assert.equal(await page.locator("tbody tr").count(), rows);
});

test("a deleted, archived or unmanaged team says that it was not compared", async (t) => {
  const stack = await startStack();
  t.after(stack.stop);
  const addTeam = async (/** @type {object} */ team) => (await stack.call("POST", "/dev/graph/teams", team)).id;
  const teams = {
    "the team is deleted": await addTeam({ name: "Pilot gone" }),
    "the team is archived": await addTeam({ name: "Pilot over", archived: true }),
    "no rule holds": await addTeam({ name: "Other" }),
  };
  await apply(stack, { rules: [NO_MEMES] });
  const gone = teams["the team is deleted"];
  await stack.call("DELETE", `/dev/graph/teams/${gone}`);
  await until(
    "Graph has announced it",
    async () => (await stack.call("GET", `/v1/teams/${gone}`)).status === "deleted",
  );
  await apply(stack, { rules: [{ ...NO_MEMES, match: { name: "Pilot*" } }] });
  const page = await visit(t, stack.link);
  for (const [why, team] of Object.entries(teams)) {
    await open(page, `/teams/${team}`);
    await sees(card(page, "Findings"), `Not compared with the policy: ${why}`);
  }
});

test("the brake is released only for the version that was shown, and the focus is kept", async (t) => {
  const { stack, addTeam } = await setUp(t);
  for (const name of ["One", "Two"]) await addTeam({ name, apps: [MEME_MAKER] });
  const policy = { mode: "report", max_removals_per_hour: 1, rules: [{ ...NO_MEMES, mode: "enforce" }] };
  await apply(stack, policy);
  const page = await visit(t, stack.link);
  await open(page, "/teams");
  await sees(page.locator(".banner"), "The brake is on.", "version 1", "1 team an hour");
  await sees(card(page, "Policy"), "Reports, but enforces no-memes");

  await stack.call("PUT", "/v1/teams/policy", {
    ...policy,
    rules: [...policy.rules, { name: "owners", min_owners: 1 }],
  });
  assert.match(await pressAndAnswer(page, "Release the brake", "accept"), /for policy version 1\?/);
  await sees(page.locator(".banner .error"), "version 1 is no longer in force");
  assert((await stack.call("GET", "/v1/teams/status")).brake.engaged);

  await sees(card(page, "Policy"), "Version 2");
  assert.match(await pressAndAnswer(page, "Release the brake", "accept"), /for policy version 2\?/);
  await sees(card(page, "Policy"), "Released by");
  assert.notEqual(await page.evaluate(() => document.activeElement?.tagName), "BODY");

  await until(
    "no team has the app",
    async () => !JSON.stringify(await stack.call("GET", "/v1/teams/apps")).includes(MEME_MAKER),
  );
  await open(page, "/changes");
  await sees(card(page, "Newest first"), "Remove Meme");
  assert.doesNotMatch(await card(page, "Newest first").innerText(), new RegExp(MEME_MAKER));
});

test("the policy's page has its rules, exceptions, versions and their differences", async (t) => {
  const { stack, addTeam } = await setUp(t);
  const team = await addTeam({ name: "Comedy club", apps: [MEME_MAKER, HELPDESK] });
  await apply(stack, { rules: [{ ...NO_MEMES, settings: { funSettings: { allowGiphy: true } } }] });
  const until = new Date(Date.now() + 86_400_000).toISOString();
  const exceptions = [{ team, subject: MEME_MAKER, until, reason: "For the party" }];
  await apply(stack, { rules: [{ ...NO_MEMES, apps: { forbidden: [MEME_MAKER], required: [HELPDESK] } }], exceptions });

  const page = await visit(t, stack.link);
  await open(page, "/policy");
  await sees(card(page, "Rules"), "no-memes", "Reported", "Requires Helpdesk", "Forbids Meme");
  await sees(card(page, "Versions").locator("li"), "Version 2", "In force");
  const lines = await card(page, "Changes from the version before").locator("li").allTextContents();
  assert.equal(lines.length, 3);
  assert.match(
    lines.join("\n"),
    /^Removed.*allowGiphy must be true\nAdded.*Requires Helpdesk.*\nAdded.*Excuses.*party$/,
  );
  await card(page, "Exceptions").getByRole("link", { name: "Comedy club" }).click();
  await sees(card(page, "Findings"), "Meme", "Excused", "For the party");

  await page.goBack();
  await page.getByRole("link", { name: "Version 1" }).click();
  await sees(page.locator(".banner"), "Version 1 is no longer in force.");
  await sees(card(page, "Rules"), "funSettings.allowGiphy must be true");
});
