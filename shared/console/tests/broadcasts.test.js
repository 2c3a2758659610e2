/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { RECALL } from "./examples.js";
import { register, startStack } from "./stack.js";
import { accessibilityFaults, button, card, MARKUP, open, pressAndAnswer, sees, visit } from "./visit.js";

const stack = await startStack("--now", "2027-03-01T06:00:00Z");
after(stack.stop);
for (const user of ["ann", "ben", "cai"]) await register(stack, user, `${user}-phone`);
for (const user of ["ann", "ben"]) await stack.call("PUT", `/v1/users/${user}/tags`, { tags: ["pilot"] });
await stack.call("PUT", "/v1/templates/recall", RECALL);

/** @param {string} title */
const broadcastsTitled = async (title) =>
  (await stack.call("GET", "/v1/broadcasts")).items.filter(
    (/** @type {{ title: string }} */ one) => one.title === title,
  );

/**
 * @param {TestContext} test
 * @param {string} title
 */
async function compose(test, title) {
  const page = await visit(test, stack.link);
  await open(page, "/broadcasts");
  await page.getByRole("link", { name: "New broadcast" }).click();
  await page.getByRole("textbox", { name: "Tag" }).fill("pilot");
  await page.getByLabel("Title").fill(title);
  return page;
}

test("a broadcast is previewed and counted, sent only once confirmed, and watched to its end", async (t) => {
  const page = await compose(t, MARKUP);
  await button(page, "Review").click();
  await sees(card(page, "Preview").locator("li"), MARKUP);
  assert.deepEqual(await accessibilityFaults(page), []);
  await pressAndAnswer(page, "Send to 2 users", "dismiss");
  assert.deepEqual(await broadcastsTitled(MARKUP), []);
  assert.match(await pressAndAnswer(page, "Send to 2 users", "accept"), /to 2 users now\?/);
  await sees(card(page, "Details"), "Finished", "Tag pilot");
  await sees(card(page, "Deliveries so far"), "Sent 2");
  assert.equal(await button(page, "Cancel the broadcast").count(), 0);
});

test("an edit takes the review away, so that only what was seen is sent", async (t) => {
  const page = await compose(t, "Edited");
  await button(page, "Review").click();
  await button(page, "Send to 2 users").waitFor();
  await page.getByLabel("Audience").selectOption("Everyone");
  assert.equal(await card(page, "Preview").getByRole("button").count(), 0);
  assert.doesNotMatch(await page.locator("main").innerText(), /2 users/);
  await button(page, "Review").click();
  await button(page, "Send to 3 users").waitFor();
});

test("a start in the past, or an audience that has changed since the review, sends nothing", async (t) => {
  const page = await compose(t, "Stale");
  await page.getByLabel("Start").fill("2027-02-27T09:00");
  await button(page, "Review").click();
  await sees(page.getByRole("status"), "in the past");
  await page.getByLabel("Start").fill("");
  await button(page, "Review").click();
  await button(page, "Send to 2 users").waitFor();
  await stack.call("PUT", "/v1/users/cai/tags", { tags: ["pilot"] });
  t.after(() => stack.call("PUT", "/v1/users/cai/tags", { tags: [] }));
  await button(page, "Send to 2 users").click();
  await sees(page.getByRole("status"), "has changed");
  assert.deepEqual(await broadcastsTitled("Stale"), []);
});

test("a lost answer and another try make one broadcast, which can be cancelled before it starts", async (t) => {
  const page = await compose(t, "Later");
  await page.getByLabel("Start").fill("2027-03-02T09:00");
  await button(page, "Review").click();
  await button(page, "Send to 2 users").waitFor();
  await page.route("**/v1/broadcasts", (route) =>
    route.request().postDataJSON()?.dry_run ? route.continue() : route.fetch().then(() => route.abort()),
  );
  await pressAndAnswer(page, "Send to 2 users", "accept");
  await sees(page.getByRole("status"), "did not answer", "may have been sent");
  await page.unroute("**/v1/broadcasts");
  await pressAndAnswer(page, "Send to 2 users", "accept");
  await sees(card(page, "Details"), "Scheduled", "2 Mar, 09:00");
  await pressAndAnswer(page, "Cancel the broadcast", "accept");
  await sees(card(page, "Details"), "Cancelled");
  assert.equal((await broadcastsTitled("Later")).length, 1);
});

test("a broadcast from a template is refused without its variables, and else shown in each language", async (t) => {
  const page = await compose(t, "Not used");
  await page.getByLabel("Template").selectOption("recall");
  await button(page, "Review").click();
  await sees(page.getByRole("status"), "`drug` is missing");
  await page.getByLabel("Variables").fill('{"drug": "Aspirin", "lot": 7}');
  await button(page, "Review").click();
  await sees(card(page, "Preview"), "Aspirin is recalled", "Erä 7", "Send to 2 users");
});

test("a template is previewed in each language, and one that cannot be worded says why", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, "/templates");
  await page.getByRole("link", { name: "recall" }).click();
  await page.getByLabel("Variables").fill("drug: Aspirin");
  await button(page, "Preview").click();
  await sees(page.getByRole("status"), "must be JSON");
  await page.getByLabel("Variables").fill(JSON.stringify({ drug: MARKUP }));
  await button(page, "Preview").click();
  await sees(card(page, "Preview").locator("li"), `${MARKUP} is recalled`);
  await sees(card(page, "Preview").locator("li"), "fi", "Cannot be worded", "`lot` is missing");
});
