//! What every route shares. A half builds an `OpenApiRouter`, wraps it in [`crate::auth::guard`], and the function or
//! the local stack turns it into a server with [`finish`].

mod extract;
mod gateway;
mod listing;
mod preconditions;
mod problem;
mod stray_query;

use axum::{Router, http::StatusCode};
pub use extract::{Body, MAX_BODY_BYTES, Params, Segments, WHOLE_BODY, parse_json};
pub(crate) use gateway::encoded_path;
pub use listing::{Listing, PageQuery, Paging};
pub use preconditions::{Preconditions, Tagged};
pub use problem::Problem;
pub(crate) use stray_query::refuse_stray_queries;
use utoipa_axum::router::OpenApiRouter;

/// Answers unknown routes and methods with problem documents, and bounds the size of bodies.
pub fn finish(routes: OpenApiRouter) -> Router {
    Router::from(routes)
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .layer(axum::extract::DefaultBodyLimit::max(MAX_BODY_BYTES))
}
