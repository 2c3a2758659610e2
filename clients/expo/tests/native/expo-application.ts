import type * as Real from "expo-application";

import { phone } from "./phone";

export const applicationId = "com.example.app";
export const ApplicationReleaseType = { SIMULATOR: 1, APP_STORE: 5 };

export const getIosPushNotificationServiceEnvironmentAsync: typeof Real.getIosPushNotificationServiceEnvironmentAsync =
  () => Promise.resolve(phone.apsEnvironment);

export const getIosApplicationReleaseTypeAsync = () =>
  Promise.resolve(phone.isSimulator ? ApplicationReleaseType.SIMULATOR : ApplicationReleaseType.APP_STORE);
