//! `tasan import` and `tasan export`.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn},
    response::IntoResponse,
};
use serde_json::{Value, json};
use tasan_platform::{
    Clock,
    table::{Expect, Item, Key, Write},
};
use tasan_reminders::domain::UserId;

use crate::{
    dev::eventually,
    served::{Served, assert_says},
};

pub const CSV: &str = include_str!("../../../examples/reminders.csv");
const JSON_LINES: &str = include_str!("../../../examples/reminders.jsonl");

#[tokio::test]
async fn bad_rows_are_named_the_others_go_in_and_a_second_run_changes_nothing() {
    let served = Served::new().await;
    let file = "user;time_zone;reminder;category;times;title\r\n\r\nann;Europe/Helsinky;a;meal;9:00;A\r\n\
        ben;UTC;b;Meal;9.00;\"Two\r\nlines\"\r\nben;;c;meal;25:00;C\r\nben;;d;\x1b[2J;10:00;D\r\nben;;b;meal;9:00 PM;Last\r\n";
    let expected = [
        "line 3: time_zone: unknown time zone \"Europe/Helsinky\"; did you mean Europe/Helsinki?\n",
        "line 6: times: \"25:00\" is not a time",
        "line 7: category: ",
        "Imported 2 rows.",
        "3 rows refused",
    ];
    let said = served.import(file, &[]).await.failure();
    assert_says(&said, &expected);
    assert!(!said.contains('\x1b'));
    let reminders = served.get(&["v1", "users", "ben", "reminders"]).await;
    assert_eq!(reminders["items"].as_array().unwrap().len(), 1);
    assert_eq!(reminders["items"][0]["schedule"], json!({"times": ["21:00"]}), "the later row wins");

    served.import(CSV, &[]).await.ok();
    let first = served.tasan(&["export"]).await.ok();
    served.import(CSV, &[]).await.ok();
    assert_eq!(served.tasan(&["export"]).await.ok(), first);
}

#[tokio::test]
async fn a_dry_run_writes_nothing_and_agrees_with_the_real_run_across_requests() {
    let served = Served::new().await;
    // Rows that cannot be read are the cheap way to fill a wave.
    let gap = "-\n".repeat(1000);
    let later = [
        json!({"user": "dana@example.com", "reminder": "x", "category": "Appointment", "times": "9am", "template": "dose"}),
        json!({"user": "dana@example.com", "token": "ExponentPushToken[example-dana]", "paused": true}),
        json!({"user": "eve", "time_zone": "UTC", "token": "ExponentPushToken[example-dana]"}),
        json!({"user": "eve", "locale": "fi"}),
        json!({"user": "dana@example.com", "reminder": {"id": "y", "category": "appointment",
            "schedule": {"times": ["09:00"]}, "template": "dose", "vars": {"drug": "Iron"}}}),
    ];
    let file = format!("{JSON_LINES}{gap}{}", later.map(|row| row.to_string()).join("\n"));
    let dry = served.import(&file, &["--json", "--dry-run"]).await.out;
    assert_eq!(served.tasan(&["export"]).await.ok(), "");
    let real = served.import(&file, &["--json"]).await.out;
    assert_eq!(dry.replace("\"dry_run\":true", "\"dry_run\":false"), real);
    let expected = [
        r#"{"line":1006,"error":"vars: `drug` is missing"#,
        r#"{"line":1008,"error":"device: this device or its token belongs to another user"}"#,
        r#"{"line":1009,"error":"user: there is no such user"#,
        r#"{"imported":7,"refused":1003,"#,
    ];
    assert_says(&real, &expected);
}

#[tokio::test]
async fn throttling_a_lost_answer_and_megabytes_of_rows_do_not_stop_an_import() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let unreliable = from_fn(move |request: Request, next: Next| {
        let number = (request.uri().path() == "/v1/import").then(|| counter.fetch_add(1, Ordering::Relaxed));
        async move {
            let answer = next.run(request).await;
            match number {
                Some(0) => StatusCode::TOO_MANY_REQUESTS.into_response(),
                Some(1) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                _ => answer,
            }
        }
    });
    let served = Served::with(|_| {}, |router| router.layer(unreliable)).await;
    let rows = (0..950).map(|number| format!("ann,UTC,a,meal,09:00,{number},{}\n", "x".repeat(1500)));
    let file = format!("user,time_zone,reminder,category,times,title,body\n{}", rows.collect::<String>());
    assert_says(&served.import(file, &[]).await.ok(), &["Imported 950 rows."]);
    assert_eq!(served.get(&["v1", "users", "ann", "reminders", "a"]).await["title"], "949");
    assert_eq!(requests.load(Ordering::Relaxed), 3 + 2);
}

#[tokio::test]
async fn a_second_import_says_what_it_updates_and_what_it_keeps() {
    const GUEST: &str = "ann#EXT#@x.example";
    let served = Served::new().await;
    let file = |time: &str| {
        let rows = ["a", "b", "c"].map(|id| format!("{GUEST},UTC,{id},meal,{time},Eat\n")).concat();
        format!("user,time_zone,reminder,category,times,title\n{rows}")
    };
    assert_eq!(served.import(file("08:00"), &[]).await.ok(), "Imported 3 rows.\n");
    let own = json!({"category": "meal", "schedule": {"times": ["07:00"]}, "title": "Eat"});
    served.api.put::<Value>(&["v1", "users", GUEST, "reminders", "a"], &own).await.unwrap();
    served.api.put::<Value>(&["v1", "users", GUEST], &json!({"time_zone": "Asia/Tokyo"})).await.unwrap();
    let delete = served.api.request(reqwest::Method::DELETE, &["v1", "users", GUEST, "reminders", "b"]);
    served.api.send::<Value>(delete).await.unwrap();

    let expected = format!(
        "line 2: would keep time_zone of {GUEST} (edited in tasan)\n\
         line 2: would keep reminder a of {GUEST} (edited in tasan)\n\
         line 3: would leave out reminder b of {GUEST} (deleted in tasan)\n\
         line 4: would update reminder c of {GUEST} (changed only in the file)\n"
    );
    let said = served.import(file("09:00"), &["--dry-run"]).await.ok();
    assert_says(&said, &[&expected, "1 updated, 0 replaced, 3 kept", "--replace"]);
    let said = served.import(file("09:00"), &["--replace"]).await.ok();
    assert_says(&said, &["line 3: replaced reminder b", "1 updated, 3 replaced, 0 kept"]);
    assert_says(&served.tasan(&["export", "--user", GUEST]).await.ok(), &[r#""id":"b""#]);
}

#[tokio::test]
async fn a_column_or_an_encoding_that_is_refused_can_be_named() {
    let served = Served::new().await;
    let file = b"user,time_zone,notes,reminder,category,times,title\nann,UTC,vip,a,meal,09:00,Sy\xf6\n";
    assert_says(&served.import(file, &[]).await.failure(), &["nothing was imported", "unknown column `notes`"]);
    served.import(file, &["--ignore-column", "Notes", "--encoding", "windows-1252"]).await.ok();
    assert_eq!(served.get(&["v1", "users", "ann", "reminders", "a"]).await["title"], "Syö");
}

#[tokio::test]
async fn an_export_imports_back_whole_with_history_and_what_is_scheduled() {
    const DANA: &str = "dana@example.com";
    let old = Served::new().await;
    for file in [CSV, JSON_LINES] {
        old.import(file, &[]).await.ok();
    }
    let sent = old.tasan(&["send", DANA, "--category", "medication", "--json"]).await.json();
    let done = ["v1", "users", DANA, "deliveries", sent["id"].as_str().unwrap(), "done"];
    old.api.post::<Value>(&done, &json!({})).await.unwrap();
    old.tasan(&["send", DANA, "--title", "Later", "--at", "2027-03-02T12:00:00Z"]).await.ok();
    let log_out =
        old.api.request(reqwest::Method::DELETE, &["v1", "users", "auth0|1001", "devices", "6f1c2a9e-aino-phone"]);
    old.api.send::<Value>(log_out).await.unwrap();
    // More history than an export reads at once.
    let history = (0..250).map(|number| {
        let id = format!("20270201T0800.n.{number}");
        let delivery = json!({"user": "ben@example.com", "life": "", "id": id, "category": "meal",
            "due_at": "2027-02-01T08:00:00Z", "status": "skipped", "reason": "muted"});
        format!("{}\n", json!({"user": "ben@example.com", "delivery": delivery}))
    });
    old.import(history.collect::<String>(), &[]).await.ok();

    old.tasan(&["export", "-o", "all.jsonl"]).await.ok();
    let path = old.folder.path().join("all.jsonl");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777, 0o600);
    let export = fs::read_to_string(path).unwrap();
    assert_eq!(export.lines().count(), 2 + 4 + 4 + 7 + 252, "shared, users, devices, reminders, deliveries");

    let new = Served::new().await;
    new.import(&export, &[]).await.ok();
    assert_eq!(new.tasan(&["export"]).await.ok(), export);
    assert_eq!(new.stack.expo.pushes().len(), 0, "history is not sent again");

    let on_the_day = |options: &mut tasan_local::Options| {
        options.clock = Clock::starting_at("2027-03-02T12:00:00Z".parse().unwrap());
    };
    let third = Served::with(on_the_day, |router| router).await;
    third.import(old.tasan(&["export", "--user", DANA]).await.ok(), &[]).await.ok();
    assert_eq!(third.get(&["v1", "users"]).await["items"].as_array().unwrap().len(), 1);
    let push = eventually("the scheduled notification", async || third.stack.expo.pushes().pop()).await;
    assert_eq!(push.title, "Later");
}

#[tokio::test]
async fn one_users_export_does_not_put_back_older_wording_for_everyone() {
    let served = Served::new().await;
    served.import(JSON_LINES, &[]).await.ok();
    let export = served.tasan(&["export", "--user", "dana@example.com"]).await.ok();
    let template = json!({"fallback": "en", "locales": {"en": {"title": "Newer"}}});
    served.api.put::<Value>(&["v1", "templates", "dose"], &template).await.unwrap();
    served.api.put::<Value>(&["v1", "categories", "appointment"], &json!({"daily_cap": 2})).await.unwrap();
    served.import(export, &[]).await.ok();
    assert_eq!(served.get(&["v1", "templates", "dose"]).await["locales"]["en"]["title"], "Newer");
    assert_eq!(served.get(&["v1", "categories", "appointment"]).await["daily_cap"], 2);
}

#[tokio::test]
async fn a_user_who_cannot_be_read_fails_alone_and_a_failed_export_leaves_no_file() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Garbage {}
    impl Item for Garbage {}

    let served = Served::new().await;
    served.import(CSV, &[]).await.ok();
    let key = Key::new(format!("user#{}", "chie@example.com".parse::<UserId>().unwrap().key()), "user");
    served.stack.platform.table.write(Write::put(key, &Garbage {}, Expect::Anything)).await.unwrap();
    assert_says(&served.tasan(&["export"]).await.failure(), &["Exported 8 rows", "1 stored item could not be read"]);
    assert_says(&served.import(CSV, &[]).await.failure(), &["Imported 4 rows", "line 6: cannot read"]);

    assert_says(&served.tasan(&["export", "--user", "nobody", "-o", "out"]).await.failure(), &["no such user"]);
    assert_eq!(fs::read_dir(&served.folder).unwrap().count(), 1, "only the imported file");
}
