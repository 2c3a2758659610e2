//! The secret for APNs, and the provider tokens that are signed with it.

use http::HeaderValue;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use crate::{Code, jwt::SigningKey, wire};

pub(crate) struct Key {
    team_id: String,
    key_id: String,
    signing: SigningKey,
}

impl Key {
    /// The error quotes nothing of the secret.
    pub fn parse(secret: &SecretString) -> Result<Self, &'static str> {
        #[derive(Deserialize)]
        struct Form {
            team_id: String,
            key_id: String,
            private_key: SecretString,
        }
        let Form { team_id, key_id, private_key } = serde_json::from_str(secret.expose_secret())
            .map_err(|_| "it must be JSON with team_id, key_id and private_key")?;
        let signing = SigningKey::es256(&private_key).ok_or("private_key must be the text of the .p8 file")?;
        Ok(Self { team_id, key_id, signing })
    }

    pub fn authorization(&self, now: Timestamp) -> Result<HeaderValue, Code> {
        let token = self.signing.sign(Some(&self.key_id), &json!({"iss": self.team_id, "iat": now.as_second()}))?;
        wire::unindexed(&format!("bearer {token}")).ok_or(Code::CredentialsRefused)
    }
}
