// Makes docs/console.png from a real run: a day of made-up users, with one start of `tasan dev` for each hour.
/** @import { Stack } from "./stack.js" */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { launchBrowser } from "./browser.js";
import { startPushService } from "./push-service.js";
import { register, startStack, until, userPath } from "./stack.js";

const HOUR = 3_600_000;
const FIRST_HOUR = Date.parse("2027-03-01T22:00:00Z");
const HOURS = 24;
const USERS = 49;
/** Time for the stack to start and plan before the hour strikes. */
const LEAD_MS = 6000;
const ZONES = [
  "Europe/Helsinki",
  "Europe/Helsinki",
  "Europe/Helsinki",
  "Europe/Berlin",
  "Europe/Berlin",
  "Europe/London",
  "America/New_York",
];
const REMINDERS = [
  { category: "medication", title: "Time for your medicine", schedule: { times: ["08:00", "20:00"] } },
  { category: "meal", title: "Log your meal", schedule: { times: ["08:00", "12:00", "18:00"] } },
  { category: "hydration", title: "Have some water", schedule: { every_minutes: 120, between: ["09:00", "19:00"] } },
  { category: "mood", title: "How was your day?", schedule: { times: ["21:00"] } },
];

/** @param {Stack} stack */
async function addUsers(stack) {
  for (let number = 0; number < USERS; number++) {
    const user = `auth0|${1000 + number}`;
    const device = `${number % 29 === 4 ? "uninstalled" : "phone"}-${number}-`;
    await register(stack, user, device, { time_zone: ZONES[number % ZONES.length] });
    if (number % 5 === 1) await stack.call("PATCH", userPath(user), { muted: ["hydration"] });
    for (const reminder of REMINDERS)
      await stack.call("PUT", `${userPath(user)}/reminders/${reminder.category}`, reminder);
  }
}

/**
 * @param {Stack} stack
 * @param {number} hour
 */
async function settle(stack, hour) {
  let last = "";
  await until("the hour's reminders have gone out", async () => {
    const { now } = await stack.call("GET", "/v1/teams/status");
    const [before, counts] = [last, JSON.stringify(await stack.call("GET", "/v1/stats"))];
    last = counts;
    return Date.parse(now) > hour + 2500 && counts === before;
  });
}

const data = process.argv[2] ?? (await mkdtemp(join(tmpdir(), "tasan-console-")));
const expo = await startPushService();
const startAt = (/** @type {number} */ instant) =>
  startStack("--data", data, "--expo-url", expo.url, "--now", new Date(instant).toISOString());

const setUp = await startAt(FIRST_HOUR - HOUR / 2);
await addUsers(setUp);
await setUp.stop();
for (let index = 0; index < HOURS; index++) {
  const hour = FIRST_HOUR + index * HOUR;
  const stack = await startAt(hour - LEAD_MS);
  await settle(stack, hour);
  await stack.stop();
}

const stack = await startAt(FIRST_HOUR + (HOURS - 0.5) * HOUR);
const browser = await launchBrowser();
const viewport = { width: 1280, height: 800 };
const page = await browser.newPage({ viewport, deviceScaleFactor: 1.5, timezoneId: "Europe/Helsinki" });
await page.goto(stack.link);
await page.locator("table").waitFor();
await page.locator("[aria-busy]").first().waitFor({ state: "detached" });
await page.screenshot({ path: fileURLToPath(new URL("../../../docs/console.png", import.meta.url)) });
await Promise.all([browser.close(), stack.stop()]);
if (!process.argv[2]) await rm(data, { recursive: true });
