//! Finding users by tag and by the start of their id.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tasan_platform::table::{Expect, Item, Query, Write};

use crate::{erasure::traces_of, support::*};

async fn found(app: &App, query: &str) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), json!(""));
    while let Some(position) = cursor.as_str() {
        let mut page = app.get(&format!("/v1/users?limit=4&{query}&cursor={position}")).await.ok();
        ids.extend(page["items"].as_array().unwrap().iter().map(|user| user["id"].as_str().unwrap().to_owned()));
        cursor = page["next"].take();
    }
    ids
}

#[tokio::test(start_paused = true)]
async fn tags_are_replaced_whole_and_go_with_their_user() {
    let app = App::new().await;
    app.patient("adalovelace").await;
    let path = "/v1/users/adalovelace/tags";
    for tags in [["insulin", "pilot"], ["aspirin", "pilot"]] {
        app.put(path, json!({"tags": tags})).await.ok();
    }
    app.put("/v1/users/adalovelace", json!({"time_zone": "Europe/Helsinki"})).await.ok();
    assert_eq!(app.get(path).await.ok(), json!({"tags": ["aspirin", "pilot"]}));
    assert_eq!(
        (found(&app, "tag=pilot").await, found(&app, "tag=insulin").await.len()),
        (vec!["adalovelace".into()], 0)
    );
    app.put(path, json!({"tags": Vec::from_iter((0..33).map(|it| it.to_string()))})).await.assert_problem(400, "32");

    let new = App::at(&app.now().to_string()).await;
    new.copy_from(&app).await;
    assert_eq!(found(&new, "tag=aspirin&prefix=ada").await, ["adalovelace"]);
    app.delete("/v1/users/adalovelace").await.ok();
    assert_eq!(traces_of(&app, "adalovelace").await, 0);
}

#[derive(Serialize, Deserialize)]
struct EntryOfTheFirstRelease {}

impl Item for EntryOfTheFirstRelease {}

#[tokio::test(start_paused = true)]
async fn users_are_found_by_prefix_also_if_the_first_release_stored_them() {
    let app = App::with(NINE, |options| options.recurring = false).await;
    app.patients(25, 1).await;
    for shard in 0..8 {
        let rows = app.platform.table.query(&Query::partition(format!("users#{shard}"), 99), None).await.unwrap().rows;
        let old = rows.into_iter().map(|row| Write::put(row.key, &EntryOfTheFirstRelease {}, Expect::Anything));
        app.platform.table.write_all(Vec::from_iter(old)).await.unwrap();
    }
    let expected = ["u1".to_owned()].into_iter().chain((10..20).map(|number| format!("u{number}")));
    assert_eq!(found(&app, "prefix=u1").await, Vec::from_iter(expected));
    assert_eq!(found(&app, "prefix=x").await.len(), 0);
}
