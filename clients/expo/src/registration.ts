import { getCalendars, getLocales } from "expo-localization";
import { Platform } from "react-native";

import { type Api, connect, isFinal, type Session } from "./api";
import { unlessAborted } from "./deadline";
import type { Memory } from "./memory";
import type { PushToken } from "./push-token";
import type { components } from "./schema";

const DEVICE = "/v1/users/{user}/devices/{device}";
/** Registering again revives a device that the server has retired, even if nothing changed on the phone. */
const REFRESH_MS = 24 * 60 * 60 * 1000;

/** This installation's entry on the server. */
export class Registration {
  private readonly anonymous: Api;
  private sent?: { summary: string; at: number };

  constructor(
    private readonly url: string,
    private readonly memory: Memory,
    private readonly token: PushToken,
  ) {
    this.anonymous = connect(url);
  }

  /** Waits for no push token once `signedOut` is aborted, so that a sign-out does not either. */
  async keepFresh({ user, getToken }: Session, channels: string[], signedOut: AbortSignal): Promise<void> {
    const token = await unlessAborted(signedOut, () => this.token.expo());
    if (!token) return;
    const body: components["schemas"]["DeviceSpec"] = {
      token,
      platform: Platform.OS === "android" ? "android" : "ios",
      time_zone: getCalendars()[0].timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
      // Phones append settings, as in "en-US-u-mu-celsius".
      locale: getLocales()[0].languageTag.replace(/-[a-z]-.*/i, ""),
      channels,
    };
    const summary = JSON.stringify([user, body]);
    if (this.sent?.summary === summary && Date.now() - this.sent.at < REFRESH_MS) return;

    this.sent = undefined;
    const { device, registration } = this.memory.state;
    this.memory.update({ registration: { ...registration, user, confirmed: false } });
    const { data } = await connect(this.url, getToken).PUT(DEVICE, { params: { path: { user, device } }, body });
    this.memory.update({ registration: { user, revokeToken: data?.revoke_token, confirmed: true } });
    this.sent = { summary, at: Date.now() };
  }

  /** Needs no credential of the user's, unless the reply to the last registration was lost. */
  async end(lastSession?: Session): Promise<void> {
    const { registration } = this.memory.state;
    if (!registration) return;
    this.sent = undefined;
    if (registration.revokeToken) await this.revoke(registration.revokeToken);
    if (!registration.confirmed && !(await this.remove(registration.user, lastSession))) await this.token.abandon();
    this.memory.update({ registration: undefined });
  }

  private async revoke(token: string): Promise<void> {
    try {
      await this.anonymous.POST("/v1/revoke", { body: { revoke_token: token } });
    } catch (error) {
      if (!isFinal(error)) throw error;
    }
  }

  private async remove(user: string, session?: Session): Promise<boolean> {
    if (session?.user !== user) return false;
    const params = { path: { user, device: this.memory.state.device } };
    return connect(this.url, session.getToken)
      .DELETE(DEVICE, { params })
      .then(
        () => true,
        (error: unknown) => isFinal(error) && error.status === 404,
      );
  }
}
