//! Clients for the push providers: Expo, Apple's APNs and Google's FCM.
//!
//! Each is a [`Channel`], which says of every push whether it may have left, and repeats only what surely did not.
//! A provider's own error text can quote a token, so none of it is kept.

mod address;
mod apns;
mod channel;
mod direct;
mod expo;
mod fcm;
mod http2;
mod jwt;
mod outcome;
mod push;
mod token;
mod wire;

pub use address::{Address, Environment, Layout, Provider, check_app};
pub use channel::{Channel, Limits, Urls, channel, check_secret};
pub use http2::{Http2, Session, is_confidential};
pub use outcome::{Code, Outcome, Receipt};
pub use push::{MAX_PAYLOAD_BYTES, Push};
pub use token::{Token, TokenError};
