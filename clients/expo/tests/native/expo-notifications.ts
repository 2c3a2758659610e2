import type * as Real from "expo-notifications";

import { expoToken, phone } from "./phone";

export const AndroidImportance = { NONE: 2, HIGH: 6 };
export const IosAuthorizationStatus = { PROVISIONAL: 3 };
export const PermissionStatus = { GRANTED: "granted" };

export const getPermissionsAsync: typeof Real.getPermissionsAsync = () => {
  const { os, permission, prompts } = phone;
  // Android 13 says "denied" before its first prompt too, and allows a second one.
  const answer =
    os === "android"
      ? { status: permission === "granted" ? permission : "denied", canAskAgain: prompts < 2 }
      : { status: permission, canAskAgain: permission !== "denied" };
  const status = { ...answer, granted: permission === "granted" };
  return Promise.resolve(status as unknown as Real.NotificationPermissionsStatus);
};

export const requestPermissionsAsync: typeof Real.requestPermissionsAsync = () => {
  // Android 13 prompts only once a channel exists.
  if (phone.os === "ios" || phone.channels.size > 0) {
    phone.prompts += 1;
    phone.permission = phone.allows ? "granted" : "denied";
  }
  return getPermissionsAsync();
};

export const getDevicePushTokenAsync: typeof Real.getDevicePushTokenAsync = async () => {
  phone.takesPushes = true;
  await phone.call("native token");
  const token = { type: phone.os, data: phone.nativeToken };
  // As on a real phone, asking for the token fires the listeners.
  phone.tokenEvents.emit(token);
  return token;
};

export const getExpoPushTokenAsync: typeof Real.getExpoPushTokenAsync = async (options) => {
  const native = options?.devicePushToken ?? (await getDevicePushTokenAsync());
  if (!phone.hasExpoProject) throw Object.assign(new Error(), { code: "ERR_NOTIFICATIONS_NO_EXPERIENCE_ID" });
  await phone.call("Expo token");
  phone.uploadsToExpo = true;
  return { type: "expo", data: expoToken(native.data) };
};

export const setAutoServerRegistrationEnabledAsync: typeof Real.setAutoServerRegistrationEnabledAsync = (enabled) => {
  phone.uploadsToExpo = enabled;
  return Promise.resolve();
};

export const unregisterForNotificationsAsync: typeof Real.unregisterForNotificationsAsync = async () => {
  await phone.call("unregister");
  phone.takesPushes = false;
};

export const setNotificationChannelAsync: typeof Real.setNotificationChannelAsync = (id, channel) => {
  // Once a channel exists, only the user raises its importance.
  phone.channels.set(id, { ...channel, importance: phone.channels.get(id)?.importance ?? channel.importance });
  return Promise.resolve(null);
};

export const getNotificationChannelsAsync: typeof Real.getNotificationChannelsAsync = () =>
  Promise.resolve([...phone.channels].map(([id, channel]) => ({ id, ...channel }) as Real.NotificationChannel));

export const getNotificationChannelGroupsAsync: typeof Real.getNotificationChannelGroupsAsync = () =>
  Promise.resolve(phone.blockedGroups.map((id) => ({ id, name: id, isBlocked: true, channels: [] })));

export const setNotificationCategoryAsync: typeof Real.setNotificationCategoryAsync = (identifier, actions) => {
  phone.buttons.set(identifier, actions);
  return Promise.resolve({ identifier, actions });
};

export const deleteNotificationCategoryAsync: typeof Real.deleteNotificationCategoryAsync = (identifier) =>
  Promise.resolve(phone.buttons.delete(identifier));

export const setNotificationHandler: typeof Real.setNotificationHandler = (handler) => {
  phone.handler = handler;
};

export const addPushTokenListener: typeof Real.addPushTokenListener = (listener) => phone.tokenEvents.listen(listener);

export const addNotificationResponseReceivedListener: typeof Real.addNotificationResponseReceivedListener = (
  listener,
) => phone.responseEvents.listen(listener);

export const getLastNotificationResponse: typeof Real.getLastNotificationResponse = () => phone.lastResponse;

export const clearLastNotificationResponse: typeof Real.clearLastNotificationResponse = () => {
  phone.lastResponse = null;
};

export const dismissNotificationAsync: typeof Real.dismissNotificationAsync = (identifier) => {
  phone.dismissed.push(identifier);
  return Promise.resolve();
};

export const dismissAllNotificationsAsync: typeof Real.dismissAllNotificationsAsync = () =>
  dismissNotificationAsync("all");
