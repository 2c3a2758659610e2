//! Wording that is kept in one place and rendered when sending.

use std::{collections::BTreeMap, sync::LazyLock};

use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_platform::{http::Problem, table::Item};
use utoipa::ToSchema;

use super::{Locale, Name, Reason};

const MAX_LOCALES: usize = 60;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_RENDER_STEPS: u64 = 2000;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    // A push that reads "Take your " is worse than one that is reported as failed.
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_fuel(Some(MAX_RENDER_STEPS));
    engine
});

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Text {
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub body: String,
}

impl Text {
    fn is_blank(&self) -> bool {
        self.title.trim().is_empty() && self.body.trim().is_empty()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Template {
    #[schema(read_only)]
    pub id: Option<Name>,
    pub locales: BTreeMap<Locale, Text>,
    /// The entry of `locales` for users whose language has none.
    pub fallback: Locale,
    #[schema(read_only)]
    pub updated_by: Option<String>,
}

impl Item for Template {}

impl Template {
    pub fn check(&self) -> Result<(), Problem> {
        if self.locales.len() > MAX_LOCALES {
            return Err(Problem::invalid("locales", format!("more than the limit of {MAX_LOCALES}")));
        }
        if self.exactly(&self.fallback.folded()).is_none() {
            return Err(Problem::invalid("fallback", format!("`locales` has no `{}`", self.fallback)));
        }
        for (locale, text @ Text { title, body }) in &self.locales {
            let field = format!("locales.{locale}");
            if title.len() + body.len() > MAX_TEXT_BYTES {
                return Err(Problem::invalid(&field, format!("longer than the limit of {MAX_TEXT_BYTES} bytes")));
            }
            if text.is_blank() {
                return Err(Problem::invalid(&field, "give a `title` or a `body`"));
            }
            check_source(title).map_err(|error| Problem::invalid(&format!("{field}.title"), error))?;
            check_source(body).map_err(|error| Problem::invalid(&format!("{field}.body"), error))?;
        }
        Ok(())
    }

    /// In the closest locale: `fi-FI`, then `fi`, then the fallback.
    pub fn render(&self, locale: Option<&Locale>, vars: &BTreeMap<String, Value>) -> Result<Text, Reason> {
        let wanted = locale.map(Locale::folded);
        let mut tags = std::iter::successors(wanted.as_deref(), |tag| Some(tag.rsplit_once('-')?.0));
        let text = tags.find_map(|tag| self.exactly(tag)).or_else(|| self.exactly(&self.fallback.folded()));
        let text = text.ok_or(Reason::TemplateFailed)?;
        let context = minijinja::Value::from(minijinja::value::Serde(vars));
        let render = |source| {
            ENGINE.render_str(source, context.clone()).map_err(|error| match error.kind() {
                ErrorKind::UndefinedError => Reason::TemplateVariableMissing,
                _ => Reason::TemplateFailed,
            })
        };
        let text = Text { title: render(&text.title)?, body: render(&text.body)? };
        // A phone shows nothing for a push without text.
        if text.is_blank() { Err(Reason::TemplateFailed) } else { Ok(text) }
    }

    fn exactly(&self, tag: &str) -> Option<&Text> {
        self.locales.iter().find(|(locale, _)| locale.folded() == tag).map(|(_, text)| text)
    }
}

/// Renders with sample values that take the usual branches, since a misspelt filter only shows when it runs.
fn check_source(source: &str) -> Result<(), minijinja::Error> {
    let template = ENGINE.template_from_str(source)?;
    let mut names = template.undeclared_variables(false);
    names.retain(|name| ENGINE.globals().all(|(global, _)| global != name));
    [json!("1"), json!(""), json!(0), json!(1), json!(2)].iter().try_for_each(|sample| {
        let vars: BTreeMap<_, _> = names.iter().map(|name| (name, sample)).collect();
        match template.render(minijinja::value::Serde(vars)) {
            // These may come from the sample alone.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidOperation | ErrorKind::UndefinedError) => Ok(()),
            rendered => rendered.map(drop),
        }
    })
}
