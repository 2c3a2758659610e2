// Sends the pushes that tasan would, with @parse/node-apn.
import apn from "@parse/node-apn";
import { BODY, collapseId, data, measure, TITLE, TTL_SECONDS, url } from "./direct.js";
import { setting } from "./settings.js";

const key = JSON.parse(setting("PROVIDER_SECRET")) as { team_id: string; key_id: string; private_key: string };
const provider = new apn.Provider({
  token: { key: key.private_key, keyId: key.key_id, teamId: key.team_id },
  address: url.hostname,
  port: Number(url.port),
  requestTimeout: 30_000,
});

async function send(number: number): Promise<string[]> {
  const notification = new apn.Notification();
  notification.topic = "com.example.app";
  notification.pushType = "alert";
  notification.expiry = Math.floor(Date.now() / 1000) + TTL_SECONDS;
  notification.collapseId = collapseId(number);
  notification.rawPayload = {
    aps: { alert: { title: TITLE, body: BODY }, sound: "default", category: "tasan_reminder" },
    body: data(number),
  };
  const { failed } = await provider.send(notification, number.toString(16).padStart(64, "0"));
  return failed.map((failure) => failure.response?.reason ?? String(failure.error));
}

await measure(async (numbers) => (await Promise.all(numbers.map(send))).flat());
await provider.shutdown();
