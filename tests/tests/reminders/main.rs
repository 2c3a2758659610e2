//! The reminders half, used through its HTTP API on the real store, in virtual time.

mod bad_input;
mod batched_writes;
mod devices;
mod doses;
mod erasure;
mod export;
mod history;
mod import;
mod import_again;
mod notifications;
mod once;
mod priorities;
mod provider;
mod responses;
mod restore;
mod retiring;
mod rollback;
mod support;
mod timing;
mod travel;
mod wishes;
mod wording;
