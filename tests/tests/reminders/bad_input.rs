use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_bad_reminder_is_refused_by_field_and_stores_nothing() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let deep = (0..20).fold(json!(1), |inner, _| json!({"a": inner}));
    let cases = [
        (json!({"schedule": {"times": ["25:00"]}}), "schedule.times"),
        (json!({"schedule": {"at": "2026-01-01T09:00"}}), "can never occur"),
        (json!({"schedule": {"times": ["09:00"], "time_zone": "Europe/Helsinky"}}), "Europe/Helsinki"),
        (json!({"data": [1]}), "data"),
        (json!({"data": {"delivery": 1}}), "data.delivery"),
        (json!({"data": deep}), "nested deeper"),
        (json!({"body": "ä".repeat(2100)}), "4096"),
        (json!({"category": "meals"}), "category"),
        (json!({"titel": "x"}), "titel"),
        (json!({"title": " ", "body": null}), "title"),
        (json!({"title": null, "body": null, "template": "absent"}), "template"),
        (json!({"repeat": {"every_minutes": 5, "times": 99}}), "repeat.times"),
        (json!({"id": "other"}), "id"),
    ];
    for (change, mention) in cases {
        let answer = app.put("/v1/users/ada/reminders/pill", with(daily("meal", &["09:00"]), change)).await;
        answer.assert_problem(400, mention);
    }
    assert!(app.list("ada", "reminders").await.is_empty() && app.timers.pending().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_bad_user_or_device_is_refused_by_field_and_stores_nothing() {
    let app = App::new().await;
    let phone = format!("/v1/users/ada/devices/{}", device("ada"));
    let cases = [
        ("/v1/users/ada", json!({"time_zone": "Europe/Helsinky"}), "Europe/Helsinki"),
        ("/v1/users/ada", json!({}), "time_zone"),
        ("/v1/users/ada", json!({"time_zone": "UTC", "muted": ["meals"]}), "muted"),
        ("/v1/users/ada", json!({"time_zone": "UTC", "quiet_hours": {"from": "22:00"}}), "quiet_hours"),
        ("/v1/users/ada", json!({"time_zone": "UTC", "locale": "Finnish"}), "locale"),
        ("/v1/users/a%20b", json!({"time_zone": "UTC"}), "user"),
        (&phone, json!({"token": "ab12".repeat(16), "time_zone": "UTC"}), "token"),
        (&phone, json!({"token": token("ada"), "time_zone": "Mars"}), "time_zone"),
        ("/v1/users/ada/devices/short", json!({"token": token("ada"), "time_zone": "UTC"}), "device"),
    ];
    for (path, body, mention) in cases {
        app.put(path, body).await.assert_problem(400, mention);
    }
    app.put(&phone, json!({"token": token("ada")})).await.assert_problem(404, "time_zone");
    assert!(app.get("/v1/users").await.items().is_empty());
}

#[tokio::test(start_paused = true)]
async fn old_zone_names_work_in_any_letter_case() {
    let app = App::new().await;
    app.patient("ada").await;
    app.put("/v1/users/ada", json!({"time_zone": "EUROPE/kiev"})).await.ok();
    app.until(5).await;
    assert_eq!(app.arrivals("ada"), [NINE]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_query_is_refused_by_field() {
    let app = App::new().await;
    app.patient("ada").await;
    let cases = [
        ("users/ada/upcoming?from=tomorrow", "from"),
        ("users/ada/upcoming?from=9999-01-01T00:00:00Z", "from"),
        ("users/ada/deliveries?limit=0", "limit"),
        ("users/ada/deliveries?cursor=bm9uc2Vuc2U", "cursor"),
        ("users/ada/devices?page=2", "page"),
        ("deliveries?status=lost", "status"),
        ("stats?from=2020-01-01T00:00:00Z", "100 days"),
    ];
    for (path, mention) in cases {
        app.get(&format!("/v1/{path}")).await.assert_problem(400, mention);
    }
}

#[tokio::test(start_paused = true)]
async fn the_two_hundred_and_first_reminder_is_refused_by_name() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let row = |number| json!({"user": "ada", "reminder": with(daily("meal", &["09:00"]), json!({"id": format!("r{number}")}))});
    app.post("/v1/import", json!({"rows": Vec::from_iter((0..200).map(row))})).await.ok();
    app.put("/v1/users/ada/reminders/more", daily("meal", &["09:00"]))
        .await
        .assert_problem(400, "at most 200 reminders");
    app.until(5).await;
    assert_eq!(app.inbox("ada").len(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_null_is_never_called_a_missing_field() {
    let app = App::new().await;
    app.patient("ada").await;
    let nulls = json!({"max_late_minutes": null, "priority": null, "sound": null});
    let category = app.put("/v1/categories/medication", nulls).await.ok();
    assert_eq!(
        json!([category["max_late_minutes"], category["priority"], category["sound"]]),
        json!([60, "high", null])
    );
    app.put("/v1/categories/meal", json!({"colour": null})).await.assert_problem(400, "unknown field");
    for (path, field) in [("/v1/users/ada", "time_zone"), ("/v1/users/ada/reminders/pill", "schedule")] {
        app.patch(path, json!({field: null})).await.assert_problem(400, &format!("{field}: is required"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_size_check_counts_the_text_twice_as_android_carries_it() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let of = |bytes| json!({"category": "custom", "body": "x".repeat(bytes)});
    app.post("/v1/users/ada/notifications", of(1500)).await.ok();
    app.post("/v1/users/ada/notifications", of(2000)).await.assert_problem(400, "Android counts the text twice");
}
