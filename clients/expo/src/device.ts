// What a registration says about this phone.
import * as Application from "expo-application";
import { getCalendars, getLocales } from "expo-localization";
import type { DevicePushToken } from "expo-notifications";
import { Platform } from "react-native";

import { mutedAmong } from "./presentation";
import type { components } from "./schema";

type DeviceSpec = components["schemas"]["DeviceSpec"];

/** Where its pushes go. */
export type Address = Pick<DeviceSpec, "token" | "provider" | "app" | "environment">;
export type Phone = Omit<DeviceSpec, keyof Address>;

export async function describePhone(channels: string[]): Promise<Phone> {
  const muted = await mutedAmong(channels);
  return {
    platform: Platform.OS === "android" ? "android" : "ios",
    time_zone: getCalendars()[0].timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    // Phones append settings, as in "en-US-u-mu-celsius".
    locale: getLocales()[0].languageTag.replace(/-[a-z]-.*/i, ""),
    channels,
    muted_channels: muted.length > 0 ? muted : undefined,
  };
}

export async function nativeAddress({ type, data }: DevicePushToken): Promise<Address> {
  const token = String(data);
  if (type === "android") return { provider: "fcm", token };
  const environment = (await usesSandbox()) ? "sandbox" : "production";
  return { provider: "apns", token, app: Application.applicationId ?? undefined, environment };
}

/** The provisioning profile says, except in the two builds that have none: the App Store's and the simulator's. */
async function usesSandbox(): Promise<boolean> {
  const environment = await Application.getIosPushNotificationServiceEnvironmentAsync();
  if (environment) return environment === "development";
  return (await Application.getIosApplicationReleaseTypeAsync()) === Application.ApplicationReleaseType.SIMULATOR;
}
