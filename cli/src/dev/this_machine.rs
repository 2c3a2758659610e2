//! The routes under `/dev` take no key, so a tunnel to the port, or a web page, must not reach them.

use axum::{
    extract::Request,
    http::{HeaderValue, StatusCode, Uri, header},
    middleware::Next,
    response::Response,
};
use tasan_platform::http::Problem;

const OWN_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const SIGNS_OF_A_PROXY: [&str; 5] = ["forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip"];

fn is_own(host_or_origin: &HeaderValue) -> bool {
    let is_listed = |host: &str| OWN_NAMES.iter().any(|name| name.eq_ignore_ascii_case(host));
    Uri::try_from(host_or_origin.as_bytes()).is_ok_and(|uri| uri.host().is_some_and(is_listed))
}

pub async fn refuse_others(request: Request, next: Next) -> Result<Response, Problem> {
    let headers = request.headers();
    // HTTP/2 has the host in the URI.
    let in_uri = request.uri().host().and_then(|host| HeaderValue::from_str(host).ok());
    let is_local = headers.get(header::HOST).or(in_uri.as_ref()).is_some_and(is_own)
        && headers.get(header::ORIGIN).is_none_or(is_own)
        && !headers.keys().any(|name| SIGNS_OF_A_PROXY.iter().any(|sign| name.as_str().starts_with(sign)));
    if request.uri().path().starts_with("/dev/") && !is_local {
        return Err(Problem::new(StatusCode::FORBIDDEN, "/dev takes no key, so it serves only this machine"));
    }
    Ok(next.run(request).await)
}
