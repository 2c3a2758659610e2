//! The `teams` format.

use serde_json::{Value, json};
use tasan_fake_graph::FakeTeam;

use crate::{
    backend::App,
    teams::{FORBIDDEN, apply, drifted, policy},
};

async fn with_a_channel(events: Value) -> App {
    let app = App::new().await;
    let channel = json!({"url": "https://channel.invalid/hook", "events": events, "format": "teams"});
    app.put("/v1/endpoints/channel", channel).await.ok();
    app
}

/// The lines of each card.
fn cards(app: &App) -> Vec<Vec<String>> {
    let line = |block: &Value| {
        assert_eq!((&block["type"], &block["inlines"][0]["type"]), (&json!("RichTextBlock"), &json!("TextRun")));
        block["inlines"][0]["text"].as_str().unwrap().to_owned()
    };
    let lines = |message: Value| {
        let attachment = &message["attachments"][0];
        assert_eq!(attachment["contentType"], "application/vnd.microsoft.card.adaptive");
        attachment["content"]["body"].as_array().unwrap().iter().map(line).collect()
    };
    app.requests("channel").iter().map(|request| lines(request.json())).collect()
}

#[tokio::test(start_paused = true)]
async fn a_card_says_in_words_what_happened_and_a_name_stays_text() {
    let app = with_a_channel(json!(["team.drifted"])).await;
    app.graph.populate(1, |_| FakeTeam::named("[Payroll](https://payroll.invalid)").with_apps(&[FORBIDDEN]));
    apply(&app, policy("report")).await;
    let card = cards(&app).remove(0);
    assert_eq!(card[0], "[Payroll](https://payroll.invalid) differs from the policy");
    assert!(card[1].starts_with("Forbidden app: Meme"), "{card:?}");
    assert_eq!(card[2], "team.drifted, 2027-01-15 08:50 UTC");
}

#[tokio::test(start_paused = true)]
async fn a_channel_gets_a_bounded_number_of_cards_an_hour_and_always_the_brake() {
    let app = with_a_channel(json!(["user.*", "teams.brake"])).await;
    for number in 0..40 {
        app.lose(&format!("u{number}")).await;
    }
    app.seconds(60).await;
    assert_eq!((cards(&app).len(), app.metric("CardsLeftOut")), (27, 13));
    assert_eq!(cards(&app).concat().iter().filter(|line| line.contains("Further events are left out")).count(), 1);

    app.graph.populate(2, drifted);
    let mut limited = policy("enforce");
    limited["max_removals_per_hour"] = 1.into();
    apply(&app, limited).await;
    assert_eq!(cards(&app)[27][0], "The brake has stopped the removal of apps");

    app.seconds(3600).await;
    app.lose("ada").await;
    app.seconds(2).await;
    assert_eq!(cards(&app)[28][0], "ada has no working phone");
}
