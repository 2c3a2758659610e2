//! Wording that is kept in one place and rendered when sending.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_wording::{Error, MAX_TEXT_BYTES, best_locale};
use utoipa::ToSchema;

use super::{Content, Invalid, Locale, Name, Reason, compose::check_size};

const MAX_LOCALES: usize = 60;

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

    fn render(&self, vars: &BTreeMap<String, Value>) -> Result<Self, Error> {
        Ok(Self { title: tasan_wording::render(&self.title, vars)?, body: tasan_wording::render(&self.body, vars)? })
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

impl Template {
    pub fn check(&self) -> Result<(), Invalid> {
        if self.locales.len() > MAX_LOCALES {
            return Err(Invalid::new("locales", format!("more than the limit of {MAX_LOCALES}")));
        }
        if self.fallback_text().is_none() {
            return Err(Invalid::new("fallback", format!("`locales` has no `{}`", self.fallback)));
        }
        for (locale, text @ Text { title, body }) in &self.locales {
            let field = format!("locales.{locale}");
            if title.len() + body.len() > MAX_TEXT_BYTES {
                return Err(Invalid::new(&field, format!("longer than the limit of {MAX_TEXT_BYTES} bytes")));
            }
            if text.is_blank() {
                return Err(Invalid::new(&field, "give a `title` or a `body`"));
            }
            tasan_wording::check(title).map_err(|error| Invalid::new(&format!("{field}.title"), error))?;
            tasan_wording::check(body).map_err(|error| Invalid::new(&format!("{field}.body"), error))?;
        }
        Ok(())
    }

    /// Refuses content that cannot be worded in every language, since the user's may change.
    pub fn check_fits(&self, content: &Content) -> Result<(), Invalid> {
        self.locales.iter().try_for_each(|entry| check_size(content, render_or_explain(entry, &content.vars)?))
    }

    /// As [`Self::render`] would word it, or what is wrong.
    pub fn preview(&self, locale: Option<&Locale>, vars: &BTreeMap<String, Value>) -> Result<Text, Invalid> {
        render_or_explain(self.closest(locale).ok_or_else(|| Invalid::new("locale", "the template has no text"))?, vars)
    }

    pub fn render(&self, locale: Option<&Locale>, vars: &BTreeMap<String, Value>) -> Result<Text, Reason> {
        match self.closest(locale).ok_or(Reason::TemplateFailed)?.1.render(vars) {
            // A phone shows nothing for a push without text.
            Ok(text) if !text.is_blank() => Ok(text),
            Err(Error::MissingVariable(_)) => Err(Reason::TemplateVariableMissing),
            _ => Err(Reason::TemplateFailed),
        }
    }

    /// The closest language that it has, or else the fallback.
    fn closest(&self, locale: Option<&Locale>) -> Option<(&Locale, &Text)> {
        let best = locale.and_then(|wanted| best_locale(wanted.as_str(), self.locales.keys().map(Locale::as_str)));
        self.locales.iter().find(|(locale, _)| Some(locale.as_str()) == best).or_else(|| self.fallback_text())
    }

    fn fallback_text(&self) -> Option<(&Locale, &Text)> {
        let folded = |locale: &Locale| locale.as_str().to_ascii_lowercase().replace('_', "-");
        self.locales.iter().find(|(locale, _)| folded(locale) == folded(&self.fallback))
    }
}

fn render_or_explain((locale, text): (&Locale, &Text), vars: &BTreeMap<String, Value>) -> Result<Text, Invalid> {
    let cause = match text.render(vars) {
        Ok(text) if !text.is_blank() => return Ok(text),
        Ok(_) => format!("the template's `{locale}` text is blank with them"),
        Err(Error::MissingVariable(name)) => {
            format!("`{name}` is missing, and the template's `{locale}` text needs it")
        }
        Err(error) => format!("the template's `{locale}` text fails with them: {error}"),
    };
    Err(Invalid::new("vars", cause))
}
