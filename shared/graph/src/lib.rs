//! A Microsoft Graph client for Teams.
//!
//! Each method makes exactly one request and never retries, so that the caller can pace every call.

mod client;
mod encryption;
mod error;
mod ids;
mod model;
mod pages;
mod token;
mod validation;

pub use client::{Graph, Session};
pub use encryption::{Certificate, DecryptionKey, EncryptedContent, Undecryptable};
pub use error::{Error, Reply};
pub use ids::{AppId, InvalidId, TeamId};
pub use model::{Installation, Member, NewSubscription, Permission, Receipt, Settings, Subscription, Team};
pub use pages::{Link, Pages};
pub use token::Credentials;
pub use validation::Validator;
