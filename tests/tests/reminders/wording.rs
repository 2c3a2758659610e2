use serde_json::{Value, json};

use crate::support::*;

async fn save(app: &App, id: &str, locales: Value) {
    app.put(&format!("/v1/templates/{id}"), json!({"fallback": "en", "locales": locales})).await.ok();
}

async fn templated(app: &App, user: &str, vars: Value) {
    app.register(user, user).await;
    let reminder =
        json!({"category": "medication", "schedule": {"times": ["09:00"]}, "template": "pill", "vars": vars});
    app.remind(user, "pill", reminder).await;
}

#[tokio::test(start_paused = true)]
async fn one_edit_rewords_everyones_reminder_in_their_closest_locale() {
    let app = App::new().await;
    save(&app, "pill", json!({"en": {"title": "Old"}})).await;
    let users =
        [("a", "fi-FI", "Suomi 2"), ("b", "fi_SE", "Kieli 2"), ("c", "sv", "Take 2"), ("d", "FI-fi", "Suomi 2")];
    for (user, locale, _) in users {
        templated(&app, user, json!({"dose": 2})).await;
        app.wish(user, json!({"locale": locale})).await;
    }
    app.until(-1).await;
    let title = |word: &str| json!({"title": format!("{word} {{{{ dose }}}}")});
    save(&app, "pill", json!({"en": title("Take"), "fi": title("Kieli"), "fi-FI": title("Suomi")})).await;
    app.until(5).await;
    for (user, _, expected) in users {
        assert_eq!(app.inbox(user)[0].title, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn variables_and_plain_titles_stay_text() {
    let app = App::new().await;
    let text = "{{ 7 * 7 }} <b>&\"";
    save(&app, "pill", json!({"en": {"title": "{{ name }}", "body": "{% if note %}{{ note }}{% endif %}"}})).await;
    templated(&app, "ada", json!({"name": text})).await;
    app.notify("ada", json!({"title": text})).await;
    app.until(5).await;
    assert_eq!(app.inbox("ada").iter().map(|push| &push.title).collect::<Vec<_>>(), [text, text]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_template_is_refused_and_the_old_one_stays() {
    let app = App::new().await;
    save(&app, "pill", json!({"en": {"title": "Fine"}})).await;
    let endless = "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}";
    for source in ["{{ name", "{% if a %}", "{{ name | shout }}", endless] {
        let body = json!({"fallback": "en", "locales": {"en": {"title": "Fine", "body": source}}});
        app.put("/v1/templates/pill", body).await.assert_problem(400, "locales.en.body");
    }
    let no_fallback = json!({"fallback": "sv", "locales": {"en": {"title": "Fine"}}});
    app.put("/v1/templates/pill", no_fallback).await.assert_problem(400, "fallback");
    assert_eq!(app.get("/v1/templates/pill").await.ok()["locales"], json!({"en": {"title": "Fine", "body": ""}}));
}

#[tokio::test(start_paused = true)]
async fn content_that_its_template_cannot_word_is_refused_when_it_is_saved() {
    let app = App::new().await;
    let locales = json!({"en": {"title": "Take it"}, "fi": {"title": "Ota {{ drug }}", "body": "{{ drug }}"}});
    save(&app, "pill", locales).await;
    templated(&app, "ada", json!({"drug": "aspirin"})).await;
    for (vars, cause) in [(json!({"drg": "aspirin"}), "`drug` is missing"), (json!({"drug": "x".repeat(1900)}), "4096")]
    {
        let content = json!({"category": "medication", "template": "pill", "vars": vars});
        let reminder = with(content.clone(), json!({"id": "new", "schedule": {"times": ["09:00"]}}));
        app.put("/v1/users/ada/reminders/new", reminder.clone()).await.assert_problem(400, cause);
        app.patch("/v1/users/ada/reminders/pill", json!({"vars": vars})).await.assert_problem(400, cause);
        app.post("/v1/users/ada/notifications", content).await.assert_problem(400, cause);
        let report = app.post("/v1/import", json!({"rows": [{"user": "ada", "reminder": reminder}]})).await.ok();
        assert!(report["errors"][0]["detail"].as_str().unwrap().contains(cause), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn wording_that_fails_when_sending_gives_the_generic_text_and_says_why() {
    let edits = [
        ("{{ dose }}", "template_variable_missing"),
        ("{% if note %}{{ note }}{% endif %} ", "template_failed"),
        ("{{ drug }}{{ drug }}", "MessageTooBig"),
    ];
    for (title, cause) in edits {
        let app = App::new().await;
        save(&app, "pill", json!({"en": {"title": "Take it"}})).await;
        templated(&app, "ada", json!({"drug": "x".repeat(1900)})).await;
        save(&app, "pill", json!({"en": {"title": title}})).await;
        app.until(5).await;
        let delivery = app.list("ada", "deliveries").await.remove(0);
        assert_eq!([&delivery["status"], &delivery["wording_error"]], ["success", cause]);
        assert_eq!((app.inbox("ada")[0].title.as_str(), app.metric("WordingFailed")), ("Reminder", 1));
        app.patch("/v1/users/ada/reminders/pill", json!({"enabled": false})).await.ok();
    }
}

#[tokio::test(start_paused = true)]
async fn a_language_is_matched_across_its_spellings() {
    let app = App::new().await;
    let pairs = [("zh-Hant-TW", "zh-TW"), ("nb-NO", "no"), ("iw", "he"), ("de-AT", "de-DE"), ("ja", "en")];
    save(&app, "pill", pairs.iter().map(|(_, text)| (text.to_string(), json!({"title": text}))).collect()).await;
    for (locale, _) in pairs {
        templated(&app, locale, json!({})).await;
        app.wish(locale, json!({"locale": locale})).await;
    }
    app.until(5).await;
    for (locale, text) in pairs {
        assert_eq!(app.inbox(locale)[0].title, text);
    }
}

#[tokio::test(start_paused = true)]
async fn discreet_text_gives_nothing_away_and_can_be_translated() {
    let app = App::new().await;
    app.patient("ada").await;
    app.wish("ada", json!({"discreet": true, "locale": "fi"})).await;
    app.notify("ada", json!({"title": "Your results"})).await;
    app.until(-60).await;
    save(&app, "discreet", json!({"en": {"title": "Hello"}, "fi": {"title": "Muistutus"}})).await;
    app.until(5).await;
    let shown: Vec<_> = app.inbox("ada").into_iter().map(|push| format!("{}/{}", push.title, push.body)).collect();
    assert_eq!(shown, ["Reminder/Open the app to see it.", "Muistutus/"]);
}

#[tokio::test(start_paused = true)]
async fn a_misspelt_filter_is_found_behind_a_branch_or_a_sum() {
    let app = App::new().await;
    let sources = [
        "{% if note %}{{ note }}{% else %}{{ name | shout }}{% endif %}",
        "{% if doses > 1 %}{{ name | shout }}{% endif %}",
        "{{ doses + 1 }} {{ name | shout }}",
    ];
    for source in sources {
        let body = json!({"fallback": "en", "locales": {"en": {"title": source}}});
        app.put("/v1/templates/pill", body).await.assert_problem(400, "shout");
    }
}

#[tokio::test(start_paused = true)]
async fn discreet_wording_that_comes_out_blank_gives_the_generic_text() {
    let app = App::new().await;
    save(&app, "discreet", json!({"en": {"title": "{% if note %}{{ note }}{% endif %} "}})).await;
    app.patient("shy").await;
    app.wish("shy", json!({"discreet": true})).await;
    app.until(5).await;
    assert_eq!(app.inbox("shy")[0].title, "Reminder");
}
