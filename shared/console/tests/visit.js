// Opens the console for one test, and holds every visit to the same promises.
/** @import { TestContext } from "node:test" */
/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
import assert from "node:assert/strict";
import { after } from "node:test";
import axe from "axe-core";
import { launchBrowser } from "./browser.js";

export const MARKUP = `<img src=x onerror="alert(1)"><b>bold</b> &amp; co`;

let skippedTo = 0;
const browser = await launchBrowser();
after(() => browser.close());

/**
 * The test fails if a script throws, the policy blocks something, markup becomes elements or a request leaves the origin.
 * @param {TestContext} test
 * @param {string} url
 * @param {BrowserContextOptions} [options]
 */
export async function visit(test, url, options) {
  const context = await browser.newContext({ timezoneId: "Europe/Helsinki", ...options });
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => {
    const { origin, pathname, search } = new URL(request.url());
    const isExpected = origin === new URL(url).origin && !pathname.endsWith("/x") && !search.includes("dev_");
    if (!isExpected && !request.isNavigationRequest()) faults.push(`requested ${request.url()}`);
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  await page.locator("h1").waitFor();
  return page;
}

/**
 * Goes to a route of the console, and waits until all of it has loaded.
 * @param {Page} page
 * @param {string} route
 */
export async function open(page, route) {
  const before = await page.locator("h1").elementHandle();
  await page.evaluate((route) => (location.hash = route), route);
  await before?.waitForElementState("hidden");
  await page.locator("[aria-busy]").first().waitFor({ state: "detached" });
}

/**
 * Lets half a minute pass on the page, after which it refreshes.
 * @param {Page} page
 */
export const passTime = (page) => page.clock.setSystemTime((skippedTo = Math.max(skippedTo, Date.now()) + 31_000));

/**
 * Waits for one element that has all of the texts.
 * @param {Locator} candidates
 * @param {(string | RegExp)[]} texts
 */
export function sees(candidates, ...texts) {
  return texts
    .reduce((locator, hasText) => locator.filter({ hasText }), candidates)
    .first()
    .waitFor();
}

/** @type {(page: Page, title: string) => Locator} */
export const card = (page, title) => page.getByRole("region", { name: title, exact: true });

/** @type {(page: Page, label: string) => Locator} The figure on one of the Overview's tiles. */
export const tile = (page, label) => page.locator(".tiles .card", { hasText: new RegExp(`^${label}`) }).locator("b");

/** @type {(page: Page, name: string) => Locator} */
export const button = (page, name) => page.getByRole("button", { name, exact: true });

/**
 * Presses a button that asks first, and returns its question.
 * @param {Page} page
 * @param {string} name
 * @param {"accept" | "dismiss"} answer
 */
export async function pressAndAnswer(page, name, answer) {
  const asked = page.waitForEvent("dialog").then(async (dialog) => {
    await dialog[answer]();
    return dialog.message();
  });
  await button(page, name).click();
  return asked;
}

/** @param {Page} page */
export async function accessibilityFaults(page) {
  await page.evaluate(axe.source);
  /** @type {axe.AxeResults} */
  const { violations } = await page.evaluate("axe.run({ preload: false })");
  return violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html} ${nodes[0]?.failureSummary}`);
}
