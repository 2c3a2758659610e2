//! What teams should look like.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de};
use tasan_graph::{AppId, Settings, TeamId};
use utoipa::ToSchema;

const DEFAULT_REMOVALS_PER_HOUR: u32 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = PolicyMode)]
pub enum Mode {
    #[default]
    Report,
    Enforce,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(default)]
    pub mode: Mode,
    pub rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
    /// The tasan user who gets a push when a team becomes blocked or the brake engages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<String>,
    /// The brake: from how many teams apps may be removed in an hour. 200 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1)]
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub max_removals_per_hour: Option<u32>,
    /// Set on saving, as are the next two. A request may carry them, so that a fetched policy can be sent back.
    #[serde(default)]
    #[schema(read_only)]
    pub version: u64,
    #[schema(read_only, value_type = Option<String>, format = DateTime)]
    pub saved_at: Option<Timestamp>,
    /// The name of the API key.
    #[schema(read_only)]
    pub saved_by: Option<String>,
    /// A later release saved it. What this one cannot read might narrow a rule, so nothing is enforced.
    /// The copy that this release shows lacks that part, and so cannot be saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(read_only)]
    pub is_partly_unknown: bool,
}

/// Leaves one subject alone on one team, for a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PolicyException)]
pub struct Exception {
    #[schema(value_type = String, format = "uuid")]
    pub team: TeamId,
    /// As in the finding: a catalog id, a setting such as `funSettings.allowGiphy`, `owners` or `guests`.
    pub subject: String,
    #[serde(deserialize_with = "instant")]
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PolicyRule)]
pub struct Rule {
    pub name: String,
    /// In place of the policy's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Without it the rule holds for every team.
    #[schema(nullable = false)]
    #[serde(rename = "match", default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    #[serde(default)]
    pub apps: Apps,
    /// Graph's own names, such as `{"funSettings": {"allowGiphy": false}}`.
    #[serde(default, deserialize_with = "settings_in_lower_case")]
    #[schema(value_type = Object)]
    pub settings: Settings,
    /// Only ever reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_owners: Option<u32>,
    /// Only ever reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_guests: Option<u32>,
}

/// A team must meet every condition that is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PolicyMatch)]
pub struct Selector {
    /// Compared without case; `*` stands for any text and `?` for one character.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub visibility: Option<Visibility>,
    /// An empty list matches no team.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Vec<String>, required = false)]
    pub ids: Option<BTreeSet<TeamId>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub except: BTreeSet<TeamId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = TeamVisibility)]
pub enum Visibility {
    Private,
    Public,
    HiddenMembership,
}

impl Visibility {
    /// Graph has spelt these with and without a capital.
    pub fn is(self, shown: &str) -> bool {
        shown.eq_ignore_ascii_case(match self {
            Self::Private => "private",
            Self::Public => "public",
            Self::HiddenMembership => "hiddenMembership",
        })
    }
}

/// Catalog ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = PolicyApps)]
pub struct Apps {
    #[schema(value_type = Vec<String>)]
    pub required: Vec<AppId>,
    #[schema(value_type = Vec<String>)]
    pub forbidden: Vec<AppId>,
    /// For required apps, the resource-specific permissions that they may be granted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Vec<String>>)]
    pub consent: BTreeMap<AppId, BTreeSet<String>>,
}

/// The place of a word among `words`, in any letter case.
fn place_among<'de, D: Deserializer<'de>>(deserializer: D, words: &'static [&'static str]) -> Result<usize, D::Error> {
    let given = String::deserialize(deserializer)?;
    let place = words.iter().position(|word| word.eq_ignore_ascii_case(&given));
    place.ok_or_else(|| de::Error::unknown_variant(&given, words))
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok([Self::Report, Self::Enforce][place_among(deserializer, &["report", "enforce"])?])
    }
}

impl<'de> Deserialize<'de> for Visibility {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let place = place_among(deserializer, &["private", "public", "hiddenMembership"])?;
        Ok([Self::Private, Self::Public, Self::HiddenMembership][place])
    }
}

fn settings_in_lower_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    let mut settings = Settings::deserialize(deserializer)?;
    for value in settings.values_mut().flat_map(BTreeMap::values_mut) {
        if let serde_json::Value::String(word) = value {
            word.make_ascii_lowercase();
        }
    }
    Ok(settings)
}

fn instant<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let parsed = String::deserialize(deserializer)?.parse();
    parsed.map_err(|_| de::Error::custom("must be a date and time with an offset, such as 2027-06-01T00:00:00Z"))
}

/// A script that leaves a condition null must not widen a pilot to every team.
fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Policy {
    pub fn apps(&self) -> BTreeSet<&AppId> {
        self.rules.iter().flat_map(|rule| rule.apps.required.iter().chain(&rule.apps.forbidden)).collect()
    }

    pub fn enforces(&self, rule: &Rule) -> bool {
        rule.mode.unwrap_or(self.mode) == Mode::Enforce && !self.is_partly_unknown
    }

    pub fn enforced_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| self.enforces(rule))
    }

    pub fn exception(&self, team: &TeamId, subject: &str, now: Timestamp) -> Option<&Exception> {
        self.exceptions.iter().find(|it| it.team == *team && it.subject.eq_ignore_ascii_case(subject) && now < it.until)
    }

    pub fn removal_limit(&self) -> u32 {
        self.max_removals_per_hour.unwrap_or(DEFAULT_REMOVALS_PER_HOUR)
    }

    /// Whether the two differ only in when and by whom they were saved.
    pub fn says_the_same(&self, other: &Self) -> bool {
        *other
            == Self {
                version: other.version,
                saved_at: other.saved_at,
                saved_by: other.saved_by.clone(),
                ..self.clone()
            }
    }
}
