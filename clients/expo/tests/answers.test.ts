import { expect, test, vi } from "vitest";

import type { Session } from "../src";
import { withAnswer } from "../src/answers";
import type { Answer } from "../src/memory";
import { phone } from "./native/phone";
import { backend, errors, items, launch, network, newUser, press, receivePush, TAP } from "./world";

async function remindedUser() {
  const user = newUser();
  const tasan = launch();
  await tasan.signIn(user);
  return { user, tasan, push: await receivePush(user) };
}

async function responseTo(user: Session, delivery: string) {
  return (await items(user, "deliveries")).find(({ id }) => id === delivery)?.response;
}

async function minutesUntilSnoozeEnds(user: Session) {
  const [newest] = await items(user, "deliveries");
  return Math.round((Date.parse(String(newest?.due_at)) - vi.getRealSystemTime()) / 60_000);
}

test("a tap opens the link and is reported, once", async () => {
  const { user, push } = await remindedUser();
  press(push, TAP);
  press(push, TAP);
  await expect.poll(() => responseTo(user, push.data.delivery)).toBe("opened");
  await launch().signIn(user);
  expect(phone.openedUrls).toEqual(["/doses/1"]);
});

test("on a cold start the link waits until the app is ready, and opens only for its user", async () => {
  const { user, tasan, push } = await remindedUser();
  const openUrl = vi.fn();
  tasan.stop();
  press(push, TAP);
  const restarted = launch({ openUrl });
  await Promise.resolve();
  expect(openUrl).not.toHaveBeenCalled();
  await restarted.signIn(user);
  expect(await responseTo(user, push.data.delivery)).toBe("opened");

  restarted.stop();
  press(await receivePush(user), TAP);
  await launch({ openUrl }).signIn(newUser());
  expect(openUrl.mock.calls).toEqual([["/doses/1"]]);
  expect(errors).toEqual([]);
});

test("a tap that Android delivers again with a recreated activity does nothing, whatever came between", async () => {
  const { user, push } = await remindedUser();
  const later = await receivePush(user);
  press(push, TAP);
  press(later, "done");
  press(push, TAP);
  const restarted = launch();
  press(push, TAP);
  await restarted.signIn(user);
  expect(phone.openedUrls).toEqual(["/doses/1"]);
});

test.each(["done", "skip"])("the %s button is reported, and dismisses the notification", async (action) => {
  const { user, push } = await remindedUser();
  press(push, action);
  await expect.poll(() => responseTo(user, push.data.delivery)).toBe(action);
  expect([phone.dismissed, phone.openedUrls]).toEqual([[push.data.delivery], []]);
});

test("the snooze button brings the reminder back in ten minutes", async () => {
  const { user, push } = await remindedUser();
  press(push, "snooze");
  await expect.poll(() => minutesUntilSnoozeEnds(user)).toBe(10);
});

test("a snooze made offline survives a restart, and counts from when it was made", async () => {
  const { user, tasan, push } = await remindedUser();
  network.state = "down";
  await tasan.snooze(push.data.delivery, 30);
  vi.setSystemTime(Date.now() + 12 * 60_000);
  network.state = "up";
  await launch().signIn(user);
  expect(await minutesUntilSnoozeEnds(user)).toBe(18);
});

test("an early done is undone, also offline, and the dose is then due again", async () => {
  const [user, tasan] = [newUser(), launch()];
  await tasan.signIn(user);
  const reminder = { category: "medication", title: "Insulin", schedule: { at: "2099-01-01T09:00" } };
  await backend(user, "/reminders/insulin", reminder, "PUT");
  const next = async () => (await backend<{ items: [{ delivery: string }] }>(user, "/upcoming")).items[0];
  const { delivery } = await next();
  await tasan.done(delivery);
  expect(await next()).toMatchObject({ suppressed_by: "already_done" });
  await tasan.undo(delivery);
  expect(await next()).toMatchObject({ suppressed_by: null });
  expect(errors).toEqual([]);

  network.state = "down";
  await tasan.skip(delivery);
  await tasan.undo(delivery);
  errors.length = 0;
  network.state = "up";
  await launch().signIn(user);
  expect([await next(), errors]).toMatchObject([{ suppressed_by: null }, []]);
});

test("an undo that waits offline is sent before the snooze that follows it", async () => {
  const { user, tasan, push } = await remindedUser();
  await tasan.done(push.data.delivery);
  network.state = "down";
  await tasan.undo(push.data.delivery);
  await tasan.snooze(push.data.delivery, 30);
  network.state = "up";
  await launch().signIn(user);
  expect(await responseTo(user, push.data.delivery)).toBe("snooze");
});

test("a refused answer is reported, and does not hold back the next", async () => {
  const { user, tasan, push } = await remindedUser();
  network.state = "down";
  await tasan.done("no-such-delivery");
  errors.length = 0;
  network.state = "up";
  await tasan.done(push.data.delivery);
  expect(errors).toMatchObject([{ name: "TasanError" }]);
  expect(await responseTo(user, push.data.delivery)).toBe("done");
});

test("the app's other notifications are left alone", async () => {
  await launch().signIn(newUser());
  press({ data: { url: "/chat" } }, TAP);
  await Promise.resolve();
  expect(phone.openedUrls).toEqual([]);
  expect(phone.lastResponse).not.toBeNull();
});

test("waiting answers are bounded, and an opening never displaces a real answer", () => {
  const done = Array.from({ length: 21 }, (_, n): Answer => ({ delivery: String(n), action: "done" }));
  const opened = ["20", "new"].map((delivery): Answer => ({ delivery, action: "opened" }));
  expect([...done, ...opened].reduce<Answer[]>(withAnswer, [])).toEqual(done.slice(1));
});
