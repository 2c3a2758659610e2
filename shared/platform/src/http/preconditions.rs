use std::convert::Infallible;

use axum::{
    Json,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use super::Problem;
use crate::{digest, format};

/// Made from the content, so that saving the same thing again keeps it.
fn etag_of<T: Serialize>(resource: &T) -> String {
    format!("\"{}\"", digest::of(&[&format::encode(resource)]))
}

/// A JSON reply with its `ETag`.
pub struct Tagged<T>(pub T);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(header::ETAG, etag_of(&self.0))], Json(self.0)).into_response()
    }
}

/// `If-Match` and `If-None-Match` of a write.
#[derive(Default)]
pub struct Preconditions {
    if_match: Option<String>,
    if_none_match: Option<String>,
}

impl Preconditions {
    /// `current` is what a `GET` would return in [`Tagged`].
    pub fn check<T: Serialize>(&self, current: Option<&T>) -> Result<(), Problem> {
        self.check_etag(current.map(etag_of))
    }

    /// For a resource that makes its own `ETag`.
    pub fn check_etag(&self, current: Option<String>) -> Result<(), Problem> {
        let names_current = |list: &String| {
            let Some(etag) = &current else { return false };
            list.split(',').map(str::trim).any(|named| named == "*" || named == etag)
        };
        let failure = if self.if_match.as_ref().is_some_and(|list| !names_current(list)) {
            "If-Match: it has changed or gone since you read it"
        } else if self.if_none_match.as_ref().is_some_and(names_current) {
            "If-None-Match: it exists already"
        } else {
            return Ok(());
        };
        Err(Problem::new(StatusCode::PRECONDITION_FAILED, failure))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Preconditions {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let text = |name| parts.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        Ok(Self { if_match: text(header::IF_MATCH), if_none_match: text(header::IF_NONE_MATCH) })
    }
}
