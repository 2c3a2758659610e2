// Generated from the OpenAPI document by `npm run generate`. Do not edit.

export interface paths {
    "/v1/revoke": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** End one registration, with no other credential than its revoke token. */
        post: operations["revoke"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a user's zone and preferences. */
        get: operations["get_user"];
        /** Create a user, or replace their zone and preferences. Devices and reminders stay. */
        put: operations["put_user"];
        post?: never;
        /** Erase a user with their devices, reminders and history. */
        delete: operations["erase_user"];
        options?: never;
        head?: never;
        /** Change some fields of a user. A null resets a field. */
        patch: operations["patch_user"];
        trace?: never;
    };
    "/v1/users/{user}/adherence": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Count each reminder's doses by their answers. */
        get: operations["get_adherence"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a user's deliveries, newest first. */
        get: operations["list_deliveries"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read one delivery. */
        get: operations["get_delivery"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}/done": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Mark an occurrence done. Nothing more is sent for it, also if it is yet to come. */
        post: operations["mark_done"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}/opened": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Note that the push was opened. Repeats go on. */
        post: operations["mark_opened"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}/response": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Take back a "done" or a "skip". An occurrence that is still ahead is then sent. */
        delete: operations["undo_response"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}/skip": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Skip an occurrence. This also cancels a notification that has not been sent. */
        post: operations["mark_skipped"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/deliveries/{id}/snooze": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Send it again later, as a new delivery. A delivery is snoozed once: a second call changes nothing. */
        post: operations["snooze"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/devices": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a user's devices. */
        get: operations["list_devices"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/devices/{device}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /** Register a device's push token. It leaves any other user or device that had it. */
        put: operations["register_device"];
        post?: never;
        /** Log a device out. */
        delete: operations["log_out"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/export": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Export one user's data. */
        post: operations["export_user"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/inbox": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List what a user has been sent, newest first. A reminder's items have its present wording. */
        get: operations["list_inbox"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/notifications": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Send one push, now or at `send_at`. */
        post: operations["send_notification"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/reminders": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a user's reminders. */
        get: operations["list_reminders"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/reminders/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a reminder. */
        get: operations["get_reminder"];
        /** Create or replace a reminder. */
        put: operations["put_reminder"];
        post?: never;
        /** Delete a reminder. Its history stays. */
        delete: operations["delete_reminder"];
        options?: never;
        head?: never;
        /** Change some fields of a reminder. A null removes a field, and `schedule` is replaced whole. */
        patch: operations["patch_reminder"];
        trace?: never;
    };
    "/v1/users/{user}/reminders/{id}/log": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Log a dose that was taken outside the schedule. Undoing the response of the delivery that it gives removes it. */
        post: operations["log_dose"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/tags": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a user's tags. For server keys only. */
        get: operations["get_tags"];
        /** Replace a user's tags. For server keys only. */
        put: operations["put_tags"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/users/{user}/upcoming": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a user's coming occurrences in time order. */
        get: operations["list_upcoming"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** @description Days on and then days off, repeating from `start`. */
        Cycle: {
            /** Format: int64 */
            off: number;
            /** Format: int64 */
            on: number;
        };
        /** @description What became of one occurrence. */
        Delivery: {
            /** Format: int32 */
            attempts: number;
            category: components["schemas"]["Name"];
            /** Format: date-time */
            deferred_to?: string | null;
            devices: components["schemas"]["DeviceResult"][];
            /** Format: date-time */
            due_at: string;
            /**
             * Format: date-time
             * @description When its caregivers were told.
             */
            escalated_at?: string | null;
            id: components["schemas"]["DeliveryId"];
            parent?: components["schemas"]["DeliveryId"] | null;
            reason: components["schemas"]["Reason"] | null;
            reminder: components["schemas"]["Name"] | null;
            /** Format: date-time */
            responded_at?: string | null;
            response: components["schemas"]["Reaction"] | null;
            /** Format: date-time */
            sent_at: string | null;
            snoozed_to?: components["schemas"]["DeliveryId"] | null;
            status: components["schemas"]["DeliveryStatus"];
            /**
             * Format: date-time
             * @description When the dose was taken: as the user said, or else when they answered "done".
             */
            taken_at?: string | null;
            user: components["schemas"]["UserId"];
            wording_error?: components["schemas"]["Reason"] | null;
        };
        /** @description Names one occurrence among a user's deliveries. */
        DeliveryId: string;
        /** @enum {string} */
        DeliveryStatus: "pending" | "success" | "failed" | "is_missed" | "skipped" | "unknown";
        /** @description A device, without its token. */
        Device: {
            active: boolean;
            id: components["schemas"]["DeviceId"];
            /** @description The Android channels that the user has switched off. */
            muted_channels: components["schemas"]["Name"][];
            platform?: components["schemas"]["DevicePlatform"] | null;
            provider: components["schemas"]["Provider"];
            reason: components["schemas"]["Inactive"] | null;
            /** Format: date-time */
            registered_at: string;
            time_zone?: components["schemas"]["Zone"] | null;
        };
        /** @description The id of one installation of the app. */
        DeviceId: string;
        /** @enum {string} */
        DevicePlatform: "ios" | "android";
        DeviceResult: {
            /**
             * Format: int32
             * @description Requests that may or may not have reached the provider.
             */
            doubts?: number;
            id: components["schemas"]["DeviceId"];
            reason?: components["schemas"]["Reason"] | null;
            /**
             * Format: date-time
             * @description After a refusal, its next try is not before this.
             */
            retry_at?: string | null;
            status: components["schemas"]["DeliveryStatus"];
            /** @description The provider refused this device alone. If the push ends `failed`, that counts towards retiring it. */
            strike?: boolean;
        };
        /** @description What an app registers. */
        DeviceSpec: {
            /** @description For APNs: the bundle id. */
            app?: string | null;
            /** @description The Android channels that the app has created. */
            channels?: components["schemas"]["Name"][];
            environment?: components["schemas"]["Environment"] | null;
            layout?: components["schemas"]["Layout"] | null;
            locale?: components["schemas"]["Locale"] | null;
            /** @description The Android channels that the user has switched off. */
            muted_channels?: components["schemas"]["Name"][];
            platform?: components["schemas"]["DevicePlatform"] | null;
            provider?: components["schemas"]["Provider"] | null;
            time_zone?: components["schemas"]["Zone"] | null;
            /** @example ExponentPushToken[xxxxxxxxxxxxxxxxxxxxxx] */
            token: string;
        };
        /**
         * @description Which of Apple's two services issued a token. Development builds use the sandbox.
         * @enum {string}
         */
        Environment: "production" | "sandbox";
        /** @description Who is told if a dose has no `done` or `skip` after a while. Only a server key sees or sets it. */
        Escalation: {
            /** Format: int32 */
            after_minutes: number;
            body?: string | null;
            category?: components["schemas"]["Name"] | null;
            template?: components["schemas"]["Name"] | null;
            title?: string | null;
            to: components["schemas"]["UserId"][];
            /** @description For the template, beside the reminder's own. */
            vars?: {
                [key: string]: unknown;
            };
        };
        /**
         * @description Why a device gets no pushes.
         * @enum {string}
         */
        Inactive: "logged_out" | "replaced" | "DeviceNotRegistered" | "repeated_failures";
        Intake: {
            at?: components["schemas"]["Moment"] | null;
        };
        /**
         * @description Where a push carries its data: where expo-notifications reads it, or where native apps do.
         * @enum {string}
         */
        Layout: "expo" | "plain";
        Listing_Adherence: {
            items: {
                done: number;
                /** @description The sum of `done`, `skipped` and `unanswered`. */
                due: number;
                /** @description Doses outside the schedule. */
                logged: number;
                reminder: components["schemas"]["Name"];
                skipped: number;
                unanswered: number;
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_Delivery: {
            items: {
                /** Format: int32 */
                attempts: number;
                category: components["schemas"]["Name"];
                /** Format: date-time */
                deferred_to?: string | null;
                devices: components["schemas"]["DeviceResult"][];
                /** Format: date-time */
                due_at: string;
                /**
                 * Format: date-time
                 * @description When its caregivers were told.
                 */
                escalated_at?: string | null;
                id: components["schemas"]["DeliveryId"];
                parent?: components["schemas"]["DeliveryId"] | null;
                reason: components["schemas"]["Reason"] | null;
                reminder: components["schemas"]["Name"] | null;
                /** Format: date-time */
                responded_at?: string | null;
                response: components["schemas"]["Reaction"] | null;
                /** Format: date-time */
                sent_at: string | null;
                snoozed_to?: components["schemas"]["DeliveryId"] | null;
                status: components["schemas"]["DeliveryStatus"];
                /**
                 * Format: date-time
                 * @description When the dose was taken: as the user said, or else when they answered "done".
                 */
                taken_at?: string | null;
                user: components["schemas"]["UserId"];
                wording_error?: components["schemas"]["Reason"] | null;
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_Device: {
            items: {
                active: boolean;
                id: components["schemas"]["DeviceId"];
                /** @description The Android channels that the user has switched off. */
                muted_channels: components["schemas"]["Name"][];
                platform?: components["schemas"]["DevicePlatform"] | null;
                provider: components["schemas"]["Provider"];
                reason: components["schemas"]["Inactive"] | null;
                /** Format: date-time */
                registered_at: string;
                time_zone?: components["schemas"]["Zone"] | null;
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_ExportRow: {
            items: Record<string, unknown>[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_InboxItem: {
            items: {
                body: string;
                category: components["schemas"]["Name"];
                data: {
                    [key: string]: unknown;
                };
                delivery: components["schemas"]["DeliveryId"];
                /** Format: date-time */
                due_at: string;
                read: boolean;
                title: string;
                url: string | null;
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_Reminder: {
            items: {
                body?: string | null;
                category: components["schemas"]["Name"];
                data?: {
                    [key: string]: unknown;
                };
                enabled?: boolean;
                escalate?: components["schemas"]["Escalation"] | null;
                readonly id?: components["schemas"]["Name"] | null;
                repeat?: components["schemas"]["Repeat"] | null;
                schedule: components["schemas"]["Schedule"];
                sound?: string | null;
                template?: components["schemas"]["Name"] | null;
                title?: string | null;
                readonly updated_by?: string | null;
                url?: string | null;
                vars?: {
                    [key: string]: unknown;
                };
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        Listing_Upcoming: {
            items: {
                /** Format: date-time */
                at: string;
                category: components["schemas"]["Name"];
                /**
                 * Format: date-time
                 * @description The end of the quiet hours that it will wait for.
                 */
                deferred_to?: string | null;
                /** @description The id that its delivery will have, for marking it done beforehand. */
                delivery: components["schemas"]["DeliveryId"];
                /** @example 2027-03-01T09:00 */
                local: string;
                reminder: components["schemas"]["Name"];
                suppressed_by: components["schemas"]["Reason"] | null;
            }[];
            /** @description The `cursor` of the next page, or null on the last. */
            next: string | null;
        };
        /**
         * @description A wall-clock time as `HH:MM`.
         * @example 09:00
         */
        LocalTime: string;
        /** @description A language tag. */
        Locale: string;
        /**
         * Format: date-time
         * @description An RFC 3339 instant from a caller, in the years 2000 to 2199.
         */
        Moment: string;
        /** @description The nth such weekday of each month; -1 is the last. */
        MonthWeekday: {
            day: components["schemas"]["Weekday"];
            /** Format: int64 */
            nth: number;
        };
        /** @description The id of a reminder, category, template or channel. */
        Name: string;
        Notification: {
            body?: string | null;
            category: components["schemas"]["Name"];
            data?: {
                [key: string]: unknown;
            } | null;
            send_at?: components["schemas"]["Moment"] | null;
            sound?: string | null;
            template?: components["schemas"]["Name"] | null;
            /** @description An operator's test, which the daily cap neither counts nor stops. For server keys only. */
            test?: boolean | null;
            title?: string | null;
            url?: string | null;
            vars?: {
                [key: string]: unknown;
            } | null;
        };
        /** @description An RFC 9457 problem document. */
        Problem: {
            /** @description Names the field and the cause. */
            detail: string;
            /** Format: int32 */
            status: number;
            title: string;
        };
        /**
         * @description The service that carries pushes to a device.
         * @enum {string}
         */
        Provider: "expo" | "apns" | "fcm";
        /** @description From `from` up to but not including `to`. May cross midnight. */
        QuietHours: {
            from: components["schemas"]["LocalTime"];
            to: components["schemas"]["LocalTime"];
        };
        /** @enum {string} */
        Reaction: "opened" | "snooze" | "skip" | "done";
        /**
         * @description Why a delivery, or one device's part of it, has its status. Expo's own codes keep Expo's spelling.
         * @enum {string}
         */
        Reason: "muted" | "paused" | "quiet_hours" | "daily_cap" | "already_done" | "skipped_by_user" | "snoozed" | "superseded" | "undone" | "logged" | "cancelled" | "channel_muted" | "reminder_removed" | "shadow" | "hold" | "too_late" | "no_active_device" | "template_missing" | "template_variable_missing" | "template_failed" | "provider_unavailable" | "rate_limited" | "credentials_refused" | "invalid_message" | "no_clear_answer" | "interrupted" | "restored" | "bad_token" | "wrong_app" | "other_provider_error" | "DeviceNotRegistered" | "MessageRateExceeded" | "MessageTooBig" | "InvalidCredentials" | "MismatchSenderId" | "DeveloperError" | "ExpoError" | "ProviderError";
        Registration: components["schemas"]["Device"] & {
            /** @description Ends this one registration at `POST /v1/revoke`. */
            revoke_token: string;
            /** @description What was not understood, and so was left out. */
            warning?: string | null;
        };
        /** @description A reminder as callers see it. */
        Reminder: {
            body?: string | null;
            category: components["schemas"]["Name"];
            data?: {
                [key: string]: unknown;
            };
            enabled?: boolean;
            escalate?: components["schemas"]["Escalation"] | null;
            readonly id?: components["schemas"]["Name"] | null;
            repeat?: components["schemas"]["Repeat"] | null;
            schedule: components["schemas"]["Schedule"];
            sound?: string | null;
            template?: components["schemas"]["Name"] | null;
            title?: string | null;
            readonly updated_by?: string | null;
            url?: string | null;
            vars?: {
                [key: string]: unknown;
            };
        };
        /** @description Push again until the user answers. */
        Repeat: {
            /** Format: int32 */
            every_minutes: number;
            /**
             * Format: int32
             * @description How many pushes may follow the first.
             */
            times: number;
        };
        Revocation: {
            revoke_token: string;
        };
        /**
         * @description When a reminder is due, in local time. Give `times`, or `every_minutes` with `between`, or `at`. The other
         *     fields choose days, and a day must pass all of them. Or leave the wall clock, with `interval_minutes`,
         *     `after_done_minutes` or `as_needed`.
         */
        Schedule: {
            /**
             * Format: int64
             * @description This long after the last dose was taken or, if it was not, after it was due. Starts at `first_at`.
             */
            after_done_minutes?: number | null;
            /** @description Never due: doses are only logged. Goes with no other field. */
            as_needed?: boolean | null;
            /**
             * @description Once, at this local time. Goes with no other field but `time_zone`.
             * @example 2027-03-01T14:30
             */
            at?: string | null;
            /** @description The first and last time for `every_minutes`, both included. May cross midnight. */
            between?: components["schemas"]["LocalTime"][] | null;
            /**
             * Format: int64
             * @description How many doses `interval_minutes` gives.
             */
            count?: number | null;
            cycle?: components["schemas"]["Cycle"] | null;
            /** @description Only on these weekdays. */
            days?: components["schemas"]["Weekday"][] | null;
            /**
             * Format: date
             * @description The last local date, included.
             */
            end?: string | null;
            /**
             * Format: int64
             * @description Every nth day from `start`.
             */
            every_days?: number | null;
            /**
             * Format: int64
             * @description At this interval on the wall clock, from the start of `between`.
             */
            every_minutes?: number | null;
            /** @description Local dates to leave out. */
            except?: string[] | null;
            /** Format: date-time */
            first_at?: string | null;
            /**
             * Format: int64
             * @description Evenly spaced in real time from `first_at`, whatever the zone does.
             */
            interval_minutes?: number | null;
            /** @description Days of the month. -1 is the last; a day that a month lacks falls on its last day. */
            month_days?: number[] | null;
            month_weekday?: components["schemas"]["MonthWeekday"] | null;
            /**
             * Format: date
             * @description The first local date.
             */
            start?: string | null;
            time_zone?: components["schemas"]["Zone"] | null;
            /** @description At these times of day. */
            times?: components["schemas"]["LocalTime"][] | null;
        };
        Snooze: {
            /** Format: int32 */
            minutes: number;
        };
        Tags: {
            tags: components["schemas"]["Name"][];
        };
        User: {
            discreet?: boolean;
            follow_device?: boolean;
            readonly id?: components["schemas"]["UserId"] | null;
            locale?: components["schemas"]["Locale"] | null;
            muted?: components["schemas"]["Name"][];
            paused?: boolean;
            quiet_hours?: components["schemas"]["QuietHours"] | null;
            time_zone: components["schemas"]["Zone"];
            readonly updated_by?: string | null;
        };
        /** @description What the identity provider calls the user. */
        UserId: string;
        /** @enum {string} */
        Weekday: "mon" | "tue" | "wed" | "thu" | "fri" | "sat" | "sun";
        /**
         * @description An IANA time zone or alias in any letter case, or an offset such as `GMT+8`.
         * @example Europe/Helsinki
         */
        Zone: string;
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    revoke: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Revocation"];
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_user: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["User"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_user: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["User"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["User"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    erase_user: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    patch_user: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    [key: string]: unknown;
                };
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["User"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_adherence: {
        parameters: {
            query?: {
                /** @description Defaults to 30 days before `to`. History goes back 90 days. */
                from?: components["schemas"]["Moment"];
                /** @description Not included. Without it, everything that has been due so far is. */
                to?: components["schemas"]["Moment"];
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_Adherence"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_deliveries: {
        parameters: {
            query?: {
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_delivery: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    mark_done: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Intake"] | null;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    mark_opened: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    undo_response: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    mark_skipped: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    snooze: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["DeliveryId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Snooze"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_devices: {
        parameters: {
            query?: {
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_Device"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    register_device: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                device: components["schemas"]["DeviceId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["DeviceSpec"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Registration"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    log_out: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                device: components["schemas"]["DeviceId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    export_user: {
        parameters: {
            query?: {
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_ExportRow"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_inbox: {
        parameters: {
            query?: {
                /** @description Only what has no response yet. */
                unread?: boolean;
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_InboxItem"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    send_notification: {
        parameters: {
            query?: never;
            header?: {
                /** @description A repeat with this key sends nothing */
                "Idempotency-Key"?: string | null;
            };
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Notification"];
            };
        };
        responses: {
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_reminders: {
        parameters: {
            query?: {
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_Reminder"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_reminder: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["Name"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reminder"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_reminder: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["Name"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Reminder"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reminder"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    delete_reminder: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["Name"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    patch_reminder: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["Name"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": {
                    [key: string]: unknown;
                };
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reminder"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    log_dose: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
                id: components["schemas"]["Name"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Intake"] | null;
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Delivery"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    get_tags: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Tags"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    put_tags: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Tags"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Tags"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_upcoming: {
        parameters: {
            query?: {
                /** @description Defaults to now. */
                from?: components["schemas"]["Moment"];
                limit?: number;
                cursor?: string;
            };
            header?: never;
            path: {
                user: components["schemas"]["UserId"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Listing_Upcoming"];
                };
            };
            /** @description A problem */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
