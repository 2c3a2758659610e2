use axum::{Json, extract::State, http::StatusCode};
use jiff::Timestamp;
use tasan_platform::http::{Body, Listing, Params, Preconditions, Segments, Tagged};

use super::{App, Author, Fields, PageQuery, Reply, UserPath, check_same_id, patched};
use crate::{
    domain::{Preferences, Settings, User, UserId},
    store::keys,
    users::no_such_user,
};

pub(super) fn with_preferences(
    user: Option<User>,
    id: &UserId,
    wanted: Preferences,
    settings: &Settings,
    author: &str,
    now: Timestamp,
) -> Reply<User> {
    check_same_id("id", wanted.id.as_ref(), id)?;
    wanted.check(settings)?;
    let mut user = user.unwrap_or_else(|| User::new(id.clone(), wanted.time_zone.clone()));
    user.set_preferences(wanted, author, now);
    Ok(user)
}

/// List the users.
#[utoipa::path(get, path = "/v1/users", tag = "users", params(PageQuery),
    responses((status = OK, body = Listing<Preferences>)))]
pub(super) async fn list_users(State(app): App, Params(query): Params<PageQuery>) -> Reply<Json<Listing<Preferences>>> {
    let paging = query.paging()?;
    let (users, next) = app.list_user_keys(paging.limit, paging.after.as_deref()).await?;
    let mut items = Vec::new();
    for some in users.chunks(crate::DOCUMENTS_PER_READ) {
        let rows = app.table().rows(some.iter().map(keys::user).collect::<Vec<_>>()).await?;
        let documents = some.iter().filter_map(|user| rows.get(&keys::user(user))?.open_or_skip::<User>());
        items.extend(documents.map(|document| document.value.preferences));
    }
    Ok(Json(Listing::new(items, next)))
}

/// Read a user's zone and preferences.
#[utoipa::path(get, path = "/v1/users/{user}", tag = "users", params(UserPath),
    responses((status = OK, body = Preferences)))]
pub(super) async fn get_user(State(app): App, Segments(path): Segments<UserPath>) -> Reply<Tagged<Preferences>> {
    Ok(Tagged(app.user(&path.user.key()).await?.preferences))
}

/// Create a user, or replace their zone and preferences. Devices and reminders stay.
#[utoipa::path(put, path = "/v1/users/{user}", tag = "users", params(UserPath), request_body = Preferences,
    responses((status = OK, body = Preferences)))]
pub(super) async fn put_user(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    preconditions: Preconditions,
    Body(wanted): Body<Preferences>,
) -> Reply<Tagged<Preferences>> {
    let settings = if wanted.muted.is_empty() { Settings::default() } else { app.settings().await? };
    let replace = |user: Option<User>, now| {
        preconditions.check(user.as_ref().map(|user| &user.preferences))?;
        with_preferences(user, &path.user, wanted.clone(), &settings, author.name(), now)
    };
    Ok(Tagged(app.edit_user(&path.user.key(), replace).await?.preferences))
}

/// Change some fields of a user. A null resets a field.
#[utoipa::path(patch, path = "/v1/users/{user}", tag = "users", params(UserPath),
    request_body = std::collections::BTreeMap<String, serde_json::Value>,
    responses((status = OK, body = Preferences)))]
pub(super) async fn patch_user(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    preconditions: Preconditions,
    Body(changes): Body<Fields>,
) -> Reply<Tagged<Preferences>> {
    let settings = app.settings().await?;
    let change = |user: Option<User>, now| {
        let user = user.ok_or_else(no_such_user)?;
        preconditions.check(Some(&user.preferences))?;
        let wanted = patched(&user.preferences, &changes)?;
        with_preferences(Some(user), &path.user, wanted, &settings, author.name(), now)
    };
    Ok(Tagged(app.edit_user(&path.user.key(), change).await?.preferences))
}

/// Erase a user with their devices, reminders and history.
#[utoipa::path(delete, path = "/v1/users/{user}", tag = "users", params(UserPath),
    responses((status = NO_CONTENT)))]
pub(super) async fn erase_user(
    State(app): App,
    Segments(path): Segments<UserPath>,
    preconditions: Preconditions,
) -> Reply<StatusCode> {
    app.erase(&path.user.key(), &preconditions).await?;
    Ok(StatusCode::NO_CONTENT)
}
