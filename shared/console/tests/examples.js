// What the tests' stack holds, put there through the API.
/** @import { Stack } from "./stack.js" */
import { HELPDESK, MEME_MAKER, register, until, userPath } from "./stack.js";

/** A Monday, 08:59:45 in Helsinki. */
export const START = "2027-03-01T06:59:45Z";
export const AINO = "auth0|aino";
export const DEVICELESS = "no-phone@example.com";
export const MISSED = 30;
export const RECALL = {
  fallback: "en",
  locales: {
    en: { title: "{{ drug }} is recalled" },
    fi: { title: "{{ drug }} on vedetty pois", body: "Erä {{ lot }}" },
  },
};

/**
 * Aino gets one reminder, has muted one and sleeps through one. Someone else has no device.
 * @param {Stack} stack
 * @param {string} title
 */
export async function addUsers(stack, title) {
  const [aino, deviceless] = [userPath(AINO), userPath(DEVICELESS)];
  await register(stack, AINO, "aino-phone");
  await stack.call("PATCH", aino, { muted: ["mood"], quiet_hours: { from: "22:00", to: "07:00" } });
  const reminders = {
    pill: { category: "medication", title, schedule: { times: ["09:00"] } },
    mood: { category: "mood", title: "How are you?", schedule: { times: ["09:00"] } },
    plants: { category: "custom", title: "Water the plants", schedule: { times: ["23:00"], days: ["mon"] } },
  };
  for (const [id, reminder] of Object.entries(reminders)) await stack.call("PUT", `${aino}/reminders/${id}`, reminder);
  await stack.call("PUT", `${aino}/tags`, { tags: ["pilot"] });
  await stack.call("PUT", "/v1/templates/recall", RECALL);
  await stack.call("PUT", deviceless, { time_zone: "UTC" });
  for (let count = 0; count < MISSED; count++) {
    await stack.call("POST", `${deviceless}/notifications`, { category: "meal", title: "Lunch" });
  }
  await until("all deliveries have ended and are counted", async () => {
    const { total } = await stack.call("GET", "/v1/stats");
    return total.success === 1 && total.skipped === 1 && total.is_missed === MISSED;
  });
}

/**
 * Adds a team whose forbidden app cannot be removed, and enforces a policy on it and on the fake's own teams.
 * @param {Stack} stack
 * @param {string} name
 * @returns {Promise<string>} the id of the team
 */
export async function addTeams(stack, name) {
  const team = { name, apps: [MEME_MAKER], pinned: { [MEME_MAKER]: 403 } };
  const { id } = await stack.call("POST", "/dev/graph/teams", team);
  const apps = { required: [HELPDESK], forbidden: [MEME_MAKER] };
  const rule = { name: "baseline", apps, settings: { funSettings: { allowGiphy: false } }, min_owners: 2 };
  await stack.call("PUT", "/v1/teams/policy", { mode: "enforce", rules: [rule] });
  await stack.call("POST", "/v1/teams/sync");
  await until("the teams are synced", async () => {
    const { sync, counts, subscriptions } = await stack.call("GET", "/v1/teams/status");
    return sync?.finished_at && counts.blocked && subscriptions.length;
  });
  return id;
}
