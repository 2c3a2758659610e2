//! One request to every route, and one run of every command, in an order in which each succeeds.

use reqwest::Method;
use serde_json::{Value, json};
use tasan_fake_graph::team_id;

use crate::rig::{population, tenant};

/// Numbers of users, devices and tokens from here on are free in every population.
pub const UNUSED: usize = 10_000_000;

/// A route as the OpenAPI document names it, and a request to it.
pub struct Request {
    pub route: String,
    pub method: Method,
    pub path: String,
    pub body: Value,
}

/// The team whose journal is as long as this user's history.
pub fn team_of(user: usize) -> String {
    team_id(user % 10)
}

/// `round` makes each write a change. `{probe}`, a broadcast's id, and the bodies of `POST /v1/revoke` and
/// `PUT /v1/endpoints/{id}` are left for the caller to fill.
pub fn requests(user: usize, round: usize, delivery: &str, period: &str, client_state: &str) -> Vec<Request> {
    let spare = UNUSED + 1000 + 100 * (user % 10) + round;
    let values = [
        ("{user}", population::user(user)),
        ("{device}", population::device(UNUSED + 100 + user % 10)),
        ("reminders/{id}", "reminders/breakfast".into()),
        ("deliveries/{id}", format!("deliveries/{delivery}")),
        ("endpoints/{id}", "endpoints/backend".into()),
        ("templates/{id}", "templates/greeting".into()),
        ("{name}", "spare".into()),
        ("{team}", team_of(user)),
        ("{text}", "hello".into()),
        ("{version}", "1".into()),
        ("{endpoint}", "teams".into()),
    ];
    let request = |(line, body): (&str, Value)| {
        let (method, pattern) = line.split_once(' ').expect("a method and a path");
        let path = values.iter().fold(pattern.replace("{period}", period), |path, (from, to)| path.replace(from, to));
        let route = line.split('?').next().unwrap_or(line).to_owned();
        Request { route, method: method.parse().expect("a method"), path, body }
    };
    let none = || Value::Null;
    let template = json!({"fallback": "en", "locales": {"en": {"title": format!("Hello {round}")}}});
    let lines = [
        ("PUT /v1/users/{user}", json!({"time_zone": population::ZONE, "locale": "en"})),
        ("PATCH /v1/users/{user}", json!({"locale": "fi"})),
        ("GET /v1/users/{user}", none()),
        ("PUT /v1/users/{user}/devices/{device}", json!({"token": population::token(spare)})),
        ("GET /v1/users/{user}/devices", none()),
        ("POST /v1/revoke", none()),
        ("DELETE /v1/users/{user}/devices/{device}", none()),
        ("DELETE /v1/users/{user}/reminders/{id}", none()),
        ("PUT /v1/users/{user}/reminders/{id}", population::reminder("09:00")),
        ("PATCH /v1/users/{user}/reminders/{id}", json!({"title": "Breakfast"})),
        ("GET /v1/users/{user}/reminders/{id}", none()),
        ("GET /v1/users/{user}/reminders", none()),
        ("GET /v1/users/{user}/upcoming", none()),
        ("POST /v1/users/{user}/notifications", json!({"category": "custom", "title": "Hello"})),
        ("GET /v1/users/{user}/deliveries", none()),
        ("GET /v1/users/{user}/deliveries/{id}", none()),
        ("POST /v1/users/{user}/deliveries/{id}/opened", none()),
        ("POST /v1/users/{user}/deliveries/{id}/snooze", json!({"minutes": 30})),
        ("POST /v1/users/{user}/deliveries/{id}/skip", none()),
        ("POST /v1/users/{user}/deliveries/{id}/done", none()),
        ("DELETE /v1/users/{user}/deliveries/{id}/response", none()),
        ("POST /v1/users/{user}/reminders/{id}/log", none()),
        ("GET /v1/users/{user}/adherence?{period}", none()),
        ("GET /v1/users/{user}/inbox", none()),
        ("PUT /v1/users/{user}/tags", json!({"tags": ["insulin", format!("round-{round}")]})),
        ("GET /v1/users/{user}/tags", none()),
        ("POST /v1/broadcasts", json!({"audience": {"tag": "insulin"}, "category": "custom", "title": "Hello"})),
        ("GET /v1/broadcasts", none()),
        ("GET /v1/broadcasts/{id}", none()),
        ("POST /v1/broadcasts/{id}/cancel", none()),
        ("POST /v1/users/{user}/export", none()),
        ("POST /v1/import", json!({"rows": [population::row(user, "09:00")]})),
        ("POST /v1/export", none()),
        ("GET /v1/users", none()),
        ("GET /v1/stats?{period}", none()),
        ("GET /v1/deliveries?{period}", none()),
        ("GET /v1/health", none()),
        ("GET /v1/capacity", none()),
        ("GET /v1/echo/{text}", none()),
        ("POST /v1/probes", none()),
        ("GET /v1/probes/{probe}", none()),
        ("DELETE /v1/probes/{probe}", none()),
        ("POST /v1/teams/probes", none()),
        ("GET /v1/teams/probes/{probe}", none()),
        ("DELETE /v1/teams/probes/{probe}", none()),
        ("GET /v1/queues", none()),
        ("POST /v1/queues/redrive", none()),
        ("GET /v1/teams/queues", none()),
        ("POST /v1/teams/queues/redrive", none()),
        ("PUT /v1/categories/{name}", json!({"max_late_minutes": 61 + round})),
        ("GET /v1/categories/{name}", none()),
        ("GET /v1/categories", none()),
        ("DELETE /v1/categories/{name}", none()),
        ("PUT /v1/templates/{id}", template),
        ("GET /v1/templates/{id}", none()),
        ("GET /v1/templates", none()),
        ("POST /v1/templates/{id}/preview", json!({"locale": "en"})),
        ("DELETE /v1/templates/{id}", none()),
        ("PUT /v1/sending", json!({"mode": "live"})),
        ("GET /v1/sending", none()),
        ("PUT /v1/endpoints/{id}", none()),
        ("GET /v1/endpoints/{id}", none()),
        ("GET /v1/endpoints", none()),
        ("POST /v1/endpoints/{id}/test", none()),
        ("POST /v1/endpoints/{id}/rotate", none()),
        ("GET /v1/endpoints/{id}/failures", none()),
        ("POST /v1/endpoints/{id}/replay", none()),
        ("DELETE /v1/endpoints/{id}", none()),
        ("POST /webhooks/{endpoint}", tenant::webhook(round, client_state)),
        ("GET /v1/teams", none()),
        ("GET /v1/teams/{team}", none()),
        ("GET /v1/teams/{team}/events", none()),
        ("GET /v1/teams/changes", none()),
        ("GET /v1/teams/status", none()),
        ("GET /v1/teams/apps", none()),
        ("PUT /v1/teams/policy", tenant::policy()),
        ("GET /v1/teams/policy", none()),
        ("GET /v1/teams/policy/versions", none()),
        ("GET /v1/teams/policy/versions/{version}", none()),
        ("GET /v1/teams/policy/versions/{version}/undo/plan", none()),
        ("POST /v1/teams/policy/versions/{version}/undo", none()),
        ("GET /v1/teams/policy/versions/{version}/undo", none()),
        ("POST /v1/teams/policy/plan", tenant::policy()),
        ("POST /v1/teams/{team}/sync", none()),
        ("POST /v1/teams/sync", none()),
        ("POST /v1/teams/resume", none()),
    ];
    lines.into_iter().map(request).collect()
}

/// `tasan import` and an export of everyone are measured apart. `tasan dev` and `tasan demo` use no other stack,
/// and `tasan verify` waits for a schedule.
pub const COMMANDS: [&str; 23] = [
    "completions bash",
    "status",
    "doctor",
    "explain {user}",
    "send {user} --no-wait",
    "sending",
    "sending live",
    "redrive",
    "export --user {user}",
    "teams status",
    "teams status {team}",
    "teams list --name 99",
    "teams versions",
    "teams diff 1",
    "teams schema",
    "teams apps",
    "teams changes",
    "teams changes --csv",
    "teams plan {policy}",
    "teams apply {policy} --no-wait",
    "teams sync --no-wait",
    "teams sync {team} --no-wait",
    "teams resume --no-wait",
];
