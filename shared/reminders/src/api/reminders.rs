use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use tasan_platform::http::{Body, Listing, Params, Preconditions, Problem, Segments, Tagged};
use utoipa::IntoParams;

use super::{App, Author, Fields, PageQuery, Reply, UserPath, check_same_id, patched};
use crate::{
    Reminders,
    domain::{Name, ReminderSpec, User, UserId},
    users::no_such_user,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ReminderPath {
    user: UserId,
    id: Name,
}

fn no_such_reminder() -> Problem {
    Problem::not_found("id: this user has no such reminder")
}

fn spec_in<'a>(user: &'a User, id: &Name) -> Option<&'a ReminderSpec> {
    user.reminders.get(id).map(|reminder| &reminder.spec)
}

impl Reminders {
    async fn save_reminder(
        &self,
        path: ReminderPath,
        author: &str,
        preconditions: Preconditions,
        make: impl Fn(Option<&ReminderSpec>) -> Reply<ReminderSpec>,
    ) -> Reply<Tagged<ReminderSpec>> {
        let settings = self.settings().await?;
        let save = |user: Option<User>, now| {
            let mut user = user.ok_or_else(no_such_user)?;
            preconditions.check(spec_in(&user, &path.id))?;
            let spec = make(spec_in(&user, &path.id))?;
            check_same_id("id", spec.id.as_ref(), &path.id)?;
            spec.check(&settings)?;
            user.check_can_occur(&path.id, &spec, now)?;
            user.set_reminder(&path.id, spec, author, now)?;
            Ok(user)
        };
        let user = self.edit_user(&path.user.key(), save).await?;
        spec_in(&user, &path.id).cloned().map(Tagged).ok_or_else(no_such_reminder)
    }
}

/// List a user's reminders.
#[utoipa::path(get, path = "/v1/users/{user}/reminders", tag = "reminders", params(UserPath, PageQuery),
    responses((status = OK, body = Listing<ReminderSpec>)))]
pub(super) async fn list_reminders(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<ReminderSpec>>> {
    let paging = query.paging()?;
    let specs = app.user(&path.user.key()).await?.reminders.into_values().map(|reminder| reminder.spec);
    Ok(Json(paging.slice(specs, |spec| spec.id.as_ref().map_or("", Name::as_str))))
}

/// Read a reminder.
#[utoipa::path(get, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    responses((status = OK, body = ReminderSpec)))]
pub(super) async fn get_reminder(
    State(app): App,
    Segments(path): Segments<ReminderPath>,
) -> Reply<Tagged<ReminderSpec>> {
    spec_in(&app.user(&path.user.key()).await?, &path.id).cloned().map(Tagged).ok_or_else(no_such_reminder)
}

/// Create or replace a reminder.
#[utoipa::path(put, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    request_body = ReminderSpec, responses((status = OK, body = ReminderSpec)))]
pub(super) async fn put_reminder(
    State(app): App,
    author: Author,
    Segments(path): Segments<ReminderPath>,
    preconditions: Preconditions,
    Body(spec): Body<ReminderSpec>,
) -> Reply<Tagged<ReminderSpec>> {
    app.check_template_exists(spec.template.as_ref()).await?;
    app.save_reminder(path, author.name(), preconditions, |_| Ok(spec.clone())).await
}

/// Change some fields of a reminder. A null removes a field, and `schedule` is replaced whole.
#[utoipa::path(patch, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    request_body = std::collections::BTreeMap<String, serde_json::Value>,
    responses((status = OK, body = ReminderSpec)))]
pub(super) async fn patch_reminder(
    State(app): App,
    author: Author,
    Segments(path): Segments<ReminderPath>,
    preconditions: Preconditions,
    Body(changes): Body<Fields>,
) -> Reply<Tagged<ReminderSpec>> {
    let template = changes.get("template").and_then(|name| name.as_str()?.parse().ok());
    app.check_template_exists(template.as_ref()).await?;
    let change = |old: Option<&ReminderSpec>| patched(old.ok_or_else(no_such_reminder)?, &changes);
    app.save_reminder(path, author.name(), preconditions, change).await
}

/// Delete a reminder. Its history stays.
#[utoipa::path(delete, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_reminder(
    State(app): App,
    Segments(path): Segments<ReminderPath>,
    preconditions: Preconditions,
) -> Reply<StatusCode> {
    let delete = |user: Option<User>, _| {
        let mut user = user.ok_or_else(no_such_user)?;
        preconditions.check(spec_in(&user, &path.id))?;
        user.reminders.remove(&path.id);
        Ok(user)
    };
    app.edit_user(&path.user.key(), delete).await?;
    Ok(StatusCode::NO_CONTENT)
}
