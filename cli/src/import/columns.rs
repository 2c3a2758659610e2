//! The flat columns: their names, how their cells are read, and where in a row of the API they go.

use std::collections::BTreeSet;

use super::{cells::Kind, excerpt};

/// A column's name, its place in a row of the API, what it holds, and its other names.
type Definition = (&'static str, &'static str, Kind, &'static [&'static str]);

const COLUMNS: &[Definition] = &[
    ("user", "user", Kind::Id, &["user_id"]),
    ("time_zone", "settings.time_zone", Kind::Text, &["tz", "zone"]),
    ("locale", "settings.locale", Kind::Text, &["language"]),
    ("muted", "settings.muted", Kind::Categories, &[]),
    ("paused", "settings.paused", Kind::Switch, &[]),
    ("quiet_hours", "settings.quiet_hours", Kind::QuietHours, &[]),
    ("discreet", "settings.discreet", Kind::Switch, &[]),
    ("follow_device", "settings.follow_device", Kind::Switch, &[]),
    ("device", "device.id", Kind::Id, &["device_id"]),
    ("token", "device.token", Kind::Text, &["push_token", "expo_token", "expo_push_token", "device_token"]),
    ("provider", "device.provider", Kind::Keyword, &["push_provider"]),
    ("app", "device.app", Kind::Text, &["bundle_id"]),
    ("environment", "device.environment", Kind::Keyword, &[]),
    ("layout", "device.layout", Kind::Keyword, &[]),
    ("platform", "device.platform", Kind::Keyword, &[]),
    ("channels", "device.channels", Kind::Names, &[]),
    ("muted_channels", "device.muted_channels", Kind::Names, &[]),
    ("reminder", "reminder.id", Kind::Id, &["reminder_id"]),
    ("category", "reminder.category", Kind::Category, &[]),
    ("title", "reminder.title", Kind::Text, &[]),
    ("body", "reminder.body", Kind::Text, &["message"]),
    ("template", "reminder.template", Kind::Text, &[]),
    ("vars", "reminder.vars", Kind::Object, &[]),
    ("url", "reminder.url", Kind::Text, &[]),
    ("data", "reminder.data", Kind::Object, &[]),
    ("sound", "reminder.sound", Kind::Text, &[]),
    ("enabled", "reminder.enabled", Kind::Switch, &[]),
    ("repeat_minutes", "reminder.repeat.every_minutes", Kind::Number, &[]),
    ("repeat_times", "reminder.repeat.times", Kind::Number, &[]),
    ("schedule", "reminder.schedule", Kind::Object, &[]),
    ("times", "reminder.schedule.times", Kind::Times, &["time"]),
    ("every_minutes", "reminder.schedule.every_minutes", Kind::Number, &[]),
    ("between", "reminder.schedule.between", Kind::Window, &[]),
    ("days", "reminder.schedule.days", Kind::Weekdays, &["weekdays"]),
    ("every_days", "reminder.schedule.every_days", Kind::Number, &[]),
    ("month_days", "reminder.schedule.month_days", Kind::MonthDays, &[]),
    ("month_weekday", "reminder.schedule.month_weekday", Kind::MonthWeekday, &[]),
    ("cycle", "reminder.schedule.cycle", Kind::Cycle, &[]),
    ("start", "reminder.schedule.start", Kind::Date, &["start_date"]),
    ("end", "reminder.schedule.end", Kind::Date, &["end_date"]),
    ("except", "reminder.schedule.except", Kind::Dates, &[]),
    ("at", "reminder.schedule.at", Kind::DateAndTime, &[]),
    ("pinned_zone", "reminder.schedule.time_zone", Kind::Text, &[]),
];

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub path: Vec<String>,
    pub kind: Kind,
}

/// `Time Zone`, `timeZone` and `time_zone` are one name.
fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|other| folded(other) == folded(name))
}

fn spellings((name, _, _, others): &Definition) -> impl Iterator<Item = String> {
    [name].into_iter().chain(*others).map(|name| folded(name))
}

impl Column {
    pub fn named(given: &str) -> Result<Self, String> {
        if let Some((whole, key)) = given.trim().split_once('.')
            && let whole @ ("vars" | "data") = folded(whole).as_str()
            && !key.is_empty()
        {
            let path = ["reminder", whole, key].map(Into::into).into();
            return Ok(Self { name: format!("{whole}.{}", key), path, kind: Kind::Any });
        }
        let wanted = folded(&excerpt(given));
        let found = COLUMNS.iter().find(|column| spellings(column).any(|spelling| spelling == wanted));
        let (name, path, kind, _) = found.ok_or_else(|| unknown(given, &wanted))?;
        Ok(Self { name: (*name).into(), path: path.split('.').map(Into::into).collect(), kind: *kind })
    }

    pub fn is_user(&self) -> bool {
        self.name == "user"
    }
}

fn unknown(given: &str, wanted: &str) -> String {
    let likeness = |column| spellings(column).map(|it| strsim::jaro_winkler(&it, wanted)).fold(0.0, f64::max);
    let nearest = COLUMNS.iter().map(|column| (likeness(column), column.0)).max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = nearest.filter(|(likeness, _)| *likeness >= 0.8).map(|(_, name)| format!(" (did you mean `{name}`?)"));
    format!("unknown column `{}`{}", excerpt(given), advice.unwrap_or_default())
}

pub fn check_distinct<'a>(mut columns: impl Iterator<Item = &'a Column>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    let repeated = columns.find(|column| !seen.insert(&column.name));
    repeated.map_or(Ok(()), |column| Err(format!("two columns mean `{}`", column.name)))
}

/// A refusal by the stack, with the field that it names as the column that the file has.
pub fn in_flat_terms(detail: &str) -> String {
    let Some((field, cause)) = detail.split_once(": ") else { return detail.into() };
    if cause.starts_with("there is no such user") {
        return "user: there is no such user yet; one of their rows has to go in with a `time_zone` first".into();
    }
    let path = field.split('[').next().unwrap_or(field);
    let column = COLUMNS.iter().find(|column| column.1 == path);
    column.map_or_else(|| detail.into(), |column| format!("{}: {cause}", column.0))
}
