//! The secret for FCM, and the access tokens that Google gives for it.

use std::time::Duration;

use http::{HeaderValue, Request, header::CONTENT_TYPE};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tasan_base::Transport;

use crate::{Code, is_confidential, jwt::SigningKey, wire};

const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_LIFE_SECONDS: i64 = 3600;

pub(crate) struct Account {
    pub project_id: String,
    client_email: String,
    key_id: Option<String>,
    token_uri: String,
    signing: SigningKey,
}

pub(super) struct Grant {
    pub authorization: HeaderValue,
    pub life: SignedDuration,
}

impl Account {
    /// The error quotes nothing of the secret.
    pub fn parse(secret: &SecretString) -> Result<Self, &'static str> {
        #[derive(Deserialize)]
        struct Form {
            project_id: String,
            client_email: String,
            private_key_id: Option<String>,
            private_key: SecretString,
            token_uri: String,
        }
        let Form { project_id, client_email, private_key_id, private_key, token_uri } =
            serde_json::from_str(secret.expose_secret()).map_err(
                |_| "it must be a service account's JSON key file, with project_id, client_email, private_key and token_uri",
            )?;
        if project_id.is_empty() || !project_id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:".contains(&it)) {
            return Err("project_id is not the id of a project");
        }
        if !is_confidential(&token_uri) {
            return Err("token_uri must start with https://");
        }
        let signing = SigningKey::rs256(&private_key).ok_or("private_key is not an RSA key in PEM")?;
        Ok(Self { project_id, client_email, key_id: private_key_id, token_uri, signing })
    }

    pub(super) async fn grant(&self, transport: &dyn Transport, now: Timestamp) -> Result<Grant, Code> {
        #[derive(Deserialize)]
        struct Answer {
            access_token: SecretString,
            expires_in: Option<i64>,
        }
        let claims = json!({
            "iss": self.client_email, "aud": self.token_uri, "scope": SCOPE,
            "iat": now.as_second(), "exp": now.as_second() + LONGEST_LIFE_SECONDS,
        });
        let assertion = self.signing.sign(self.key_id.as_deref(), &claims)?;
        let form = serde_urlencoded::to_string([("grant_type", GRANT_TYPE), ("assertion", &assertion)]);
        let request = Request::post(&self.token_uri).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let request = request.body(form.expect("both fields are text").into()).map_err(|_| Code::CredentialsRefused)?;
        let response = transport.send(request, TIMEOUT).await.map_err(|_| Code::Unavailable)?;
        let answer: Answer = match response.status().as_u16() {
            200 => serde_json::from_slice(response.body()).map_err(|_| Code::Unavailable)?,
            400 | 401 | 403 => return Err(Code::CredentialsRefused),
            _ => return Err(Code::Unavailable),
        };
        let seconds = answer.expires_in.unwrap_or(LONGEST_LIFE_SECONDS).clamp(0, LONGEST_LIFE_SECONDS);
        Ok(Grant {
            authorization: wire::bearer(answer.access_token.expose_secret())?,
            life: SignedDuration::from_secs(seconds),
        })
    }
}
