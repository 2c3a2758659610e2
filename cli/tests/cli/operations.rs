//! The commands for whoever is on call.

use serde_json::{Value, json};
use tasan_fake_expo::Behaviour;
use tasan_local::Halves;
use tasan_platform::Secret;

use crate::{
    dev::eventually,
    served::{Served, assert_says},
    transfer::CSV,
};

const BEN: &str = "ben@example.com";

async fn with_users() -> Served {
    let served = Served::new().await;
    served.import(CSV, &[]).await.ok();
    served
}

/// `name: state` for each check that is not ok.
async fn troubles(served: &Served) -> Vec<String> {
    let checks: Vec<Value> = serde_json::from_str(&served.tasan(&["doctor", "--json"]).await.out).unwrap();
    let troubles = checks.iter().filter(|check| check["state"] != "ok");
    troubles.map(|it| format!("{}: {}", it["name"].as_str().unwrap(), it["state"].as_str().unwrap())).collect()
}

async fn let_recurring_jobs_run(served: &Served, halves: Halves) {
    if halves != Halves::Teams {
        served.stack.reminders.catch_up().await.unwrap();
        let beats = async || served.get(&["v1", "health"]).await["heartbeats"].as_object().map(|all| all.len());
        eventually("the heartbeats", async || beats().await.filter(|count| *count == 4)).await;
    }
    if halves != Halves::Reminders {
        served.tasan(&["teams", "sync", "--no-wait"]).await.ok();
        let tried = async || served.get(&["v1", "teams", "status"]).await["graph"].as_object().map(drop);
        eventually("Graph to be tried", tried).await;
    }
}

#[tokio::test]
async fn explain_says_what_became_of_each_push_and_what_is_in_the_way() {
    let served = with_users().await;
    assert_says(&served.tasan(&["explain", BEN]).await.ok(), &["Nothing blocks", "Mon 2027-03-01 08:00  water"]);
    assert_says(&served.tasan(&["send", BEN, "--category", "meal"]).await.ok(), &["accepted for 1 device"]);
    served.api.put::<Value>(&["v1", "users", BEN], &json!({"time_zone": "UTC", "muted": ["hydration"]})).await.unwrap();
    assert_says(&served.tasan(&["send", BEN, "--category", "hydration"]).await.failure(), &["has muted"]);
    served.stack.expo.set_behaviour("ExponentPushToken[example-ben]", Behaviour::DEAD_BY_TICKET);
    served.tasan(&["send", BEN]).await.failure();

    let is_retired = |text: &String| text.contains("No device is active");
    let text =
        eventually("the retirement", async || Some(served.tasan(&["explain", BEN]).await.ok()).filter(is_retired));
    let expected = [
        "The user has muted `hydration`",
        "Failed: the token is dead",
        "Not sent: the user has muted this category",
        "Sent: accepted",
        "Will not be sent: the user has muted",
    ];
    let text = text.await;
    assert_says(&text, &expected);
    assert!(!text.contains("ExponentPushToken"));

    let one = served.tasan(&["explain", BEN, "--reminder", "injection", "--json"]).await.json();
    assert_eq!(one["obstacles"], json!(["No device is active. The app has to register again."]));
    assert_eq!((&one["deliveries"], &one["upcoming"][0]["reminder"]), (&json!([]), &json!("injection")));
    assert_says(&served.tasan(&["explain", "Ben@example.com"]).await.failure(), &["there is no user", "letter case"]);
}

#[tokio::test]
async fn sending_changes_one_category_or_all_and_status_counts_the_result() {
    let served = with_users().await;
    served.tasan(&["sending", "shadow", "--category", "meal"]).await.ok();
    let set = served.tasan(&["sending", "hold", "--category", "mood", "--json"]).await.json();
    assert_eq!((&set["mode"], &set["categories"]), (&json!("live"), &json!({"meal": "shadow", "mood": "hold"})));
    assert_says(&served.tasan(&["send", BEN, "--category", "meal"]).await.failure(), &["shadow mode"]);
    assert_says(&served.tasan(&["send", BEN, "--category", "mood"]).await.ok(), &["Waiting: sending is on hold"]);
    assert_says(&served.tasan(&["sending", "hold", "--category", "mael"]).await.failure(), &["no category `mael`"]);
    assert_eq!(served.stack.expo.pushes().len(), 0);

    let counted = |status: &Value| status["reminders"]["last_day"]["categories"]["meal"]["skipped"] == 1;
    eventually("the count", async || Some(served.tasan(&["status", "--json"]).await.json()).filter(counted)).await;
    assert_says(
        &served.tasan(&["status"]).await.ok(),
        &["live; meal: shadow", "LAST DAY", "Dead letters   0", "TEAMS"],
    );
    assert_eq!(served.tasan(&["sending", "hold", "--json"]).await.json()["categories"], json!({}));
}

#[tokio::test]
async fn status_doctor_and_redrive_work_with_either_half_alone() {
    for (halves, absent) in [(Halves::Reminders, "Teams"), (Halves::Teams, "Reminders")] {
        let served = Served::with(|options| options.halves = halves, |router| router).await;
        let_recurring_jobs_run(&served, halves).await;
        let troubles = troubles(&served).await.into_iter().filter(|it| !it.starts_with("Zone rules"));
        assert_eq!(troubles.collect::<Vec<_>>(), [format!("{absent}: skipped")]);
        assert_says(&served.tasan(&["status"]).await.ok(), &[&format!("{}\nnot deployed", absent.to_uppercase())]);
        assert_says(&served.tasan(&["redrive"]).await.ok(), &["not deployed", "no dead letters"]);
    }
}

#[tokio::test]
async fn doctor_names_each_fault_with_its_remedy() {
    let keys = json!({"admin": "admin-0123456789abcdef", "it:teams": "teams-0123456789abcdef"}).to_string();
    let mut served = Served::with(|it| drop(it.secrets.insert(Secret::ApiKeys, keys.into())), |router| router).await;
    served.key = "admin-0123456789abcdef".into();
    served.api = tasan::client::Client::new(served.url.parse().unwrap(), served.key.as_str().into()).unwrap();
    served.stack.expo.require_access_token(Some("another"));
    served.stack.graph.configure(|graph| graph.permissions = vec!["User.Read.All".into()]);
    served.tasan(&["sending", "hold"]).await.ok();
    let_recurring_jobs_run(&served, Halves::Both).await;
    assert_says(&troubles(&served).await.join("\n"), &["Expo: fail", "Sending: warn", "Permissions: fail"]);
    assert_says(&served.tasan(&["doctor"]).await.failure(), &["ExpoTokenSecret", "admin consent", "checks failed"]);

    served.key = "teams-0123456789abcdef".into();
    assert_eq!(troubles(&served).await[0], "Reminders: skipped");
    served.key = "unknown-0123456789abcdef".into();
    assert_eq!(troubles(&served).await, ["API key: fail"]);
    served.url += "/v1";
    assert_says(&served.tasan(&["doctor"]).await.failure(), &["without /v1"]);
}

#[tokio::test]
async fn doctor_status_and_explain_tell_one_providers_outage_from_the_others() {
    let served = Served::with(|options| options.halves = Halves::Reminders, |router| router).await;
    let_recurring_jobs_run(&served, Halves::Reminders).await;
    let phone = json!({"provider": "apns", "token": "ab".repeat(32), "app": "com.example.app", "time_zone": "UTC"});
    served.api.put::<Value>(&["v1", "users", BEN, "devices", "installation-0001"], &phone).await.unwrap();
    served.stack.apns.fail_always(Some(tasan_fake_push::Fault::Unavailable(None)));
    served.tasan(&["send", BEN, "--no-wait"]).await.ok();

    let is_failing = |text: &String| text.contains("APNs           FAILING");
    eventually("the outage", async || Some(served.tasan(&["status"]).await.ok()).filter(is_failing)).await;
    let failures = troubles(&served).await.into_iter().filter(|it| it.ends_with("fail"));
    assert_eq!(failures.collect::<Vec<_>>(), ["APNs: fail"]);
    assert_says(&served.tasan(&["explain", BEN]).await.ok(), &["installation-0001  APNs", "was unavailable"]);
    served.stack.apns.fail_always(Some(tasan_fake_push::Fault::Forbidden));
    assert_says(&served.tasan(&["doctor"]).await.failure(), &["ApnsKeySecret"]);
}

#[tokio::test]
async fn explain_says_why_a_push_had_the_generic_text_and_doctor_counts_what_failed() {
    let served = with_users().await;
    let template = |title| json!({"fallback": "en", "locales": {"en": {"title": title}}});
    served.api.put::<Value>(&["v1", "templates", "dose"], &template("Take it")).await.unwrap();
    served.tasan(&["sending", "hold"]).await.ok();
    let notification = json!({"category": "medication", "template": "dose"});
    served.api.post::<Value>(&["v1", "users", BEN, "notifications"], &notification).await.unwrap();
    served.api.put::<Value>(&["v1", "templates", "dose"], &template("Take {{ drug }}")).await.unwrap();
    served.tasan(&["sending", "live"]).await.ok();
    let is_generic = |text: &String| text.contains("It had the generic text: its template uses a variable");
    eventually("the push", async || Some(served.tasan(&["explain", BEN]).await.ok()).filter(is_generic)).await;

    assert!(!troubles(&served).await.contains(&"Deliveries: warn".into()));
    served.stack.expo.set_behaviour("ExponentPushToken[example-ben]", Behaviour::TicketError("MessageTooBig"));
    served.tasan(&["send", BEN]).await.failure();
    assert!(troubles(&served).await.contains(&"Deliveries: warn".into()));
}
