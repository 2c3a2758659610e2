//! Graph's notification URLs. Before the answer comes one send to the queue, and nothing else but a rare read of keys.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    body::Bytes,
    extract::{State, rejection::BytesRejection},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::value::RawValue;
use subtle::ConstantTimeEq;
use tasan_graph::{EncryptedContent, TeamId};
use tasan_platform::{
    Secret,
    http::{Params, Problem, Segments, parse_json},
    random,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Teams,
    message::Message,
    metric,
    model::{Cause, Look, Notification, Reason, SyncOrder, UpkeepOrder},
    resource::{self, Subject},
};

/// Together these keep ten messages under SQS's limit for one send, and their journal under DynamoDB's for one item.
const ITEMS_PER_MESSAGE: usize = 50;
const MAX_RESOURCE_BYTES: usize = 300;
const MAX_WORD_BYTES: usize = 40;

/// The last segment of a notification URL. Each takes any kind of item.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Endpoint {
    Teams,
    Apps,
    Lifecycle,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct Handshake {
    /// Graph's test of a new subscription's URL, which is sent back as plain text.
    validation_token: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GraphNotifications {
    /// Read one by one, so that an odd item cannot cost the others.
    #[schema(value_type = Vec<Object>)]
    value: Vec<Box<RawValue>>,
    /// They come with encrypted items.
    validation_tokens: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    client_state: Option<String>,
    change_type: Option<String>,
    lifecycle_event: Option<String>,
    resource: Option<String>,
    subscription_id: Option<String>,
    encrypted_content: Option<EncryptedContent>,
}

/// What one POST asks for.
#[derive(Default)]
struct Sorted {
    by_team: BTreeMap<TeamId, Vec<Notification>>,
    upkeep: Option<UpkeepOrder>,
    sync: bool,
    rejected: usize,
    ignored: usize,
}

impl Sorted {
    /// `decrypted` is what its encrypted part is about.
    fn take(&mut self, item: Item, decrypted: Option<Subject>) {
        let (resource, is_decrypted) = (item.resource.unwrap_or_default(), decrypted.is_some());
        match (item.lifecycle_event.as_deref(), decrypted.unwrap_or_else(|| resource::subject(&resource))) {
            (Some(event @ ("reauthorizationRequired" | "subscriptionRemoved")), _) => {
                let subscription = shortened(&item.subscription_id.unwrap_or_default(), MAX_WORD_BYTES);
                self.upkeep.get_or_insert_default().renew.insert(subscription);
                self.sync |= event == "subscriptionRemoved";
            }
            (Some("missed"), _) | (None, Subject::SomeInstallation) => self.sync = true,
            (None, Subject::Team(team) | Subject::PartOf(team)) => {
                let notifications = self.by_team.entry(team).or_default();
                notifications.push(Notification {
                    // The number keeps the items of one POST in order in the journal.
                    id: format!("{:04x}{}", notifications.len(), random::token(9)),
                    change_type: shortened(&item.change_type.unwrap_or_default(), MAX_WORD_BYTES).to_lowercase(),
                    resource: shortened(&resource, MAX_RESOURCE_BYTES),
                    decrypted: is_decrypted,
                });
            }
            (Some(_), _) | (None, Subject::Other) => self.ignored += 1,
        }
    }

    fn into_messages(self, at: Timestamp) -> Vec<Message> {
        let mut messages = Vec::new();
        for (team, notifications) in self.by_team {
            let look =
                |some: &[_]| Message::Team(Look { team: team.clone(), at, cause: Cause::Notified(some.to_vec()) });
            messages.extend(notifications.chunks(ITEMS_PER_MESSAGE).map(look));
        }
        messages.extend(self.upkeep.map(Message::Upkeep));
        messages.extend(self.sync.then_some(Message::Sync(SyncOrder::Start {
            reason: Reason::Notification,
            at,
            by: None,
        })));
        messages
    }
}

/// Also drops control characters, which JSON would make six times as long.
fn shortened(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].replace(char::is_control, "")
}

/// Take notifications from Microsoft Graph
#[utoipa::path(
    post, path = "/webhooks/{endpoint}", tag = "teams", security(()),
    params(("endpoint" = inline(Endpoint), Path), Handshake),
    request_body = Option<GraphNotifications>,
    responses(
        (status = 200, description = "The handshake's token", body = String, content_type = "text/plain"),
        (status = 202, description = "Every authentic item is stored"),
    ),
)]
async fn receive_notifications(
    State(teams): State<Arc<Teams>>,
    endpoint: Result<Segments<Endpoint>, Problem>,
    Params(handshake): Params<Handshake>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Problem> {
    endpoint.map_err(|_| Problem::not_found("there is no such route"))?;
    if let Some(token) = handshake.validation_token {
        return Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], token).into_response());
    }
    let body = body.map_err(|rejection| Problem::new(rejection.status(), format!("body: {rejection}")))?;
    let notifications: GraphNotifications = parse_json(&body)?;
    let client_state = teams.platform.secrets.get(Secret::ClientState).await?;
    let client_state = client_state.ok_or_else(|| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "no clientState is configured to check against")
    })?;

    let sorted = teams.sort(notifications, &client_state).await?;
    teams.platform.metrics.count(metric::REJECTED, sorted.rejected);
    teams.platform.metrics.count(metric::IGNORED, sorted.ignored);
    teams.enqueue(sorted.into_messages(teams.now())).await?;
    Ok(StatusCode::ACCEPTED.into_response())
}

impl Teams {
    async fn sort(&self, post: GraphNotifications, client_state: &SecretString) -> Result<Sorted, Problem> {
        let mut items: Vec<Item> = post.value.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
        let secret = client_state.expose_secret().as_bytes();
        items.retain(|item| item.client_state.as_ref().is_some_and(|given| given.as_bytes().ct_eq(secret).into()));
        if items.iter().any(|item| item.encrypted_content.is_some()) {
            match post.validation_tokens.filter(|tokens| !tokens.is_empty()) {
                Some(tokens) if self.accepts_all(&tokens).await? => {}
                // One bad token taints the whole POST.
                Some(_) => items.clear(),
                None => items.retain(|item| item.encrypted_content.is_none()),
            }
        }
        let mut sorted = Sorted { rejected: post.value.len() - items.len(), ..Sorted::default() };
        for item in items {
            // What is not signed, or is for a key that is gone, is not opened. Its team is guessed, or a sync finds it.
            let signed = item.encrypted_content.as_ref().filter(|content| content.data_signature.is_some());
            let key = match signed {
                Some(content) => self.decryption_key(&content.encryption_certificate_id, client_state).await?,
                None => None,
            };
            match key.zip(signed).map(|(key, content)| key.decrypt(content)).transpose() {
                Ok(resource) => sorted.take(item, resource.as_ref().and_then(resource::decrypted_subject)),
                Err(_) => sorted.rejected += 1,
            }
        }
        Ok(sorted)
    }

    async fn accepts_all(&self, tokens: &[String]) -> Result<bool, Problem> {
        for token in tokens {
            // Graph sends the notification again.
            let undecided = |error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("validationTokens: {error}"));
            if !self.validator.accepts(token).await.map_err(undecided)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The routes of the `teams-receive` function.
    pub fn receive_routes(&self) -> OpenApiRouter {
        OpenApiRouter::new().routes(routes!(receive_notifications)).with_state(Arc::new(self.clone()))
    }
}
