//! Categories and the sending mode.

use std::time::Duration;

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::json;
use tasan_platform::http::{Body, Listing, Params, Problem, Segments};
use utoipa::IntoParams;

use super::{App, Author, Fields, PageQuery, Reply, check_same_id, patched};
use crate::{
    Reminders,
    domain::{Category, Lane, Name, Sending, Settings},
    queue::{Message, WRITE_AHEAD},
    store::keys,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct CategoryPath {
    pub name: Name,
}

impl Reminders {
    pub(super) async fn edit_settings(&self, change: impl Fn(&mut Settings) -> Reply<()>) -> Reply<()> {
        let edit = |stored: Option<&Settings>| {
            let mut settings = stored.cloned().unwrap_or_default();
            change(&mut settings).map(|()| Some(settings))
        };
        self.table().update(&keys::settings(), edit).await.map(drop)
    }
}

pub(super) fn category_from(name: &Name, fields: &Fields, author: &str) -> Reply<Category> {
    let standard = Category::standard(name);
    // A null takes away a channel or a sound, and leaves any other field at its default.
    let has_default = |field: &str| !matches!(field, "channel" | "sound") && json!(standard).get(field).is_some();
    let mut fields = fields.clone();
    fields.retain(|field, value| !(value.is_null() && has_default(field)));
    let category = patched(&standard, &fields)?;
    check_same_id("name", Some(&category.name), name)?;
    Ok(Category { updated_by: Some(author.to_owned()), ..category })
}

/// List the categories, built in and added.
#[utoipa::path(get, path = "/v1/categories", tag = "settings", params(PageQuery),
    responses((status = OK, body = Listing<Category>)))]
pub(super) async fn list_categories(
    State(app): App,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<Category>>> {
    let categories = app.settings().await?.all_categories().into_values();
    Ok(Json(query.paging()?.slice(categories, |category| category.name.as_str())))
}

/// Read a category.
#[utoipa::path(get, path = "/v1/categories/{name}", tag = "settings", params(CategoryPath),
    responses((status = OK, body = Category)))]
pub(super) async fn get_category(State(app): App, Segments(path): Segments<CategoryPath>) -> Reply<Json<Category>> {
    let category = app.settings().await?.all_categories().remove(&path.name);
    category.map(Json).ok_or_else(|| Problem::not_found("name: there is no such category"))
}

/// Add or change a category. A field that is left out takes its built-in value.
#[utoipa::path(put, path = "/v1/categories/{name}", tag = "settings", params(CategoryPath),
    request_body = std::collections::BTreeMap<String, serde_json::Value>,
    responses((status = OK, body = Category)))]
pub(super) async fn put_category(
    State(app): App,
    author: Author,
    Segments(path): Segments<CategoryPath>,
    Body(fields): Body<Fields>,
) -> Reply<Json<Category>> {
    let category = category_from(&path.name, &fields, author.name())?;
    app.edit_settings(|settings| Ok(settings.set_category(category.clone())?)).await?;
    Ok(Json(category))
}

/// Read the sending mode.
#[utoipa::path(get, path = "/v1/sending", tag = "settings",
    responses((status = OK, body = Sending)))]
pub(super) async fn get_sending(State(app): App) -> Reply<Json<Sending>> {
    Ok(Json(app.settings().await?.sending))
}

/// Set the sending mode, for all categories or for some.
#[utoipa::path(put, path = "/v1/sending", tag = "settings", request_body = Sending,
    responses((status = OK, body = Sending)))]
pub(super) async fn put_sending(State(app): App, author: Author, Body(sending): Body<Sending>) -> Reply<Json<Sending>> {
    let sending = Sending { updated_by: Some(author.name().to_owned()), ..sending };
    let set = |settings: &mut Settings| {
        sending.categories.keys().try_for_each(|name| settings.check_known("categories", name))?;
        settings.sending = sending.clone();
        Ok(())
    };
    // Sent first, to survive a crash of this request. The second copy finds what the index was slow to show.
    let release = Message::Release { shard: 0, after: None };
    app.send_message(Lane::High, &release, &[WRITE_AHEAD, Duration::from_mins(5)]).await?;
    app.edit_settings(set).await?;
    if let Err(error) = app.send_message(Lane::High, &release, &[Duration::ZERO]).await {
        tracing::warn!(%error, "held deliveries will wait for the delayed message");
    }
    Ok(Json(sending))
}
