import { expect, test, vi } from "vitest";

import { hang, phone } from "./native/phone";
import { errors, items, launch, network, newUser, receivePush } from "./world";

const TOKEN_CALLS = ["native token", "Expo token"] as const;
/** Far less than the deadline of a call. */
const AT_ONCE = { timeout: 8000 };

const never = () => new Promise<never>(() => undefined);

/** Lets the deadline of whatever `start` waits for pass. */
async function pastDeadline<T>(start: () => Promise<T>): Promise<T> {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const result = start();
  await vi.advanceTimersByTimeAsync(15_000);
  vi.useRealTimers();
  return result;
}

test.each(TOKEN_CALLS)("a hanging call for the %s holds back no answer and no sign-out", AT_ONCE, async (call) => {
  const user = newUser();
  await launch().signIn(user);
  const { delivery } = (await receivePush(user)).data;
  hang(call);
  const tasan = launch();
  const signIn = tasan.signIn(user);

  await tasan.done(delivery);
  expect(await items(user, "deliveries")).toMatchObject([{ response: "done" }]);
  expect(await tasan.signOut()).toBe("signed-out");
  expect(await items(user, "devices")).toMatchObject([{ active: false }]);
  expect([await signIn, errors]).toEqual(["signed-out", []]);
});

test.each(TOKEN_CALLS)("a sign-in whose %s does not come is pending, and can finish later", async (call) => {
  const [tasan, user, answer] = [launch(), newUser(), hang(call)];
  expect(await pastDeadline(() => tasan.signIn(user))).toBe("pending");
  expect(String(errors[0])).toContain("did not answer in 15 seconds");
  answer();
  expect(await tasan.signIn(user)).toBe("registered");
});

test("an answer is kept when the app's getToken hangs", async () => {
  const user = newUser();
  const tasan = launch();
  const getToken = vi.fn(user.getToken);
  await tasan.signIn({ ...user, getToken });
  const { delivery } = (await receivePush(user)).data;
  getToken.mockImplementationOnce(never);
  await pastDeadline(() => tasan.done(delivery));
  await tasan.signIn(user);
  expect(await items(user, "deliveries")).toMatchObject([{ response: "done" }]);
});

test("a reply whose body stalls is given up", async () => {
  const tasan = launch();
  await tasan.signIn(newUser());
  vi.stubGlobal("fetch", () => new Response(new ReadableStream()));
  expect(await pastDeadline(() => tasan.signOut())).toBe("pending");
});

test("a sign-out does not wait for Android to drop its token, and the next sign-in does", AT_ONCE, async () => {
  const [tasan, user] = [launch(), newUser()];
  await tasan.signIn(user);
  const dropped = hang("unregister");
  network.state = "down";
  expect(await tasan.signOut()).toBe("pending");
  network.state = "up";
  const signIn = tasan.signIn(user);
  setTimeout(dropped, 100);
  expect(await signIn).toBe("registered");
  await phone.stuck.get("unregister");
  expect(phone.takesPushes).toBe(true);
});

test("an Expo token that comes after an offline sign-out does not switch the uploads on again", async () => {
  const user = newUser();
  await launch().signIn(user);
  const answer = hang("Expo token");
  phone.calls.length = 0;
  const tasan = launch();
  void tasan.signIn(user);
  await expect.poll(() => phone.calls).toContain("Expo token");
  network.state = "down";
  await tasan.signOut();
  answer();
  await new Promise(setImmediate);
  expect(phone).toMatchObject({ takesPushes: false, uploadsToExpo: false });
});
