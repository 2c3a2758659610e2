use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use tasan_reminders::domain::{Mode, Name, Sending};

use crate::{
    client::Client,
    terminal::{self, row},
};

const PATH: &[&str] = &["v1", "sending"];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Push
    Live,
    /// Record what would be pushed, and push nothing
    Shadow,
    /// Keep pushes waiting, until their lateness limit
    Hold,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Without --category, this holds for every category and ends all exceptions [default: show the mode]
    mode: Option<Choice>,
    /// Change only this category; may be repeated
    #[arg(long, value_name = "NAME", requires = "mode")]
    category: Vec<Name>,
}

pub async fn fetch(client: &Client) -> Result<Sending> {
    client.get(PATH, &[]).await
}

pub async fn run(client: &Client, Options { mode, category }: Options, json: bool) -> Result<()> {
    let mode = mode.map(|choice| match choice {
        Choice::Live => Mode::Live,
        Choice::Shadow => Mode::Shadow,
        Choice::Hold => Mode::Hold,
    });
    let sending = match mode {
        None => fetch(client).await?,
        Some(mode) if category.is_empty() => {
            client.put(PATH, &Sending { mode, categories: BTreeMap::new(), updated_by: None }).await?
        }
        Some(mode) => {
            let mut sending = fetch(client).await?;
            sending.categories.extend(category.into_iter().map(|name| (name, mode)));
            client.put(PATH, &sending).await?
        }
    };
    terminal::print(json, &sending, || row("Sending", describe(&sending)))
}

pub fn is_all_live(sending: &Sending) -> bool {
    sending.categories.values().chain([&sending.mode]).all(|mode| *mode == Mode::Live)
}

pub fn describe(sending: &Sending) -> String {
    let meaning = |mode| match mode {
        Mode::Live => "live",
        Mode::Shadow => "shadow (recorded, not pushed)",
        Mode::Hold => "hold (waiting, until too late)",
    };
    let exceptions = sending.categories.iter().filter(|(_, mode)| **mode != sending.mode);
    let exceptions = exceptions.map(|(name, mode)| format!("; {name}: {}", meaning(*mode))).join("");
    let author = sending.updated_by.as_ref().map(|key| format!("; set with the key `{key}`"));
    format!("{}{exceptions}{}", meaning(sending.mode), author.unwrap_or_default())
}
