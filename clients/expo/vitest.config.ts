import { fileURLToPath } from "node:url";

import { defineConfig } from "vitest/config";

const NATIVE_MODULES = [
  "expo-application",
  "expo-crypto",
  "expo-localization",
  "expo-notifications",
  "expo-secure-store",
  "react-native",
];
const standIn = (name: string) => fileURLToPath(new URL(`tests/native/${name}.ts`, import.meta.url));

export default defineConfig({
  test: {
    alias: Object.fromEntries(NATIVE_MODULES.map((name) => [name, standIn(name)])),
    globalSetup: "tests/server.ts",
    testTimeout: 30_000,
    expect: { poll: { timeout: 15_000 } },
  },
});
