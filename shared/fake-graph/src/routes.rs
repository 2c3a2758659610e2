//! The token service and Graph's team routes.

use std::collections::BTreeMap;

use axum::{
    Form, Json, Router,
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode, request::Parts};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    FakeGraph, FakeTeam, Operation, Options,
    calls::{Circular, refusal},
    encryption,
    permissions::{CONSENT, Token},
    subscriptions, team,
};

const TOKEN_LIFE: i64 = 3599;

type Fake = State<FakeGraph>;

pub(crate) fn router(fake: FakeGraph) -> Router {
    Router::new()
        .route("/{tenant}/oauth2/v2.0/token", post(token))
        .route("/common/discovery/v2.0/keys", get(signing_keys))
        .route("/v1.0/appCatalogs/teamsApps", get(read_catalog))
        .route("/v1.0/teams", get(list_teams))
        .route("/v1.0/teams/{team}", get(read_team).patch(patch_team))
        .route("/v1.0/teams/{team}/members", get(list_members))
        .route("/v1.0/teams/{team}/installedApps", get(list_apps).post(install))
        .route("/v1.0/teams/{team}/installedApps/{installation}", delete(uninstall))
        .merge(subscriptions::routes())
        .with_state(fake)
}

async fn token(State(fake): Fake, headers: HeaderMap, Form(form): Form<BTreeMap<String, String>>) -> Response {
    let work = async {
        let field = |name| form.get(name).map_or("", String::as_str);
        let named = !field("client_id").is_empty() && !field("client_secret").is_empty();
        if !named || field("grant_type") != "client_credentials" || !field("scope").ends_with("/.default") {
            let body =
                json!({"error": "invalid_request", "error_description": "AADSTS900144: A parameter is missing."});
            return (StatusCode::BAD_REQUEST, Json(body)).into_response();
        }
        let mut tenant = fake.tenant();
        let claims = json!({"uti": tenant.new_id(), "roles": tenant.options.permissions});
        let token = format!("e30.{}.fake", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let (client_id, permissions) = (field("client_id").to_owned(), tenant.options.permissions.clone());
        let ends = fake.clock.now() + SignedDuration::from_secs(TOKEN_LIFE);
        tenant.tokens.insert(token.clone(), Token { client_id, permissions, ends });
        Json(json!({"token_type": "Bearer", "expires_in": TOKEN_LIFE, "access_token": token})).into_response()
    };
    fake.serve(fake.call(Operation::Token, None, None), &headers, work).await
}

async fn signing_keys(State(fake): Fake, headers: HeaderMap) -> Response {
    let work = async { Json(encryption::signing_keys()).into_response() };
    fake.serve(fake.call(Operation::SigningKeys, None, None), &headers, work).await
}

/// What an app asks for, as its definition shows it and as an install must repeat it.
fn permissions_asked(options: &Options, app: &str) -> Vec<Value> {
    let asked = options.consent.get(app).into_iter().flatten();
    asked.map(|name| json!({"permissionValue": name, "permissionType": "application"})).collect()
}

async fn read_catalog(State(fake): Fake, request: Parts) -> Response {
    let work = async {
        let filter = parameter(&request, "$filter").unwrap_or_default();
        let Some(app) = filter.strip_prefix("id eq '").and_then(|rest| rest.strip_suffix('\'')) else {
            return refusal(400, "Only a filter by id is served here.");
        };
        let mut entry = json!({"id": app});
        if parameter(&request, "$expand").is_some_and(|expand| expand.contains("authorization")) {
            let set = json!({"resourceSpecificPermissions": permissions_asked(&fake.tenant().options, app)});
            let version = json!({"publishingState": "published", "authorization": {"requiredPermissionSet": set}});
            entry["appDefinitions"] = json!([version]);
        }
        Json(json!({"value": [entry]})).into_response()
    };
    fake.serve(fake.call(Operation::ReadCatalog, None, None), &request.headers, work).await
}

fn parameter(request: &Parts, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// One page of `items`, which come with the key that they are sorted by.
pub(crate) fn page(options: &Options, request: &Parts, items: impl Iterator<Item = (String, Value)>) -> Response {
    let top = parameter(request, "$top").and_then(|top| top.parse().ok()).unwrap_or(usize::MAX);
    let after = parameter(request, "$skiptoken").unwrap_or_default();
    let mut rest = items.skip_while(|(key, _)| *key <= after).peekable();
    let (keys, value): (Vec<_>, Vec<_>) = rest.by_ref().take(options.page_size.min(top)).unzip();
    let mut body = json!({"value": value});
    let more = keys.last().filter(|_| rest.peek().is_some());
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    let kept = ["$top", "$expand"].into_iter().filter_map(|name| Some((name, parameter(request, name)?)));
    let query = query.extend_pairs(kept).extend_pairs(more.map(|last| ("$skiptoken", last))).finish();
    let base = options.link_base.clone().unwrap_or_else(|| origin(request));
    let unlinked = more.is_none().then(|| body.clone());
    body["@odata.nextLink"] = json!(format!("{base}{}?{query}", request.uri.path()));
    match unlinked {
        Some(last_page) => (axum::Extension(Circular(body)), Json(last_page)).into_response(),
        None => Json(body).into_response(),
    }
}

/// The address that the caller used, with any prefix under which the router is nested.
fn origin(request: &Parts) -> String {
    let uri = request.extensions.get::<axum::extract::OriginalUri>().map_or(&request.uri, |original| &original.0);
    let header = request.headers.get("host").and_then(|host| host.to_str().ok());
    let host = uri.authority().map(|authority| authority.as_str()).or(header).unwrap_or_default();
    let prefix = uri.path().strip_suffix(request.uri.path()).unwrap_or_default();
    format!("{}://{host}{prefix}", uri.scheme_str().unwrap_or("http"))
}

async fn list_teams(State(fake): Fake, request: Parts) -> Response {
    let work = async {
        let tenant = fake.tenant();
        let rest = tenant.teams.range(parameter(&request, "$skiptoken").unwrap_or_default()..);
        page(
            &tenant.options,
            &request,
            rest.map(|(id, team)| (id.clone(), json!({"id": id, "displayName": team.name}))),
        )
    };
    fake.serve(fake.call(Operation::ListTeams, None, None), &request.headers, work).await
}

fn no_team() -> Response {
    refusal(404, "No team found with this group id.")
}

fn archived() -> Response {
    refusal(403, "The team is archived.")
}

impl FakeGraph {
    async fn read(
        &self,
        operation: Operation,
        id: &str,
        request: &Parts,
        answer: impl FnOnce(&Options, &FakeTeam) -> Response,
    ) -> Response {
        let work = async {
            let tenant = self.tenant();
            tenant
                .shown(&id.to_lowercase(), self.clock.now())
                .map_or_else(no_team, |team| answer(&tenant.options, team))
        };
        self.serve(self.call(operation, Some(id), None), &request.headers, work).await
    }

    async fn write(
        &self,
        operation: Operation,
        (id, subject): (&str, &str),
        headers: &HeaderMap,
        change: impl FnOnce(&mut FakeTeam) -> Response,
    ) -> Response {
        let work = async {
            let (mut tenant, id, now) = (self.tenant(), id.to_lowercase(), self.clock.now());
            let Some(before) = tenant.teams.get(&id).cloned() else { return no_team() };
            let mut team = before.clone();
            let response = if team.archived { archived() } else { change(&mut team) };
            if !tenant.options.lag.is_zero() {
                let until = now + tenant.options.lag;
                let earlier = tenant.lagging.entry(id.clone()).or_default();
                earlier.retain(|(until, _)| now < *until);
                earlier.push((until, before));
            }
            self.replace(&mut tenant, &id, Some(team), true);
            response
        };
        self.serve(self.call(operation, Some(id), Some(subject.to_owned())), headers, work).await
    }
}

async fn read_team(State(fake): Fake, Path(id): Path<String>, request: Parts) -> Response {
    fake.read(Operation::ReadTeam, &id, &request, |_, team| Json(team.resource(&id)).into_response()).await
}

async fn list_members(State(fake): Fake, Path(id): Path<String>, request: Parts) -> Response {
    let answer = |options: &Options, team: &FakeTeam| {
        page(options, &request, team.members().enumerate().map(|(place, member)| (format!("{place:06}"), member)))
    };
    fake.read(Operation::ListMembers, &id, &request, answer).await
}

async fn list_apps(State(fake): Fake, Path(id): Path<String>, request: Parts) -> Response {
    let expanded = parameter(&request, "$expand").is_some();
    let answer = |options: &Options, team: &FakeTeam| match team.archived {
        true => archived(),
        false => {
            let entry = |app| team::installation(options.installation_id(&id, app), app, expanded);
            page(options, &request, team.apps.iter().map(|app| (app.clone(), entry(app))))
        }
    };
    fake.read(Operation::ListApps, &id, &request, answer).await
}

async fn patch_team(
    State(fake): Fake,
    Path(id): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let change = |team: &mut FakeTeam| match team.patch(&body) {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(cause) => refusal(400, &cause),
    };
    fake.write(Operation::PatchTeam, (&id, &body.to_string()), &headers, change).await
}

async fn install(State(fake): Fake, Path(id): Path<String>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let bound = body["teamsApp@odata.bind"].as_str().and_then(|url| url.split_once("/v1.0/appCatalogs/teamsApps/"));
    let app = bound.map_or("", |(_, app)| app);
    let asked = permissions_asked(&fake.tenant().options, app);
    let given = body["consentedPermissionSet"]["resourceSpecificPermissions"].as_array().cloned().unwrap_or_default();
    let may_consent = fake.tenant().token(&headers).is_some_and(|token| token.has(CONSENT));
    let change = |team: &mut FakeTeam| {
        if app.is_empty() {
            refusal(400, "teamsApp@odata.bind names no app.")
        } else if given.len() != asked.len() || asked.iter().any(|permission| !given.contains(permission)) {
            let error = json!({"code": "ResourceSpecificPermissionsMismatch", "message": "The permissions differ."});
            (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response()
        } else if !given.is_empty() && !may_consent {
            refusal(403, "The caller may not consent.")
        } else if team.owners == 0 {
            refusal(502, "Failed to execute backend request.")
        } else if team.apps.insert(app.to_owned()) {
            StatusCode::OK.into_response()
        } else {
            refusal(409, "The app is already installed.")
        }
    };
    fake.write(Operation::Install, (&id, app), &headers, change).await
}

async fn uninstall(
    State(fake): Fake,
    Path((id, installation)): Path<(String, String)>,
    headers: HeaderMap,
) -> Response {
    let app = team::installed_as(&id, &installation).unwrap_or_default();
    let app = app.as_str();
    let change = |team: &mut FakeTeam| {
        if app.is_empty() {
            refusal(400, "That is not an installation id.")
        } else if let Some(status) = team.pinned.get(app) {
            refusal(*status, "This app cannot be removed.")
        } else if team.apps.remove(app) {
            StatusCode::NO_CONTENT.into_response()
        } else {
            refusal(404, "The app is not installed.")
        }
    };
    fake.write(Operation::Uninstall, (&id, app), &headers, change).await
}
