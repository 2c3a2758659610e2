//! Times of day and dates in the spellings that spreadsheets give them. What could mean two things is refused.

use itertools::Itertools;
use jiff::civil::Date;
use tasan_calendar::LocalTime;

use super::{
    cells::{items, not_a},
    excerpt,
};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    /// 01/03/2027 is the first of March
    Dmy,
    /// 01/03/2027 is the third of January
    Mdy,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Each as `HH:MM`.
pub fn times(text: &str) -> Result<Vec<String>, String> {
    let mut text = text.to_lowercase().split_whitespace().join(" ");
    for (written, half) in [("a. m", "am"), ("a.m", "am"), ("am.", "am"), ("p. m", "pm"), ("p.m", "pm"), ("pm.", "pm")]
    {
        text = text.replace(written, half);
    }
    let mut words = items(&text).peekable();
    let mut times = Vec::new();
    while let Some(word) = words.next() {
        let written = format!("{word}{}", words.next_if(|next| matches!(*next, "am" | "pm")).unwrap_or_default());
        let refusal = || not_a("a time of day; write 09:00, 9.00 or 9:00 AM, with hour and minutes", &written);
        times.push(time(&written).ok_or_else(refusal)?.to_string());
    }
    Ok(times)
}

/// A lone `9` is refused, since `9,15` would then read as two times. So is `9.3`, which has lost a zero.
fn time(text: &str) -> Option<LocalTime> {
    let halves = [("am", 0), ("pm", 12 * 60)];
    let Some((clock, offset)) = halves.iter().find_map(|(half, offset)| Some((text.strip_suffix(half)?, offset)))
    else {
        return match text {
            // To a spreadsheet, these are 06:00 and 12:00.
            "0.25" | "0.50" => None,
            _ if text.len() == 4 && is_digits(text) => format!("{}:{}", &text[..2], &text[2..]).parse().ok(),
            _ if text.contains(':') => text.parse().ok(),
            _ => text.replace(['.', 'h'], ":").parse().ok(),
        };
    };
    let minute = time(&if clock.len() <= 2 { format!("{clock}:00") } else { clock.into() })?.minute_of_day();
    LocalTime::from_minute_of_day(minute % (12 * 60) + offset).filter(|_| (60..13 * 60).contains(&minute))
}

/// The date part, and the time of day that follows it, if any.
fn split_off_time(text: &str) -> (&str, &str) {
    let is_gap = |letter: char| letter == 'T' || letter.is_whitespace();
    let gaps = text.match_indices(is_gap).map(|(place, gap)| (&text[..place], &text[place + gap.len()..]));
    // The longest date wins, so that the year of `1 Mar 2027` is not read as 20:27.
    let is_time = |time: &str| !is_digits(time) && times(time).is_ok_and(|times| times.len() == 1);
    gaps.take(8).filter(|(_, time)| is_time(time)).last().unwrap_or((text, ""))
}

pub fn date(text: &str, order: Option<DateOrder>) -> Result<Date, String> {
    // Spreadsheets and databases add a midnight to a plain date.
    match split_off_time(text) {
        (day, time) if times(time)?.iter().all(|time| time == "00:00") => day_alone(day, order),
        _ => Err(not_a("a date alone; leave out the time of day", text)),
    }
}

pub fn date_and_time(text: &str, order: Option<DateOrder>) -> Result<String, String> {
    let (day, time) = split_off_time(text);
    match &times(time)?[..] {
        [time] => Ok(format!("{}T{time}", day_alone(day, order)?)),
        _ => Err(not_a("a local date and time; write 2027-03-01 14:30, with no offset", text)),
    }
}

/// A comma or a space separates dates only where it is not part of one, as it is in `March 1, 2027`.
pub fn dates(text: &str, order: Option<DateOrder>) -> Result<Vec<Date>, String> {
    let mut all = Vec::new();
    let text = text.replace(['[', ']', '{', '}', '"', '\''], "");
    for piece in text.split([';', '|', '\n']).map(str::trim).filter(|piece| !piece.is_empty()) {
        match date(piece, order) {
            Ok(date) => all.push(date),
            Err(cause) if piece.contains(char::is_alphabetic) => return Err(cause),
            Err(_) => {
                for part in piece.split([',', ' ']).filter(|part| !part.is_empty()) {
                    all.push(date(part, order)?);
                }
            }
        }
    }
    Ok(all)
}

fn month_named(word: &str) -> Option<String> {
    let place = MONTHS.iter().position(|month| word.len() >= 3 && month.starts_with(word))?;
    Some((place + 1).to_string())
}

fn day_alone(text: &str, order: Option<DateOrder>) -> Result<Date, String> {
    let lower = text.to_lowercase();
    let is_separator = |letter: char| letter.is_whitespace() || "-/.,".contains(letter);
    let parts: Vec<_> = lower.split(is_separator).filter(|part| !part.is_empty()).collect();
    let found = match parts[..] {
        [all] if all.len() == 8 && is_digits(all) => build(&all[..4], &all[4..6], &all[6..]),
        [year, month, day] if year.len() == 4 && is_digits(year) => build(year, month, day),
        [day, month, year] | [month, day, year] if month_named(month).is_some() => build(year, month, day),
        [first, second, year] if year.len() == 4 || order.is_some() => {
            let (day_first, month_first) = (build(year, second, first), build(year, first, second));
            match (order, day_first, month_first) {
                (Some(DateOrder::Dmy), ..) => day_first,
                (Some(DateOrder::Mdy), ..) => month_first,
                // Those who write dots put the day first.
                _ if text.contains('.') => day_first,
                (None, Some(one), Some(other)) if one != other => {
                    let advice = "write YYYY-MM-DD, or give --date-order dmy or mdy";
                    return Err(format!("{:?} is ambiguous: {one} or {other}; {advice}", excerpt(text)));
                }
                _ => day_first.or(month_first),
            }
        }
        _ => None,
    };
    found.ok_or_else(|| not_a("a date; write YYYY-MM-DD, or give --date-order for a year of two digits", text))
}

fn build(year: &str, month: &str, day: &str) -> Option<Date> {
    let century = [(2, 2000), (4, 0)].into_iter().find(|(digits, _)| year.len() == *digits && is_digits(year))?.1;
    let month = month_named(month).unwrap_or_else(|| month.into()).parse().ok()?;
    Date::new(century + year.parse::<i16>().ok()?, month, day.parse().ok()?).ok()
}
