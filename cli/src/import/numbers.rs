//! Whole numbers as data frames and database drivers write them: `120.0` and `"120"`.

use serde_json::Value;

use super::cells::{DASHES, not_a};

/// Where a row of the API holds a whole number, or a list of them.
const PLACES: [&str; 10] = [
    "/reminder/schedule/every_minutes",
    "/reminder/schedule/every_days",
    "/reminder/schedule/month_days",
    "/reminder/schedule/month_weekday/nth",
    "/reminder/schedule/cycle/on",
    "/reminder/schedule/cycle/off",
    "/reminder/repeat/every_minutes",
    "/reminder/repeat/times",
    "/category/max_late_minutes",
    "/category/daily_cap",
];

/// `1.000` is left to fail, since it may be a thousand.
pub fn number(text: &str) -> Result<i64, String> {
    let whole = match text.split_once(['.', ',']) {
        Some((whole, zeros)) if !matches!(zeros.len(), 0 | 3) && zeros.bytes().all(|digit| digit == b'0') => whole,
        _ => text,
    };
    whole.replace(DASHES, "-").parse().map_err(|_| not_a("a whole number", text))
}

/// What is not a whole number stays, for the stack to refuse.
pub fn make_whole(mut row: Value) -> Value {
    for place in PLACES {
        match row.pointer_mut(place) {
            Some(Value::Array(list)) => list.iter_mut().for_each(rewrite),
            Some(value) => rewrite(value),
            None => {}
        }
    }
    row
}

fn rewrite(value: &mut Value) {
    if let Ok(whole) = value.as_str().map_or_else(|| number(&value.to_string()), |text| number(text.trim())) {
        *value = whole.into();
    }
}
