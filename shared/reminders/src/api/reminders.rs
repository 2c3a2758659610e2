use axum::{Json, extract::State, http::StatusCode};
use futures::future::try_join;
use serde::Deserialize;
use tasan_platform::{
    auth::Caller,
    http::{Body, Listing, Params, Preconditions, Problem, Segments, Tagged},
    table::Contention,
};
use utoipa::IntoParams;

use super::{App, Author, Fields, PageQuery, Reply, UserPath, check_same_id, patched};
use crate::{
    Reminders,
    domain::{Name, ReminderSpec, User, UserId},
    store::keys,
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
        caller: &Caller,
        preconditions: Preconditions,
        make: impl Fn(Option<&ReminderSpec>) -> Reply<ReminderSpec>,
    ) -> Reply<Tagged<ReminderSpec>> {
        let (document, mut contention) = (keys::user(&path.user.key()), Contention::default());
        let user = loop {
            let (stored, settings) = try_join(self.table().get::<User>(&document), self.settings()).await?;
            let (stored, now) = (stored.ok_or_else(no_such_user)?, self.now());
            let (before, old) = (&stored.value, spec_in(&stored.value, &path.id));
            preconditions.check(old)?;
            let spec = make(old)?;
            check_same_id("id", spec.id.as_ref(), &path.id)?;
            spec.check(&settings)?;
            spec.check_change(old, before.zone(), now)?;
            if old.is_none_or(|old| old.content() != spec.content()) {
                self.check_wording(&spec.content()).await?;
            }
            let answered = match old {
                Some(old) if old.schedule != spec.schedule => self.answered_ahead(before, &path.id).await?,
                _ => Vec::new(),
            };
            let mut user = before.clone();
            user.set_reminder(&path.id, spec, caller.name(), &answered, now)?;
            self.spend_allowance_on_edit(caller, before, &user).await?;
            if user == *before || self.save(Some(&stored), &user, now).await? {
                break user;
            }
            contention.back_off().await?;
        };
        if let Err(error) = self.move_answers(&user, &path.id).await {
            tracing::warn!(%error, "a moved dose gets its answer only when it is due");
        }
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
    app.save_reminder(path, &author, preconditions, |_| Ok(spec.clone())).await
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
    let change = |old: Option<&ReminderSpec>| patched(old.ok_or_else(no_such_reminder)?, &changes);
    app.save_reminder(path, &author, preconditions, change).await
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
