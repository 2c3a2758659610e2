// The API's shapes come from its OpenAPI document, so a new status or reason without words fails the type check.
import type { Feeds } from "./assets/feeds.js";
import type { components } from "./generated/api.js";

type Schemas = components["schemas"];

export type Adherence = Schemas["Adherence"];
export type AppSeen = Schemas["AppSeen"];
export type Backlog = Schemas["Backlog"];
export type Broadcast = Schemas["Broadcast"];
export type Category = Schemas["Category"];
export type Change = Schemas["TeamChange"];
export type Counts = Schemas["Counts"];
export type Delivery = Schemas["Delivery"];
export type Device = Schemas["Device"];
export type Endpoint = Schemas["Endpoint"];
export type FailedEvent = Schemas["FailedEvent"];
export type Finding = Schemas["Finding"];
export type Health = Schemas["Health"];
export type Inactive = Schemas["Inactive"];
export type NewBroadcast = Schemas["NewBroadcast"];
export type Obstacle = Schemas["Obstacle"];
export type Policy = Schemas["Policy"];
export type Provider = Schemas["Provider"];
export type ProviderAccess = Schemas["ProviderAccess"];
export type Reaction = Schemas["Reaction"];
export type Reason = Schemas["Reason"];
export type Reminder = Schemas["Reminder"];
export type Rule = Schemas["PolicyRule"];
export type Sending = Schemas["Sending"];
export type Stats = Schemas["Stats"];
export type Status = Schemas["DeliveryStatus"];
export type SyncReason = Schemas["SyncReason"];
export type Team = Schemas["Team"];
export type TeamEvent = Schemas["TeamEvent"];
export type TeamStatus = Schemas["TeamStatus"];
export type Template = Schemas["Template"];
export type Tenant = Schemas["TeamsOverview"];
export type Text = Schemas["Text"];
export type Upcoming = Schemas["Upcoming"];
export type User = Schemas["User"];

export type Listing<T> = { items: T[]; next: string | null };
export type Query = Record<string, string | number | null | undefined>;
export type Push = { at: string; provider: Provider; token: string; title: string; body: string };

/** Falsy children are left out, except for the number 0. */
export type Child = Node | string | number | false | null | undefined | Child[];
export type Tone = "good" | "fair" | "mild" | "warn" | "bad" | "doubt" | "wait" | "quiet";
export type Label = { label: string; tone: Tone };

/** What the stack has and the key may see, and where the key may do more than read. */
export type Reach = {
  reminders: boolean;
  teams: boolean;
  phone: boolean;
  mayChange: { reminders: boolean; teams: boolean };
};
export type Visit = { id: string; query: URLSearchParams; reach: Reach; feeds: Feeds };
export type Page = (visit: Visit) => Child | Promise<Child>;
