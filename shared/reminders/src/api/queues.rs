use axum::{Json, extract::State};
use tasan_platform::{
    Queue,
    backlog::{Backlog, Redriven, Watched},
};

use super::{App, Reply};

/// All standard queues share one dead-letter queue.
const WATCHED: Watched = Watched {
    named: &[
        ("urgent", Queue::Urgent),
        ("high", Queue::High),
        ("normal", Queue::Normal),
        ("low", Queue::Low),
        ("receipts", Queue::Receipts),
    ],
    dead_letters_of: &[Queue::Normal],
};

/// Count the messages in the queues, and the dead letters.
#[utoipa::path(get, path = "/v1/queues", tag = "operations",
    responses((status = OK, body = Backlog)))]
pub(super) async fn get_queues(State(app): App) -> Reply<Json<Backlog>> {
    Ok(Json(WATCHED.backlog(&*app.platform.queues).await?))
}

/// Put the dead letters back on their queues. Nothing is sent twice.
#[utoipa::path(post, path = "/v1/queues/redrive", tag = "operations",
    responses((status = OK, body = Redriven)))]
pub(super) async fn redrive(State(app): App) -> Reply<Json<Redriven>> {
    Ok(Json(WATCHED.redrive(&*app.platform.queues).await?))
}
