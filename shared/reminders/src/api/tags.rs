//! The tags by which users are listed and broadcasts find their audience.

use std::collections::BTreeSet;

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use tasan_platform::http::{Body, Segments};
use utoipa::ToSchema;

use super::{App, Author, Reply, UserPath, only_for_server_keys};
use crate::{
    domain::{Name, User},
    users::no_such_user,
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tags {
    tags: BTreeSet<Name>,
}

/// Read a user's tags. For server keys only.
#[utoipa::path(get, path = "/v1/users/{user}/tags", tag = "users", params(UserPath),
    responses((status = OK, body = Tags)))]
pub(super) async fn get_tags(State(app): App, author: Author, Segments(path): Segments<UserPath>) -> Reply<Json<Tags>> {
    only_for_server_keys(&author, "tags")?;
    Ok(Json(Tags { tags: app.user(&path.user.key()).await?.tags }))
}

/// Replace a user's tags. For server keys only.
#[utoipa::path(put, path = "/v1/users/{user}/tags", tag = "users", params(UserPath), request_body = Tags,
    responses((status = OK, body = Tags)))]
pub(super) async fn put_tags(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    body: Reply<Body<Tags>>,
) -> Reply<Json<Tags>> {
    only_for_server_keys(&author, "tags")?;
    let Body(Tags { tags }) = body?;
    let replace = |user: Option<User>, _| {
        let mut user = user.ok_or_else(no_such_user)?;
        user.set_tags(tags.clone())?;
        Ok(user)
    };
    Ok(Json(Tags { tags: app.edit_user(&path.user.key(), replace).await?.tags }))
}
