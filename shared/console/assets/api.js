// Requests to the stack that served the page.
/** @import { Listing, Query } from "../types.js" */
import { key } from "./key.js";

const TIMEOUT_MS = 30_000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Whether the stack says that what a URL names does not exist, or cannot. */
export const isAbsence = (/** @type {unknown} */ error) =>
  error instanceof Refusal && [400, 404, 422].includes(error.status);

/** `crypto.randomUUID` is missing where the page is reached without TLS. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const messageOf = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));

/**
 * A template tag that keeps each value inside its own segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Whether text can be an id. A URL or a gateway would read the others as structure, and reach another route. */
export const canBeId = (/** @type {string} */ text) => !/^\.\.?$|[/\\?%]/.test(text);

/**
 * @param {string} base
 * @param {Query} query
 */
export function withQuery(base, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `${base}?${new URLSearchParams(given)}` : base;
}

/**
 * @param {string} url
 * @param {{ method?: string, body?: string, headers?: Record<string, string> }} [init]
 */
export async function send(url, init) {
  const used = key.get();
  const headers = { ...init?.headers, authorization: `Bearer ${used}`, "content-type": "application/json" };
  const options = { ...init, headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(url, { ...options, cache: "no-store" }).catch(() => {
    throw new Error("The stack did not answer. Check that it is running and that you are online.");
  });
  if (response.ok) return response;
  if (response.status === 401 && used === key.get()) dispatchEvent(new Event("keyrefused"));
  if (response.status === 403) throw new Refusal(403, "This key is not allowed to do that.");
  // API Gateway's own errors are not problem documents.
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The stack answered with status ${response.status}`;
  throw new Refusal(response.status, detail.replace(/\.?$/, "."));
}

/**
 * @template T
 * @param {string} url
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export const get = async (url, query = {}) => (await send(withQuery(url, query))).json();

/**
 * @template T
 * @param {"POST" | "PUT"} method
 * @param {string} url
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<T>}
 */
export const change = async (method, url, body, headers) =>
  (await send(url, { method, body: JSON.stringify(body), headers })).json();

/**
 * Every item of a list that is known to be short.
 * @template T
 * @param {string} url
 * @returns {Promise<T[]>}
 */
export async function getAll(url) {
  /** @type {Listing<T>} */
  let page = await get(url, { limit: 1000 });
  const items = page.items;
  while (page.next) {
    page = await get(url, { limit: 1000, cursor: page.next });
    items.push(...page.items);
  }
  return items;
}
