use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde_json::{Map, Value};
use tasan_platform::http::{MAX_BODY_BYTES, parse_json};
use tasan_teams::policy::Policy;
use toml::de::{DeTable, DeValue};

pub fn read(path: &Path) -> Result<Policy> {
    let read = || {
        let mut text = String::new();
        let file = DecodeReaderBytes::new(File::open(path)?);
        file.take(MAX_BODY_BYTES as u64 + 1).read_to_string(&mut text).context("cannot read it as UTF-8 text")?;
        ensure!(text.len() <= MAX_BODY_BYTES, "larger than the limit of 1 MiB");
        let text = text.trim_start_matches('\u{feff}');
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            parse_json_file(text)
        } else {
            parse_toml(text)
        }
    };
    read().with_context(|| path.display().to_string())
}

pub fn parse_toml(text: &str) -> Result<Policy> {
    let mut document = DeTable::parse(text)?;
    document.get_mut().iter_mut().for_each(|(_, value)| quote_times(value.get_mut()));
    let policy = Policy::deserialize(toml::Deserializer::from(document)).map_err(|mut error| {
        error.set_input(Some(text));
        error
    });
    checked(policy?)
}

/// TOML has a type for times, where JSON has text.
fn quote_times(value: &mut DeValue) {
    match value {
        DeValue::Datetime(time) => *value = DeValue::String(time.to_string().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|item| quote_times(item.get_mut())),
        DeValue::Table(fields) => fields.iter_mut().for_each(|(_, field)| quote_times(field.get_mut())),
        _ => {}
    }
}

fn parse_json_file(text: &str) -> Result<Policy> {
    // An editor finds the schema through this field.
    let mut fields: Map<String, Value> = serde_json::from_str(text).unwrap_or_default();
    match fields.remove("$schema") {
        Some(_) => checked(parse_json(&serde_json::to_vec(&fields)?)?),
        None => checked(parse_json(text.as_bytes())?),
    }
}

fn checked(policy: Policy) -> Result<Policy> {
    policy.check()?;
    Ok(policy)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOML: &str = "mode = \"enforce\"\n[[rules]]\nname = \"Ääni\"\nsettings.funSettings.allowGiphy = false\n";
    const JSON: &str =
        r#"{"mode": "enforce", "rules": [{"name": "Ääni", "settings": {"funSettings": {"allowGiphy": false}}}]}"#;

    fn saved_as(name: &str, bytes: impl AsRef<[u8]>) -> Result<Policy, String> {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(name), bytes).unwrap();
        read(&directory.path().join(name)).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_file_means_the_same_however_windows_saved_it() {
        let clean = parse_toml(TOML).unwrap();
        assert_eq!(clean.rules[0].name, "Ääni");
        for (name, text) in [("policy.toml", TOML), ("POLICY.JSON", JSON)] {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(saved_as(name, &text).as_ref(), Ok(&clean));
            assert_eq!(saved_as(name, utf16).as_ref(), Ok(&clean));
        }
    }

    #[test]
    fn letter_case_a_schema_line_and_quotes_around_a_time_change_nothing() {
        let clean = parse_toml(TOML).unwrap();
        assert_eq!(parse_toml(&TOML.replace("enforce", "ENFORCE")).unwrap(), clean);
        assert_eq!(saved_as("p.json", JSON.replacen('{', r#"{"$schema": "policy.schema.json", "#, 1)), Ok(clean));

        let until = |until: &str| {
            let team = tasan_fake_graph::team_id(0);
            let exception = format!("[[exceptions]]\nteam = '{team}'\nsubject = 'guests'\nreason = 'audit'");
            saved_as("p.toml", format!("{TOML}{exception}\nuntil = {until}"))
                .map(|it| it.exceptions[0].until.to_string())
        };
        for instant in ["2027-06-01T03:00:00+03:00", "'2027-06-01T00:00:00Z'"] {
            assert_eq!(until(instant).unwrap(), "2027-06-01T00:00:00Z");
        }
        for unclear in ["2027-06-01", "2027-06-01T00:00:00"] {
            assert!(until(unclear).is_err_and(|error| error.contains("line 9") && error.contains("with an offset")));
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        let error = |text: &[u8]| saved_as("policy.toml", text).unwrap_err();
        let misspelt = error(TOML.replace("allowGiphy", "allowGify").as_bytes());
        assert!(misspelt.ends_with("rules[0].settings.funSettings.allowGify: not a setting; did you mean allowGiphy?"));
        assert!(error(TOML.replace("mode", "mood").as_bytes()).contains("line 1"));
        assert!(error(b"").contains("missing field `rules`"), "an empty file must not wipe the policy");
        assert!(error(b"[[rules]]\nname = \"\xc4\xe4ni\"").contains("UTF-8"), "a guessed name could match other teams");
    }
}
