//! After a rollback, what the later release stored neither stops sending nor is lost.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_platform::table::{Expect, Item, Key, Write};
use tasan_reminders::domain::UserId;

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct Raw(Value);

impl Item for Raw {}

async fn stored(app: &App, key: &Key) -> Value {
    app.platform.table.get::<Raw>(key).await.unwrap().unwrap().value.0
}

async fn edit(app: &App, key: &Key, change: impl FnOnce(&mut Value)) {
    let mut item = stored(app, key).await;
    change(&mut item);
    app.platform.table.write(Write::put(key.clone(), &Raw(item), Expect::Anything)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn fields_and_variants_of_a_later_release_are_kept_and_sending_goes_on() {
    let app = App::new().await;
    app.put("/v1/categories/medication", json!({"max_late_minutes": 30})).await.ok();
    app.patient("ada").await;
    let settings = Key::new("settings", "reminders");
    let user = Key::new(format!("user#{}", "ada".parse::<UserId>().unwrap().key()), "user");
    let lunar = json!({"spec": with(daily("meal", &[]), json!({"schedule": {"moon": "full"}})), "since": NINE});
    edit(&app, &settings, |item| {
        item["categories"]["medication"]["colour"] = "red".into();
        item["categories"]["medication"]["priority"] = "higher".into();
    })
    .await;
    edit(&app, &user, |item| {
        item["preferences"]["pronoun"] = "she".into();
        item["reminders"]["lunar"] = lunar.clone();
    })
    .await;

    app.put("/v1/categories/meal", json!({"daily_cap": 3})).await.ok();
    app.wish("ada", json!({"locale": "fi"})).await;
    app.until(5).await;
    assert_eq!(app.arrivals("ada"), [NINE]);
    let (medication, user) =
        (stored(&app, &settings).await["categories"]["medication"].take(), stored(&app, &user).await);
    assert_eq!(
        [&medication["colour"], &medication["priority"], &user["preferences"]["pronoun"]],
        ["red", "higher", "she"]
    );
    assert_eq!(user["reminders"]["lunar"], lunar);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_that_only_a_later_release_reads_goes_on_when_that_release_is_back() {
    let app = App::at("2027-01-15T05:00:00Z").await;
    app.patient("ada").await;
    let user = Key::new(format!("user#{}", "ada".parse::<UserId>().unwrap().key()), "user");
    let readable = stored(&app, &user).await;
    edit(&app, &user, |item| item["reminders"]["pill"]["spec"]["schedule"] = json!({"moon": "full"})).await;
    app.until(60).await;
    edit(&app, &user, |item| *item = readable).await;
    app.until(24 * 3600 + 5).await;
    assert_eq!(app.arrivals("ada"), ["2027-01-16T07:00:00Z"]);
}
