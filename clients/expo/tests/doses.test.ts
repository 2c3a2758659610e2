import { expect, test, vi } from "vitest";

import { backend, deliver, errors, items, launch, network, newUser } from "./world";

const HOUR = 3_600_000;

async function remindedUser() {
  const [user, tasan] = [newUser(), launch()];
  await tasan.signIn(user);
  return { user, tasan, delivery: String((await deliver(user)).id) };
}

/** Answers offline by a clock that is this far ahead, and comes online an hour later by it. */
async function answerOffline(aheadMs: number) {
  const { user, tasan, delivery } = await remindedUser();
  const answeredAt = Date.now() + aheadMs;
  vi.useFakeTimers({ toFake: ["Date"], now: answeredAt });
  network.state = "down";
  await tasan.done(delivery);
  vi.setSystemTime(answeredAt + HOUR);
  network.state = "up";
  await launch().signIn(user);
  return { answeredAt, stored: (await items(user, "deliveries"))[0] };
}

test("a done that waited offline says when it was made", async () => {
  const { answeredAt, stored } = await answerOffline(-HOUR);
  expect(Date.parse(String(stored?.taken_at))).toBe(answeredAt);
});

test("a done from a phone whose clock is ahead is not lost", async () => {
  expect((await answerOffline(HOUR)).stored).toMatchObject({ response: "done" });
});

test("a dose cannot have been taken in the future", async () => {
  const { tasan, delivery } = await remindedUser();
  await expect(tasan.done(delivery, new Date(Date.now() + HOUR))).rejects.toThrow("future");
});

test("the inbox has a push's text until it is answered", async () => {
  const { tasan, delivery } = await remindedUser();
  expect((await tasan.inbox({ unread: true })).items).toMatchObject([{ delivery, title: "Insulin" }]);
  await tasan.done(delivery);
  expect((await tasan.inbox({ unread: true })).items).toEqual([]);
});

test("a logged dose counts in adherence until it is undone", async () => {
  const { user, tasan } = await remindedUser();
  await backend(user, "/reminders/pain", { category: "medication", title: "A", schedule: { as_needed: true } }, "PUT");
  const dose = await tasan.log("pain", new Date(Date.now() - HOUR));
  expect(await tasan.adherence()).toMatchObject([{ reminder: "pain", logged: 1 }]);
  expect(await tasan.adherence({ from: new Date(Date.now() - HOUR / 2) })).toMatchObject([{ logged: 0 }]);
  await tasan.undo(dose);
  expect([await tasan.adherence(), errors]).toMatchObject([[{ logged: 0 }], []]);
});
