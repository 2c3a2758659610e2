import * as Notifications from "expo-notifications";

import type { Memory } from "./memory";

export interface Tap {
  delivery: string;
  /** A button's id, or `opened` for the notification itself. */
  action: "done" | "snooze" | "skip" | "opened";
  url?: string;
}

/** Calls `onTap` once for each tap on one of tasan's pushes, starting with the one that launched the app. */
export function watchTaps(memory: Memory, onTap: (tap: Tap) => void, report: (error: unknown) => void) {
  const handle = ({ notification, actionIdentifier }: Notifications.NotificationResponse) => {
    const { identifier, content } = notification.request;
    const { delivery, url } = content.data ?? {};
    if (typeof delivery !== "string") return;
    Notifications.clearLastNotificationResponse();
    const action = (["done", "snooze", "skip"] as const).find((id) => id === actionIdentifier) ?? "opened";
    // The launching tap can come both ways, and Android delivers it again whenever it recreates the activity.
    if (!memory.noteTap([identifier, notification.date, action].join(" "))) return;

    onTap({ delivery, action, url: typeof url === "string" ? url : undefined });
    // Android leaves a notification up after a button is pressed.
    if (action !== "opened") Notifications.dismissNotificationAsync(identifier).catch(report);
  };
  const subscription = Notifications.addNotificationResponseReceivedListener(handle);
  const launching = Notifications.getLastNotificationResponse();
  if (launching) handle(launching);
  return subscription;
}
