import { expect, test } from "vitest";

import type { Session } from "../src";
import { expoToken, newNativeToken, phone } from "./native/phone";
import { backend, deliver, errors, items, launch, network, newUser } from "./world";

const NATIVE = { nativeTokens: true };
const PROVIDERS = [
  ["android", "fcm"],
  ["ios", "apns"],
] as const;

async function activeProviders(user: Session) {
  return (await items(user, "devices")).filter(({ active }) => active).map(({ provider }) => provider);
}

/** As an import or a backend does, under a device id that the phone does not know. */
function registerElsewhere(user: Session, token: string) {
  return backend(user, "/devices/imported-device-0001", { token, time_zone: "UTC" }, "PUT");
}

test.each(PROVIDERS)("a new %s phone registers with %s, and never calls Expo", async (os, provider) => {
  Object.assign(phone, { os, nativeToken: newNativeToken(os) });
  const user = newUser();
  expect(await launch(NATIVE).signIn(user)).toBe("registered");
  expect(await activeProviders(user)).toEqual([provider]);
  expect(await deliver(user)).toMatchObject({ status: "success" });
  expect([phone.calls, errors]).toEqual([["native token"], []]);
});

test.each(PROVIDERS)("an %s phone that moves to %s and back is reminded once", async (os, provider) => {
  Object.assign(phone, { os, nativeToken: newNativeToken(os) });
  const user = newUser();
  for (const nativeTokens of [false, true, false, true]) {
    await launch({ nativeTokens }).signIn(user);
    expect(await activeProviders(user)).toEqual([nativeTokens ? provider : "expo"]);
    expect(await deliver(user)).toMatchObject({ devices: [{ status: "success" }] });
    expect(phone.uploadsToExpo).toBe(!nativeTokens);
  }
});

test("a phone whose Expo token was imported is reminded once", async () => {
  const user = newUser();
  await registerElsewhere(user, expoToken());
  await launch(NATIVE).signIn(user);
  expect(await activeProviders(user)).toEqual(["fcm"]);
  expect(phone.uploadsToExpo).toBe(false);
});

test("while Expo cannot be asked the native token is registered, and the imported one is ended later", async () => {
  const user = newUser();
  await registerElsewhere(user, expoToken());
  const refusal = Promise.reject(new Error("Expo is down"));
  refusal.catch(() => undefined);
  phone.stuck.set("Expo token", refusal);
  expect(await launch(NATIVE).signIn(user)).toBe("pending");
  expect(await activeProviders(user)).toContain("fcm");
  phone.stuck.clear();
  await expect.poll(() => activeProviders(user)).toEqual(["fcm"]);
});

test.each([true, false])("the user's other phone stays on Expo (the app has an Expo project: %s)", async (has) => {
  phone.hasExpoProject = has;
  const user = newUser();
  await registerElsewhere(user, expoToken(user.user.slice(-12)));
  expect(await launch(NATIVE).signIn(user)).toBe("registered");
  expect((await activeProviders(user)).sort()).toEqual(["expo", "fcm"]);
});

test.each([
  ["a development build", { apsEnvironment: "development" }, "sandbox"],
  ["an ad hoc build", { apsEnvironment: "production" }, "production"],
  ["a build from the App Store", {}, "production"],
  ["the simulator", { isSimulator: true }, "sandbox"],
])("%s names its bundle id and its environment", async (_, build, environment) => {
  Object.assign(phone, { os: "ios", nativeToken: newNativeToken("ios") }, build);
  await launch(NATIVE).signIn(newUser());
  const body: unknown = await network.requests.at(-1)?.json();
  expect(body).toMatchObject({ token: phone.nativeToken, app: "com.example.app", environment });
});
