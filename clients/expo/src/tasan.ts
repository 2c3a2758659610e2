import * as Notifications from "expo-notifications";
import { AppState, Linking } from "react-native";

import { doneAnswer, sendAnswers, snoozeAnswer, withAnswer } from "./answers";
import { type Api, bodyOf, connect, type Session } from "./api";
import { type Answer, Memory } from "./memory";
import { Permission } from "./permission";
import * as presentation from "./presentation";
import { PushToken } from "./push-token";
import { Registration } from "./registration";
import type { components } from "./schema";
import { type Tap, watchTaps } from "./taps";
import { Worker } from "./worker";

const DEFAULT_SNOOZE_MINUTES = 10;

export interface Options {
  /** The base of the API, without `/v1`. */
  url: string;
  /** Opens a push's `url`. Default: `Linking.openURL`. */
  openUrl?: (url: string) => unknown;
  /** Android channels by id, in place of one for each built-in category. */
  channels?: Record<string, presentation.Channel>;
  buttons?: presentation.Buttons;
  /** For the snooze button. Default: 10. */
  snoozeMinutes?: number;
  /** False leaves the notification handler to the app. */
  showInForeground?: boolean;
  /** Registers Apple's or Google's own token in place of Expo's. The stack needs their credentials first. */
  nativeTokens?: boolean;
  /** The EAS project id, if the app's config lacks it. */
  projectId?: string;
  /** Hears of failures that nobody awaits, including those that will be retried. Default: `console.warn`. */
  onError?: (error: unknown) => void;
}

/** `pending` means that something failed, such as the network, and will be tried again. */
export type Status = "registered" | "denied" | "signed-out" | "pending";

export type Adherence = components["schemas"]["Listing_Adherence"]["items"][number];
export type Inbox = components["schemas"]["Listing_InboxItem"];

/** Call once, as the app loads. It starts listening, and finishes a sign-out that was made offline. */
export function createTasan(options: Options): Tasan {
  return new Tasan(options);
}

export class Tasan {
  /** The routes that the signed-in user can reach, typed. It throws `TasanError` when refused. */
  readonly api: Api;

  private readonly memory = new Memory();
  private readonly permission = new Permission(this.memory);
  private readonly token: PushToken;
  private readonly registration: Registration;
  private readonly registering: Worker<Status>;
  /** Apart from registering, since answers do not depend on the phone being able to take pushes. */
  private readonly answering: Worker<void>;
  private readonly subscriptions: { remove(): void }[];
  private session?: Session;
  private endedSession?: Session;
  /** Aborted when the present user leaves, or the listeners are removed. */
  private stay = new AbortController();
  private channels?: string[];
  private waitingUrl?: string;

  constructor(private readonly options: Options) {
    this.api = connect(options.url, () => this.requireSession().getToken());
    this.token = new PushToken(options.projectId);
    this.registration = new Registration(options, this.memory, this.token, this.report);
    this.registering = new Worker(() => this.reconcile(), this.report);
    this.answering = new Worker(() => this.sendAnswers(), this.report);
    if (options.showInForeground ?? true) presentation.showInForeground(() => this.memory.state.signedIn);
    this.subscriptions = [
      this.token.watch(this.registering.wake),
      // The zone, the language and the permission all change while the app is away.
      AppState.addEventListener("change", (state) => {
        if (state !== "active") return;
        this.registering.wake();
        this.answering.wake();
      }),
      watchTaps(this.memory, this.onTap, this.report),
    ];
    this.registering.wake();
  }

  /**
   * Creates the channels, asks for permission and registers the device. Call it at sign-in, and at every launch once
   * the user is known and the app can navigate: the link of the push that launched the app opens now.
   */
  async signIn(session: Session, { askPermission = true } = {}): Promise<Status> {
    const isSameUser = session.user === this.memory.state.user;
    if (!isSameUser) this.endSession();
    this.session = session;
    this.memory.update({ user: session.user, signedIn: true, ...(isSameUser ? {} : { answers: [] }) });
    if (isSameUser && this.waitingUrl) this.open(this.waitingUrl);
    this.waitingUrl = undefined;

    const [status, answers] = await Promise.all([this.askAndRegister(askPermission), this.answering.run()]);
    return answers === "pending" ? answers : status;
  }

  /** Stops this phone's pushes. Offline it returns `pending`, and finishes later without the user's token. */
  async signOut(): Promise<Status> {
    const wasSignedIn = this.memory.state.signedIn;
    this.endSession();
    this.waitingUrl = undefined;
    this.memory.update({ signedIn: false });
    if (wasSignedIn) await Notifications.dismissAllNotificationsAsync().catch(this.report);
    const status = await this.registering.run();
    // The app may never be opened again, so the operating system is asked to stop the pushes too. Offline,
    // Android may not answer.
    if (status === "pending" && !this.memory.state.signedIn) this.token.abandon().catch(this.report);
    return status;
  }

  /** `takenAt` defaults to this moment, also if the answer then waits offline. */
  async done(delivery: string, takenAt?: Date): Promise<void> {
    await this.answer(doneAnswer(delivery, takenAt));
  }

  skip(delivery: string): Promise<void> {
    return this.answer({ delivery, action: "skip" });
  }

  async snooze(delivery: string, minutes?: number): Promise<void> {
    await this.answer(this.snoozeAnswer(delivery, minutes));
  }

  /** Takes back a `done` or a `skip`. A reminder that is still ahead is then sent. */
  undo(delivery: string): Promise<void> {
    return this.answer({ delivery, action: "undo" });
  }

  /** Logs a dose outside the schedule, and needs the network. `undo` with the returned id removes it. */
  async log(reminder: string, takenAt?: Date): Promise<string> {
    const params = { path: { user: this.requireSession().user, id: reminder } };
    const body = { at: takenAt?.toISOString() };
    return bodyOf(await this.api.POST("/v1/users/{user}/reminders/{id}/log", { params, body })).id;
  }

  /** Each reminder's doses by their answers, by default over the last 30 days. */
  async adherence({ from, to }: { from?: Date; to?: Date } = {}): Promise<Adherence[]> {
    const query = { from: from?.toISOString(), to: to?.toISOString() };
    const params = { path: { user: this.requireSession().user }, query };
    return bodyOf(await this.api.GET("/v1/users/{user}/adherence", { params })).items;
  }

  /** What the user was sent, newest first, with its text. A phone that was offline has shown only one of them. */
  async inbox(query: { unread?: boolean; limit?: number; cursor?: string } = {}): Promise<Inbox> {
    const params = { path: { user: this.requireSession().user }, query };
    return bodyOf(await this.api.GET("/v1/users/{user}/inbox", { params }));
  }

  /** Removes the listeners and stops retrying. Unfinished work stays stored. */
  stop(): void {
    this.registering.stop();
    this.answering.stop();
    this.stay.abort();
    for (const subscription of this.subscriptions) subscription.remove();
  }

  private endSession(): void {
    this.endedSession = this.session ?? this.endedSession;
    this.session = undefined;
    this.stay.abort();
    this.stay = new AbortController();
  }

  private async askAndRegister(askPermission: boolean): Promise<Status> {
    // Android 13 shows no permission prompt until a channel exists.
    await this.prepare();
    if (askPermission) await this.permission.askOnce();
    return this.registering.run();
  }

  /** Brings the server in line with the phone. Every step is safe to repeat. */
  private async reconcile(): Promise<Status> {
    const { signedIn, user, registration } = this.memory.state;
    if (registration && !(signedIn && registration.user === user)) await this.registration.end(this.endedSession);
    return this.session ? this.register(this.session, this.stay.signal) : "signed-out";
  }

  private async register(session: Session, signedOut: AbortSignal): Promise<Status> {
    if (await this.permission.isGranted()) {
      await this.registration.keepFresh(session, await this.prepare(), signedOut);
      return signedOut.aborted ? "signed-out" : "registered";
    }
    // Providers accept pushes to a phone that hides them, which would be recorded as successes.
    await this.registration.end(session);
    return "denied";
  }

  private async prepare(): Promise<string[]> {
    if (!this.channels) {
      await presentation.createButtons(this.options.buttons ?? presentation.DEFAULT_BUTTONS);
      this.channels = await presentation.createChannels(this.options.channels ?? presentation.BUILT_IN_CHANNELS);
    }
    return this.channels;
  }

  private async sendAnswers(): Promise<void> {
    const { session, memory, report } = this;
    if (session) await sendAnswers(connect(this.options.url, session.getToken), session.user, memory, report);
  }

  private async answer(answer: Answer): Promise<void> {
    this.requireSession();
    this.remember(answer);
    await this.answering.run();
  }

  private remember(answer: Answer): void {
    this.memory.update({ answers: withAnswer(this.memory.state.answers, answer) });
  }

  private snoozeAnswer(delivery: string, minutes?: number): Answer {
    return snoozeAnswer(delivery, minutes ?? this.options.snoozeMinutes ?? DEFAULT_SNOOZE_MINUTES);
  }

  private readonly onTap = ({ delivery, action, url }: Tap): void => {
    if (!this.memory.state.signedIn) return;
    if (action === "done") this.remember(doneAnswer(delivery));
    else this.remember(action === "snooze" ? this.snoozeAnswer(delivery) : { delivery, action });
    this.answering.wake();
    if (action !== "opened" || !url) return;
    if (this.session) this.open(url);
    else this.waitingUrl = url;
  };

  private open(url: string): void {
    const openUrl = this.options.openUrl ?? ((target: string) => Linking.openURL(target));
    Promise.resolve(url).then(openUrl).catch(this.report);
  }

  private requireSession(): Session {
    if (!this.session) throw new Error("Nobody is signed in; call signIn first");
    return this.session;
  }

  private readonly report = (error: unknown): void => {
    (this.options.onError ?? console.warn)(error);
  };
}
