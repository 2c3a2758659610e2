//! The dummy credentials. No private key is kept in the source.

use std::sync::LazyLock;

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256};
use serde_json::{Value, json};

pub(crate) const TEAM_ID: &str = "TEAM123456";
pub(crate) const KEY_ID: &str = "KEY1234567";
pub(crate) const PROJECT_ID: &str = "tasan-fake";
pub(crate) const CLIENT_EMAIL: &str = "sender@tasan-fake.invalid";

static APPLE: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).expect("a key"));
static GOOGLE: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate_for(&PKCS_RSA_SHA256).expect("a key"));

pub(crate) fn apns_secret() -> String {
    json!({"team_id": TEAM_ID, "key_id": KEY_ID, "private_key": APPLE.serialize_pem()}).to_string()
}

pub(crate) fn fcm_secret(url: &str) -> String {
    let file = json!({
        "type": "service_account", "project_id": PROJECT_ID, "private_key_id": KEY_ID,
        "private_key": GOOGLE.serialize_pem(), "client_email": CLIENT_EMAIL, "token_uri": format!("{url}/token"),
    });
    file.to_string()
}

/// The claims of a token that the team's key has signed.
pub(crate) fn apple_claims(token: &str) -> Option<Value> {
    let (key_id, claims) = verified(token, &DecodingKey::from_ec_der(APPLE.public_key_raw()), Algorithm::ES256)?;
    (key_id? == KEY_ID && claims["iss"] == TEAM_ID).then_some(claims)
}

pub(crate) fn google_claims(token: &str) -> Option<Value> {
    let (key_id, claims) = verified(token, &DecodingKey::from_rsa_der(GOOGLE.public_key_raw()), Algorithm::RS256)?;
    (key_id.is_none_or(|id| id == KEY_ID) && claims["iss"] == CLIENT_EMAIL).then_some(claims)
}

/// Checks the signature alone, since the library would judge times by the system's clock.
fn verified(token: &str, key: &DecodingKey, algorithm: Algorithm) -> Option<(Option<String>, Value)> {
    let mut validation = Validation::new(algorithm);
    validation.required_spec_claims.clear();
    (validation.validate_exp, validation.validate_aud) = (false, false);
    jsonwebtoken::decode(token, key, &validation).ok().map(|data| (data.header.kid, data.claims))
}
