//! Everything stored about users, as the rows that import takes.
//!
//! These routes are `POST` because the rows hold push tokens, which a read-only key must not get.

use axum::{Json, extract::State};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use tasan_platform::{
    Result,
    http::{Listing, Paging, Params, Segments},
    table::{Page, Row},
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Author, Reply, UserPath, is_a_user};
use crate::{
    Reminders,
    domain::{Delivery, User, UserKey},
    store::{
        keys::{self, List},
        queries,
    },
    users::no_such_user,
};

const USERS_PER_PAGE: usize = 500;
const DELIVERIES_PER_READ: usize = 200;
const USERS_AT_ONCE: usize = 8;
/// With one more read's rows, a reply still stays under Lambda's six megabytes.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ExportQuery {
    cursor: Option<String>,
}

impl ExportQuery {
    fn after(&self) -> Reply<Option<String>> {
        Ok(Paging::new(None, self.cursor.as_deref())?.after)
    }
}

/// One line of an export: a category, a template, a broadcast, or a user's settings, tags, device, reminder or delivery. In
/// place of a stored item that cannot be read stands `{"unreadable": cause}`.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
pub(super) struct ExportRow(Box<RawValue>);

impl From<Value> for ExportRow {
    fn from(row: Value) -> Self {
        Self(to_raw_value(&row).expect("a value is JSON"))
    }
}

fn unreadable(error: tasan_platform::Error) -> Value {
    json!({"unreadable": error.to_string()})
}

fn rows_of_document(user: &User) -> Vec<Value> {
    let settings = json!({"user": user.id, "settings": user.preferences});
    let devices = user.devices.iter().map(|(id, device)| json!({"user": user.id, "stored_device": [id, device]}));
    let reminders = user.reminders.values().map(|reminder| match &reminder.last_taken {
        Some(taken) => json!({"user": user.id, "reminder": reminder.spec, "last_taken": taken}),
        None => json!({"user": user.id, "reminder": reminder.spec}),
    });
    let tags = (!user.tags.is_empty()).then(|| json!({"user": user.id, "tags": user.tags}));
    [settings].into_iter().chain(tags).chain(devices).chain(reminders).collect()
}

/// The rows of one reply, as text, which takes far less memory than their trees.
#[derive(Default)]
struct Rows {
    rows: Vec<ExportRow>,
    bytes: usize,
}

impl Rows {
    fn push(&mut self, row: Value) {
        let row = ExportRow::from(row);
        self.bytes += row.0.get().len();
        self.rows.push(row);
    }

    fn is_full(&self) -> bool {
        self.bytes > PAGE_BYTES
    }
}

/// A user's document, and one read of their deliveries.
struct Opening {
    document: Option<Row>,
    history: Page,
    is_first: bool,
    /// Their own token is asking, which learns nothing about other users.
    is_for_the_user: bool,
}

impl Reminders {
    /// The document sorts after the deliveries, so a user with a short history takes one request.
    async fn opening(&self, user: &UserKey, after: Option<&str>) -> Result<Opening> {
        let key = keys::user(user);
        let query = queries::deliveries_and_document(user, DELIVERIES_PER_READ);
        let mut history = self.table().query(&query, after).await?;
        let document = match history.rows.pop_if(|row| row.key == key) {
            None => self.table().row(&key).await?,
            found => found,
        };
        history.rows.retain(|row| row.key.sk.starts_with(keys::DELIVERY_PREFIX));
        Ok(Opening { document, history, is_first: after.is_none(), is_for_the_user: false })
    }

    /// Returns the position to go on from, if the reply fills up before the user's history ends.
    async fn add_user(
        &self,
        Opening { document, mut history, is_first, is_for_the_user }: Opening,
        rows: &mut Rows,
    ) -> Result<Option<String>> {
        let user = match document.map(|row| row.open::<User>()) {
            Some(Ok(stored)) if is_for_the_user => stored.value.without_server_data(),
            Some(Ok(stored)) => stored.value,
            Some(Err(error)) => {
                rows.push(unreadable(error));
                return Ok(None);
            }
            None => return Ok(None),
        };
        if is_first {
            rows_of_document(&user).into_iter().for_each(|row| rows.push(row));
        }
        loop {
            for row in history.rows.iter().filter(|row| !row.has_expired(self.now())) {
                match row.open::<Delivery>().map(|stored| stored.value) {
                    Ok(delivery) if !delivery.belongs_to(&user) => {}
                    Ok(mut delivery) => {
                        delivery.incarnation.clear();
                        delivery.about.take_if(|_| is_for_the_user);
                        rows.push(json!({"user": user.id, "delivery": delivery}));
                    }
                    Err(error) => rows.push(unreadable(error)),
                }
            }
            if history.next.is_none() || rows.is_full() {
                return Ok(history.next);
            }
            let query = queries::deliveries(&user.key(), DELIVERIES_PER_READ);
            history = self.table().query(&query, history.next.as_deref()).await?;
        }
    }

    async fn rows_of(&self, opening: Opening) -> Result<(Vec<ExportRow>, Option<String>)> {
        let mut rows = Rows::default();
        let next = self.add_user(opening, &mut rows).await?;
        Ok((rows.rows, next))
    }

    async fn rows_of_settings(&self, after: &str) -> Reply<(Vec<ExportRow>, String)> {
        let (templates, next) = self.templates(usize::MAX, Some(after)).await?;
        let categories = self.settings().await?.all_categories().into_values();
        let changed = categories.filter(|category| after.is_empty() && category.updated_by.is_some());
        let rows = changed.map(|category| json!({"category": category}));
        let rows = rows.chain(templates.into_iter().map(|template| json!({"template": template})));
        let (broadcasts, next) = match next {
            Some(next) => (Vec::new(), format!("templates {next}")),
            None => self.rows_of_broadcasts("").await?,
        };
        Ok((rows.map(ExportRow::from).chain(broadcasts).collect(), next))
    }

    async fn rows_of_broadcasts(&self, after: &str) -> Reply<(Vec<ExportRow>, String)> {
        let (broadcasts, next) = self.broadcasts(usize::MAX, Some(after)).await?;
        let rows =
            broadcasts.into_iter().map(|(broadcast, counts)| json!({"broadcast": broadcast, "counts": counts}).into());
        Ok((rows.collect(), next.map_or("users ".into(), |next| format!("broadcasts {next}"))))
    }

    async fn rows_of_users(&self, after: &str) -> Reply<(Vec<ExportRow>, Option<String>)> {
        let (users, mut next) = self.members(List::Everyone, Timestamp::MAX, USERS_PER_PAGE, Some(after)).await?;
        let mut each =
            stream::iter(users).map(|key| async move { (self.opening(&key, None).await, key) }).buffered(USERS_AT_ONCE);
        let mut rows = Rows::default();
        while let Some((opening, key)) = each.next().await {
            if let Some(more) = self.add_user(opening?, &mut rows).await? {
                return Ok((rows.rows, Some(format!("history {key} {more}"))));
            } else if rows.is_full() {
                next = Some(key.to_string());
                break;
            }
        }
        Ok((rows.rows, next.map(|next| format!("users {next}"))))
    }
}

/// Export one user's data.
#[utoipa::path(post, path = "/v1/users/{user}/export", tag = "transfer", params(UserPath, ExportQuery),
    responses((status = OK, body = Listing<ExportRow>)))]
pub(super) async fn export_user(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    Params(query): Params<ExportQuery>,
) -> Reply<Json<Listing<ExportRow>>> {
    let opening = app.opening(&path.user.key(), query.after()?.as_deref()).await?;
    if opening.document.is_none() {
        return Err(no_such_user());
    }
    let (rows, next) = app.rows_of(Opening { is_for_the_user: is_a_user(&author), ..opening }).await?;
    Ok(Json(Listing::new(rows, next)))
}

/// Export the categories, the templates, the broadcasts and every user's data. A page can be empty and still have a `next`.
#[utoipa::path(post, path = "/v1/export", tag = "transfer", params(ExportQuery),
    responses((status = OK, body = Listing<ExportRow>)))]
pub(super) async fn export_everyone(
    State(app): App,
    Params(query): Params<ExportQuery>,
) -> Reply<Json<Listing<ExportRow>>> {
    let position = query.after()?.unwrap_or_else(|| "templates ".into());
    let (rows, next) = match position.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["templates", after] => app.rows_of_settings(after).await.map(|(rows, next)| (rows, Some(next)))?,
        ["broadcasts", after] => app.rows_of_broadcasts(after).await.map(|(rows, next)| (rows, Some(next)))?,
        ["users", after] => app.rows_of_users(after).await?,
        ["history", user, after] => {
            let opening = app.opening(&user.parse().map_err(|_| Paging::bad_cursor())?, Some(after)).await?;
            let (rows, more) = app.rows_of(opening).await?;
            (rows, Some(more.map_or(format!("users {user}"), |more| format!("history {user} {more}"))))
        }
        _ => return Err(Paging::bad_cursor()),
    };
    Ok(Json(Listing::new(rows, next)))
}
