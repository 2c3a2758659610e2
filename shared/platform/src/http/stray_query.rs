//! A `?` in an id turns the rest of the path into a query: `/users/a?b/reminders/c` must not reach the user `a`.

use std::{collections::HashSet, sync::Arc};

use axum::{
    extract::{MatchedPath, Request},
    http::Method,
    middleware::{Next, from_fn},
};
use utoipa::openapi::{
    OpenApi,
    path::{Operation, ParameterIn},
};
use utoipa_axum::router::OpenApiRouter;

use super::Problem;

/// Refuses a query on each route that has an id and takes none. Those that take one refuse unknown names themselves.
pub(crate) fn refuse_stray_queries(routes: OpenApiRouter) -> OpenApiRouter {
    let closed = Arc::new(without_query(routes.get_openapi()));
    routes.route_layer(from_fn(move |route: MatchedPath, request: Request, next: Next| {
        let method = if request.method() == Method::HEAD { Method::GET } else { request.method().clone() };
        let is_stray = request.uri().query().is_some() && closed.contains(&(method, route.as_str().to_owned()));
        async move {
            if is_stray {
                return Err(Problem::invalid("query", "this route takes none, and an id cannot hold `?`"));
            }
            Ok(next.run(request).await)
        }
    }))
}

fn without_query(description: &OpenApi) -> HashSet<(Method, String)> {
    let takes_none = |operation: &Operation| {
        operation.parameters.iter().flatten().all(|parameter| match parameter {
            utoipa::openapi::RefOr::T(parameter) => parameter.parameter_in != ParameterIn::Query,
            utoipa::openapi::RefOr::Ref(_) => false,
        })
    };
    let mut closed = HashSet::new();
    for (route, item) in description.paths.paths.iter().filter(|(route, _)| route.contains('{')) {
        let operations = [
            (Method::GET, &item.get),
            (Method::PUT, &item.put),
            (Method::POST, &item.post),
            (Method::PATCH, &item.patch),
            (Method::DELETE, &item.delete),
        ];
        let chosen = operations.into_iter().filter(|(_, operation)| operation.as_ref().is_some_and(takes_none));
        closed.extend(chosen.map(|(method, _)| (method, route.clone())));
    }
    closed
}
