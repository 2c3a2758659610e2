//! Builds the push that one device gets.

use jiff::civil::DateTime;
use tasan_base::digest;
use tasan_push::{Address, MAX_PAYLOAD_BYTES, Provider, Push, Token};

use super::{
    Broadcast, Category, Content, Delivery, DeliveryId, Device, DevicePlatform, Facts, Invalid, Locale, Name, Reason,
    Template, Text, User,
};

/// A template of this name replaces the generic text of discreet mode.
const DISCREET_TEMPLATE: &str = "discreet";
/// The app registers its "done" and "snooze" buttons under this id.
const ACTIONS_ID: &str = "tasan_reminder";

/// `None` if its reminder or broadcast is gone.
pub(crate) fn content_of(delivery: &Delivery, user: &User, broadcast: Option<&Broadcast>) -> Option<Content> {
    match &delivery.reminder {
        Some(name) => Some(user.reminders.get(name)?.spec.content()),
        None => delivery.content.as_ref().or(broadcast.map(|broadcast| &broadcast.content)).cloned(),
    }
}

/// `template` is the one that the content names, if it is stored.
pub(crate) fn word(content: &Content, template: Option<&Template>, locale: Option<&Locale>) -> Result<Text, Reason> {
    match content.template {
        Some(_) => template.ok_or(Reason::TemplateMissing)?.render(locale, &content.vars),
        None => Ok(own_text(content)),
    }
}

/// The template that this delivery's push is worded by.
pub(crate) fn template_for(delivery: &Delivery, user: &User, broadcast: Option<&Broadcast>) -> Option<Name> {
    if user.preferences.discreet {
        return Some(Name::built_in(DISCREET_TEMPLATE));
    }
    match &delivery.reminder {
        Some(name) => user.reminders.get(name)?.spec.template.clone(),
        None => content_of(delivery, user, broadcast)?.template,
    }
}

/// A push that cannot be worded gets the generic text, since a vague reminder is better than none, and comes with why.
pub(super) fn compose(
    delivery: &Delivery,
    Facts { user, category, broadcast, .. }: Facts,
    device: &Device,
    template: Option<&Template>,
) -> Result<(Push, Option<Reason>), Reason> {
    let content = content_of(delivery, user, broadcast).ok_or(Reason::ReminderRemoved)?;
    let locale = user.preferences.locale.as_ref().or(device.locale.as_ref());
    let text = if user.preferences.discreet {
        // No variables: they are what the user wants to keep off the lock screen.
        Ok(template.and_then(|it| it.render(locale, &Default::default()).ok()).unwrap_or_else(generic_text))
    } else {
        word(&content, template, locale)
    };
    let address = device.address().ok_or(Reason::NoActiveDevice)?;
    let build = |text| {
        let push = Push {
            // One id for a dose's repeats and snoozes, so that each replaces the last on the phone.
            collapse_id: digest::of(&[user.id.as_str(), delivery.dose().as_str()]),
            // A channel that the device does not know may show nothing.
            channel_id: category.channel.as_ref().filter(|name| device.channels.contains(name)).map(Name::to_string),
            ..push(address.clone(), text, &content, &delivery.id, category)
        };
        let bytes = if device.platform == Some(DevicePlatform::Ios) {
            push.payload_bytes_on_ios()
        } else {
            push.payload_bytes()
        };
        if bytes > MAX_PAYLOAD_BYTES { Err(Reason::MessageTooBig) } else { Ok(push) }
    };
    match text.and_then(build) {
        Ok(push) => Ok((push, None)),
        Err(reason) => Ok((build(generic_text())?, Some(reason))),
    }
}

pub(crate) fn generic_text() -> Text {
    Text { title: "Reminder".into(), body: "Open the app to see it.".into() }
}

pub(super) fn own_text(content: &Content) -> Text {
    Text { title: content.title.clone().unwrap_or_default(), body: content.body.clone().unwrap_or_default() }
}

fn push(to: Address, text: Text, content: &Content, id: &DeliveryId, category: &Category) -> Push {
    let mut data = content.data.clone();
    data.extend(content.url.iter().map(|url| ("url".to_owned(), url.as_str().into())));
    data.insert("delivery".into(), id.as_str().into());
    Push {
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

/// Refuses content that would not fit through every provider, beside the longest ids, channel and sound.
pub(super) fn check_size(content: &Content, text: Text) -> Result<(), Invalid> {
    let longest: Name = "x".repeat(64).parse().expect("64 letters are a name");
    let token = Token::parse(Provider::Expo, "ExponentPushToken[x]").expect("a well-formed token");
    let to =
        Address { provider: Provider::Expo, token, app: None, environment: <_>::default(), layout: <_>::default() };
    let category = Category { urgent: true, sound: Some(longest.to_string()), ..Category::standard(&longest) };
    let id = DeliveryId::of_occurrence(DateTime::constant(2100, 1, 1, 0, 0, 0, 0), &longest).next_repeat();
    let mut push = push(to, text, content, &id, &category);
    (push.collapse_id, push.channel_id) = (digest::of(&[]), Some(longest.to_string()));
    let sizes = Provider::ALL.map(|provider| {
        push.to.provider = provider;
        push.payload_bytes()
    });
    match sizes.into_iter().max() {
        Some(bytes) if bytes > MAX_PAYLOAD_BYTES => Err(Invalid::new(
            "title, body, url and data",
            format!(
                "the push would take {bytes} bytes, and the limit is {MAX_PAYLOAD_BYTES}; Android counts the text twice"
            ),
        )),
        _ => Ok(()),
    }
}
