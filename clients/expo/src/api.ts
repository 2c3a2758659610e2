import createClient, { type Client } from "openapi-fetch";

import { withDeadline } from "./deadline";
import type { components, paths } from "./schema";

export type Api = Client<paths>;

export interface Session {
  /** The `sub` of the user's OIDC token. */
  user: string;
  /** Called for every request, so it can refresh the token. */
  getToken: () => string | Promise<string>;
}

/** A refusal by the server. The message is the `detail` of its problem document. */
export class TasanError extends Error {
  override name = "TasanError";

  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

/** Whether the same request would be refused again. A 401 is not final, as the user's token may be refreshed. */
export function isFinal(error: unknown): error is TasanError {
  return error instanceof TasanError && error.status < 500 && ![401, 408, 429].includes(error.status);
}

/** A typed client that throws {@link TasanError} for every refusal. */
export function connect(baseUrl: string, getToken?: Session["getToken"]): Api {
  const api = createClient<paths>({ baseUrl, fetch: fetchInTime });
  api.use({
    async onRequest({ request, params }) {
      checkIds(params.path ?? {});
      if (getToken) request.headers.set("Authorization", `Bearer ${await withDeadline("getToken", () => getToken())}`);
    },
    async onResponse({ response }) {
      if (response.ok) return;
      // A gateway's error is not a problem document.
      const problem = (await response.json().catch(() => null)) as Partial<components["schemas"]["Problem"]> | null;
      throw new TasanError(response.status, problem?.detail ?? `HTTP ${String(response.status)}`);
    },
  });
  return api;
}

/** A refusal has thrown by now, so only a broken answer has no body. */
export function bodyOf<T>({ data }: { data?: T }): T {
  if (data === undefined) throw new Error("tasan's answer had no body");
  return data;
}

/** A URL or a gateway would read these as part of the path's structure, and the request would reach another route. */
function checkIds(ids: Record<string, unknown>): void {
  for (const [name, id] of Object.entries(ids)) {
    if (typeof id !== "string" || /^\.{0,2}$|[/\\?%]/.test(id)) {
      throw new TasanError(400, `${name}: an id is not empty, "." or "..", and has none of / \\ ? %`);
    }
  }
}

function fetchInTime(request: Request): Promise<Response> {
  return withDeadline("tasan", async (signal) => {
    const response = await fetch(request, { signal });
    // A body can stall too.
    await response.clone().text();
    return response;
  });
}
