//! "Why did this user not get their reminder?"

use anyhow::{Result, anyhow};
use itertools::Itertools;
use jiff::Timestamp;
use reqwest::StatusCode;
use serde::Serialize;
use tasan_platform::http::Listing;
use tasan_reminders::{
    api::{DeliveryView, DeviceView, Upcoming},
    domain::{Mode, Name, Preferences, ReminderSpec, Sending, Status, UserId},
};

use super::{reasons, sending, status_of};
use crate::{
    client::Client,
    terminal::{self, plain, table, word},
};

const UPCOMING_SHOWN: usize = 5;
/// How far the lists are searched for one reminder.
const SEARCHED: usize = 1000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The id that the app registered
    user: UserId,
    /// Only this reminder
    #[arg(long, value_name = "ID")]
    reminder: Option<Name>,
    /// How many deliveries to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
}

#[derive(Serialize)]
struct Facts {
    user: Preferences,
    sending: Sending,
    devices: Vec<DeviceView>,
    reminders: Vec<ReminderSpec>,
    deliveries: Vec<Explained>,
    upcoming: Vec<Upcoming>,
}

#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    delivery: DeliveryView,
    explanation: String,
}

#[derive(Serialize)]
struct Report {
    /// What keeps pushes from this user now.
    obstacles: Vec<String>,
    #[serde(flatten)]
    facts: Facts,
}

pub async fn run(client: &Client, options: Options, json: bool) -> Result<()> {
    let facts = fetch(client, &options).await?;
    let report = Report { obstacles: obstacles(&facts, options.reminder.as_ref()), facts };
    terminal::print(json, &report, || render(&options.user, &report))
}

async fn fetch(client: &Client, options: &Options) -> Result<Facts> {
    let id = options.user.as_str();
    let sending = sending::fetch(client).await?;
    let user = client.get(&["v1", "users", id], &[]).await.map_err(|error| match status_of(&error) {
        Some(StatusCode::NOT_FOUND) => anyhow!(
            "there is no user {}, so nothing is sent to them. Either the app never registered a device with a time \
             zone, the user was erased, or the id is spelt differently; letter case counts",
            plain(id)
        ),
        _ => error,
    })?;
    let [devices, reminders, deliveries, upcoming] =
        ["devices", "reminders", "deliveries", "upcoming"].map(|list| ["v1", "users", id, list]);
    let shown = usize::from(options.limit);
    let limit = if options.reminder.is_some() { SEARCHED } else { shown.max(UPCOMING_SHOWN) }.to_string();
    let query = [("limit", limit.as_str())];
    let (devices, mut reminders, deliveries, upcoming) = futures::try_join!(
        client.list(&devices, &[]),
        client.list::<ReminderSpec>(&reminders, &[]),
        client.get::<Listing<DeliveryView>>(&deliveries, &query),
        client.get::<Listing<Upcoming>>(&upcoming, &query),
    )?;
    let is_asked = |id: Option<&Name>| options.reminder.is_none() || options.reminder.as_ref() == id;
    reminders.retain(|reminder| is_asked(reminder.id.as_ref()));
    let deliveries = deliveries.items.into_iter().filter(|delivery| is_asked(delivery.reminder.as_ref())).take(shown);
    let deliveries = deliveries.map(|delivery| Explained { explanation: reasons::story(&delivery), delivery });
    let upcoming = upcoming.items.into_iter().filter(|next| is_asked(Some(&next.reminder))).take(UPCOMING_SHOWN);
    Ok(Facts { user, sending, devices, reminders, deliveries: deliveries.collect(), upcoming: upcoming.collect() })
}

fn obstacles(Facts { user, sending, devices, reminders, upcoming, .. }: &Facts, asked: Option<&Name>) -> Vec<String> {
    let mut found = Vec::new();
    if devices.is_empty() {
        found.push("No device has been registered. The app does that once the user allows notifications.".into());
    } else if !devices.iter().any(|device| device.active) {
        found.push("No device is active. The app has to register again.".into());
    }
    if user.paused {
        found.push("The user has paused their reminders. Only categories such as `safety` get through.".into());
    }
    let concerns = |category: &Name| asked.is_none() || reminders.iter().any(|it| it.category == *category);
    found.extend(user.muted.iter().filter(|it| concerns(it)).map(|it| format!("The user has muted `{it}`.")));
    let is_held_back = |it: &ReminderSpec| *sending.categories.get(&it.category).unwrap_or(&sending.mode) != Mode::Live;
    if reminders.iter().any(is_held_back) || (asked.is_none() && sending.mode != Mode::Live) {
        found.push(format!("Sending is not live for all: {}.", sending::describe(sending)));
    }
    let off = reminders.iter().filter(|reminder| !reminder.enabled);
    found.extend(off.map(|reminder| format!("The reminder `{}` is switched off.", word(&reminder.id))));
    match asked {
        Some(id) if reminders.is_empty() => found.push(format!("The user has no reminder `{id}`.")),
        None if reminders.is_empty() => found.push("The user has no reminders.".into()),
        None if upcoming.is_empty() && reminders.iter().any(|reminder| reminder.enabled) => {
            found.push("Every schedule has ended.".into());
        }
        _ => {}
    }
    found
}

fn render(id: &UserId, Report { obstacles, facts }: &Report) -> String {
    let Facts { user, devices, reminders, deliveries, upcoming, .. } = facts;
    let local = |at: Timestamp| user.time_zone.local(at).strftime("%a %F %H:%M").to_string();
    let quiet = user.quiet_hours.map(|quiet| format!(", with quiet hours from {} to {}", quiet.from, quiet.to));
    let mut text = plain(&format!("{id} is on {} time{}.", user.time_zone, quiet.unwrap_or_default()));
    text += &match &obstacles[..] {
        [] => "\nNothing blocks their reminders now.".into(),
        some => format!("\n\nIn the way now{}", some.iter().map(|it| format!("\n - {}", plain(it))).join("")),
    };
    let mut section = |title: &str, is_empty: bool, table: String| {
        text += &if is_empty { format!("\n\n{title}: none") } else { format!("\n\n{title}\n{table}") };
    };
    let rows = deliveries.iter().map(|Explained { delivery, explanation }| {
        let name = delivery.reminder.as_ref().map_or("(notification)".into(), ToString::to_string);
        [local(delivery.due_at), name, explanation.clone()]
    });
    section("Deliveries", deliveries.is_empty(), table(["DUE (LOCAL)", "REMINDER", "WHAT HAPPENED"], rows));
    let rows = upcoming.iter().map(|next| {
        let fate = match (next.suppressed_by, next.deferred_to) {
            (Some(reason), _) => format!("Will not be sent: {}", reasons::because(reason)),
            (None, Some(end)) => format!("Will wait for the quiet hours to end, until {}.", local(end)),
            (None, None) if devices.iter().any(|device| device.active) => "Will be sent.".into(),
            (None, None) => "Will be missed, unless a device registers.".into(),
        };
        [local(next.at), next.reminder.to_string(), fate]
    });
    section("Coming", upcoming.is_empty(), table(["DUE (LOCAL)", "REMINDER", "AS THINGS STAND"], rows));
    let rows = reminders.iter().map(|it| [word(&it.id), it.category.to_string(), word(&it.schedule)]);
    section("Reminders", reminders.is_empty(), table(["ID", "CATEGORY", "SCHEDULE"], rows));
    let rows = devices.iter().map(|device| {
        let state = device.reason.map_or("active", reasons::why_inactive);
        let muted = device.muted_channels.iter().join(", ");
        let state = if muted.is_empty() { state.into() } else { format!("{state}; channels switched off: {muted}") };
        [
            device.id.to_string(),
            device.provider.title().into(),
            word(device.platform),
            local(device.registered_at),
            state,
        ]
    });
    section("Devices", devices.is_empty(), table(["ID", "PROVIDER", "PLATFORM", "REGISTERED", "STATE"], rows));

    text += "\n\nA time with no delivery was not in the schedule, or the reminder was off or saved only after it.";
    if deliveries.iter().any(|it| it.delivery.status == Status::Success) {
        text +=
            "\nIf a sent push did not show, check the phone's notification permission, focus mode and battery saver.";
    }
    text
}
