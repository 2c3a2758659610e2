//! Finds what is wrong with a policy before it can replace the old one.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use utoipa::{PartialSchema, ToSchema};

use crate::{
    checks::{self, Mistake, require},
    policy::{Exception, Policy, Rule},
};

const MAX_RULES: usize = 200;
/// Each app has a subscription of its own.
const MAX_APPS: usize = 100;
/// A version is one DynamoDB item.
const MAX_BYTES: usize = 300_000;
const MAX_EXCEPTIONS: usize = 1000;
const MAX_NAME_CHARS: usize = 100;
const MAX_TEXT_CHARS: usize = 256;

fn require_text(text: &str, longest: usize, place: &str) -> Result<(), Mistake> {
    let fits = !text.trim().is_empty() && text.chars().count() <= longest && !text.contains(char::is_control);
    require(fits, place, || format!("must be 1 to {longest} characters on one line"))
}

impl Policy {
    pub fn check(&self) -> Result<(), Mistake> {
        require(self.rules.len() <= MAX_RULES, "rules", || format!("more than {MAX_RULES} rules"))?;
        require(self.max_removals_per_hour != Some(0), "max_removals_per_hour", || "must be at least 1".into())?;
        self.notify.iter().try_for_each(|user| require_text(user, MAX_TEXT_CHARS, "notify"))?;
        let mut names = BTreeSet::new();
        for (position, rule) in self.rules.iter().enumerate() {
            rule.check()
                .and_then(|()| require(names.insert(&rule.name), "name", || "an earlier rule has this name".into()))
                .map_err(|mistake| mistake.within(&format!("rules[{position}]")))?;
        }
        let few = self.exceptions.len() <= MAX_EXCEPTIONS;
        require(few, "exceptions", || format!("more than {MAX_EXCEPTIONS} exceptions"))?;
        let mut excused = BTreeSet::new();
        for (position, exception) in self.exceptions.iter().enumerate() {
            let is_first = excused.insert((&exception.team, exception.subject.to_lowercase()));
            exception
                .check()
                .and_then(|()| require(is_first, "subject", || "an earlier exception has this team and subject".into()))
                .map_err(|mistake| mistake.within(&format!("exceptions[{position}]")))?;
        }
        require(self.apps().len() <= MAX_APPS, "rules", || format!("more than {MAX_APPS} different apps"))?;
        let small = serde_json::to_vec(self).is_ok_and(|json| json.len() <= MAX_BYTES);
        require(small, "rules", || format!("larger than {} kB; match teams by name, not by id", MAX_BYTES / 1000))
    }
}

impl Rule {
    fn check(&self) -> Result<(), Mistake> {
        require_text(&self.name, MAX_NAME_CHARS, "name")?;
        if let Some(pattern) = self.selector.as_ref().and_then(|selector| selector.name.as_ref()) {
            require_text(pattern, MAX_TEXT_CHARS, "match.name")?;
        }
        checks::ALL.iter().try_for_each(|check| check.validate(self))
    }
}

impl Exception {
    fn check(&self) -> Result<(), Mistake> {
        require_text(&self.reason, MAX_TEXT_CHARS, "reason")?;
        let verdict = checks::ALL.iter().find_map(|check| check.validate_subject(&self.subject));
        let unknown = || Err("not a catalog id, a setting such as funSettings.allowGiphy, owners or guests".into());
        verdict.unwrap_or_else(unknown).map_err(|cause| Mistake { place: "subject".into(), cause })
    }
}

/// A JSON Schema of a policy file, for editors.
pub fn schema() -> Value {
    let mut parts = Vec::new();
    Policy::schemas(&mut parts);
    let mut schema = json!(Policy::schema());
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "A Teams policy of tasan".into();
    schema["properties"]["$schema"] = json!({"type": "string"});
    schema["$defs"] = parts.into_iter().map(|(name, part)| (name, json!(part))).collect();
    schema["$defs"][&*Rule::name()]["properties"]["settings"] = checks::settings::schema();
    let text = schema.to_string().replace("#/components/schemas/", "#/$defs/");
    serde_json::from_str(&text).expect("it was JSON before")
}
