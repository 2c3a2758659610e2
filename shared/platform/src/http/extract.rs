//! Extractors whose refusals are problem documents that name the field.

use std::fmt::Display;

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{Method, StatusCode, request::Parts},
};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::Problem;

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// What a refusal calls the JSON as a whole. `body` is a field of a push.
pub const WHOLE_BODY: &str = "request";

/// A JSON body. An empty one reads as `{}` in a `POST`; elsewhere that would reset what is stored.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let may_be_empty = request.method() == Method::POST;
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, format!("{WHOLE_BODY}: larger than the limit of 1 MiB"))
            }
            _ => Problem::invalid(WHOLE_BODY, "it could not be read"),
        })?;
        // serde would also fill a struct from an array, by position.
        if bytes.trim_ascii_start().starts_with(b"[") || (bytes.is_empty() && !may_be_empty) {
            return Err(Problem::invalid(WHOLE_BODY, "expected a JSON object"));
        }
        parse_json(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self)
    }
}

pub fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| at_its_field(WHOLE_BODY, &error))?;
    reader.end().map_err(|error| Problem::invalid(WHOLE_BODY, error))?;
    Ok(value)
}

fn at_its_field<E: Display>(whole: &str, error: &serde_path_to_error::Error<E>) -> Problem {
    let path = error.path().to_string();
    let cause = error.inner().to_string();
    match path.as_str() {
        "." | "?" => Problem::invalid(whole, cause),
        field => Problem::invalid(field, cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause)),
    }
}

/// The query string. Give `T` `deny_unknown_fields`.
pub struct Params<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let read = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        read.map(Self).map_err(|error| at_its_field("query", &error))
    }
}

/// The variable segments of the path.
pub struct Segments<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(segments)) => Ok(Self(segments)),
            Err(rejection) => Err(Problem::invalid("path", rejection.body_text().trim_start_matches("Invalid URL: "))),
        }
    }
}
