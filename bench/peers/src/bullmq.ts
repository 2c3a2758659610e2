// Reminders as delayed BullMQ jobs. `produce` queues them, and `work` warms up, prints a line, and from the
// first line of its input on sends them until it is killed.
// A job carries its messages, so the worker reads no user and keeps no history.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Job, Queue, Worker } from "bullmq";
import { Expo, type ExpoPushMessage } from "expo-server-sdk";
import { setting } from "./settings";

const QUEUE = "reminders";
const JOBS_PER_ADD = 1000;
const WARM_UP_JOBS = 1000;

const connection = { host: "127.0.0.1", port: Number(setting("REDIS_PORT")) };
const pushesPerJob = Number(setting("PUSHES_PER_JOB"));

function message(user: number): ExpoPushMessage {
  return {
    to: `ExponentPushToken[${String(user).padStart(22, "0")}]`,
    title: "Time for breakfast",
    body: "Log what you ate, and how you feel this morning.",
    data: { url: "app://meals/new" },
    ttl: 3600,
    priority: "high",
  };
}

async function produce(name: string, users: number, due: number): Promise<void> {
  const queue = new Queue<ExpoPushMessage[]>(name, { connection });
  const retries = { attempts: 20, backoff: { type: "exponential", delay: 250, jitter: 0.5 } };
  for (let next = 0; next < users;) {
    const jobs = [];
    const timestamp = Date.now();
    const opts = { ...retries, timestamp, delay: Math.max(due - timestamp, 1), removeOnComplete: true };
    while (next < users && jobs.length < JOBS_PER_ADD) {
      const data = Array.from({ length: Math.min(pushesPerJob, users - next) }, () => message(next++));
      jobs.push({ name: "push", data, opts });
    }
    await queue.addBulk(jobs);
  }
  await queue.close();
}

/** BullMQ's limiter counts in fixed windows and Expo's in a sliding one, so short windows are refused least. */
function limiterFor(rate: number): { max: number; duration: number } {
  // Single jobs bunch up more, and each refusal is retried past the limiter, so they need the wider margin.
  const jobsPerSecond = ((pushesPerJob === 1 ? 0.93 : 0.98) * rate) / pushesPerJob;
  const max = Math.max(1, Math.floor(jobsPerSecond / 20));
  return { max, duration: Math.round((1000 * max) / jobsPerSecond) };
}

type Send = (job: Job<ExpoPushMessage[]>) => Promise<unknown>;

/** tasan's code is compiled and its connections are open when a burst begins, so these are too. */
async function warmUp(send: Send, concurrency: number): Promise<void> {
  const name = `warm-up-${String(process.pid)}`;
  await produce(name, WARM_UP_JOBS * pushesPerJob, Date.now());
  let done = 0;
  const worker = new Worker(name, send, { connection, concurrency }).on("completed", () => done++);
  while (done < WARM_UP_JOBS) await sleep(20);
  await worker.close();
}

async function work(rate: number): Promise<void> {
  // Without it, the SDK would push to the real Expo.
  setting("EXPO_BASE_URL");
  const concurrency = Number(setting("CONCURRENCY"));
  const expo = new Expo({ maxConcurrentRequests: concurrency, retryMinTimeout: 250 });
  const send: Send = (job) => expo.sendPushNotificationsAsync(job.data);
  await warmUp(send, concurrency);
  const options = { connection, concurrency, autorun: false, ...(rate > 0 && { limiter: limiterFor(rate) }) };
  const worker = new Worker(QUEUE, send, options);
  await worker.waitUntilReady();
  console.log("warm");
  await once(process.stdin, "data");
  await worker.run();
}

const [role, amount, due] = process.argv.slice(2);
await (role === "produce" ? produce(QUEUE, Number(amount), Number(due)) : work(Number(amount)));
