//! One signed request to an endpoint.

use std::{fmt, time::Duration};

use bytes::Bytes;
use http::{Request, StatusCode, header};
use tasan_platform::TransportError;

use crate::{
    Events, card,
    condition::Room,
    endpoint::{Endpoint, Format},
    event::Payload,
};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);

/// Holds nothing that the endpoint wrote, so it is safe to log and to show.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Failure {
    Refused { status: StatusCode, retry_after: Duration },
    NoAnswer(TransportError),
    TooManyCards,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused { status, .. } if status.is_redirection() => {
                write!(formatter, "it answered {}, and redirects are not followed", status.as_u16())
            }
            Self::Refused { status, .. } => write!(formatter, "it answered {}", status.as_u16()),
            Self::NoAnswer(error) => error.fmt(formatter),
            Self::TooManyCards => formatter.write_str("the channel has had its cards for this hour"),
        }
    }
}

impl Events {
    pub(crate) async fn post(&self, endpoint: &Endpoint, id: &str, event: &Payload, room: Room) -> Result<(), Failure> {
        let body = match endpoint.format {
            Format::Json => serde_json::to_string(event).expect("an event is JSON"),
            Format::Teams => card::of(event, room == Room::Last).to_string(),
        };
        let now = self.now();
        let request = Request::post(&endpoint.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("tasan/", env!("CARGO_PKG_VERSION")))
            .header("webhook-id", id)
            .header("webhook-timestamp", now.as_second())
            .header("webhook-signature", endpoint.secrets.sign(id, now, &body))
            .body(Bytes::from(body))
            .map_err(|_| Failure::NoAnswer(TransportError::NotSent))?;
        let answer = self.platform.transport.send(request, TIMEOUT).await.map_err(Failure::NoAnswer)?;
        if answer.status().is_success() {
            return Ok(());
        }
        let seconds = answer.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure::Refused { status: answer.status(), retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
    }
}
