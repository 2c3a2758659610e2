import * as Notifications from "expo-notifications";
import { Platform } from "react-native";

/** The server names this category in every push. */
const BUTTONS_ID = "tasan_reminder";

/** An Android channel. Android fixes its sound and importance when it is first created. */
export type Channel = Pick<Notifications.NotificationChannelInput, "name"> &
  Partial<Notifications.NotificationChannelInput>;

/** The titles of the buttons on a notification. One that is left out is not shown. */
export type Buttons = Partial<Record<"done" | "snooze" | "skip", string>>;

export const DEFAULT_BUTTONS: Buttons = { done: "Done", snooze: "Snooze" };

export const BUILT_IN_CHANNELS: Record<string, Channel> = {
  activity: { name: "Activity" },
  custom: { name: "Other reminders" },
  hydration: { name: "Hydration" },
  meal: { name: "Meals" },
  medication: { name: "Medication" },
  mood: { name: "Mood" },
  safety: { name: "Safety" },
  sleep: { name: "Sleep" },
};

/** Returns the ids of the channels that now exist. */
export async function createChannels(channels: Record<string, Channel>): Promise<string[]> {
  if (Platform.OS !== "android") return [];
  for (const [id, channel] of Object.entries(channels)) {
    await Notifications.setNotificationChannelAsync(id, {
      importance: Notifications.AndroidImportance.HIGH,
      ...channel,
    });
  }
  return Object.keys(channels);
}

export async function createButtons(buttons: Buttons): Promise<void> {
  // An app that is not running hears of a button only if the button opens it.
  const options = { opensAppToForeground: true };
  const actions = Object.entries(buttons).map(([identifier, buttonTitle]) => ({ identifier, buttonTitle, options }));
  if (actions.length > 0) await Notifications.setNotificationCategoryAsync(BUTTONS_ID, actions);
  else await Notifications.deleteNotificationCategoryAsync(BUTTONS_ID);
}

/** Without a handler, a push that arrives while the app is open is not shown. */
export function showInForeground(isWanted: () => boolean): void {
  Notifications.setNotificationHandler({
    handleNotification() {
      const show = isWanted();
      return Promise.resolve({
        shouldShowBanner: show,
        shouldShowList: show,
        shouldPlaySound: show,
        shouldSetBadge: false,
      });
    },
  });
}

/** Those of the channels that the user has switched off, by themselves or with their group. */
export async function mutedAmong(ids: string[]): Promise<string[]> {
  if (Platform.OS !== "android") return [];
  const [channels, groups] = await Promise.all([
    Notifications.getNotificationChannelsAsync(),
    Notifications.getNotificationChannelGroupsAsync(),
  ]);
  const muted = channels.filter(
    ({ importance, groupId }) =>
      importance === Notifications.AndroidImportance.NONE ||
      groups.some(({ id, isBlocked }) => isBlocked && id === groupId),
  );
  return ids.filter((id) => muted.some((channel) => channel.id === id));
}
