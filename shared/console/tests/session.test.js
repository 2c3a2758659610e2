import assert from "node:assert/strict";
import { after, test } from "node:test";
import { serve } from "./loopback.js";
import { register, startStack, until } from "./stack.js";
import { button, card, open, passTime, sees, visit } from "./visit.js";

const stack = await startStack();
after(stack.stop);
await register(stack, "ben", "ben-phone");
await stack.call("PUT", "/v1/users/ben/reminders/a", {
  category: "medication",
  title: "Insulin",
  schedule: { times: ["09:00"] },
});

test("the printed link signs in and leaves no key in the address, and signing out forgets it", async (t) => {
  const page = await visit(t, stack.link);
  await sees(page.locator("h1"), "Overview");
  assert(!page.url().includes(stack.key));
  await page.reload();
  await button(page, "Sign out").click();
  await page.reload();
  await sees(page.locator("h1"), "Sign in");
});

test("a wrong key is refused, and the right one leads to the page that was asked for", async (t) => {
  const page = await visit(t, `${stack.origin}/console#/users/ben`);
  await page.keyboard.type("not-the-key-of-this-stack\n");
  await sees(page.getByRole("alert"), "does not know this key");
  await page.keyboard.type(` ${stack.key} \n`);
  await sees(page.locator("h1"), "ben");
});

test("after a sign-out, a page that the browser kept for Back has no data and no key", async (t) => {
  const otherSite = await serve((_, response) => {
    response.writeHead(200, { "content-type": "text/html" });
    response.end(`<link rel="icon" href="data:,"><a href="${stack.origin}/console">Console</a>`);
  });
  const page = await visit(t, stack.link);
  await open(page, "/users/ben");
  await sees(card(page, "Reminders"), "Insulin");
  await page.evaluate(() => (document.documentElement.dataset.kept = "yes"));
  await page.goto(otherSite.replace("127.0.0.1", "localhost"));
  await page.getByRole("link").click();
  await button(page, "Sign out").click();

  // Playwright does not follow a page out of the back/forward cache.
  const browser = await page.context().newCDPSession(page);
  const read = async (/** @type {string} */ expression) =>
    (await browser.send("Runtime.evaluate", { expression }).catch(() => undefined))?.result.value;
  await read("history.go(-2)");
  await until(
    "the kept page is back",
    async () => await read("document.documentElement.dataset.kept && document.body.innerText"),
  );
  assert.match(await read("document.body.innerText"), /Sign in to the console/);
  assert.equal(await read("JSON.stringify(sessionStorage).includes('dev_')"), false);
});

test("a sign-out reaches a tab that has its own copy of the key, and Back finds nothing", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, "/users/ben");
  await open(page, "/users");
  const other = await page.context().newPage();
  await other.goto(stack.link);
  await button(other, "Sign out").click();
  await sees(page.locator("h1"), "Sign in");
  await page.goBack();
  await page.keyboard.type("not-the-key-of-this-stack\n");
  await sees(page.getByRole("alert"), "does not know this key");
  assert.doesNotMatch(await page.locator("body").innerText(), /Insulin/);
});

test("a key that is refused later takes its data off the screen", async (t) => {
  const page = await visit(t, stack.link);
  await open(page, "/users/ben");
  await page.route("**/v1/**", (route) =>
    route.continue({ headers: { authorization: "Bearer a-key-that-was-removed" } }),
  );
  await passTime(page);
  await sees(page.getByRole("alert"), "does not know this key");
  assert.doesNotMatch(await page.locator("body").innerText(), /Insulin/);
});
