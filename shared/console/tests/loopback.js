/** @import { RequestListener } from "node:http" */
import { once } from "node:events";
import { createServer } from "node:http";

/**
 * Serves on a free loopback port for as long as the process runs, and returns the URL.
 * @param {RequestListener} listener
 */
export async function serve(listener) {
  const server = createServer(listener).on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return `http://127.0.0.1:${port}`;
}
