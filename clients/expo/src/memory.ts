import { randomUUID } from "expo-crypto";
import * as SecureStore from "expo-secure-store";

const KEY = "tasan.v1";
/** Apart from the rest, since secure storage is meant for small values. */
const TAPS_KEY = "tasan.v1.taps";
const TAPS_KEPT = 20;

/** Readable while the phone is locked, and never restored to another phone, which must get its own device id. */
const ACCESS = { keychainAccessible: SecureStore.AFTER_FIRST_UNLOCK_THIS_DEVICE_ONLY };

export type Answer =
  | { delivery: string; action: "skip" | "opened" | "undo" }
  /** `at` is when it was taken, in epoch milliseconds. */
  | { delivery: string; action: "done"; at?: number }
  /** `until` is in epoch milliseconds, so that time spent offline counts. */
  | { delivery: string; action: "snooze"; until: number };

/** What must outlive the process. It holds no reminder text and no credential of the user's. */
export interface Remembered {
  device: string;
  /** The last user to sign in. */
  user?: string;
  signedIn: boolean;
  /** What the server may hold. Each registration ends the last revoke token, so without a reply it may be stale. */
  registration?: { user: string; revokeToken?: string; confirmed: boolean };
  /** Answers by `user` that the server has yet to confirm. */
  answers: Answer[];
  /** Whether the user has answered the prompt for permission. */
  wasAsked?: boolean;
  /** The user who is known to have no Expo token of this phone's left. */
  leftExpo?: string;
}

/** Synchronous, so that a sign-out or an answer is stored before anything can interrupt it. */
export class Memory {
  private cached?: Remembered;

  get state(): Readonly<Remembered> {
    this.cached ??= read();
    return this.cached;
  }

  update(changes: Partial<Remembered>): void {
    this.cached = { ...this.state, ...changes };
    SecureStore.setItem(KEY, JSON.stringify(this.cached), ACCESS);
  }

  /** Notes a tap, and tells whether it is new. One that keeps coming back is never forgotten. */
  noteTap(tap: string): boolean {
    const known = JSON.parse(SecureStore.getItem(TAPS_KEY, ACCESS) ?? "[]") as string[];
    const latest = [...known.filter((other) => other !== tap), tap].slice(-TAPS_KEPT);
    SecureStore.setItem(TAPS_KEY, JSON.stringify(latest), ACCESS);
    return !known.includes(tap);
  }
}

function read(): Remembered {
  const stored = SecureStore.getItem(KEY, ACCESS);
  return stored ? (JSON.parse(stored) as Remembered) : { device: randomUUID(), signedIn: false, answers: [] };
}
