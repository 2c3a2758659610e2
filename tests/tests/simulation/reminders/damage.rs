//! An item or a message that cannot be read fails alone, and what it holds stays out of the log.

use std::time::Duration;

use serde_json::{Value, json};
use tasan_platform::{Outgoing, Queue};

use super::{
    model::{CAPPED, Reminder},
    scene::{daily, utc},
    world::{TEXT_MARK, TOKEN_MARK, World},
};
use crate::frame::{all_items, dynamodb, everything_said, virtual_time};

fn text<'a>(item: &'a Value, name: &str) -> &'a str {
    item[name]["S"].as_str().unwrap_or_default()
}

/// Anna's items of every kind, beside the shared ones. Returns the table before the others join.
async fn annas_items(world: &World) -> Vec<Value> {
    let (anna, _) = world.user_with_phone("anna", "Europe/Berlin").await;
    world.save(anna, "water", Reminder { category: CAPPED, ..daily(&["09:51", "10:15"]) }).await;
    world.notify(anna, "custom", Some(utc("09:15:00"))).await;
    world.sweep_until(utc("08:52:00")).await;
    all_items(&world.app).await
}

#[test]
fn with_any_one_item_damaged_everyone_else_is_reminded_on_time() {
    let count = virtual_time(async { annas_items(&World::scripted().await).await.len() });
    assert!(count >= 15);
    for place in 0..count {
        virtual_time(async {
            let world = World::scripted().await;
            world.app.allow_leftovers();
            let mut items = annas_items(&world).await;
            items.sort_by_key(|item| format!("{} {}", item["pk"], item["sk"]));
            let mut item = items.swap_remove(place);
            // Without the settings no one knows whether sending is on hold, so nothing goes out.
            if text(&item, "pk") == "settings" {
                return;
            }
            let (ben, token) = world.user_with_phone("ben", "Europe/Helsinki").await;
            world.save(ben, "pills", daily(&["11:15"])).await;
            // The parser's own message would quote this.
            item["body"] = json!({"S": format!(r#""{TEXT_MARK} {TOKEN_MARK}""#)});
            dynamodb(&world.app, "PutItem", json!({"Item": item})).await;
            world.wait_until(utc("09:10:00")).await;
            world.sweep_until(utc("09:15:01")).await;

            assert_eq!(world.app.expo.pushes_to(&token).len(), 1, "{item}");
            let users = world.app.get("/v1/users").await.items();
            assert!(users.iter().any(|user| user["id"] == "ben"), "{item}");
            for path in ["/v1/deliveries", "/v1/stats", "/v1/health", "/v1/users/ben/deliveries"] {
                world.app.get(path).await.ok();
            }
            let mut said = everything_said(&world.app);
            said.push(world.app.get("/v1/users/anna/deliveries").await.json.to_string());
            assert!(!said.concat().contains(TEXT_MARK) && !said.concat().contains(TOKEN_MARK), "{said:?}");
            let is_document = text(&item, "sk") == "user";
            assert!(!is_document || said.concat().contains("cannot read item"), "{said:?}");
        });
    }
}

async fn damage(world: &World, kind: &str) {
    let mut items = all_items(&world.app).await;
    items.retain(|item| text(item, "pk").starts_with(kind));
    assert!(!items.is_empty(), "there is no {kind} item");
    for mut item in items {
        item["body"] = json!({"S": "{"});
        dynamodb(&world.app, "PutItem", json!({"Item": item})).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_zone_whose_directory_item_is_unreadable_is_reminded_on_time_and_takes_new_times() {
    let world = World::scripted().await;
    let (anna, token) = world.user_with_phone("anna", "Europe/Helsinki").await;
    // The first is planned by the save, and the others only after the damage.
    world.save(anna, "pills", daily(&["11:00", "12:00", "13:00"])).await;
    world.sweep_until(utc("08:51:00")).await;
    damage(&world, "directory").await;
    world.sweep_until(utc("10:01:00")).await;
    assert!(everything_said(&world.app).concat().contains("cannot read item directory Europe/Helsinki"));

    let (ben, _) = world.user_with_phone("ben", "Europe/Helsinki").await;
    world.save(ben, "pills", daily(&["12:10"])).await;
    world.save(ben, "water", daily(&["12:40"])).await;
    world.wait_until(utc("10:41:00")).await;
    let arrivals = Vec::from_iter(world.app.expo.pushes().iter().map(|push| push.at.strftime("%T").to_string()));
    assert_eq!(arrivals, ["09:00:00", "10:00:00", "10:10:00", "10:40:00"]);

    world.sweep_until(utc("11:01:00")).await;
    assert_eq!(world.app.expo.pushes_to(&token).len(), 3, "the item that the save wrote has the older times too");
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_hint_makes_a_notification_late_by_a_minute_at_most() {
    let world = World::scripted().await;
    let (anna, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.notify(anna, "custom", Some(utc("09:15:20"))).await;
    damage(&world, "wake").await;
    world.wait_until(utc("09:16:01")).await;
    let [push] = &world.app.expo.pushes()[..] else { panic!("expected one push") };
    assert!(push.at >= utc("09:15:20"), "{}", push.at);
}

#[test]
fn an_unreadable_message_becomes_a_dead_letter_and_its_batch_goes_out() {
    virtual_time(async {
        let world = World::scripted().await;
        let (life, token) = world.user_with_phone("anna", "Europe/Helsinki").await;
        world.app.allow_leftovers();
        let bodies = ["not JSON", r#"{"v":2,"message":"from a later release"}"#, r#"{"v":1,"message":{"page":7}}"#];
        let broken = bodies.map(|body| Outgoing { body: body.into(), delay: Duration::from_secs(59), group: None });
        world.app.queues.send(Queue::Normal, broken.into()).await.unwrap();
        world.notify(life, "custom", Some(utc("08:51:00"))).await;
        world.wait_until(utc("08:51:01")).await;
        assert_eq!(world.app.expo.pushes_to(&token).len(), 1);

        world.app.advance(Duration::from_hours(7)).await;
        let dead: Vec<_> = world.app.queues.dead_letters().into_iter().map(|(_, record)| record.body).collect();
        assert_eq!((dead, world.app.expo.pushes().len()), (bodies.map(String::from).into(), 1));
    });
}
