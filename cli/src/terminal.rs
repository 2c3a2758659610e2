//! Text, tables and JSON for a terminal.

use std::io::{IsTerminal, Write, stdin};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Control codes, and the marks that make a terminal show text in another order.
fn steers(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Anyone can write a reminder or name a team, so such text must not steer the terminal.
pub fn plain(text: &str) -> String {
    text.replace(steers, " ")
}

/// JSON itself escapes only the control codes below the space.
fn escaped(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter > ' ' && steers(letter) {
            safe += &format!("\\u{:04x}", u32::from(letter))
        } else {
            safe.push(letter)
        }
    }
    safe
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(escaped(&serde_json::to_string(value)?))
}

pub fn print(json: bool, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    let shown = if json { escaped(&serde_json::to_string_pretty(value)?) } else { text() };
    Ok(writeln!(std::io::stdout(), "{}", shown.trim_end())?)
}

/// `None` where there is no terminal to ask on.
pub fn agrees(question: &str) -> Result<Option<bool>> {
    if !stdin().is_terminal() {
        return Ok(None);
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(Some(["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    table.trim_fmt()
}

/// One line of a list of labelled facts.
pub fn row(label: &str, text: String) -> String {
    format!("{label:<15}{}", plain(&text))
}

/// A value as the API spells it, without quotes.
pub fn word(value: impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn time(instant: Timestamp) -> String {
    instant.strftime("%F %T UTC").to_string()
}

#[test]
fn no_text_steers_the_terminal() {
    let hostile = "a\x1b[2J\u{9b}1m\u{202e}b";
    assert_eq!(plain(hostile), "a [2J 1m b");
    let json = json_line(&hostile).unwrap();
    assert!(json.is_ascii() && serde_json::from_str::<String>(&json).unwrap() == hostile, "{json}");
}
