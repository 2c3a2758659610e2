//! Secrets, cached per process and read again every minute so that a rotation needs no deploy.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_sdk_secretsmanager::operation::get_secret_value::GetSecretValueError;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::{Clock, Error, Result};

const CACHE_LIFE: Duration = Duration::from_secs(60);
/// Secrets Manager cannot hold an empty value, so the template fills an optional secret with this.
pub const UNSET: &str = "unset";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    ApiKeys,
    ExpoAccessToken,
    ApnsKey,
    FcmServiceAccount,
    ClientState,
    GraphClientSecret,
}

impl Secret {
    pub const ALL: [Self; 6] = [
        Self::ApiKeys,
        Self::ExpoAccessToken,
        Self::ApnsKey,
        Self::FcmServiceAccount,
        Self::ClientState,
        Self::GraphClientSecret,
    ];

    /// The environment variable that holds the secret's ARN.
    pub fn variable(self) -> &'static str {
        match self {
            Self::ApiKeys => "TASAN_API_KEYS_SECRET",
            Self::ExpoAccessToken => "TASAN_EXPO_TOKEN_SECRET",
            Self::ApnsKey => "TASAN_APNS_KEY_SECRET",
            Self::FcmServiceAccount => "TASAN_FCM_ACCOUNT_SECRET",
            Self::ClientState => "TASAN_CLIENT_STATE_SECRET",
            Self::GraphClientSecret => "TASAN_GRAPH_SECRET",
        }
    }
}

#[async_trait]
pub trait Vault: Send + Sync {
    async fn read(&self, secret: Secret) -> Result<Option<SecretString>>;
}

#[async_trait]
impl Vault for BTreeMap<Secret, SecretString> {
    async fn read(&self, secret: Secret) -> Result<Option<SecretString>> {
        Ok(self.get(&secret).cloned())
    }
}

pub struct SecretsManager {
    pub client: aws_sdk_secretsmanager::Client,
    pub arns: BTreeMap<Secret, String>,
}

#[async_trait]
impl Vault for SecretsManager {
    async fn read(&self, secret: Secret) -> Result<Option<SecretString>> {
        let Some(arn) = self.arns.get(&secret) else { return Ok(None) };
        match self.client.get_secret_value().secret_id(arn).send().await {
            Ok(reply) => Ok(reply.secret_string().map(|value| value.trim().into())),
            Err(error) if error.as_service_error().is_some_and(is_deleted) => {
                tracing::error!(?secret, "a secret has been deleted");
                Ok(None)
            }
            Err(error) => Err(Error::aws("GetSecretValue", &error)),
        }
    }
}

/// Taken for an outage, a deletion would leave the last value in use. During its recovery window, a deleted secret is
/// an "invalid request".
fn is_deleted(error: &GetSecretValueError) -> bool {
    error.is_resource_not_found_exception() || error.is_invalid_request_exception()
}

type Cache = BTreeMap<Secret, (Timestamp, Option<SecretString>)>;

#[derive(Clone)]
pub struct Secrets {
    clock: Clock,
    vault: Arc<dyn Vault>,
    cache: Arc<Mutex<Cache>>,
}

impl Secrets {
    pub fn new(clock: Clock, vault: Arc<dyn Vault>) -> Self {
        Self { clock, vault, cache: Arc::default() }
    }

    /// `None` if the secret is not configured. While the vault is down, the last value stays in use.
    pub async fn get(&self, secret: Secret) -> Result<Option<SecretString>> {
        let mut cache = self.cache.lock().await;
        let now = self.clock.now();
        let value = match cache.get(&secret) {
            Some((until, value)) if now < *until => return Ok(value.clone()),
            last => match self.vault.read(secret).await {
                Ok(value) => value.filter(|value| !["", UNSET].contains(&value.expose_secret())),
                Err(error) => {
                    tracing::warn!(%error, ?secret, "cannot read a secret");
                    last.ok_or(error)?.1.clone()
                }
            },
        };
        cache.insert(secret, (now + CACHE_LIFE, value.clone()));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_secretsmanager::config::{BehaviorVersion, Credentials, Region, retry::RetryConfig};
    use axum::{Json, Router, http::StatusCode};
    use serde_json::{Value, json};
    use tokio::net::TcpListener;

    use super::*;

    /// What the real client makes of this answer, or `None` for an error.
    async fn read(status: u16, answer: Value) -> Option<Option<String>> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = aws_sdk_secretsmanager::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static("us-east-1"))
            .credentials_provider(Credentials::new("dummy", "dummy", None, None, "test"))
            .retry_config(RetryConfig::disabled())
            .endpoint_url(format!("http://{}", listener.local_addr().unwrap()));
        let service = Router::new().fallback(async move || (StatusCode::from_u16(status).unwrap(), Json(answer)));
        tokio::spawn(axum::serve(listener, service).into_future());
        let client = aws_sdk_secretsmanager::Client::from_conf(config.build());
        let vault = SecretsManager { client, arns: [(Secret::ApiKeys, "keys".into())].into() };
        Some(vault.read(Secret::ApiKeys).await.ok()?.map(|value| value.expose_secret().into()))
    }

    #[tokio::test]
    async fn a_deleted_secret_is_absent_and_not_an_outage() {
        assert_eq!(read(200, json!({"SecretString": "value\n"})).await, Some(Some("value".into())));
        for deleted in ["ResourceNotFoundException", "InvalidRequestException"] {
            assert_eq!(read(400, json!({"__type": deleted})).await, Some(None), "{deleted}");
        }
        for (status, passing) in [(400, "ThrottlingException"), (500, "InternalServiceError")] {
            assert_eq!(read(status, json!({"__type": passing})).await, None, "{passing}");
        }
    }
}
