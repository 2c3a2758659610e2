//! Google's token service, for a service account.

use axum::{
    Form, Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{FakePush, keys};

const LIFE_SECONDS: i64 = 3600;
const ALLOWED_SKEW_SECONDS: i64 = 300;
const SCOPES: [&str; 2] =
    ["https://www.googleapis.com/auth/firebase.messaging", "https://www.googleapis.com/auth/cloud-platform"];

#[derive(Deserialize)]
struct Login {
    grant_type: String,
    assertion: String,
}

pub(crate) fn router() -> Router<FakePush> {
    Router::new().route("/token", post(token))
}

pub(crate) fn is_valid(fake: &FakePush, access_token: &str) -> bool {
    fake.service().logins.get(access_token).is_some_and(|issued| fake.clock.now().as_second() - issued < LIFE_SECONDS)
}

async fn token(State(fake): State<FakePush>, Form(login): Form<Login>) -> Response {
    let refusal = |status, error| (status, Json(json!({ "error": error }))).into_response();
    let now = fake.clock.now().as_second();
    if let Some(status) = fake.service().login_status {
        return refusal(StatusCode::from_u16(status).expect("a status"), "invalid_grant");
    }
    if login.grant_type != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
        return refusal(StatusCode::BAD_REQUEST, "unsupported_grant_type");
    }
    if !keys::google_claims(&login.assertion).is_some_and(|claims| is_acceptable(&claims, now)) {
        return refusal(StatusCode::BAD_REQUEST, "invalid_grant");
    }
    let mut service = fake.service();
    // About as long as a real one, since every request carries it.
    let token = format!("ya29.{}.{}", service.counts.logins, "Fake-Access_Token".repeat(60));
    service.note_login(&token, now);
    Json(json!({"access_token": token, "expires_in": LIFE_SECONDS - 1, "token_type": "Bearer"})).into_response()
}

fn is_acceptable(claims: &Value, now: i64) -> bool {
    let Some((issued, expires)) = claims["iat"].as_i64().zip(claims["exp"].as_i64()) else { return false };
    issued <= now + ALLOWED_SKEW_SECONDS
        && now < expires
        && expires - issued <= LIFE_SECONDS
        && claims["aud"].as_str().is_some_and(|audience| audience.ends_with("/token"))
        && claims["scope"].as_str().is_some_and(|scopes| scopes.split(' ').any(|scope| SCOPES.contains(&scope)))
}
