//! Tells the team from a notification's `resource`. Its `resourceData` is no use: the ids there need not be the team's.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use tasan_graph::TeamId;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The team itself, or its group.
    Team(TeamId),
    /// One of its members, channels or apps.
    PartOf(TeamId),
    /// An app was added to or removed from a team that cannot be told.
    SomeInstallation,
    Other,
}

pub fn subject(resource: &str) -> Subject {
    let Some((collection, key, rest)) = level(resource.trim_start_matches('/')) else { return Subject::Other };
    if collection.eq_ignore_ascii_case("teams") || collection.eq_ignore_ascii_case("groups") {
        return key.parse().map_or(Subject::Other, if rest.is_empty() { Subject::Team } else { Subject::PartOf });
    }
    if !collection.eq_ignore_ascii_case("appCatalogs") {
        return Subject::Other;
    }
    let app = resource.trim_start_matches('/').split_once('/').and_then(|(_, app)| level(app));
    let installation = app.and_then(|(_, _, rest)| level(rest));
    installation.and_then(|(_, id, _)| installed_in(id)).map_or(Subject::SomeInstallation, Subject::PartOf)
}

/// What a decrypted installation is about, if it says.
pub fn decrypted_subject(installation: &serde_json::Value) -> Option<Subject> {
    let scope = &installation["scopeInfo"];
    match scope["teamId"].as_str() {
        Some(team) => team.parse().ok().map(Subject::PartOf),
        None => matches!(scope["scope"].as_str(), Some("groupChat" | "personal")).then_some(Subject::Other),
    }
}

/// Whether the team that [`subject`] gives was only decoded from an installation's id.
pub fn is_guess(resource: &str) -> bool {
    level(resource.trim_start_matches('/'))
        .is_some_and(|(collection, ..)| collection.eq_ignore_ascii_case("appCatalogs"))
}

/// Splits `name('key')/rest` or `name/key/rest`.
fn level(path: &str) -> Option<(&str, &str, &str)> {
    let (name, tail) = path.split_at(path.find(['(', '/'])?);
    let (key, rest) = match tail.strip_prefix("('") {
        Some(quoted) => quoted.split_once("')")?,
        None => tail.strip_prefix('/').map(|plain| plain.split_once('/').unwrap_or((plain, "")))?,
    };
    Some((name, key, rest.trim_start_matches('/')))
}

/// Installation ids are base64 of `team##app`. Microsoft does not promise that, so the team is only a hint.
fn installed_in(installation: &str) -> Option<TeamId> {
    let decoded = String::from_utf8(BASE64.decode(installation).ok()?).ok()?;
    let parts: Vec<_> = decoded.split("##").collect();
    if let [team, _app] = parts[..] { team.parse().ok() } else { None }
}
