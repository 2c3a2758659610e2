// The data of one page. It all refreshes together, each part fails by itself, and one banner tells of every failure.
import { isAbsence, messageOf, Refusal } from "./api.js";
import { button, h, redraw } from "./dom.js";
import { banner } from "./parts/basics.js";

const TICK_MS = 1000;
const CALM_MS = 30_000;
/** How long a page refreshes at every tick after the operator has started something. */
const HURRY_MS = 6000;

/**
 * A value that regions follow.
 * @template T
 */
export class Signal {
  /** @type {(() => void)[]} */
  #listeners = [];
  /** False until the first attempt to load it has ended. */
  isSettled = true;
  /** @type {unknown} Why the last attempt failed. The value is then the one from before. */
  error;

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {() => void} listener */
  listen(listener) {
    this.#listeners.push(listener);
  }

  /** @param {T} value */
  set(value) {
    this.value = value;
    for (const listener of this.#listeners) listener();
  }
}

/**
 * A value from the API. It starts to load at once.
 * @template T
 * @extends {Signal<T | undefined>}
 */
export class Feed extends Signal {
  /** @type {Promise<void> | undefined} */
  #loading;
  #load;

  /**
   * @param {string} name completes "Could not load …"
   * @param {() => Promise<T>} load
   */
  constructor(name, load) {
    super(undefined);
    this.name = name;
    this.isSettled = false;
    this.#load = load;
    this.firstAttempt = this.refresh();
  }

  /** The HTTP status with which the last attempt was refused. */
  get status() {
    return this.error instanceof Refusal ? this.error.status : undefined;
  }

  get isMissing() {
    return isAbsence(this.error);
  }

  /** Joins the attempt that is under way, so that requests to a slow stack do not pile up. */
  refresh() {
    return (this.#loading ??= this.#load().then(
      (value) => this.#settle(value, undefined),
      (error) => this.#settle(this.value, error),
    ));
  }

  /** An attempt that starts after this call. */
  async reload() {
    await this.#loading;
    await this.refresh();
  }

  /**
   * @param {T | undefined} value
   * @param {unknown} error
   */
  #settle(value, error) {
    this.#loading = undefined;
    this.isSettled = true;
    this.error = error;
    this.set(value);
  }
}

export class Feeds {
  /** @type {{ feed: Feed<unknown>, isBusy: () => boolean }[]} */
  #all = [];
  /** @type {Feed<unknown> | undefined} */
  #subject;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  #refreshedAt = Date.now();
  #hurryUntil = 0;
  failures = h("div", { class: "region" });

  /**
   * @template T
   * @param {string} name
   * @param {() => Promise<T>} load
   * @param {(value: T) => boolean} [isBusy] whether the value is about to change
   */
  add(name, load, isBusy) {
    const feed = new Feed(name, load);
    this.#all.push({ feed, isBusy: () => feed.value !== undefined && !feed.error && Boolean(isBusy?.(feed.value)) });
    feed.listen(() => this.#showFailures());
    return feed;
  }

  /**
   * What the page is about. While it is missing the page says so itself, and the other failures only follow from that.
   * @type {Feeds["add"]}
   */
  addSubject(name, load, isBusy) {
    const feed = this.add(name, load, isBusy);
    this.#subject = feed;
    return feed;
  }

  start() {
    this.#timer = setInterval(() => this.#tick(), TICK_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  async refresh() {
    this.#refreshedAt = Date.now();
    await Promise.all(this.#all.map(({ feed }) => feed.refresh()));
  }

  hurry() {
    this.#hurryUntil = Date.now() + HURRY_MS;
    this.refresh();
  }

  #tick() {
    const isBusy = Date.now() < this.#hurryUntil || this.#all.some(({ isBusy }) => isBusy());
    if (!document.hidden && (isBusy || Date.now() - this.#refreshedAt >= CALM_MS)) this.refresh();
  }

  #showFailures() {
    const failed = this.#subject?.isMissing ? [] : this.#all.map(({ feed }) => feed).filter((feed) => feed.error);
    const title = `Could not load ${new Intl.ListFormat("en-GB").format(failed.map(({ name }) => name))}.`;
    const causes = [...new Set(failed.map(({ error }) => messageOf(error)))].join(" ");
    const text = failed.some(({ value }) => value !== undefined) ? `${causes} What is shown is out of date.` : causes;
    const retry = button("Try again", () => this.refresh());
    const alert = failed.length > 0 && h("div", { role: "alert" }, banner("bad", title, text, retry));
    // A screen reader would read a new alert out again.
    if ((alert ? alert.textContent : "") !== this.failures.textContent) redraw(this.failures, () => alert);
  }
}
