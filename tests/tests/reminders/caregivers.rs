//! If a dose is unanswered after the set time, each caregiver is told once.

use serde_json::{Value, json};
use tasan_fake_expo::Behaviour;
use tasan_local::Function;

use crate::{erasure::traces_of, support::*};

const PATIENT: &str = "adalovelace";
const PATH: &str = "/v1/users/adalovelace/reminders/pill";
const TOLD_AT: &str = "2027-01-15T07:20:00Z";

fn escalate(to: &[&str]) -> Value {
    json!({"escalate": {"after_minutes": 20, "to": to, "title": "Her pill is overdue"}})
}

async fn cared_for() -> App {
    let app = App::new().await;
    app.patient(PATIENT).await;
    for caregiver in ["daughter", "neighbour"] {
        app.register(caregiver, caregiver).await;
    }
    app.patch(PATH, escalate(&["daughter", "neighbour"])).await.ok();
    app
}

#[tokio::test(start_paused = true)]
async fn caregivers_are_told_once_whatever_became_of_the_push() {
    for fate in ["sent", "snoozed", "failed", "no device", "muted"] {
        let app = cared_for().await;
        app.patch(PATH, json!({"repeat": {"every_minutes": 5, "times": 2}})).await.ok();
        match fate {
            "snoozed" => drop(app.respond(PATIENT, PILL, "snooze", json!({"minutes": 10})).await),
            "failed" => app.expo.set_behaviour(&token(PATIENT), Behaviour::DEAD_BY_TICKET),
            "no device" => drop(app.delete(&format!("/v1/users/{PATIENT}/devices/{}", device(PATIENT))).await),
            "muted" => app.wish(PATIENT, json!({"paused": true})).await,
            _ => {}
        }
        app.until(45 * 60).await;
        assert_eq!([app.arrivals("daughter"), app.arrivals("neighbour")], [[TOLD_AT]; 2], "{fate}");
        assert_eq!(app.inbox("daughter")[0].title, "Her pill is overdue");
        assert!(app.list(PATIENT, "deliveries").await.last().unwrap()["escalated_at"].is_string());
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_cancels_it_up_to_the_last_second_and_while_it_waits() {
    for reaction in ["done", "skip"] {
        let app = cared_for().await;
        app.until(20 * 60 - 1).await;
        app.respond(PATIENT, PILL, reaction, json!({})).await;
        app.until(25 * 60).await;
        assert_eq!(app.outcomes("daughter").await.len(), 0);
    }
    let app = cared_for().await;
    app.put("/v1/categories/medication", json!({"quiet_hours": "defer"})).await.ok();
    app.wish("daughter", json!({"quiet_hours": {"from": "09:00", "to": "09:30"}})).await;
    app.wish("neighbour", json!({"muted": ["medication"]})).await;
    app.until(25 * 60).await;
    app.respond(PATIENT, PILL, "done", json!({})).await;
    app.until(35 * 60).await;
    assert_eq!(
        [app.outcomes("daughter").await, app.outcomes("neighbour").await],
        [["skipped: already_done"], ["skipped: muted"]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_moved_dose_escalates_once_and_from_its_new_time() {
    for (moved_at, to, told_at) in
        [(10, "09:30", "2027-01-15T07:50:00Z"), (25, "09:30", TOLD_AT), (10, "09:05", TOLD_AT)]
    {
        let app = cared_for().await;
        app.until(moved_at * 60).await;
        app.patch(PATH, json!({"schedule": {"times": [to]}})).await.ok();
        app.until(55 * 60).await;
        assert_eq!(app.arrivals("daughter"), [told_at]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_tells_nobody_twice_and_loses_nothing_in_silence() {
    for nth in 0.. {
        let app = cared_for().await;
        app.until(20 * 60 - 100).await;
        app.stop(&[Function::Schedule]);
        let crash = CrashAfter::set(&app, Function::Dispatch, nth);
        app.until(25 * 60).await;
        for caregiver in ["daughter", "neighbour"] {
            let (outcomes, pushes) = (app.outcomes(caregiver).await, app.inbox(caregiver).len());
            let is_in_doubt = outcomes == ["unknown: interrupted"] && pushes <= 1;
            assert!(is_in_doubt || (outcomes == ["success"] && pushes == 1), "{outcomes:?}, {pushes} after call {nth}");
        }
        if !crash.has_struck() {
            return assert!(nth > 8);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn erasing_either_side_leaves_nothing_of_them() {
    for (erased, until) in [(PATIENT, 60), (PATIENT, 21 * 60), ("daughter", 21 * 60)] {
        let app = cared_for().await;
        app.until(until).await;
        app.delete(&format!("/v1/users/{erased}")).await.ok();
        app.advance(seconds(10)).await;
        assert_eq!(traces_of(&app, erased).await, 0, "{erased} at {until}");
        if erased == PATIENT {
            assert_eq!(traces_of(&app, "overdue").await, 0);
        } else {
            assert_eq!(app.get(PATH).await.ok()["escalate"]["to"], json!(["neighbour"]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_escalation_that_could_reach_nobody_is_refused() {
    let app = cared_for().await;
    let cases = [
        (escalate(&["duaghter"]), "no user `duaghter`"),
        (escalate(&[PATIENT]), "themselves"),
        (escalate(&[]), "escalate.to"),
        (json!({"escalate": {"after_minutes": 20, "to": ["daughter"]}}), "escalate.title"),
        (json!({"escalate": {"after_minutes": 20, "to": ["daughter"], "template": "none"}}), "no template"),
    ];
    for (change, cause) in cases {
        app.patch(PATH, change).await.assert_problem(400, cause);
    }
    let new = App::at(&app.now().to_string()).await;
    new.copy_from(&app).await;
    new.until(21 * 60).await;
    assert_eq!(new.arrivals("daughter"), [TOLD_AT]);
}

#[tokio::test(start_paused = true)]
async fn a_caregiver_who_is_taken_off_gets_no_push_that_was_waiting() {
    let app = cared_for().await;
    app.put("/v1/sending", json!({"mode": "hold"})).await.ok();
    app.until(21 * 60).await;
    app.patch(PATH, escalate(&["neighbour"])).await.ok();
    app.put("/v1/sending", json!({"mode": "live"})).await.ok();
    app.until(22 * 60).await;
    assert_eq!(
        [app.outcomes("daughter").await, app.outcomes("neighbour").await],
        [["skipped: reminder_removed"], ["success"]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_user_with_an_erased_caregivers_id_is_nobodys_caregiver() {
    let app = cared_for().await;
    app.delete("/v1/users/daughter").await.ok();
    app.register("daughter", "stranger").await;
    app.until(21 * 60).await;
    assert_eq!((app.inbox("stranger").len(), app.inbox("neighbour").len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn after_a_long_outage_caregivers_get_no_stale_alarm() {
    let app = cared_for().await;
    app.stop(&[Function::Dispatch]);
    app.until(90 * 60).await;
    app.resume(&[Function::Dispatch]);
    app.until(92 * 60).await;
    assert_eq!(app.outcomes("daughter").await, ["is_missed: too_late"]);
}
