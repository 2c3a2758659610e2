import * as Notifications from "expo-notifications";
import { Platform } from "react-native";

import type { Memory } from "./memory";

/** The user's leave to show notifications. */
export class Permission {
  private asking?: Promise<void>;

  constructor(private readonly memory: Memory) {}

  async isGranted(): Promise<boolean> {
    return allows(await Notifications.getPermissionsAsync());
  }

  /** Shows the system's prompt, unless the user has answered it or is looking at it. */
  askOnce(): Promise<void> {
    return (this.asking ??= this.ask().finally(() => (this.asking = undefined)));
  }

  private async ask(): Promise<void> {
    // Android 13 reports the same before its first prompt as after a refusal. iOS knows, and its memory here would
    // outlive a reinstall.
    if (Platform.OS === "android" && this.memory.state.wasAsked) return;
    const permission = await Notifications.getPermissionsAsync();
    if (allows(permission) || !permission.canAskAgain) return;
    await Notifications.requestPermissionsAsync();
    this.memory.update({ wasAsked: true });
  }
}

/** Not `granted`, which Android 13 can report while the app's notifications are switched off. */
function allows({ status, ios }: Notifications.NotificationPermissionsStatus): boolean {
  return (
    status === Notifications.PermissionStatus.GRANTED ||
    ios?.status === Notifications.IosAuthorizationStatus.PROVISIONAL
  );
}
