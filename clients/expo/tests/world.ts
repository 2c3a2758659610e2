// The app, its user and the network between them and the server.
import { randomUUID } from "node:crypto";

import type { NotificationResponse } from "expo-notifications";
import { SignJWT } from "jose";
import { afterEach, beforeEach, inject, vi } from "vitest";

import { createTasan, type Options, type Session, type Tasan } from "../src";
import { expoToken, phone, resetPhone } from "./native/phone";

const server = inject("server");
const realFetch = globalThis.fetch;

export const TAP = "expo.modules.notifications.actions.DEFAULT";
export const network = { state: "up" as "up" | "down" | "losing replies", requests: [] as Request[] };
export const errors: unknown[] = [];
let running: Tasan | undefined;

beforeEach(() => {
  resetPhone();
  Object.assign(network, { state: "up", requests: [] });
  errors.length = 0;
  vi.stubGlobal("fetch", async (request: Request, init?: RequestInit) => {
    network.requests.push(request.clone());
    const state = network.state;
    const response = state === "down" ? undefined : await realFetch(request, init);
    if (!response || state !== "up") throw new TypeError("Network request failed");
    return response;
  });
});

afterEach(() => {
  running?.stop();
  vi.useRealTimers();
});

/** Starts the app, after killing it if it was running. */
export function launch(options: Partial<Options> = {}): Tasan {
  running?.stop();
  running = createTasan({ url: server.url, onError: (error) => errors.push(error), ...options });
  return running;
}

export function comeToForeground(): void {
  phone.stateEvents.emit("active");
}

export function newUser(user = `auth0|${randomUUID()}`): Session {
  const claims = { iss: server.issuer, aud: server.audience, sub: user };
  const getToken = () =>
    new SignJWT(claims).setProtectedHeader({ alg: "RS256" }).setExpirationTime("1h").sign(server.signingKey);
  return { user, getToken };
}

/** A call by the app's backend, which the phone's network does not affect. */
export async function backend<T>(
  { user }: Session,
  path: string,
  body?: object,
  method = body ? "POST" : "GET",
): Promise<T> {
  const response = await realFetch(`${server.url}/v1/users/${encodeURIComponent(user)}${path}`, {
    method,
    headers: { Authorization: `Bearer ${server.apiKey}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

export async function items(session: Session, list: "devices" | "deliveries") {
  return (await backend<{ items: Record<string, unknown>[] }>(session, `/${list}`)).items;
}

/** Sends a notification, and returns its delivery once that has ended. */
export async function deliver(session: Session, category = "medication") {
  const { id } = await backend<{ id: string }>(session, "/notifications", { category, title: "Insulin" });
  const ended = async () => (await items(session, "deliveries")).find((it) => it.id === id && it.status !== "pending");
  return vi.waitUntil(ended, { timeout: 15_000 });
}

export interface Push {
  token: string;
  data: { delivery: string; url?: string };
  channel_id: string | null;
  category_id: string;
}

/** Sends a notification, and returns it as it reached this phone. */
export async function receivePush(session: Session): Promise<Push> {
  const content = { category: "medication", title: "Insulin", body: "Eight units", url: "/doses/1" };
  const { id } = await backend<{ id: string }>(session, "/notifications", content);
  const find = async () => {
    const inbox = (await (await realFetch(`${server.url}/dev/expo/inbox`)).json()) as { items: Push[] };
    return inbox.items.find(({ token, data }) => token === expoToken() && data.delivery === id);
  };
  return vi.waitUntil(find, { timeout: 15_000 });
}

export function press({ data }: { data: Record<string, string> }, actionIdentifier: string): void {
  const notification = { date: 1, request: { identifier: data.delivery ?? "other", content: { data } } };
  phone.lastResponse = { actionIdentifier, notification } as NotificationResponse;
  phone.responseEvents.emit(phone.lastResponse);
}
