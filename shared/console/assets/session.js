// Finds out which halves the stack has, and what the key may do in them.
/** @import { Health, Reach } from "../types.js" */
import { get, Refusal, send } from "./api.js";
import { setClock } from "./time.js";

/** The health check calls the push providers, and the console must open also while one hangs. */
const HEALTH_WAIT_MS = 2000;

/**
 * A half that fails is there all the same, and must not keep the operator from the other.
 * @param {string} url
 */
async function probe(url) {
  try {
    const response = await send(url);
    return { exists: true, response };
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) throw error;
    return error instanceof Refusal && [403, 404].includes(error.status) ? { exists: false } : { exists: true, error };
  }
}

async function readClockFromHealth() {
  /** @type {Promise<Health>} */
  const health = get("/v1/health");
  const waited = new Promise((resolve) => setTimeout(resolve, HEALTH_WAIT_MS));
  await Promise.any([health.then(({ now }) => setClock(now)), waited]);
}

/** @returns {Promise<Reach>} */
export async function connect() {
  const [reminders, teams, inbox] = await Promise.all([
    probe("/v1/sending"),
    probe("/v1/teams/status"),
    probe("/dev/inbox"),
  ]);
  const answer = teams.response ?? reminders.response;
  if (!answer) throw reminders.error ?? teams.error ?? new Error("This key has no scope that reaches this stack.");
  if (teams.response) setClock((await teams.response.json()).now);
  else await readClockFromHealth();
  const scopes = answer.headers.get("tasan-scopes")?.split(",") ?? [];
  return {
    reminders: reminders.exists,
    teams: teams.exists,
    phone: reminders.exists && Boolean(inbox.response),
    mayChange: { reminders: scopes.includes("reminders"), teams: scopes.includes("teams") },
  };
}
