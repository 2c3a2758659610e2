const LIMIT_MS = 15_000;

/**
 * Gives up on work that needs the network. React Native sets no time limit, and neither do Apple, Google and Expo,
 * so one stuck call would hold back all later ones.
 */
export async function withDeadline<T>(what: string, work: (expiry: AbortSignal) => T | Promise<T>): Promise<T> {
  const expiry = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const expired = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`${what} did not answer in ${String(LIMIT_MS / 1000)} seconds`));
      expiry.abort();
    }, LIMIT_MS);
  });
  try {
    return await Promise.race([work(expiry.signal), expired]);
  } finally {
    clearTimeout(timer);
  }
}

/** The result of `work`, or undefined as soon as `signal` says that it is no longer wanted. */
export async function unlessAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T | undefined> {
  if (signal.aborted) return undefined;
  let giveUp!: () => void;
  const aborted = new Promise<undefined>((resolve) => {
    giveUp = () => {
      resolve(undefined);
    };
  });
  signal.addEventListener("abort", giveUp);
  try {
    return await Promise.race([work(), aborted]);
  } finally {
    signal.removeEventListener("abort", giveUp);
  }
}
