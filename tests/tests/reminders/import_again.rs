//! The second import of a cut-over, after users have been editing in tasan.

use serde_json::{Value, json};

use crate::support::App;

const ANN: &str = "/v1/users/ann";

fn pill(time: &str) -> Value {
    json!({"id": "pill", "category": "medication", "schedule": {"times": [time]}, "title": "Pill"})
}

/// Each difference as `part outcome`.
async fn import(app: &App, mut row: Value, mut options: Value) -> Vec<String> {
    row["user"] = "ann".into();
    options["rows"] = json!([row]);
    let report = app.post("/v1/import", options).await.ok();
    assert_eq!(report["errors"], json!([]));
    let shown = |it: &Value| format!("{} {}", it["part"].as_str().unwrap(), it["outcome"].as_str().unwrap());
    report["differences"].as_array().unwrap().iter().map(shown).collect()
}

#[tokio::test(start_paused = true)]
async fn a_reminder_follows_the_file_until_its_user_changes_it() {
    let path = "/v1/users/ann/reminders/pill";
    // What the user did, the time in the second file, `replace`, the outcome, and the time in the end.
    let cases = [
        ("nothing", "08:00", false, None, Some("08:00")),
        ("nothing", "09:00", false, Some("updated"), Some("09:00")),
        ("07:00", "08:00", false, Some("kept_edit"), Some("07:00")),
        ("07:00", "09:00", false, Some("kept_edit"), Some("07:00")),
        ("09:00", "09:00", false, None, Some("09:00")),
        ("07:00", "08:00", true, Some("replaced"), Some("08:00")),
        ("delete", "08:00", false, Some("kept_deletion"), None),
        ("delete", "09:00", false, Some("kept_deletion"), None),
        ("delete", "09:00", true, Some("replaced"), Some("09:00")),
    ];
    for case @ (edit, in_file, replace, outcome, in_the_end) in cases {
        let app = App::new().await;
        import(&app, json!({"settings": {"time_zone": "UTC"}, "reminder": pill("08:00")}), json!({})).await;
        match edit {
            "nothing" => {}
            "delete" => drop(app.delete(path).await.ok()),
            time => drop(app.put(path, pill(time)).await.ok()),
        }
        let (row, before) = (json!({"reminder": pill(in_file)}), app.get(path).await.json);
        let expected = Vec::from_iter(outcome.map(|outcome| format!("reminder.pill {outcome}")));
        assert_eq!(import(&app, row.clone(), json!({"replace": replace, "dry_run": true})).await, expected, "{case:?}");
        assert_eq!(app.get(path).await.json, before, "{case:?}");
        assert_eq!(import(&app, row.clone(), json!({"replace": replace})).await, expected, "{case:?}");
        import(&app, row, json!({})).await;
        assert_eq!(app.get(path).await.json["schedule"]["times"][0].as_str(), in_the_end, "{case:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn settings_are_kept_one_by_one_also_when_set_back_to_their_default() {
    let app = App::new().await;
    import(&app, json!({"settings": {"time_zone": "UTC", "locale": "fi", "muted": ["meal"]}}), json!({})).await;
    app.wish("ann", json!({"muted": [], "time_zone": "Asia/Tokyo"})).await;
    let settings = json!({"time_zone": "UTC", "locale": "sv", "muted": ["meal"], "discreet": true});
    let said = import(&app, json!({"settings": settings}), json!({})).await;
    assert_eq!(said, ["settings.locale updated", "settings.muted kept_edit", "settings.time_zone kept_edit"]);
    let ann = app.get(ANN).await.ok();
    assert_eq!(
        json!([ann["time_zone"], ann["locale"], ann["muted"], ann["discreet"]]),
        json!(["Asia/Tokyo", "sv", [], true])
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_user_set_before_any_import_is_kept_too() {
    let app = App::new().await;
    app.put(ANN, json!({"time_zone": "Asia/Tokyo", "paused": true})).await.ok();
    app.remind("ann", "pill", pill("07:00")).await;
    let row = json!({"settings": {"time_zone": "UTC", "paused": false, "locale": "fi"}, "reminder": pill("08:00")});
    let said = import(&app, row, json!({})).await;
    assert_eq!(said, ["settings.paused kept_edit", "settings.time_zone kept_edit", "reminder.pill kept_edit"]);
    assert_eq!(app.get(ANN).await.ok()["locale"], "fi");
}
