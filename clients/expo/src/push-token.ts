import * as Notifications from "expo-notifications";

import { withDeadline } from "./deadline";

/** This installation's push tokens. Expo's server is asked only when the native token has changed. */
export class PushToken {
  private known: { native?: Notifications.DevicePushToken; expo?: { token: string; native: unknown } } = {};
  private isAbandoned = false;
  private abandoning: Promise<unknown> = Promise.resolve();

  constructor(private readonly projectId?: string) {}

  watch(onChange: () => void): Notifications.EventSubscription {
    return Notifications.addPushTokenListener((native) => {
      if (this.isAbandoned) return;
      // Asking for the native token fires this listener too, so it is kept and not asked for again.
      const changed = native.data !== this.known.native?.data;
      this.known.native = native;
      if (changed) onChange();
    });
  }

  /** Apple's or Google's token. */
  async native(): Promise<Notifications.DevicePushToken> {
    this.isAbandoned = false;
    // A token that comes after it was abandoned is kept nowhere.
    const known = this.known;
    await this.abandoning;
    if (known === this.known) {
      known.native ??= await withDeadline("The phone's push service", () => Notifications.getDevicePushTokenAsync());
    }
    if (!known.native || known !== this.known) throw new Error("The push token was given up at a sign-out");
    return known.native;
  }

  async expo(): Promise<string> {
    const native = await this.native();
    const known = this.known;
    if (!known.expo || known.expo.native !== native.data) {
      known.expo = { token: await withDeadline("Expo", () => this.askExpo(native)), native: native.data };
    }
    return known.expo.token;
  }

  /** Tells the operating system to stop taking pushes, until a token is asked for again. */
  async abandon(): Promise<void> {
    this.known = {};
    this.isAbandoned = true;
    const unregistering = withDeadline("The phone's push service", () =>
      Notifications.unregisterForNotificationsAsync(),
    );
    const steps = [unregistering, stopUploadsToExpo()];
    this.abandoning = Promise.allSettled(steps);
    await Promise.all(steps);
  }

  private async askExpo(devicePushToken: Notifications.DevicePushToken): Promise<string> {
    const { data } = await Notifications.getExpoPushTokenAsync({ projectId: this.projectId, devicePushToken });
    // Expo's answer switches the uploads on, however late it comes.
    if (this.isAbandoned) await stopUploadsToExpo();
    return data;
  }
}

/** Once it has had an Expo token, expo-notifications gets a native one at every launch and uploads it. */
export function stopUploadsToExpo(): Promise<void> {
  return Notifications.setAutoServerRegistrationEnabledAsync(false);
}
