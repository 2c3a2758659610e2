//! Builds the message that one device gets. No I/O.

use jiff::civil::DateTime;
use tasan_expo::{MAX_PAYLOAD_BYTES, Message, PushToken};
use tasan_platform::{digest, http::Problem};

use crate::domain::{Category, Content, Delivery, DeliveryId, Device, Name, Reason, Template, Text, User};

/// A template of this name replaces the generic text of discreet mode.
pub(super) const DISCREET_TEMPLATE: &str = "discreet";
/// The app registers its "done" and "snooze" buttons under this id.
const ACTIONS_ID: &str = "tasan_reminder";

/// The template that this user's push is worded by.
pub(super) fn template_for(user: &User, named: Option<&Name>) -> Option<Name> {
    if user.preferences.discreet { Some(Name::built_in(DISCREET_TEMPLATE)) } else { named.cloned() }
}

pub(super) fn compose(
    user: &User,
    device: &Device,
    delivery: &Delivery,
    category: &Category,
    content: &Content,
    template: Option<&Template>,
) -> Result<Message, Reason> {
    let locale = user.preferences.locale.as_ref().or(device.locale.as_ref());
    let text = if user.preferences.discreet {
        // No variables: they are what the user wants to keep off the lock screen.
        let worded = template.and_then(|template| template.render(locale, &Default::default()).ok());
        worded.unwrap_or_else(|| Text { title: "Reminder".into(), body: "Open the app to see it.".into() })
    } else if content.template.is_some() {
        template.ok_or(Reason::TemplateMissing)?.render(locale, &content.vars)?
    } else {
        own_text(content)
    };
    let token = device.token.clone().ok_or(Reason::NoActiveDevice)?;
    let mut message = message(token, text, content, &delivery.id, category);
    message.collapse_id = digest::of(&[user.id.as_str(), delivery.id.as_str()]);
    // A channel that the device does not know may show nothing.
    message.channel_id = category.channel.as_ref().filter(|name| device.channels.contains(name)).map(Name::to_string);
    if message.payload_bytes() > MAX_PAYLOAD_BYTES { Err(Reason::MessageTooBig) } else { Ok(message) }
}

fn own_text(content: &Content) -> Text {
    Text { title: content.title.clone().unwrap_or_default(), body: content.body.clone().unwrap_or_default() }
}

fn message(to: PushToken, text: Text, content: &Content, id: &DeliveryId, category: &Category) -> Message {
    let mut data = content.data.clone();
    data.extend(content.url.iter().map(|url| ("url".to_owned(), url.as_str().into())));
    data.insert("delivery".into(), id.as_str().into());
    Message {
        to,
        title: text.title,
        body: text.body,
        data,
        ttl: category.max_late_minutes * 60,
        sound: content.sound.clone().or_else(|| category.sound.clone()),
        channel_id: None,
        category_id: Some(ACTIONS_ID.into()),
        collapse_id: String::new(),
        time_sensitive: category.urgent,
    }
}

/// Refuses content that would not fit beside the longest ids, channel and sound.
pub(crate) fn check_size(content: &Content) -> Result<(), Problem> {
    let longest: Name = "x".repeat(64).parse().expect("64 letters are a name");
    let token = PushToken::parse("ExponentPushToken[xxxxxxxxxxxxxxxxxxxxxx]").expect("a well-formed token");
    let category = Category { urgent: true, sound: Some(longest.to_string()), ..Category::standard(&longest) };
    let id = DeliveryId::of_occurrence(DateTime::constant(2100, 1, 1, 0, 0, 0, 0), &longest).next_repeat();
    let mut message = message(token, own_text(content), content, &id, &category);
    (message.collapse_id, message.channel_id) = (longest.to_string(), Some(longest.to_string()));
    match message.payload_bytes() {
        bytes if bytes > MAX_PAYLOAD_BYTES => Err(Problem::invalid(
            "title, body, url and data",
            format!("the push would take {bytes} bytes, and the limit is {MAX_PAYLOAD_BYTES}"),
        )),
        _ => Ok(()),
    }
}
