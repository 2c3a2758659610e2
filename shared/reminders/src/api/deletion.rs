//! Deleting a template or a category, unless something still needs it.

use axum::{extract::State, http::StatusCode};
use tasan_platform::{
    http::{Problem, Segments},
    table::{Expect, Write},
};

use super::{App, Reply, settings::CategoryPath, templates::TemplatePath};
use crate::{
    Reminders,
    domain::{Broadcast, Category, Use},
    store::{HISTORY_KEPT_FOR, keys},
};

impl Reminders {
    async fn check_unused(&self, field: &str, used: &Use) -> Reply<()> {
        self.check_lists_are_complete().await?;
        let recent = self.open_broadcasts(self.now() - HISTORY_KEPT_FOR, self.now()).await?;
        let needs_it = |it: &&Broadcast| Use::of(&it.category, it.content.template.clone()).any(|it| it == *used);
        let cause = if let Some(broadcast) = recent.iter().find(needs_it) {
            format!("the broadcast `{}` is being sent with it", broadcast.id)
        } else if let Some(user) = self.user_of(used).await? {
            format!("the user `{user}` has it in a reminder or has muted it, and others may too")
        } else if let Some(until) = self.reserved_until(used).await? {
            format!("a notification or broadcast was scheduled with it; try again after {until}")
        } else {
            return Ok(());
        };
        Err(Problem::conflict(format!("{field}: {cause}")))
    }
}

/// Delete a template that nothing uses.
#[utoipa::path(delete, path = "/v1/templates/{id}", tag = "settings", params(TemplatePath),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_template(State(app): App, Segments(path): Segments<TemplatePath>) -> Reply<StatusCode> {
    app.check_unused("id", &Use::Template(path.id.clone())).await?;
    app.table().write(Write::delete(keys::template(&path.id), Expect::Anything)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete an added category that nothing uses.
#[utoipa::path(delete, path = "/v1/categories/{name}", tag = "settings", params(CategoryPath),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_category(State(app): App, Segments(path): Segments<CategoryPath>) -> Reply<StatusCode> {
    if Category::is_built_in(&path.name) {
        return Err(Problem::conflict("name: it is built in; saving it with no fields brings back its defaults"));
    }
    app.check_unused("name", &Use::Category(path.name.clone())).await?;
    app.edit_settings(|settings| {
        settings.remove_category(&path.name);
        Ok(())
    })
    .await?;
    Ok(StatusCode::NO_CONTENT)
}
