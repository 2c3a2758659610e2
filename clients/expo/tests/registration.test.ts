import type { Notification } from "expo-notifications";
import { expect, test } from "vitest";

import { AndroidImportance } from "./native/expo-notifications";
import { expoToken, newNativeToken, phone } from "./native/phone";
import { backend, comeToForeground, deliver, errors, items, launch, network, newUser, receivePush } from "./world";

const ACTIVE = [{ active: true }];
const LOGGED_OUT = [{ active: false, reason: "logged_out" }];

test("one call creates the channels, gets permission and registers the token and zone", async () => {
  const user = newUser();
  const tasan = launch({ channels: { medication: { name: "Lääkkeet", sound: "bell.wav" } } });
  expect(await tasan.signIn(user)).toBe("registered");

  expect(phone.channels.get("medication")).toEqual({ name: "Lääkkeet", sound: "bell.wav", importance: 6 });
  expect(await backend(user, "")).toMatchObject({ time_zone: "Europe/Helsinki" });
  const push = await receivePush(user);
  expect(push.channel_id).toBe("medication");
  expect(phone.buttons.get(push.category_id)).toMatchObject([{ identifier: "done" }, { identifier: "snooze" }]);
  expect(errors).toEqual([]);
});

test("every built-in category has a channel", async () => {
  const user = newUser();
  await launch().signIn(user);
  const { items: categories } = await backend<{ items: { channel: string }[] }>(user, "/../../categories");
  expect([...phone.channels.keys()]).toEqual(categories.map(({ channel }) => channel));
});

test("an iPhone registers without channels, whatever its language settings", async () => {
  Object.assign(phone, { os: "ios", languageTag: "zh-Hans-CN-u-fw-mon-mu-celsius-ms-metric" });
  const user = newUser();
  expect(await launch().signIn(user)).toBe("registered");
  expect((await receivePush(user)).channel_id).toBeNull();
});

test("the registration follows the permission", async () => {
  const user = newUser();
  const tasan = launch();
  expect(await tasan.signIn(user, { askPermission: false })).toBe("denied");
  expect(phone.permission).toBe("undetermined");
  phone.allows = false;
  expect(await tasan.signIn(user)).toBe("denied");

  phone.permission = "granted";
  comeToForeground();
  await expect.poll(() => items(user, "devices")).toMatchObject(ACTIVE);
  phone.permission = "denied";
  comeToForeground();
  await expect.poll(() => items(user, "devices")).toMatchObject(LOGGED_OUT);
});

test.each(["android", "ios"] as const)("a user who refuses the prompt on %s is not asked again", async (os) => {
  Object.assign(phone, { os, allows: false });
  const user = newUser();
  const tasan = launch();
  expect(await Promise.all([tasan.signIn(user), tasan.signIn(user)])).toEqual(["denied", "denied"]);
  expect(await launch().signIn(user)).toBe("denied");
  expect(phone.prompts).toBe(1);
});

test("an iPhone asks again after a reinstall, which keeps the keychain", async () => {
  Object.assign(phone, { os: "ios", allows: false });
  await launch().signIn(newUser());
  Object.assign(phone, { permission: "undetermined", allows: true });
  expect(await launch().signIn(newUser())).toBe("registered");
});

test("a new token or zone is sent, and nothing is sent while they stay the same", async () => {
  const user = newUser();
  const tasan = launch();
  await tasan.signIn(user);
  comeToForeground();
  await tasan.signIn(user);
  expect(network.requests).toHaveLength(1);

  phone.timeZone = "Asia/Tokyo";
  comeToForeground();
  await expect.poll(() => backend(user, "")).toMatchObject({ time_zone: "Asia/Tokyo" });

  phone.nativeToken = newNativeToken();
  phone.tokenEvents.emit({ type: "android", data: phone.nativeToken });
  await expect.poll(async () => network.requests.at(2)?.clone().text()).toContain(expoToken());
  await tasan.signIn(user);
  expect((await receivePush(user)).token).toBe(expoToken());
  expect(await items(user, "devices")).toMatchObject(ACTIVE);
});

test("a channel that is switched off, by itself or with its group, gets no push that counts as sent", async () => {
  const user = newUser();
  const channels = {
    medication: { name: "Medication" },
    meal: { name: "Meals", groupId: "food" },
    mood: { name: "Mood" },
  };
  const tasan = launch({ channels });
  await tasan.signIn(user);
  Object.assign(phone.channels.get("medication") ?? {}, { importance: AndroidImportance.NONE });
  phone.blockedGroups = ["food"];
  comeToForeground();
  await expect.poll(() => network.requests).toHaveLength(2);
  await tasan.signIn(user);
  for (const muted of ["medication", "meal"])
    expect(await deliver(user, muted)).toMatchObject({ reason: "channel_muted" });
  expect(await deliver(user, "mood")).toMatchObject({ status: "success" });

  phone.blockedGroups = [];
  await launch({ channels }).signIn(user);
  expect(await deliver(user, "meal")).toMatchObject({ status: "success" });
});

test("a zone that the server does not know is reported, and the new token is registered all the same", async () => {
  const user = newUser();
  await launch().signIn(user);
  Object.assign(phone, { timeZone: "Asia/Hanoi", nativeToken: newNativeToken() });
  expect(await launch().signIn(user)).toBe("registered");
  expect(errors.map(String)).toEqual([expect.stringContaining("Asia/Hanoi")]);
  expect((await receivePush(user)).token).toBe(expoToken());
});

test("a sign-in made offline completes by itself", async () => {
  const user = newUser();
  network.state = "down";
  expect(await launch().signIn(user)).toBe("pending");
  network.state = "up";
  await expect.poll(() => items(user, "devices")).toMatchObject(ACTIVE);
});

test("a refusal is thrown with the server's reason", async () => {
  const signIn = launch().signIn({ ...newUser(), user: "someone-else" });
  await expect(signIn).rejects.toMatchObject({ name: "TasanError", status: 403 });
  await expect(signIn).rejects.toThrow("do not reach this route");
});

test("a guest whose id has # is registered under that whole id", async () => {
  const guest = newUser("alice_x.example#EXT#@tenant.example");
  expect(await launch().signIn(guest)).toBe("registered");
  expect(await backend(guest, "")).toMatchObject({ id: guest.user });
});

test.each(["..", ".", "", "a/../..", "a?b", "%2e%2e", "a\\b"])("the id %j never becomes a path", async (id) => {
  const user = newUser();
  const tasan = launch();
  await tasan.signIn(user);
  const params = { path: { user: user.user, id } };
  await expect(tasan.api.DELETE("/v1/users/{user}/reminders/{id}", { params })).rejects.toThrow("id: an id is not");
  await expect(launch().signIn(newUser(id))).rejects.toThrow("user: an id is not");
  expect(network.requests.map(({ url }) => new URL(url).pathname.split("/").length)).toEqual([6, 3]);
});

test("signing out ends the registration, clears the screen and hides late pushes", async () => {
  const user = newUser();
  const tasan = launch();
  const showing = () => phone.handler?.handleNotification({} as Notification);
  await tasan.signIn(user);
  expect(await showing()).toMatchObject({ shouldShowBanner: true });
  expect(await tasan.signOut()).toBe("signed-out");
  expect(await items(user, "devices")).toMatchObject(LOGGED_OUT);
  expect(await showing()).toMatchObject({ shouldShowBanner: false });
  expect(phone.dismissed).toEqual(["all"]);
});

test("a sign-out made offline completes at the next launch, with no credential", async () => {
  const user = newUser();
  const tasan = launch();
  await tasan.signIn(user);
  network.state = "down";
  expect(await tasan.signOut()).toBe("pending");
  await expect.poll(() => phone).toMatchObject({ takesPushes: false, uploadsToExpo: false });
  expect(await items(user, "devices")).toMatchObject(ACTIVE);

  network.state = "up";
  launch();
  await expect.poll(() => items(user, "devices")).toMatchObject(LOGGED_OUT);
  expect(network.requests.at(-1)?.headers.has("Authorization")).toBe(false);
});

test("a sign-out made offline does not undo a later sign-in", async () => {
  const [first, second] = [newUser(), newUser()];
  const tasan = launch();
  await tasan.signIn(first);
  for (const next of [first, second]) {
    network.state = "down";
    await tasan.signOut();
    network.state = "up";
    expect(await tasan.signIn(next)).toBe("registered");
    expect(await items(next, "devices")).toMatchObject(ACTIVE);
    expect(phone.takesPushes).toBe(true);
  }
  expect(await items(first, "devices")).toMatchObject(LOGGED_OUT);
});

test("a sign-out works when the reply that held the revoke token was lost", async () => {
  const user = newUser();
  const tasan = launch();
  network.state = "losing replies";
  expect(await tasan.signIn(user)).toBe("pending");
  expect(await items(user, "devices")).toMatchObject(ACTIVE);
  network.state = "up";
  await tasan.signOut();
  expect(await items(user, "devices")).toMatchObject(LOGGED_OUT);
});

test("with neither a revoke token nor a session, the phone gives up its push token", async () => {
  network.state = "losing replies";
  await launch().signIn(newUser());
  network.state = "up";
  expect(await launch().signOut()).toBe("signed-out");
  expect(phone).toMatchObject({ takesPushes: false, uploadsToExpo: false });
});

test("a sign-out during a registration wins", async () => {
  const user = newUser();
  const tasan = launch();
  let signOut: Promise<unknown> | undefined;
  const getToken = () => {
    signOut ??= tasan.signOut();
    return user.getToken();
  };
  await tasan.signIn({ ...user, getToken });
  expect(await signOut).toBe("signed-out");
  expect(await items(user, "devices")).toMatchObject(LOGGED_OUT);
});
