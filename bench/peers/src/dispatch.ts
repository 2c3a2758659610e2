// A dispatcher that makes the AWS calls of `dispatch` on the same items: load, claim, manifest, send, record.
// It has the path of a healthy burst only, with no zone rules, quiet hours or retries.

import { createHash, randomBytes } from "node:crypto";
import {
  BatchExecuteStatementCommand,
  BatchGetItemCommand,
  type BatchStatementRequest,
  DynamoDBClient,
  PutItemCommand,
  UpdateItemCommand,
} from "@aws-sdk/client-dynamodb";
import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { cachedSecret, clientSettings, serve } from "./lambda";
import { setting } from "./settings";

interface Job {
  due: string;
  user: string;
  task: { minute: { local: string } };
}

interface Reminder {
  spec: {
    category: string;
    title: string;
    body: string;
    url?: string;
    enabled?: boolean;
    schedule: { times: string[] };
  };
}

interface User {
  id: string;
  life: string;
  preferences: { paused?: boolean; muted?: string[] };
  devices: Record<string, { token?: string; inactive?: string; registration: string }>;
  reminders: Record<string, Reminder>;
}

interface Push {
  job: Job;
  user: User;
  id: string;
  name: string;
  reminder: Reminder;
  devices: [string, User["devices"][string]][];
  rev?: string;
}

const JOBS_PER_READ = 50;
const JOBS_PER_REQUEST = 100;
const REQUESTS_AT_ONCE = 10;
const PUTS_PER_BATCH = 25;
const KEPT_SECONDS = 90 * 24 * 3600;
const MANIFEST_KEPT_SECONDS = 21 * 24 * 3600;
const LEASE_MS = 70_000;

const dynamodb = new DynamoDBClient(clientSettings);
const sqs = new SQSClient(clientSettings);
const TableName = setting("TASAN_TABLE");
const INSERT = `INSERT INTO "${TableName}" VALUE {'pk':?,'sk':?,'v':?,'rev':?,'body':?,'expires':?}`;
const UPDATE =
  `UPDATE "${TableName}" SET "v"=? SET "rev"=? SET "body"=? SET "expires"=? REMOVE "ipk" REMOVE "isk" ` +
  `WHERE "pk"=? AND "sk"=? AND "rev"=?`;
const sendUrl = `${setting("TASAN_EXPO_URL")}/--/api/v2/push/send`;
const accessToken = cachedSecret("TASAN_EXPO_TOKEN_SECRET");

const key = (pk: string, sk: string) => ({ pk: { S: pk }, sk: { S: sk } });
const SHARED = [key("settings", "reminders"), ...["expo", "apns", "fcm"].map((provider) => key("outage", provider))];
const token = () => randomBytes(9).toString("base64url");

async function readUsers(jobs: Job[]): Promise<Map<string, User>> {
  const reads = [];
  for (let start = 0; start < jobs.length; start += JOBS_PER_READ) {
    const users = jobs.slice(start, start + JOBS_PER_READ).map((job) => key(`user#${job.user}`, "user"));
    const RequestItems = { [TableName]: { Keys: [...users, ...SHARED], ConsistentRead: true } };
    reads.push(dynamodb.send(new BatchGetItemCommand({ RequestItems })));
  }
  const items = (await Promise.all(reads)).flatMap((reply) => reply.Responses?.[TableName] ?? []);
  return new Map(items.map((item) => [item.pk?.S ?? "", JSON.parse(item.body?.S ?? "") as User]));
}

function pushesOf(job: Job, user: User | undefined): Push[] {
  if (!user || user.preferences.paused) return [];
  const { local } = job.task.minute;
  const devices = Object.entries(user.devices).filter(([, device]) => device.token && !device.inactive);
  const isDue = ({ spec }: Reminder) =>
    spec.enabled !== false &&
    spec.schedule.times.includes(local.slice(11, 16)) &&
    !user.preferences.muted?.includes(spec.category);
  const stamp = local.slice(0, 16).replace(/[-:]/g, "");
  return Object.entries(user.reminders)
    .filter(([, reminder]) => isDue(reminder))
    .map(([name, reminder]) => ({ job, user, id: `${stamp}.r.${name}`, name, reminder, devices }));
}

function statement(push: Push, status: string, more: object): BatchStatementRequest {
  const { job, user, id, name, reminder } = push;
  const devices = push.devices.map(([device]) => ({ id: device, status }));
  const delivery = { user: user.id, life: user.life, id, reminder: name, category: reminder.spec.category };
  const body = JSON.stringify({ ...delivery, due_at: job.due, status, devices, ...more });
  const read = push.rev;
  push.rev = token();
  const expires = { N: String(Date.parse(job.due) / 1000 + KEPT_SECONDS) };
  const place = [{ S: `user#${job.user}` }, { S: `d#${id}` }];
  const contents = [{ N: "1" }, { S: push.rev }, { S: body }, expires];
  return read
    ? { Statement: UPDATE, Parameters: [...contents, ...place, { S: read }] }
    : { Statement: INSERT, Parameters: [...place, ...contents] };
}

/** Writes each delivery if nobody else has, and returns those that it wrote. */
async function store(pushes: Push[], status: string, more: (push: Push) => object): Promise<Push[]> {
  const batches = [];
  for (let start = 0; start < pushes.length; start += PUTS_PER_BATCH) {
    const Statements = pushes.slice(start, start + PUTS_PER_BATCH).map((push) => statement(push, status, more(push)));
    batches.push(dynamodb.send(new BatchExecuteStatementCommand({ Statements })));
  }
  const responses = (await Promise.all(batches)).flatMap((reply) => reply.Responses ?? []);
  return pushes.filter((_, index) => !responses[index]?.Error);
}

async function storeManifest(id: string): Promise<void> {
  const Item = {
    ...key(`send#${id}`, "manifest"),
    v: { N: "1" },
    rev: { S: token() },
    body: { S: JSON.stringify({ at: new Date().toISOString() }) },
    expires: { N: String(Math.floor(Date.now() / 1000) + MANIFEST_KEPT_SECONDS) },
  };
  await dynamodb.send(new PutItemCommand({ TableName, Item, ConditionExpression: "attribute_not_exists(pk)" }));
}

async function send(pushes: Push[]): Promise<{ id?: string }[]> {
  const messages = pushes.flatMap(({ user, id, reminder: { spec }, devices }) => {
    const tag = createHash("sha256").update(user.id).update(id).digest("base64url").slice(0, 20);
    const content = { title: spec.title, body: spec.body, data: { url: spec.url, delivery: id } };
    return devices.map(([, { token: to }]) => ({ to, ...content, ttl: 3600, priority: "high", collapseId: tag, tag }));
  });
  const headers = { "content-type": "application/json", authorization: `Bearer ${await accessToken()}` };
  const reply = await fetch(sendUrl, { method: "POST", headers, body: JSON.stringify(messages) });
  if (!reply.ok) throw new Error(`Expo answered ${String(reply.status)}`);
  return ((await reply.json()) as { data: { id?: string }[] }).data;
}

async function queueReceiptCheck(pushes: Push[], accepted: { id?: string }[], sent_at: string): Promise<void> {
  const tickets = pushes
    .flatMap(({ job, id, devices }) =>
      devices.map(([device, { registration }]) => ({ user: job.user, delivery: id, device, registration })),
    )
    .map((sent, index) => ({ id: accepted[index]?.id, sent }));
  const MessageBody = JSON.stringify({ v: 1, message: { sent_at, asked: 0, hits: {}, tickets } });
  const Entries = [{ Id: "0", MessageBody, DelaySeconds: 900 }];
  await sqs.send(new SendMessageBatchCommand({ QueueUrl: setting("TASAN_RECEIPTS_QUEUE"), Entries }));
}

async function workOff(jobs: Job[]): Promise<number> {
  const users = await readUsers(jobs);
  const due = jobs.flatMap((job) => pushesOf(job, users.get(`user#${job.user}`)));
  const [id, until] = [token(), new Date(Date.now() + LEASE_MS).toISOString()];
  let slot = 0;
  const pushes = await store(due, "pending", ({ devices }) => ({
    claim: { until, slots: Object.fromEntries(devices.map(([device]) => [device, [id, slot++]])) },
  }));
  if (pushes.length === 0) return 0;
  await storeManifest(id);
  const sent_at = new Date().toISOString();
  const tickets = await send(pushes);
  const recorded = store(pushes, "success", () => ({ sent_at, attempts: 1 }));
  await Promise.all([queueReceiptCheck(pushes, tickets, sent_at), recorded]);
  return pushes.length;
}

async function dispatch(event: SQSEvent): Promise<SQSBatchResponse> {
  const pages = event.Records.map(({ body }) => JSON.parse(body) as { message: { page: { jobs: Job[] } } });
  const jobs = pages.flatMap(({ message }) => message.page.jobs);
  const lane = async () => {
    let count = 0;
    while (jobs.length > 0) count += await workOff(jobs.splice(0, JOBS_PER_REQUEST));
    return count;
  };
  const sent = await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, lane));
  await dynamodb.send(
    new UpdateItemCommand({
      TableName,
      Key: key("stats", new Date().toISOString().slice(0, 13)),
      UpdateExpression: "ADD success :sent",
      ExpressionAttributeValues: { ":sent": { N: String(sent.reduce((sum, count) => sum + count, 0)) } },
    }),
  );
  return { batchItemFailures: [] };
}

void serve(dispatch);
