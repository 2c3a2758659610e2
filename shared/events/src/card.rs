//! An event as an Adaptive Card, for people who read a channel.

use serde_json::{Value, json};

use crate::{Kind, condition::CARDS_AN_HOUR, event::Payload};

/// With these two, a card stays under the 28 KB that Teams takes.
const MAX_LINES: usize = 12;
const MAX_LINE_CHARS: usize = 200;

/// The message that a channel's webhook takes.
pub(crate) fn of(event: &Payload, is_last_of_the_hour: bool) -> Value {
    let (title, mut lines) = words(event);
    if lines.len() > MAX_LINES {
        let more = lines.split_off(MAX_LINES - 1).len();
        lines.push(format!("And {more} more"));
    }
    let mut body = vec![block(&title, json!({"weight": "Bolder", "size": "Medium"}))];
    body.extend(lines.iter().map(|line| block(line, json!({}))));
    let mut footer = format!("{}, {}", event.kind, event.timestamp.strftime("%Y-%m-%d %H:%M UTC"));
    if is_last_of_the_hour {
        footer += &format!(". Further events are left out: at most {CARDS_AN_HOUR} cards are posted in an hour.");
    }
    body.push(block(&footer, json!({"isSubtle": true, "size": "Small"})));
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body});
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

/// Unlike a `TextBlock` or a fact, a `TextRun` is not read as Markdown, so a team's name cannot become a link.
fn block(text: &str, mut style: Value) -> Value {
    style["type"] = "TextRun".into();
    style["text"] = text.chars().take(MAX_LINE_CHARS).collect::<String>().into();
    json!({"type": "RichTextBlock", "inlines": [style]})
}

fn words(Payload { kind, data, .. }: &Payload) -> (String, Vec<String>) {
    let field = |name: &str| plain(&data[name]);
    let (user, team) = (field("user"), if field("name").is_empty() { field("team") } else { field("name") });
    let facts = |names: &[&str]| {
        let given = names.iter().filter(|name| !data[**name].is_null());
        given.map(|name| format!("{}: {}", name.replace('_', " "), field(name))).collect::<Vec<_>>()
    };
    let findings = || data["findings"].as_array().into_iter().flatten().map(finding).collect::<Vec<_>>();
    let Some(kind) = Kind::named(kind) else { return ("tasan can post to this channel".into(), Vec::new()) };
    match kind {
        Kind::DeliveryAnswered if data["response"].is_null() => {
            (format!("{user} took an answer back"), facts(&["reminder", "category", "due_at"]))
        }
        Kind::DeliveryAnswered => (format!("{user} answered"), facts(&["response", "reminder", "category", "due_at"])),
        Kind::DeliveryUndelivered => {
            let verb = if data["status"] == "unknown" { "may not have reached" } else { "did not reach" };
            (format!("A push {verb} {user}"), facts(&["reason", "reminder", "category", "due_at"]))
        }
        Kind::DeliveryEscalated => {
            (format!("{user} has not answered, and their caregivers are told"), facts(&["to", "reminder", "due_at"]))
        }
        Kind::UserUnreachable => (format!("{user} has no working phone"), Vec::new()),
        Kind::BroadcastFinished => ("A broadcast has finished".into(), facts(&["broadcast", "counts"])),
        Kind::TeamDrifted => (format!("{team} differs from the policy"), findings()),
        Kind::TeamCorrected => (format!("{team} no longer has these differences"), findings()),
        Kind::TeamBlocked => (format!("{team} cannot be corrected"), findings()),
        Kind::TeamsBrake => {
            let advice = "Look at `tasan teams changes`. If the removals are right, run `tasan teams resume`.";
            let lines = [facts(&["policy_version"]), vec![advice.into()]].concat();
            ("The brake has stopped the removal of apps".into(), lines)
        }
    }
}

fn finding(finding: &Value) -> String {
    let field = |name: &str| plain(&finding[name]);
    let app = if finding["app_name"].is_null() { field("subject") } else { field("app_name") };
    let what = match field("kind").as_str() {
        "forbidden_app" => format!("Forbidden app: {app}"),
        "missing_app" => format!("Missing app: {app}"),
        "unreadable" => "The team cannot be read".into(),
        _ => format!("{}: {}, where the policy says {}", field("subject"), field("actual"), field("expected")),
    };
    match finding["blocked"].as_str() {
        Some(obstacle) if finding["detail"].is_null() => format!("{what} ({})", obstacle.replace('_', " ")),
        Some(_) => format!("{what} ({})", field("detail")),
        None => what,
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{} {name}", plain(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}
