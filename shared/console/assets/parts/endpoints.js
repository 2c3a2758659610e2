// What the pages say of event endpoints.
/** @import { Endpoint, Label } from "../../types.js" */
import { path } from "../api.js";
import { h } from "../dom.js";
import { dayAndClock } from "../time.js";
import { banner } from "./basics.js";

export const endpointLink = (/** @type {string} */ id, text = id) => h("a", { href: path`#/endpoints/${id}` }, text);

/** @type {(endpoint: Endpoint) => Label} */
export const endpointMark = ({ failing }) =>
  failing ? { label: "Failing", tone: "bad" } : { label: "Not failing", tone: "good" };

/** A channel's whole URL is its password, and a screen is often shared. */
export const endpointHost = (/** @type {Endpoint} */ { url }) => new URL(url).host;

/**
 * @param {Endpoint} endpoint
 * @param {Node} [tool]
 */
export const failingNotice = ({ id, failing }, tool) =>
  failing &&
  banner(
    "bad",
    `The endpoint ${id} has taken no event since ${dayAndClock(failing.since)}.`,
    `The last error: ${failing.error}`,
    tool,
  );
