import { type Api, isFinal } from "./api";
import type { Answer, Memory } from "./memory";

const MINUTE_MS = 60_000;
/** Secure storage is meant for small values. */
const MAX_WAITING = 20;

export function snoozeAnswer(delivery: string, minutes: number): Answer {
  if (!Number.isInteger(minutes) || minutes < 1) throw new RangeError("minutes must be a whole number, at least 1");
  return { delivery, action: "snooze", until: Date.now() + minutes * MINUTE_MS };
}

export function doneAnswer(delivery: string, takenAt = new Date()): Answer {
  if (!(takenAt.getTime() <= Date.now())) throw new RangeError("takenAt must be a time that is not in the future");
  return { delivery, action: "done", at: takenAt.getTime() };
}

/** An undo takes back only a done or a skip, and must reach the server before the answer that follows it. */
function replaces(answer: Answer, earlier: Answer): boolean {
  if (answer.delivery !== earlier.delivery) return false;
  return answer.action === "undo" ? ["done", "skip", "undo"].includes(earlier.action) : earlier.action !== "undo";
}

/** Keeps the newest answer to each delivery. "Opened" says the least, so it replaces nothing and is dropped first. */
export function withAnswer(waiting: readonly Answer[], answer: Answer): Answer[] {
  const others = waiting.filter((earlier) => !replaces(answer, earlier));
  if (answer.action === "opened" && others.length < waiting.length) return [...waiting];
  const all = [...others, answer];
  if (all.length <= MAX_WAITING) return all;
  const dropped = all.find(({ action }) => action === "opened") ?? all[0];
  return all.filter((kept) => kept !== dropped);
}

/** Sends waiting answers in order. One that is refused for good is reported and dropped. */
export async function sendAnswers(api: Api, user: string, memory: Memory, report: (error: unknown) => void) {
  for (const answer of memory.state.answers) {
    // Meanwhile a newer answer, or another user, may have taken its place.
    if (!memory.state.answers.includes(answer)) continue;
    try {
      await send(api, user, answer);
    } catch (error) {
      if (!isFinal(error)) throw error;
      report(error);
    }
    memory.update({ answers: memory.state.answers.filter((waiting) => waiting !== answer) });
  }
}

async function send(api: Api, user: string, answer: Answer): Promise<void> {
  const params = { path: { user, id: answer.delivery } };
  if (answer.action === "snooze") {
    const minutes = Math.max(1, Math.round((answer.until - Date.now()) / MINUTE_MS));
    await api.POST("/v1/users/{user}/deliveries/{id}/snooze", { params, body: { minutes } });
  } else if (answer.action === "done") {
    const done = (body: { at?: string }) => api.POST("/v1/users/{user}/deliveries/{id}/done", { params, body });
    // The server's clock is the better one for an answer that did not wait, and when the phone's is refused.
    if (answer.at === undefined || Date.now() - answer.at < MINUTE_MS) await done({});
    else
      await done({ at: new Date(answer.at).toISOString() }).catch((error: unknown) => {
        if (isFinal(error) && error.status === 400) return done({});
        throw error;
      });
  } else if (answer.action === "undo") {
    await api.DELETE("/v1/users/{user}/deliveries/{id}/response", { params });
  } else {
    await api.POST(`/v1/users/{user}/deliveries/{id}/${answer.action}`, { params });
  }
}
