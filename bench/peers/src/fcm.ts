// Sends the pushes that tasan would, with firebase-admin over HTTP/2.
import http2 from "node:http2";
import { initializeApp } from "firebase-admin/app";
import { getMessaging, type Message } from "firebase-admin/messaging";
import { JWT } from "google-auth-library";
import { BODY, collapseId, data, measure, TITLE, TTL_SECONDS, url } from "./direct.js";
import { setting } from "./settings.js";

type Account = Record<"project_id" | "client_email" | "private_key" | "token_uri", string>;
const account = JSON.parse(setting("PROVIDER_SECRET")) as Account;

// Neither library has a setting for its host.
const connect = http2.connect;
Object.assign(http2, {
  connect(_: string, options: http2.SecureClientSessionOptions) {
    const session = connect(url, options);
    const request = session.request.bind(session);
    // firebase-admin writes the scheme as "https:". Google lets that pass, and the fake's HTTP/2 library does not.
    session.request = (headers) => request(Object.assign(headers ?? {}, { ":scheme": "https" }));
    return session;
  },
});
const login = new JWT({
  email: account.client_email,
  key: account.private_key,
  scopes: "https://www.googleapis.com/auth/firebase.messaging",
  transporterOptions: { fetchImplementation: (_, request) => fetch(account.token_uri, request) },
});
const getAccessToken = async () => ({ access_token: (await login.authorize()).access_token ?? "", expires_in: 3599 });
const messaging = getMessaging(initializeApp({ projectId: account.project_id, credential: { getAccessToken } }));

function message(number: number): Message {
  const [channelId, tag, body] = ["meal", collapseId(number), JSON.stringify(data(number))];
  return {
    token: `${String(number).padStart(22, "0")}:APA91b${"x".repeat(113)}`,
    android: {
      priority: "high",
      ttl: TTL_SECONDS * 1000,
      notification: { title: TITLE, body: BODY, channelId, sound: "default", tag },
      data: { title: TITLE, message: BODY, body, channelId, categoryId: "tasan_reminder", tag },
    },
  };
}

await measure(async (numbers) => {
  const { responses } = await messaging.sendEach(numbers.map(message));
  return responses.flatMap(({ error }) => (error ? [error.code] : []));
});
