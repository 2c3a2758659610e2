import { type Api, connect, isFinal, type Session } from "./api";
import { unlessAborted } from "./deadline";
import { type Address, describePhone, nativeAddress, type Phone } from "./device";
import type { Memory } from "./memory";
import { type PushToken, stopUploadsToExpo } from "./push-token";

const DEVICES = "/v1/users/{user}/devices";
const DEVICE = "/v1/users/{user}/devices/{device}";
/** Registering again revives a device that the server has retired, even if nothing changed on the phone. */
const REFRESH_MS = 24 * 60 * 60 * 1000;

/** This installation's entry on the server. */
export class Registration {
  private readonly anonymous: Api;
  private sent?: { summary: string; at: number };

  constructor(
    private readonly options: { url: string; nativeTokens?: boolean },
    private readonly memory: Memory,
    private readonly token: PushToken,
    private readonly report: (error: unknown) => void,
  ) {
    this.anonymous = connect(options.url);
  }

  /** Waits for no push token once `signedOut` is aborted, so that a sign-out does not either. */
  async keepFresh(session: Session, channels: string[], signedOut: AbortSignal): Promise<void> {
    const address = await unlessAborted(signedOut, () => this.address());
    if (!address) return;
    const phone = await describePhone(channels);
    try {
      if (address.provider) await this.leaveExpo(session, phone, signedOut);
    } finally {
      // While Expo cannot be asked, two reminders are better than none.
      if (!signedOut.aborted) await this.put(session, { ...phone, ...address });
    }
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

  private async address(): Promise<Address> {
    if (this.options.nativeTokens) return nativeAddress(await this.token.native());
    // A move to native tokens can be rolled back, and made again.
    if (this.memory.state.leftExpo) this.memory.update({ leftExpo: undefined });
    return { token: await this.token.expo() };
  }

  /**
   * The native token replaces this device's Expo token. But an import or a backend may have given that to another
   * device id, and the phone would be reminded twice. Registering it here first takes it from there.
   */
  private async leaveExpo(session: Session, phone: Phone, signedOut: AbortSignal): Promise<void> {
    if (this.memory.state.leftExpo === session.user) return;
    if (await this.mayHaveTwin(session, phone)) {
      const token = await unlessAborted(signedOut, () => this.token.expo()).catch(unlessNoExpoProject);
      if (signedOut.aborted) return;
      if (token) await this.put(session, { ...phone, token });
    }
    await stopUploadsToExpo();
    this.memory.update({ leftExpo: session.user });
  }

  private async mayHaveTwin({ user, getToken }: Session, { platform }: Phone): Promise<boolean> {
    try {
      const { data } = await connect(this.options.url, getToken).GET(DEVICES, { params: { path: { user } } });
      const others = data?.items.filter(({ id, active }) => active && id !== this.memory.state.device) ?? [];
      return others.some((other) => other.provider === "expo" && (other.platform ?? platform) === platform);
    } catch (error) {
      if (isFinal(error) && error.status === 404) return false;
      throw error;
    }
  }

  private async put({ user, getToken }: Session, body: Phone & Address): Promise<void> {
    const summary = JSON.stringify([user, body]);
    if (this.sent?.summary === summary && Date.now() - this.sent.at < REFRESH_MS) return;

    this.sent = undefined;
    const { device, registration } = this.memory.state;
    this.memory.update({ registration: { ...registration, user, confirmed: false } });
    const { data } = await connect(this.options.url, getToken).PUT(DEVICE, {
      params: { path: { user, device } },
      body,
    });
    this.memory.update({ registration: { user, revokeToken: data?.revoke_token, confirmed: true } });
    this.sent = { summary, at: Date.now() };
    if (data?.warning) this.report(new Error(data.warning));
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
    return connect(this.options.url, session.getToken)
      .DELETE(DEVICE, { params })
      .then(
        () => true,
        (error: unknown) => isFinal(error) && error.status === 404,
      );
  }
}

/** An app without an Expo project never had an Expo token. */
function unlessNoExpoProject(error: unknown): undefined {
  if ((error as { code?: string } | null)?.code === "ERR_NOTIFICATIONS_NO_EXPERIENCE_ID") return undefined;
  throw error;
}
