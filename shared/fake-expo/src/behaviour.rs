//! The ways in which a message or a request can go wrong.

use std::{collections::VecDeque, time::Duration};

/// What becomes of a message to one token. Codes are in Expo's spelling.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Deliver,
    /// Delivered, but the `ok` ticket has no id.
    OkWithoutId,
    TicketError(&'static str),
    TicketErrorWithId(&'static str),
    /// An `ok` ticket, nothing on the phone, and this code in the receipt.
    ReceiptError(&'static str),
    /// Any request that holds the message is refused whole, with `VALIDATION_ERROR`.
    Invalid,
}

impl Behaviour {
    pub const DEAD_BY_TICKET: Self = Self::TicketError("DeviceNotRegistered");
    pub const DEAD_BY_RECEIPT: Self = Self::ReceiptError("DeviceNotRegistered");
}

/// What becomes of a whole request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The messages are delivered, and a proxy answers 504 in HTML.
    DeliverThen504,
    /// The same answer, with nothing delivered.
    GatewayTimeout,
    /// 503 in plain text.
    Unavailable,
    /// 500 with Expo's error body.
    InternalError,
    /// 429, with `Retry-After` if a wait is given.
    TooManyRequests(Option<Duration>),
    /// 400 `VALIDATION_ERROR`, whatever the request holds.
    BadRequest,
    /// 401 with Expo's error body.
    Unauthorized,
    /// 401 with an OAuth error body.
    InvalidToken,
    /// No answer ever, and nothing delivered.
    Hang,
    DeliverThenHang,
    /// The messages are delivered, and the last ticket is missing.
    WrongTicketCount,
}

impl Fault {
    pub(crate) fn delivers(self) -> bool {
        matches!(self, Self::DeliverThen504 | Self::DeliverThenHang | Self::WrongTicketCount)
    }
}

/// Steps to take in order, and what holds once they run out.
pub struct Script<T> {
    steps: VecDeque<T>,
    pub standing: Option<T>,
}

impl<T> Default for Script<T> {
    fn default() -> Self {
        Self { steps: VecDeque::new(), standing: None }
    }
}

impl<T: Copy> Script<T> {
    pub fn add(&mut self, count: usize, step: T) {
        self.steps.extend(std::iter::repeat_n(step, count));
    }

    pub fn peek(&self) -> Option<T> {
        self.steps.front().copied().or(self.standing)
    }

    pub fn take(&mut self) -> Option<T> {
        self.steps.pop_front().or(self.standing)
    }
}

#[derive(Default)]
pub(crate) struct Phone {
    pub project: Option<String>,
    pub behaviour: Script<Behaviour>,
    pub receipt_delay: Duration,
    pub attempts: u64,
}
