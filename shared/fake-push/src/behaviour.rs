//! The ways in which a push can go wrong. Each provider answers them in its own words.

use std::time::Duration;

use jiff::Timestamp;

/// What becomes of a push to one token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Deliver,
    /// 410 or 404: the app is gone. APNs says since when, and without a time that is now.
    Unregistered(Option<Timestamp>),
    /// 400: from APNs also for a token of the other environment.
    BadToken,
    /// `DeviceTokenNotForTopic` or `SENDER_ID_MISMATCH`.
    OtherApp,
    /// 429 for this device alone.
    TooManyRequests,
}

/// What becomes of a request, whatever its token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// 503, with `Retry-After` if a wait is given.
    Unavailable(Option<Duration>),
    /// The push is delivered, and the answer is 503 from FCM or 500 from APNs.
    DeliverThenFail,
    InternalError,
    /// 502 in HTML.
    BadGateway,
    /// 429 for the whole project, with `Retry-After` if a wait is given.
    TooManyRequests(Option<Duration>),
    /// 403: the key is revoked, or the account may not send.
    Forbidden,
    /// The access token is refused as expired, however new it is.
    ExpiredToken,
    /// No answer ever, and nothing delivered.
    Hang,
    DeliverThenHang,
}

impl Fault {
    pub fn delivers(self) -> bool {
        matches!(self, Self::DeliverThenFail | Self::DeliverThenHang)
    }
}
