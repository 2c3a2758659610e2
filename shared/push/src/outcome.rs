//! What can become of a push.

use std::time::Duration;

use jiff::Timestamp;

/// A provider's answer about one push. Only after `Accepted` and `InDoubt` may it reach the phone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// With the ticket, if there will be a receipt.
    Accepted(Option<String>),
    /// Wait at least this long, which is zero unless the provider asks for more.
    Retry(Code, Duration),
    /// The whole request was refused. Send the pushes that share a number as a request of their own.
    Apart(u8),
    /// The provider's word that the token is dead, and since when if it says.
    Gone(Option<Timestamp>),
    /// Trying again would not help.
    Rejected(Code),
    /// If it is sent again at all, wait as for `Retry`.
    InDoubt(Duration),
}

impl Outcome {
    /// With no wait asked for.
    pub const IN_DOUBT: Self = Self::InDoubt(Duration::ZERO);

    pub(crate) fn retry(code: Code) -> Self {
        Self::Retry(code, Duration::ZERO)
    }
}

/// Why a push was not taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    /// The provider as a whole cannot be reached, or is down.
    Unavailable,
    /// The provider as a whole asks for a lower rate.
    RateLimited,
    /// The provider as a whole refuses our secret, or there is no usable one.
    CredentialsRefused,
    InvalidMessage,
    /// Too many pushes to this one device.
    MessageRateExceeded,
    MessageTooBig,
    /// Credentials that serve only some of the devices, such as those that Expo or Firebase hold for Apple.
    InvalidCredentials,
    MismatchSenderId,
    DeveloperError,
    ExpoError,
    ProviderError,
    Other,
    /// Not known to be dead: it may only have been registered for the wrong environment.
    BadToken,
    /// The bundle id is not the token's, or not one that the key may push to.
    WrongApp,
}

/// What Apple or Google later told Expo.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Delivered,
    Gone,
    Failed(Code),
}
