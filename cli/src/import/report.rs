//! What an import says of single rows, and at its end.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use tasan_reminders::api::{Difference, Outcome};

use super::wave::Refusal;
use crate::terminal::{self, counted, plain};

#[derive(Default, Serialize)]
pub struct Report {
    pub imported: usize,
    pub refused: usize,
    updated: usize,
    replaced: usize,
    kept: usize,
    dry_run: bool,
    #[serde(skip)]
    json: bool,
}

impl Report {
    pub fn new(dry_run: bool, json: bool) -> Self {
        Self { dry_run, json, ..Self::default() }
    }

    pub fn refusal(&mut self, refusal: &Refusal) -> Result<()> {
        self.refused += 1;
        Ok(if self.json {
            writeln!(io::stdout(), "{}", terminal::json_line(refusal)?)
        } else {
            writeln!(io::stderr(), "line {}: {}", refusal.line, plain(&refusal.error))
        }?)
    }

    pub fn difference(&mut self, line: u64, Difference { user, part, outcome, .. }: &Difference) -> Result<()> {
        let (count, done, planned, cause) = match outcome {
            Outcome::Updated => (&mut self.updated, "updated", "would update", "changed only in the file"),
            Outcome::Replaced => (&mut self.replaced, "replaced", "would replace", "edited or deleted in tasan"),
            Outcome::KeptEdit => (&mut self.kept, "kept", "would keep", "edited in tasan"),
            Outcome::KeptDeletion => (&mut self.kept, "left out", "would leave out", "deleted in tasan"),
        };
        *count += 1;
        let text = if self.json {
            terminal::json_line(&serde_json::json!({"line": line, "user": user, "part": part, "outcome": outcome}))?
        } else {
            let (verb, part) = (if self.dry_run { planned } else { done }, part.trim_start_matches("settings."));
            plain(&format!("line {line}: {verb} {} of {user} ({cause})", part.replacen('.', " ", 1)))
        };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    pub fn summary(&self) -> Result<String> {
        if self.json {
            return terminal::json_line(self);
        }
        let rows = counted(self.imported, "row");
        let mut text = if self.dry_run { format!("{rows} would be imported.") } else { format!("Imported {rows}.") };
        if self.updated + self.replaced + self.kept > 0 {
            let Self { updated, replaced, kept, .. } = self;
            text +=
                &format!(" Reminders and settings that differ: {updated} updated, {replaced} replaced, {kept} kept.");
        }
        if self.dry_run {
            text += " Nothing was written.";
        }
        if self.kept > 0 {
            text += "\nGive --replace to overwrite what was edited or deleted in tasan.";
        }
        Ok(text)
    }
}
