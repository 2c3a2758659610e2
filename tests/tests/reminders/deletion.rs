//! Previewing a template, and deleting one or a category.

use serde_json::json;

use crate::support::*;

const TEMPLATE: &str = "/v1/templates/pill";
const CATEGORY: &str = "/v1/categories/eye-drops";

async fn with_wording() -> App {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let locales = json!({"en": {"title": "Take {{ drug }}"}, "fi": {"title": "Ota {{ drug }}"}});
    app.put(TEMPLATE, json!({"fallback": "en", "locales": locales})).await.ok();
    app.put(CATEGORY, json!({})).await.ok();
    app
}

#[tokio::test(start_paused = true)]
async fn a_preview_words_a_template_or_names_the_missing_variable() {
    let app = with_wording().await;
    let path = format!("{TEMPLATE}/preview");
    let preview = app.post(&path, json!({"vars": {"drug": "it"}, "locale": "fi-FI"})).await.ok();
    assert_eq!(preview, json!({"title": "Ota it", "body": ""}));
    app.post(&path, json!({})).await.assert_problem(400, "`drug` is missing");
}

#[tokio::test(start_paused = true)]
async fn what_a_reminder_or_a_scheduled_push_needs_cannot_be_deleted() {
    let app = with_wording().await;
    let content = json!({"category": "eye-drops", "template": "pill", "vars": {"drug": "it"}});
    let refused = async |cause| {
        for path in [TEMPLATE, CATEGORY] {
            app.delete(path).await.assert_problem(409, cause);
        }
    };
    app.remind("ada", "drops", with(content.clone(), json!({"schedule": {"times": ["12:00"]}}))).await;
    refused("`ada`").await;
    app.delete("/v1/users/ada/reminders/drops").await.ok();
    app.post("/v1/users/ada/notifications", with(content, json!({"send_at": NINE}))).await.ok();
    refused("scheduled").await;

    app.until(2 * 3600 + 1).await;
    for path in [TEMPLATE, CATEGORY] {
        assert_eq!((app.delete(path).await.status, app.get(path).await.status), (204, 404));
    }
    app.delete("/v1/categories/medication").await.assert_problem(409, "built in");
    let new = App::at(&app.now().to_string()).await;
    new.copy_from(&app).await;
    assert_eq!(new.outcomes("ada").await, ["success"]);
}
