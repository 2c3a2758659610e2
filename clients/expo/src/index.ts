export { type Api, type Session, TasanError } from "./api";
export type { Channel } from "./presentation";
export type { components, paths } from "./schema";
export { type Adherence, createTasan, type Inbox, type Options, type Status, type Tasan } from "./tasan";
