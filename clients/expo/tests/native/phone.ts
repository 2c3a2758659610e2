import { randomBytes } from "node:crypto";

import type * as Notifications from "expo-notifications";

export class Emitter<T> {
  private readonly listeners = new Set<(event: T) => void>();

  listen(listener: (event: T) => void) {
    this.listeners.add(listener);
    return { remove: () => void this.listeners.delete(listener) };
  }

  emit(event: T): void {
    for (const listener of this.listeners) listener(event);
  }
}

export type NetworkCall = "native token" | "Expo token" | "unregister";

/** Apple's tokens are hexadecimal. Google's start with the id of the installation. */
export const newNativeToken = (os: "android" | "ios" = "android") =>
  (os === "android" ? "installation:APA91b" : "") + randomBytes(32).toString("hex");

function newPhone() {
  return {
    os: "android" as "android" | "ios",
    timeZone: "Europe/Helsinki",
    languageTag: "fi-FI",
    permission: "undetermined" as "undetermined" | "granted" | "denied",
    /** What the user answers when asked. */
    allows: true,
    prompts: 0,
    nativeToken: newNativeToken(),
    takesPushes: false,
    /** Whether expo-notifications will get a token and upload it at the next launch. */
    uploadsToExpo: false,
    calls: [] as NetworkCall[],
    /** The calls that answer only when their promise does. */
    stuck: new Map<NetworkCall, Promise<void>>(),
    async call(call: NetworkCall) {
      this.calls.push(call);
      await this.stuck.get(call);
    },
    storage: new Map<string, string>(),
    channels: new Map<string, Notifications.NotificationChannelInput>(),
    blockedGroups: [] as string[],
    /** What the app's provisioning profile says. A build from the App Store has none. */
    apsEnvironment: null as "development" | "production" | null,
    isSimulator: false,
    hasExpoProject: true,
    buttons: new Map<string, Notifications.NotificationAction[]>(),
    handler: null as Notifications.NotificationHandler | null,
    lastResponse: null as Notifications.NotificationResponse | null,
    dismissed: [] as string[],
    openedUrls: [] as string[],
    tokenEvents: new Emitter<Notifications.DevicePushToken>(),
    responseEvents: new Emitter<Notifications.NotificationResponse>(),
    stateEvents: new Emitter<string>(),
  };
}

/** Everything behind the native modules. */
export const phone = newPhone();

export function resetPhone(): void {
  Object.assign(phone, newPhone());
}

/** Makes a call hang until the returned function is called. */
export function hang(call: NetworkCall): () => void {
  let answer!: () => void;
  phone.stuck.set(call, new Promise((resolve) => (answer = resolve)));
  return answer;
}

export const expoToken = (native: unknown = phone.nativeToken) => `ExponentPushToken[${String(native).slice(-32)}]`;
