use axum::{Json, extract::State, http::StatusCode};
use futures::future::try_join;
use serde::Deserialize;
use tasan_platform::{
    auth::Caller,
    http::{Body, Listing, Params, Preconditions, Problem, Segments, Tagged},
    table::Contention,
};
use utoipa::IntoParams;

use super::{App, Author, Fields, PageQuery, Reply, UserPath, check_same_id, is_a_user, only_for_server_keys, patched};
use crate::{
    Reminders,
    domain::{Name, ReminderSpec, User, UserId},
    store::keys,
    users::no_such_user,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ReminderPath {
    pub user: UserId,
    pub id: Name,
}

pub(super) fn no_such_reminder() -> Problem {
    Problem::not_found("id: this user has no such reminder")
}

fn spec_in<'a>(user: &'a User, id: &Name) -> Option<&'a ReminderSpec> {
    user.reminders.get(id).map(|reminder| &reminder.spec)
}

/// A user's own token learns nothing about their caregivers.
fn as_seen_by(caller: &Caller, spec: &ReminderSpec) -> ReminderSpec {
    ReminderSpec { escalate: spec.escalate.clone().filter(|_| !is_a_user(caller)), ..spec.clone() }
}

fn shown(caller: &Caller, user: &User, id: &Name) -> Reply<Tagged<ReminderSpec>> {
    spec_in(user, id).map(|spec| Tagged(as_seen_by(caller, spec))).ok_or_else(no_such_reminder)
}

impl Reminders {
    /// The checks of a change that need the store.
    async fn check_references(&self, spec: &ReminderSpec, old: Option<&ReminderSpec>, caller: &Caller) -> Reply<()> {
        let known = old.map(ReminderSpec::contents).unwrap_or_default();
        let contents = if is_a_user(caller) { vec![spec.content()] } else { spec.contents() };
        for content in contents.iter().filter(|content| !known.contains(content)) {
            self.check_wording(content).await?;
        }
        let Some(escalate) = spec.escalate.as_ref().filter(|_| !is_a_user(caller)) else { return Ok(()) };
        let found = self.map_users(&Vec::from_iter(escalate.to.iter().map(UserId::key)), |user| Some(user.id)).await?;
        match escalate.to.iter().find(|user| !found.contains(user)) {
            Some(user) => Err(Problem::invalid("escalate.to", format!("there is no user `{user}`"))),
            None => Ok(()),
        }
    }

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
            let seen = old.map(|old| as_seen_by(caller, old));
            preconditions.check(seen.as_ref())?;
            let mut spec = make(seen.as_ref())?;
            if spec.escalate.is_some() {
                only_for_server_keys(caller, "escalate")?;
            } else if is_a_user(caller) {
                spec.escalate = old.and_then(|old| old.escalation_after_own_edit(&spec));
            }
            check_same_id("id", spec.id.as_ref(), &path.id)?;
            spec.check(&settings)?;
            spec.check_change(old, before.zone(), now)?;
            self.check_references(&spec, old, caller).await?;
            let follows_doses = |spec: &ReminderSpec| spec.schedule.gap_after_dose().is_some();
            let begins_to_follow_doses = follows_doses(&spec) && !old.is_some_and(follows_doses);
            let answered = match old {
                Some(old) if old.schedule != spec.schedule => self.answered_ahead(before, &path.id).await?,
                _ => Vec::new(),
            };
            let mut user = before.clone();
            user.set_reminder(&path.id, spec, caller.name(), &answered, now)?;
            if begins_to_follow_doses {
                let last = self.last_taken(before, &path.id, &[]).await?;
                user.reminders.entry(path.id.clone()).and_modify(|reminder| reminder.count_from(last));
            }
            self.spend_allowance_on_edit(caller, before, &user).await?;
            if user == *before || self.save(Some(&stored), &user, now).await? {
                break user;
            }
            contention.back_off().await?;
        };
        if let Err(error) = self.move_answers(&user, &path.id).await {
            tracing::warn!(%error, "a moved dose gets its answer only when it is due");
        }
        shown(caller, &user, &path.id)
    }
}

/// List a user's reminders.
#[utoipa::path(get, path = "/v1/users/{user}/reminders", tag = "reminders", params(UserPath, PageQuery),
    responses((status = OK, body = Listing<ReminderSpec>)))]
pub(super) async fn list_reminders(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<ReminderSpec>>> {
    let paging = query.paging()?;
    let specs = app.user(&path.user.key()).await?.reminders.into_values().map(|it| as_seen_by(&author, &it.spec));
    Ok(Json(paging.slice(specs, |spec| spec.id.as_ref().map_or("", Name::as_str))))
}

/// Read a reminder.
#[utoipa::path(get, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    responses((status = OK, body = ReminderSpec)))]
pub(super) async fn get_reminder(
    State(app): App,
    author: Author,
    Segments(path): Segments<ReminderPath>,
) -> Reply<Tagged<ReminderSpec>> {
    shown(&author, &app.user(&path.user.key()).await?, &path.id)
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
    if changes.contains_key("escalate") {
        only_for_server_keys(&author, "escalate")?;
    }
    let change = |old: Option<&ReminderSpec>| patched(old.ok_or_else(no_such_reminder)?, &changes);
    app.save_reminder(path, &author, preconditions, change).await
}

/// Delete a reminder. Its history stays.
#[utoipa::path(delete, path = "/v1/users/{user}/reminders/{id}", tag = "reminders", params(ReminderPath),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_reminder(
    State(app): App,
    author: Author,
    Segments(path): Segments<ReminderPath>,
    preconditions: Preconditions,
) -> Reply<StatusCode> {
    let delete = |user: Option<User>, _| {
        let mut user = user.ok_or_else(no_such_user)?;
        preconditions.check(spec_in(&user, &path.id).map(|spec| as_seen_by(&author, spec)).as_ref())?;
        user.reminders.remove(&path.id);
        Ok(user)
    };
    app.edit_user(&path.user.key(), delete).await?;
    Ok(StatusCode::NO_CONTENT)
}
