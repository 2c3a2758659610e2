mod bounds;
mod locales;
mod templates;

use serde_json::Value;
use tasan_wording::Error;

fn render(source: &str, vars: Value) -> Result<String, Error> {
    tasan_wording::render(source, &serde_json::from_value(vars).unwrap())
}
