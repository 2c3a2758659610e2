//! The text of a push: MiniJinja templates that cannot run away, and the choice of a language.
//!
//! MiniJinja's fuel pays for each instruction and for each byte that one creates. That leaves three gaps, and a
//! module closes each:
//!
//! - `source` limits what the compiler does, before any fuel is burnt.
//! - `meter` makes a list or a map cost what it holds. MiniJinja shares and defers their items, so that `[a, a]`
//!   doubles a value for the price of two slots, and a namespace can hold itself.
//! - `program` puts those meters between the instructions of a compiled template.

mod error;
mod locale;
mod meter;
mod program;
mod source;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::{error::Error, locale::best_locale};
use self::{program::Program, source::Source};

/// Of a template and of what it renders. No provider takes a longer push.
pub const MAX_TEXT_BYTES: usize = 4096;

/// Whether a template is fit to be saved. Names are checked in every branch, and the rest with sample values.
pub fn check(source: &str) -> Result<(), Error> {
    let source = Source::new(source)?;
    let program = Program::compile(&source)?;
    program.check_names()?;
    let names = program.variables();
    [json!("1"), json!(""), json!(0), json!(1), json!(2)].iter().try_for_each(|sample| {
        let vars = names.iter().map(|name| (name.clone(), sample.clone())).collect();
        match program.run(&vars) {
            // These may come from the sample alone.
            Ok(_) | Err(Error::MissingVariable(_) | Error::WrongValue(_)) => Ok(()),
            Err(error) => Err(error),
        }
    })
}

/// Safe for any source, checked or not. Variables are inserted as text and never evaluated.
pub fn render(source: &str, vars: &BTreeMap<String, Value>) -> Result<String, Error> {
    Program::compile(&Source::new(source)?)?.run(vars)
}
