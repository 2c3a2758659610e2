// A push service on loopback, for the answers that the one built into `tasan dev` does not give.
import { json } from "node:stream/consumers";
import { serve } from "./loopback.js";

const failure = (/** @type {string} */ error) => ({ status: "error", message: error, details: { error } });

/** A token that has "uninstalled" in it fails at once, and one with "too-big" in its receipt. */
export async function startPushService() {
  /** @type {{ status?: number, ticketError?: string }} For every request, or every ticket. */
  const faults = {};

  /** @param {string} token */
  function ticket(token) {
    const error = faults.ticketError ?? (token.includes("uninstalled") && "DeviceNotRegistered");
    return error
      ? failure(error)
      : { status: "ok", id: `${token.includes("too-big") ? "bad" : "ok"}-${crypto.randomUUID()}` };
  }
  const receipt = (/** @type {string} */ id) => [
    id,
    id.startsWith("bad") ? failure("MessageTooBig") : { status: "ok" },
  ];

  const url = await serve(async (request, response) => {
    const body = await json(request).catch(() => []);
    const data = request.url?.endsWith("/send")
      ? /** @type {{ to: string | string[] }[]} */ (body).flatMap(({ to }) => to).map(ticket)
      : Object.fromEntries(/** @type {{ ids?: string[] }} */ (body).ids?.map(receipt) ?? []);
    const refusal = faults.status === 401 ? { errors: [{ code: "UNAUTHORIZED", message: "Not valid" }] } : {};
    response.writeHead(faults.status ?? 200, { "content-type": "application/json" });
    response.end(JSON.stringify(faults.status ? refusal : { data }));
  });
  return { url, faults };
}
