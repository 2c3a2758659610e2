import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { serve } from "./loopback.js";
import { startStack, until } from "./stack.js";
import { accessibilityFaults, button, card, passTime, sees, visit } from "./visit.js";

test("a failing endpoint has a banner and its failures, and is tested and replayed once it is mended", async (t) => {
  const stack = await startStack();
  t.after(stack.stop);
  let status = 500;
  /** @type {string[]} */
  const taken = [];
  const backend = await serve(async (request, response) => {
    const { type } = /** @type {{ type: string }} */ (await json(request));
    if (status === 200) taken.push(type);
    response.writeHead(status).end();
  });
  await stack.call("PUT", "/v1/endpoints/backend", { url: `${backend}/a-password`, events: ["delivery.*"] });
  await stack.call("PUT", "/v1/users/ben", { time_zone: "UTC" });
  await stack.call("POST", "/v1/users/ben/notifications", { category: "meal", title: "Lunch" });
  await until("it fails", async () => (await stack.call("GET", "/v1/endpoints/backend")).failing);

  const page = await visit(t, stack.link);
  await page.locator(".banner", { hasText: "backend has taken no event" }).getByRole("link").click();
  await sees(card(page, "Failures").locator("li"), "delivery.undelivered", "Will retry", "500");
  await button(page, "Send a test event").click();
  await sees(page.getByRole("status"), "The test failed", "500");
  assert.doesNotMatch(await page.locator("main").innerText(), /a-password/);
  assert.deepEqual(await accessibilityFaults(page), []);

  status = 200;
  await button(page, "Send a test event").click();
  await sees(page.getByRole("status"), "took the test event");
  await button(page, "Replay the failures").click();
  await sees(page.getByRole("status"), "The replay has started");
  await until("the failure has gone from the page", async () => {
    await passTime(page);
    return card(page, "Failures").getByText("No event is waiting").isVisible();
  });
  assert.deepEqual([...new Set(taken)].sort(), ["delivery.undelivered", "endpoint.test"]);
});
