//! One crash before or after each outside call in turn: an event arrives if its change is stored, and only then.

use serde_json::json;

use crate::{
    backend::{App, Behaviour, PILL},
    crash::CrashAt,
    reminders::add_caregivers,
    teams::{self, FORBIDDEN},
};

/// Plays `story` once for each crash point, on a fresh stack. `happened` then says what the stack shows of it, and
/// that many of each of `kinds` must have arrived. Returns in how many plays it did not happen, and did.
fn crash_everywhere(
    kinds: &[&str],
    set_up: impl AsyncFn(&App),
    story: impl AsyncFn(&App),
    happened: impl AsyncFn(&App) -> bool,
) -> [usize; 2] {
    let mut plays = [0, 0];
    for crash in CrashAt::every_point() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let app = App::new().await;
            app.subscribe("backend", kinds).await;
            set_up(&app).await;
            app.set_hook(Some(crash.clone()));
            story(&app).await;
            app.seconds(300).await;
            app.set_hook(None);
            let times = usize::from(happened(&app).await);
            for kind in kinds {
                assert_eq!(app.heard("backend", kind).len(), times, "{kind}, {crash:?}");
            }
            assert!(app.failures("backend").await.is_empty(), "{crash:?}");
            plays[times] += 1;
        });
        if !crash.struck() {
            break;
        }
    }
    plays
}

#[test]
fn at_any_call_of_an_answer() {
    let path = format!("/v1/users/ada/deliveries/{PILL}");
    let [without, with] = crash_everywhere(
        &["delivery.answered"],
        async |app| app.patient("ada").await,
        async |app| drop(app.post(&format!("{path}/done"), json!({})).await),
        async |app| app.get(&path).await.json.to_string().contains("already_done"),
    );
    assert!(without >= 6 && with >= 10, "{without}, {with}");
}

#[test]
fn at_any_call_of_a_logout_whose_event_needs_a_retry() {
    let [without, with] = crash_everywhere(
        &["user.unreachable"],
        async |app| app.register("ada", "ada").await,
        async |app| {
            app.behave("backend", Behaviour::BROKEN);
            app.delete("/v1/users/ada/devices/installation-of-ada").await;
            app.seconds(1).await;
            app.behave("backend", Behaviour::WORKING);
        },
        async |app| {
            let is_gone = app.get("/v1/users/ada/devices").await.items()[0]["active"] == false;
            assert_eq!(app.metric("EventsSent") > 0, is_gone);
            is_gone
        },
    );
    assert!(without >= 6 && with >= 20, "{without}, {with}");
}

#[test]
fn at_any_call_of_a_push_that_reaches_nobody() {
    let [without, with] = crash_everywhere(
        &["delivery.undelivered"],
        async |app| drop(app.put("/v1/users/ada", json!({"time_zone": "UTC"})).await.ok()),
        async |app| drop(app.post("/v1/users/ada/notifications", json!({"category": "meal", "title": "Eat"})).await),
        async |app| app.get("/v1/users/ada/deliveries").await.items().iter().any(|it| it["status"] == "is_missed"),
    );
    assert!(without >= 2 && with >= 20, "{without}, {with}");
}

#[test]
fn at_any_call_of_an_escalation() {
    let [_, with] = crash_everywhere(
        &["delivery.escalated"],
        async |app| {
            app.patient("ada").await;
            add_caregivers(app).await;
            app.advance_to("2027-01-15T09:19:50Z").await;
        },
        async |_| {},
        async |app| app.get("/v1/users/daughter/deliveries").await.items().len() == 1,
    );
    assert!(with >= 20, "{with}");
}

#[test]
fn at_any_call_of_a_new_teams_correction() {
    let team = tasan_fake_graph::team_id(0);
    let [_, with] = crash_everywhere(
        &["team.drifted", "team.corrected"],
        async |app| teams::apply(app, teams::policy("enforce")).await,
        async |app| {
            assert_eq!(app.graph.populate(1, teams::drifted)[0], team);
            app.post(&format!("/v1/teams/{team}/sync"), json!({})).await;
        },
        async |app| !app.graph.team(&team).unwrap().apps.contains(FORBIDDEN),
    );
    assert!(with >= 40, "{with}");
}
