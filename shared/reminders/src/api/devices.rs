use std::collections::BTreeSet;

use axum::{Json, extract::State, http::StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tasan_calendar::Zone;
use tasan_platform::{
    digest,
    http::{Body, Listing, Params, Problem, Segments},
    random,
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Author, Fields, PageQuery, Reply, UserPath, typed};
use crate::{
    Reminders,
    domain::{Device, DeviceId, DevicePlatform, DeviceSpec, Inactive, Locale, Name, Provider, User, UserId, UserKey},
    users::no_such_user,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct DevicePath {
    user: UserId,
    device: DeviceId,
}

/// A device, without its token.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Device)]
pub struct DeviceView {
    pub id: DeviceId,
    pub active: bool,
    /// Why it is not active.
    #[schema(required)]
    pub reason: Option<Inactive>,
    pub provider: Provider,
    /// The Android channels that the user has switched off.
    pub muted_channels: BTreeSet<Name>,
    pub platform: Option<DevicePlatform>,
    pub time_zone: Option<Zone>,
    #[schema(value_type = String, format = DateTime)]
    pub registered_at: Timestamp,
}

impl DeviceView {
    fn new(id: &DeviceId, device: &Device) -> Self {
        Self {
            id: id.clone(),
            active: device.is_active(),
            reason: device.inactive,
            provider: device.provider,
            muted_channels: device.muted_channels.clone(),
            platform: device.platform,
            time_zone: device.time_zone.clone(),
            registered_at: device.registered_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Registration {
    #[serde(flatten)]
    device: DeviceView,
    /// Ends this one registration at `POST /v1/revoke`.
    revoke_token: String,
    /// What was not understood, and so was left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Revocation {
    revoke_token: String,
}

/// A registration's id, and the secret that revokes it.
pub(super) fn new_registration() -> (String, String) {
    let secret = random::token(24);
    (digest::of(&[&secret]), secret)
}

/// Register a device's push token. It leaves any other user or device that had it.
#[utoipa::path(put, path = "/v1/users/{user}/devices/{device}", tag = "devices", params(DevicePath),
    request_body = DeviceSpec, responses((status = OK, body = Registration)))]
pub(super) async fn register_device(
    State(app): App,
    author: Author,
    Segments(path): Segments<DevicePath>,
    Body(mut fields): Body<Fields>,
) -> Reply<Json<Registration>> {
    // Refusing the token for these would leave the pushes going to a dead one.
    let bad_zone = take_if_unknown::<Zone>(&mut fields, "time_zone");
    let bad_locale = take_if_unknown::<Locale>(&mut fields, "locale");
    let spec: DeviceSpec = typed(fields)?;
    let key = path.user.key();
    let (registration, secret) = new_registration();
    let register = |user: Option<User>, now| {
        let created = || Some(User::new(path.user.clone(), spec.time_zone.clone()?));
        let mut user = user.or_else(created).ok_or_else(|| bad_zone.clone().unwrap_or_else(no_such_user))?;
        user.register(&path.device, Device::new(spec.clone(), registration.clone(), now)?, author.name(), now)?;
        Ok(user)
    };
    let user = app.edit_user(&key, register).await?;
    let device = DeviceView::new(&path.device, &user.devices[&path.device]);
    let bad_zone = bad_zone.map(|problem| format!("{problem}; the user stays in {}", user.zone()));
    let warnings: Vec<_> = bad_zone.into_iter().chain(bad_locale.map(|problem| problem.detail)).collect();
    let warning = (!warnings.is_empty()).then(|| warnings.join(". "));
    Ok(Json(Registration { device, revoke_token: format!("{key}.{secret}"), warning }))
}

/// Removes a field whose text is no `T`, and says why.
fn take_if_unknown<T: DeserializeOwned>(fields: &mut Fields, name: &str) -> Option<Problem> {
    let cause = T::deserialize(fields.get(name).filter(|value| value.is_string())?).err()?;
    fields.remove(name);
    Some(Problem::invalid(name, cause))
}

impl Reminders {
    /// There being nothing to end is a success, so that an app can repeat a logout until it gets an answer.
    async fn end_registration(&self, user: &UserKey, is_it: impl Fn(&DeviceId, &Device) -> bool) -> Reply<StatusCode> {
        let log_out = |user: Option<User>, now| {
            let mut user = user.ok_or_else(no_such_user)?;
            let chosen = user.devices.iter_mut().filter(|(id, device)| device.token.is_some() && is_it(id, device));
            chosen.for_each(|(_, device)| device.deactivate(Inactive::LoggedOut, now));
            Ok(user)
        };
        match self.edit_user(user, log_out).await {
            Err(problem) if problem.status != StatusCode::NOT_FOUND => Err(problem),
            _ => Ok(StatusCode::NO_CONTENT),
        }
    }
}

/// Log a device out.
#[utoipa::path(delete, path = "/v1/users/{user}/devices/{device}", tag = "devices", params(DevicePath),
    responses((status = NO_CONTENT)))]
pub(super) async fn log_out(State(app): App, Segments(path): Segments<DevicePath>) -> Reply<StatusCode> {
    app.end_registration(&path.user.key(), |id, _| *id == path.device).await
}

/// End one registration, with no other credential than its revoke token.
#[utoipa::path(post, path = "/v1/revoke", tag = "devices", request_body = Revocation, security(()),
    responses((status = NO_CONTENT)))]
pub(super) async fn revoke(State(app): App, Body(body): Body<Revocation>) -> Reply<StatusCode> {
    let parts = body.revoke_token.split_once('.').and_then(|(user, secret)| Some((user.parse().ok()?, secret)));
    let (user, secret) = parts.ok_or_else(|| Problem::invalid("revoke_token", "not one that a registration gave"))?;
    let registration = digest::of(&[secret]);
    app.end_registration(&user, |_, device| device.registration == registration).await
}

/// List a user's devices.
#[utoipa::path(get, path = "/v1/users/{user}/devices", tag = "devices", params(UserPath, PageQuery),
    responses((status = OK, body = Listing<DeviceView>)))]
pub(super) async fn list_devices(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<DeviceView>>> {
    let paging = query.paging()?;
    let user = app.user(&path.user.key()).await?;
    let devices = user.devices.iter().map(|(id, device)| DeviceView::new(id, device));
    Ok(Json(paging.slice(devices, |device| device.id.as_str())))
}
