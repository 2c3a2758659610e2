use serde_json::{Value, json};
use tasan_push::{Layout, MAX_PAYLOAD_BYTES, Outcome, Provider, Provider::*};

use super::{BOTH, connected};
use crate::{pushes, send, token};

async fn payload(provider: Provider, layout: Layout, data: Value) -> Value {
    let (channel, fake) = connected(provider).await;
    let mut pushes = pushes(provider, 1);
    (pushes[0].to.layout, pushes[0].data) = (layout, serde_json::from_value(data).unwrap());
    assert_eq!(send(&channel, &pushes).await, [Outcome::Accepted(None)]);
    let shown = fake.pushes().remove(0);
    assert_eq!((shown.ttl, shown.tag.as_deref(), shown.priority.as_deref()), (Some(600), Some("dose0"), Some("high")));
    fake.payloads_to(&token(provider, 0)).remove(0)
}

fn aps() -> Value {
    json!({
        "alert": {"title": "Insulin", "body": "Eight units"},
        "sound": "bell.wav", "category": "answerable", "interruption-level": "time-sensitive",
    })
}

#[tokio::test(start_paused = true)]
async fn the_expo_layout_puts_everything_where_expo_notifications_reads_it() {
    let data = json!({"url": "/doses"});
    assert_eq!(payload(Apns, Layout::Expo, data.clone()).await, json!({"aps": aps(), "body": data}));
    let android = json!({
        "priority": "HIGH", "ttl": "600s",
        "notification": {
            "title": "Insulin", "body": "Eight units", "channel_id": "medication", "sound": "bell.wav", "tag": "dose0",
        },
        "data": {
            "title": "Insulin", "message": "Eight units", "body": r#"{"url":"/doses"}"#,
            "channelId": "medication", "categoryId": "answerable", "tag": "dose0",
        },
    });
    assert_eq!(
        payload(Fcm, Layout::Expo, data).await,
        json!({"message": {"token": token(Fcm, 0), "android": android}})
    );
}

#[tokio::test(start_paused = true)]
async fn the_plain_layout_keeps_all_data_and_lets_none_replace_the_providers_own_keys() {
    let data = json!({"url": "/doses", "units": [8], "aps": "a", "_aps": "b", "from": "nurse"});
    let on_ios = json!({"aps": aps(), "url": "/doses", "units": [8], "__aps": "a", "_aps": "b", "from": "nurse"});
    assert_eq!(payload(Apns, Layout::Plain, data.clone()).await, on_ios);
    let message = payload(Fcm, Layout::Plain, data).await["message"].take();
    assert_eq!(message["data"], json!({"url": "/doses", "units": "[8]", "__aps": "a", "_aps": "b", "_from": "nurse"}));
    assert_eq!(message["notification"], aps()["alert"]);
    assert_eq!(message["apns"]["payload"]["aps"]["interruption-level"], "time-sensitive");
}

#[tokio::test(start_paused = true)]
async fn the_largest_push_that_is_allowed_is_accepted() {
    for (provider, layout) in BOTH.into_iter().flat_map(|it| [(it, Layout::Expo), (it, Layout::Plain)]) {
        let (channel, _) = connected(provider).await;
        let mut pushes = pushes(provider, 2);
        pushes.iter_mut().for_each(|push| push.to.layout = layout);
        while pushes[0].payload_bytes() <= MAX_PAYLOAD_BYTES {
            pushes[0].body += "ääää";
        }
        pushes[0].body = pushes[0].body.replacen("ääää", "", 1);
        pushes[1].body = "x".repeat(MAX_PAYLOAD_BYTES);
        let expected = [Outcome::Accepted(None), Outcome::Rejected(tasan_push::Code::MessageTooBig)];
        assert_eq!(send(&channel, &pushes).await, expected, "{provider:?} {layout:?}");
    }
}
