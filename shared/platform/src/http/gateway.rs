//! The path of a request from API Gateway, which has decoded it. Read as a URL again, `a#b` would become `a`.

use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Problem;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The path as the caller wrote it, or a refusal if it may have been another.
pub(crate) fn encoded_path(event: &ApiGatewayV2httpRequest) -> Result<String, Problem> {
    let path = event.raw_path.as_deref().unwrap_or_default();
    if !path.starts_with('/') || path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Problem::invalid("path", "an id cannot be `.` or `..`"));
    }
    // The gateway may cut the path at a character of an id, and leave that character in one of its other copies.
    let mut copies = event.path_parameters.values().chain(&event.request_context.http.path);
    let was_cut = copies.any(|copy| {
        let copy = copy.to_ascii_uppercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| copy.contains(sign));
        has(&["?", "%3F", "%2F"]) || (has(&["#", "%23"]) && !path.contains('#'))
    });
    if was_cut || path.contains(['?', '%', '\\']) {
        return Err(Problem::invalid("path", "an id cannot hold any of / \\ ? %, and is percent-encoded only once"));
    }
    Ok(utf8_percent_encode(path, ESCAPED).to_string())
}
