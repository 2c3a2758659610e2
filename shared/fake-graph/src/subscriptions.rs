//! Subscriptions, their handshake, and the delivery of notifications.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::{get, patch},
};
use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode, request::Parts};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{FakeGraph, FakeTeam, Operation, TENANT_ID, Tenant, calls::refusal, encryption, routes::page, team};

const LONGEST_LIFE: SignedDuration = SignedDuration::from_mins(4320);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const RETRY_FOR: SignedDuration = SignedDuration::from_hours(4);
const ITEMS_PER_POST: usize = 50;
const VALIDATION_TOKEN: &str = "Validation: Testing client application reachability for subscription Request-Id: 1+1";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    #[serde(default)]
    pub id: String,
    pub resource: String,
    pub change_type: String,
    pub notification_url: String,
    pub lifecycle_notification_url: Option<String>,
    pub expiration_date_time: Timestamp,
    /// Graph never shows it again.
    #[serde(skip_serializing)]
    pub client_state: String,
    #[serde(default)]
    pub include_resource_data: bool,
    pub encryption_certificate: Option<String>,
    pub encryption_certificate_id: Option<String>,
    /// The client id of whoever made it.
    #[serde(default)]
    pub application_id: String,
}

impl Subscription {
    /// Why Graph would not take it.
    fn flaw(&self) -> Option<&'static str> {
        let app = self.resource.strip_prefix("/appCatalogs/teamsApps/");
        let app = app.and_then(|rest| rest.strip_suffix("/installations?$filter=(scopeInfo/scope eq 'team')"));
        let has_key = self.encryption_certificate.as_deref().and_then(encryption::public_key).is_some()
            && self.encryption_certificate_id.as_ref().is_some_and(|id| (1..=128).contains(&id.len()));
        if app.is_none() && !["/teams", "/teams/getAllMembers"].contains(&self.resource.as_str()) {
            Some("The resource cannot be subscribed to.")
        } else if app.is_some() && !self.include_resource_data {
            Some("Installations are announced only with resource data.")
        } else if self.include_resource_data && !has_key {
            Some("Resource data needs a certificate and its id.")
        } else {
            None
        }
    }
}

#[derive(Clone)]
pub(crate) struct Notification {
    url: String,
    item: Value,
    /// Whom its validation token is for, if it needs one.
    audience: Option<String>,
    made: Timestamp,
}

impl Tenant {
    pub(crate) fn announce(&mut self, id: &str, before: Option<&FakeTeam>, after: Option<&FakeTeam>, now: Timestamp) {
        let mut items = Vec::new();
        let mut about_team = |change| items.push(("/teams".to_owned(), team::team_notification(id, change, ""), None));
        match (before, after) {
            (None, None) => {}
            (None, Some(_)) => about_team("created"),
            (Some(_), None) => about_team("deleted"),
            (Some(old), Some(new)) => {
                let shown = |team: &FakeTeam| (team.name.clone(), team.visibility.clone(), team.archived);
                if shown(old) != shown(new) || old.settings != new.settings {
                    about_team("updated");
                }
                if (old.owners, old.guests) != (new.owners, new.guests) {
                    let item =
                        team::item(&format!("teams('{id}')/members('m0')"), "aadUserConversationMember", "updated", "");
                    items.push(("/teams/getAllMembers".to_owned(), item, None));
                }
                for app in old.apps.symmetric_difference(&new.apps) {
                    let change = if new.apps.contains(app) { "created" } else { "deleted" };
                    let resource = format!("/appCatalogs/teamsApps/{app}/installations");
                    items.push((resource, team::app_notification(id, app, change, ""), Some((app, change))));
                }
            }
        }
        for (resource, mut item, installation) in items {
            for subscription in self.subscriptions.iter().filter(|subscription| now < subscription.expiration_date_time)
            {
                let wanted = subscription.change_type.split(',').any(|change| item["changeType"] == change);
                if wanted && subscription.resource.split('?').next() == Some(&resource) {
                    if let Some((app, change)) = installation {
                        item = encryption::encrypted_app_notification(id, app, change, subscription);
                    }
                    let audience = installation.map(|_| subscription.application_id.clone());
                    item["subscriptionId"] = json!(subscription.id);
                    item["subscriptionExpirationDateTime"] = json!(subscription.expiration_date_time);
                    item["clientState"] = json!(subscription.client_state);
                    let url = subscription.notification_url.clone();
                    self.outbox.push_back(Notification { url, item: item.clone(), audience, made: now });
                }
            }
        }
    }
}

impl FakeGraph {
    /// The subscriptions that have not lapsed.
    pub fn subscriptions(&self) -> Vec<Subscription> {
        let now = self.clock.now();
        self.tenant().subscriptions.iter().filter(|live| now < live.expiration_date_time).cloned().collect()
    }

    /// Ends every subscription without a word, as Graph may for Teams resources.
    pub fn drop_subscriptions(&self) {
        self.tenant().subscriptions.clear();
    }

    /// Sends a lifecycle item, such as `reauthorizationRequired`, for every subscription.
    pub fn announce_lifecycle(&self, event: &str) {
        for subscription in self.subscriptions() {
            let Some(url) = subscription.lifecycle_notification_url else { continue };
            let item = json!({
                "lifecycleEvent": event, "subscriptionId": subscription.id, "clientState": subscription.client_state,
                "subscriptionExpirationDateTime": subscription.expiration_date_time, "organizationId": TENANT_ID,
                "resource": "", "sequence": null, "encryptedContent": null
            });
            self.tenant().outbox.push_back(Notification { url, item, audience: None, made: self.clock.now() });
        }
        self.outbox_filled.notify_one();
    }

    /// Notifications that no subscriber has accepted yet.
    pub fn undelivered(&self) -> usize {
        self.tenant().outbox.len()
    }

    /// Delivers notifications for as long as it is polled, and repeats those that get no 2xx for four hours.
    pub async fn deliver(self) {
        loop {
            let batch: Vec<_> = self.tenant().outbox.iter().take(ITEMS_PER_POST).cloned().collect();
            if batch.is_empty() {
                self.outbox_filled.notified().await;
                continue;
            }
            let mut accepted: BTreeMap<&str, bool> = batch.iter().map(|sent| (sent.url.as_str(), false)).collect();
            let posts = accepted.iter_mut().map(async |(url, accepted)| {
                let own = || batch.iter().filter(|sent| sent.url == *url);
                let mut body = json!({"value": Vec::from_iter(own().map(|sent| &sent.item))});
                if let Some(audience) = own().find_map(|sent| sent.audience.as_ref()) {
                    let claims = encryption::validation_claims(audience, self.clock.now());
                    body["validationTokens"] = json!([encryption::validation_token(&claims)]);
                }
                let response = self.post(url, "application/json", body.to_string()).await;
                *accepted = response.is_some_and(|response| response.status().is_success());
            });
            futures::future::join_all(posts.collect::<Vec<_>>()).await;
            let (done, failed): (Vec<_>, Vec<_>) = batch.iter().partition(|sent| accepted[sent.url.as_str()]);
            {
                let (mut tenant, oldest) = (self.tenant(), self.clock.now() - RETRY_FOR);
                tenant.traffic.counters.notifications += done.len() as u64;
                tenant.outbox.drain(..batch.len());
                tenant.outbox.extend(failed.iter().filter(|sent| sent.made > oldest).map(|sent| (*sent).clone()));
            }
            if !failed.is_empty() {
                self.clock.sleep(RETRY_AFTER).await;
            }
        }
    }

    async fn post(&self, url: &str, content_type: &str, body: String) -> Option<http::Response<Bytes>> {
        let transport = self.tenant().transport.clone()?;
        let request = Request::post(url).header("content-type", content_type).body(body.into()).ok()?;
        transport.send(request, ANSWER_WITHIN).await.ok()
    }

    async fn shakes_hands(&self, url: &str) -> bool {
        let Ok(url) = url::Url::parse_with_params(url, [("validationToken", VALIDATION_TOKEN)]) else { return false };
        self.post(url.as_str(), "text/plain; charset=utf-8", String::new()).await.is_some_and(|response| {
            let plain =
                response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
            response.status() == StatusCode::OK && plain && response.body() == VALIDATION_TOKEN
        })
    }

    fn allows_end(&self, end: Timestamp) -> bool {
        (self.clock.now()..=self.clock.now() + LONGEST_LIFE).contains(&end)
    }
}

pub(crate) fn routes() -> Router<FakeGraph> {
    Router::new()
        .route("/v1.0/subscriptions", get(list).post(subscribe))
        .route("/v1.0/subscriptions/{id}", patch(renew).delete(unsubscribe))
}

/// Lapsed subscriptions are listed too, as users of Graph have seen.
async fn list(State(fake): State<FakeGraph>, request: Parts) -> Response {
    let work = async {
        let tenant = fake.tenant();
        page(&tenant.options, &request, tenant.subscriptions.iter().map(|listed| (listed.id.clone(), json!(listed))))
    };
    fake.serve(fake.call(Operation::ListSubscriptions, None, None), &request.headers, work).await
}

async fn subscribe(State(fake): State<FakeGraph>, headers: HeaderMap, Json(mut new): Json<Subscription>) -> Response {
    let call = fake.call(Operation::Subscribe, None, Some(new.resource.clone()));
    let work = async {
        let long_lived = new.expiration_date_time > fake.clock.now() + SignedDuration::from_hours(1);
        if !fake.allows_end(new.expiration_date_time) || new.client_state.len() > 128 {
            return refusal(400, "expirationDateTime or clientState is out of range.");
        }
        if let Some(flaw) = new.flaw() {
            return refusal(400, flaw);
        }
        if long_lived && new.lifecycle_notification_url.is_none() {
            return refusal(400, "lifecycleNotificationUrl is required beyond one hour.");
        }
        for url in [Some(&new.notification_url), new.lifecycle_notification_url.as_ref()].into_iter().flatten() {
            if !fake.shakes_hands(url).await {
                return refusal(400, "Subscription validation request failed.");
            }
        }
        let same = |old: &Subscription| old.resource == new.resource && old.change_type == new.change_type;
        if let Some(old) = fake.subscriptions().into_iter().find(same) {
            return refusal(409, &format!("Subscription Id {} already exists for the requested combination", old.id));
        }
        let mut tenant = fake.tenant();
        new.id = tenant.new_id();
        new.application_id = tenant.token(&headers).map(|token| token.client_id.clone()).unwrap_or_default();
        tenant.subscriptions.push(new.clone());
        (StatusCode::CREATED, Json(&new)).into_response()
    };
    fake.serve(call, &headers, work).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Renewal {
    expiration_date_time: Timestamp,
    encryption_certificate: Option<String>,
    encryption_certificate_id: Option<String>,
}

async fn renew(
    State(fake): State<FakeGraph>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Json(renewal): Json<Renewal>,
) -> Response {
    let work = async {
        let (mut tenant, now) = (fake.tenant(), fake.clock.now());
        match tenant.subscriptions.iter_mut().find(|old| old.id == id && now < old.expiration_date_time) {
            None => refusal(404, "The subscription was not found."),
            Some(_) if !fake.allows_end(renewal.expiration_date_time) => refusal(400, "That end is out of range."),
            Some(subscription) => {
                let mut renewed =
                    Subscription { expiration_date_time: renewal.expiration_date_time, ..subscription.clone() };
                if renewal.encryption_certificate.is_some() || renewal.encryption_certificate_id.is_some() {
                    renewed.encryption_certificate = renewal.encryption_certificate;
                    renewed.encryption_certificate_id = renewal.encryption_certificate_id;
                }
                if let Some(flaw) = renewed.flaw() {
                    return refusal(400, flaw);
                }
                *subscription = renewed;
                Json(&subscription).into_response()
            }
        }
    };
    fake.serve(fake.call(Operation::Renew, None, None), &headers, work).await
}

async fn unsubscribe(State(fake): State<FakeGraph>, Path(id): Path<String>, headers: HeaderMap) -> Response {
    let work = async {
        match fake.tenant().subscriptions.extract_if(.., |old| old.id == id).count() {
            0 => refusal(404, "The subscription was not found."),
            _ => StatusCode::NO_CONTENT.into_response(),
        }
    };
    fake.serve(fake.call(Operation::Unsubscribe, None, None), &headers, work).await
}

#[test]
fn only_graphs_own_resources_can_be_subscribed_to_and_installations_only_with_a_key() {
    let installations = "/appCatalogs/teamsApps/a.b/installations?$filter=(scopeInfo/scope eq 'team')";
    let cases = [
        ("/teams", false, true),
        ("/teams/getAllMembers", false, true),
        ("/teams/getAllApps", false, false),
        ("/teams", true, false),
        (installations, false, false),
        (installations, true, false),
    ];
    for (resource, has_data, is_taken) in cases {
        let subscription = json!({
            "resource": resource, "includeResourceData": has_data, "changeType": "created", "notificationUrl": "",
            "expirationDateTime": "2027-03-01T09:00:00Z", "clientState": "",
        });
        assert_eq!(Subscription::deserialize(subscription).unwrap().flaw().is_none(), is_taken, "{resource}");
    }
}
