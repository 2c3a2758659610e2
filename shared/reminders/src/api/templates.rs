use std::collections::BTreeMap;

use axum::{Json, extract::State};
use serde::Deserialize;
use serde_json::Value;
use tasan_platform::{
    http::{Body, Listing, Params, Problem, Segments},
    table::{Expect, Write},
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Author, PageQuery, Reply, check_same_id};
use crate::{
    Reminders,
    domain::{Content, Locale, Name, Template, Text},
    store::{keys, queries},
};

/// A template can take a quarter of a megabyte, and a reply must stay under Lambda's six.
const TEMPLATES_PER_PAGE: usize = 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct TemplatePath {
    pub id: Name,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Preview {
    vars: Option<BTreeMap<String, Value>>,
    /// Defaults to the template's fallback.
    locale: Option<Locale>,
}

pub(super) fn no_such_template(id: &Name) -> Problem {
    Problem::invalid("template", format!("there is no template `{id}`; save it first"))
}

impl Reminders {
    /// Refuses content that its template cannot word.
    pub(super) async fn check_wording(&self, content: &Content) -> Reply<()> {
        let Some(id) = &content.template else { return Ok(()) };
        let template = self.table().get::<Template>(&keys::template(id)).await?.ok_or_else(|| no_such_template(id))?;
        Ok(template.value.check_fits(content)?)
    }

    pub(super) async fn save_template(&self, id: &Name, template: Template, author: &str) -> Reply<Template> {
        let template = Template { id: Some(id.clone()), updated_by: Some(author.to_owned()), ..template };
        self.table().write(Write::put(keys::template(id), &template, Expect::Anything)).await?;
        Ok(template)
    }

    pub(super) async fn templates(&self, limit: usize, after: Option<&str>) -> Reply<(Vec<Template>, Option<String>)> {
        let page = self.table().query(&queries::templates(limit.min(TEMPLATES_PER_PAGE)), after).await?;
        Ok((page.rows.iter().filter_map(|row| Some(row.open_or_skip()?.value)).collect(), page.next))
    }
}

/// List the templates.
#[utoipa::path(get, path = "/v1/templates", tag = "settings", params(PageQuery),
    responses((status = OK, body = Listing<Template>)))]
pub(super) async fn list_templates(
    State(app): App,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<Template>>> {
    let paging = query.paging()?;
    let (templates, next) = app.templates(paging.limit, paging.after.as_deref()).await?;
    Ok(Json(Listing::new(templates, next)))
}

/// Read a template.
#[utoipa::path(get, path = "/v1/templates/{id}", tag = "settings", params(TemplatePath),
    responses((status = OK, body = Template)))]
pub(super) async fn get_template(State(app): App, Segments(path): Segments<TemplatePath>) -> Reply<Json<Template>> {
    let stored = app.table().get(&keys::template(&path.id)).await?;
    stored.map(|stored| Json(stored.value)).ok_or_else(|| Problem::not_found("id: there is no such template"))
}

/// Save a template. Every push from then on uses the new wording.
#[utoipa::path(put, path = "/v1/templates/{id}", tag = "settings", params(TemplatePath), request_body = Template,
    responses((status = OK, body = Template)))]
pub(super) async fn put_template(
    State(app): App,
    author: Author,
    Segments(path): Segments<TemplatePath>,
    Body(template): Body<Template>,
) -> Reply<Json<Template>> {
    check_same_id("id", template.id.as_ref(), &path.id)?;
    template.check()?;
    app.save_template(&path.id, template, author.name()).await.map(Json)
}

/// Word a template as a user in that locale would get it.
#[utoipa::path(post, path = "/v1/templates/{id}/preview", tag = "settings", params(TemplatePath),
    request_body = Preview, responses((status = OK, body = Text)))]
pub(super) async fn preview_template(
    app: App,
    path: Segments<TemplatePath>,
    Body(preview): Body<Preview>,
) -> Reply<Json<Text>> {
    let Json(template) = get_template(app, path).await?;
    Ok(Json(template.preview(preview.locale.as_ref(), &preview.vars.unwrap_or_default())?))
}
