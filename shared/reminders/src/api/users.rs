use axum::{Json, extract::State, http::StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tasan_platform::http::{Body, Listing, Paging, Params, Preconditions, Problem, Segments, Tagged};
use utoipa::IntoParams;

use super::{App, Author, Fields, Reply, UserPath, check_same_id, patched};
use crate::{
    Reminders,
    domain::{Name, Preferences, Settings, User, UserId},
    store::keys::List,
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct UsersQuery {
    tag: Option<Name>,
    /// Only those whose id starts so, in the order of their ids. It can lag a second behind.
    prefix: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

impl Reminders {
    /// After an upgrade from version 0.1, the sweep needs a while to list its users by id and by what they use.
    pub(super) async fn check_lists_are_complete(&self) -> Reply<()> {
        if self.complete_lists(SignedDuration::from_secs(2)).await? {
            return Ok(());
        }
        Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the users are being indexed; try again in a few minutes"))
    }
}

/// List the users. With both `tag` and `prefix`, a page can be short and still have a `next`.
#[utoipa::path(get, path = "/v1/users", tag = "users", params(UsersQuery),
    responses((status = OK, body = Listing<Preferences>)))]
pub(super) async fn list_users(
    State(app): App,
    Params(query): Params<UsersQuery>,
) -> Reply<Json<Listing<Preferences>>> {
    let Paging { limit, after } = Paging::new(query.limit, query.cursor.as_deref())?;
    let tag = query.tag.as_ref();
    let (users, next) = match query.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
        Some(prefix) if prefix.len() > 256 => return Err(Problem::invalid("prefix", "longer than any user id")),
        Some(prefix) => {
            app.check_lists_are_complete().await?;
            app.users_by_id(prefix, limit, after).await?
        }
        None => app.members(List::with_tag(tag), Timestamp::MAX, limit, after.as_deref()).await?,
    };
    let listed = |user: User| tag.is_none_or(|tag| user.tags.contains(tag)).then_some(user.preferences);
    Ok(Json(Listing::new(app.map_users(&users, listed).await?, next)))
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
