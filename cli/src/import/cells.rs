//! From a cell as a person or a spreadsheet wrote it to the value that the API takes.

use serde_json::{Value, json};

use super::{
    Dialect, excerpt,
    moments::{date, date_and_time, dates, times},
    numbers::number,
};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const ORDINALS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
pub const DASHES: [char; 4] = ['-', '–', '—', '−'];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text in CSV, and whatever it is in JSON.
    Any,
    Text,
    Id,
    Keyword,
    Names,
    Category,
    Categories,
    Switch,
    Number,
    Object,
    Times,
    Window,
    QuietHours,
    Weekdays,
    MonthDays,
    MonthWeekday,
    Cycle,
    Date,
    Dates,
    DateAndTime,
}

pub fn not_a(what: &str, text: &str) -> String {
    format!("{:?} is not {what}", excerpt(text))
}

/// The items of a list, however they are separated. Database dumps put brackets and quotes around them.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |letter: char| letter.is_whitespace() || ",;|/&[]{}\"'".contains(letter);
    text.split(is_separator).filter(|item| !item.is_empty() && !item.eq_ignore_ascii_case("and"))
}

impl Kind {
    /// A value of a flat JSON row.
    pub fn convert(self, value: Value, dialect: &Dialect) -> Result<Value, String> {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let is_list = matches!(
            self,
            Self::Names
                | Self::Categories
                | Self::Times
                | Self::Window
                | Self::Weekdays
                | Self::MonthDays
                | Self::Dates
        );
        match value {
            _ if self == Self::Any => Ok(value),
            Value::Array(list) if is_list => self.read(&Vec::from_iter(list.iter().map(as_text)).join(";"), dialect),
            Value::Array(_) | Value::Object(_) => Ok(value),
            Value::Number(number) if self == Self::Id && number.is_f64() => Err("write this id as a string".into()),
            single => self.read(&as_text(&single), dialect),
        }
    }

    fn read(self, text: &str, dialect: &Dialect) -> Result<Value, String> {
        Ok(match self {
            Self::Any | Self::Text => text.into(),
            Self::Id => id(text)?.into(),
            Self::Keyword => text.to_lowercase().into(),
            Self::Names => items(text).collect(),
            Self::Category => dialect.category(text).into(),
            Self::Categories => items(text).map(|name| dialect.category(name)).collect(),
            Self::Switch => switch(text)?.into(),
            Self::Number => number(text)?.into(),
            Self::Object => serde_json::from_str(text).ok().filter(Value::is_object).ok_or("expected a JSON object")?,
            Self::Times => times(text)?.into(),
            Self::Window => window(text)?.into(),
            Self::QuietHours => window(text).map(|[from, to]| json!({"from": from, "to": to}))?,
            Self::Weekdays => weekdays(text)?.into(),
            Self::MonthDays => items(text).map(ordinal).collect::<Result<_, _>>()?,
            Self::MonthWeekday => month_weekday(text)?,
            Self::Cycle => cycle(text)?,
            Self::Date => date(text, dialect.date_order)?.to_string().into(),
            Self::Dates => dates(text, dialect.date_order)?.iter().map(ToString::to_string).collect(),
            Self::DateAndTime => date_and_time(text, dialect.date_order)?.into(),
        })
    }
}

fn id(text: &str) -> Result<&str, String> {
    if text.to_uppercase().contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "{:?} is a number that a spreadsheet has rounded; format the column as text",
            excerpt(text)
        ));
    }
    Ok(text)
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(not_a("true or false", text)),
    }
}

fn ordinal(text: &str) -> Result<i64, String> {
    let word = text.to_lowercase();
    match ORDINALS.iter().zip(1..).find(|(name, _)| **name == word) {
        Some((_, nth)) => Ok(nth),
        None if word == "last" => Ok(-1),
        None => number(["st", "nd", "rd", "th", "."].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(&word)),
    }
}

fn window(text: &str) -> Result<[String; 2], String> {
    let ends = times(&text.to_lowercase().replace(DASHES, " ").replace(" to ", " "))?;
    ends.try_into().map_err(|_| not_a("two times such as 08:00-20:00", text))
}

fn weekday(text: &str) -> Result<usize, String> {
    let word = text.trim_end_matches('.').to_lowercase();
    let is_it = |name: &&str| word.len() >= 2 && (name.starts_with(&word) || word.strip_suffix('s') == Some(name));
    WEEKDAYS.iter().position(is_it).ok_or_else(|| not_a("a weekday; write mon, tue and so on, or mon-fri", text))
}

fn short_name(day: usize) -> &'static str {
    &WEEKDAYS[day % 7][..3]
}

fn weekdays(text: &str) -> Result<Vec<&'static str>, String> {
    let text = text.to_lowercase().replace("every day", "daily").replace(DASHES, "-");
    let text = text.replace(" to ", "-").replace(" - ", "-");
    let mut days = Vec::new();
    for item in items(&text) {
        let (first, last) = match (item, item.split_once('-')) {
            ("daily" | "everyday" | "all", _) => (0, 6),
            ("weekdays", _) => (0, 4),
            ("weekend" | "weekends", _) => (5, 6),
            (_, Some((first, last))) => (weekday(first)?, weekday(last)?),
            (day, None) => (weekday(day)?, weekday(day)?),
        };
        days.extend((first..=if last < first { last + 7 } else { last }).map(short_name));
    }
    Ok(days)
}

fn month_weekday(text: &str) -> Result<Value, String> {
    match items(text).collect::<Vec<_>>()[..] {
        [nth, day] => Ok(json!({"nth": ordinal(nth)?, "day": short_name(weekday(day)?)})),
        _ => Err(not_a("a weekday of the month, such as 2nd tue or last fri", text)),
    }
}

fn cycle(text: &str) -> Result<Value, String> {
    match items(&text.to_lowercase().replace('+', " ")).filter(|word| *word != "days").collect::<Vec<_>>()[..] {
        [on, off] | [on, "on", off, "off"] => Ok(json!({"on": number(on)?, "off": number(off)?})),
        _ => Err(not_a("a cycle such as 21 on 7 off", text)),
    }
}
