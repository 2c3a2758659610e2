// A `tasan dev` of the tests' own, on a free loopback port.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const TASAN = process.env.TASAN_BIN ?? fileURLToPath(new URL("../../../target/debug/tasan", import.meta.url));

/** Catalog ids that the fake Graph has names for. */
export const HELPDESK = "a1b2c3d4-0000-4000-8000-00000000000a";
export const MEME_MAKER = "a1b2c3d4-0000-4000-8000-00000000000b";

/** @typedef {Awaited<ReturnType<typeof startStack>>} Stack */

/** @param {string[]} options */
export async function startStack(...options) {
  const child = spawn(TASAN, ["dev", "--port", "0", ...options], { stdio: ["ignore", "pipe", "pipe"] });
  const kill = () => child.kill();
  process.on("exit", kill);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  await once(child, "spawn");
  const closed = once(child, "close");

  let link, readOnlyLink;
  for await (const line of createInterface(child.stdout)) {
    link ??= /Console +(\S+)/.exec(line)?.[1];
    readOnlyLink = /Read-only +(\S+)/.exec(line)?.[1];
    if (readOnlyLink) break;
  }
  child.stdout.resume();
  assert(link && readOnlyLink, `tasan dev printed no link to the console:\n${log}`);
  const { origin, hash } = new URL(link);
  const key = hash.replace("#key=", "");

  /** @type {(method: string, path: string, body?: object) => ReturnType<Response["json"]>} */
  const call = async (method, path, body) => {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const response = await fetch(origin + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  };
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await closed;
  };
  return { link, readOnlyLink, origin, key, call, stop };
}

/**
 * @param {string} what
 * @param {() => Promise<unknown>} holds
 */
export async function until(what, holds) {
  for (let tries = 0; !(await holds()); tries++) {
    assert(tries < 600, `gave up waiting until ${what}`);
    await setTimeout(200);
  }
}

/**
 * Registers a device, which also creates its user.
 * @param {Stack} stack
 * @param {string} user
 * @param {string} device
 * @param {object} [details]
 */
export function register(stack, user, device, details) {
  const body = { token: `ExponentPushToken[${device}]`, platform: "ios", time_zone: "Europe/Helsinki", ...details };
  return stack.call("PUT", `${userPath(user)}/devices/${device.padEnd(16, "0")}`, body);
}

export const userPath = (/** @type {string} */ user) => `/v1/users/${encodeURIComponent(user)}`;
