// What the senders for APNs and FCM share: the pushes, the pace at which they are offered, and the measuring.
import dns from "node:dns";
import { setting } from "./settings.js";

export const url = new URL(setting("PROVIDER_URL"));
if (url.hostname !== "127.0.0.1") throw new Error("PROVIDER_URL must be on 127.0.0.1");
// The libraries know the real services by name, and must not find them.
Object.assign(dns, {
  lookup(host: string) {
    throw new Error(`refusing to look up ${host}`);
  },
});

export const TITLE = "Time for breakfast";
export const BODY = "Log what you ate, and how you feel this morning.";
export const TTL_SECONDS = 3600;
export const data = (number: number) => ({ url: "app://meals/new", delivery: `delivery-${String(number)}` });
export const collapseId = (number: number) => String(number).padStart(20, "c");

const BATCH = 500;
const BATCHES_AT_ONCE = 2;

/** Gives the reason for each push that was refused. */
type Send = (numbers: number[]) => Promise<string[]>;

async function sendAll(count: number, send: Send): Promise<string[]> {
  const refusals: string[] = [];
  let next = 0;
  const lane = async () => {
    while (next < count) {
      const first = next;
      next = Math.min(count, first + BATCH);
      refusals.push(...(await send(Array.from({ length: next - first }, (_, index) => first + index))));
    }
  };
  await Promise.all(Array.from({ length: BATCHES_AT_ONCE }, lane));
  return refusals;
}

/** Prints one line of JSON. The pushes that warm up the compiler and the connections are not counted. */
export async function measure(send: Send): Promise<void> {
  await sendAll(Number(setting("WARM_UP_PUSHES")), send);
  const before = process.cpuUsage();
  const refusals = await sendAll(Number(setting("PUSHES")), send);
  const { user, system } = process.cpuUsage(before);
  console.log(JSON.stringify({ cpu_seconds: (user + system) / 1e6, refusals }));
}
