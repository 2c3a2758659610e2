//! `tasan export`: what is stored, as JSON Lines that `tasan import` takes back.

use std::{
    collections::BTreeSet,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use reqwest::Method;
use serde_json::{Value, json};
use tasan_platform::http::Listing;
use tasan_reminders::domain::UserId;
use tempfile::NamedTempFile;

use crate::{
    client::{Client, Connection, Problem},
    terminal::{counted, json_line, plain},
};

#[derive(clap::Args)]
pub struct Options {
    /// Only this user, with the categories and templates that they use
    #[arg(long, value_name = "USER")]
    user: Option<UserId>,
    /// Write this file, readable only by you, since it holds push tokens [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Options { user, output, connection }: Options) -> Result<()> {
    let export = Export { client: connection.client()?, user, bar: ProgressBar::hidden(), described: BTreeSet::new() };
    let totals = match output.filter(|path| path != "-") {
        None => export.write_to(io::stdout()).await?,
        Some(path) => export.save(&path).await.with_context(|| format!("{} was not written", path.display()))?,
    };
    eprintln!("Exported {}.", counted(totals.rows, "row"));
    ensure!(totals.unreadable == 0, "{} could not be read and left out", counted(totals.unreadable, "stored item"));
    Ok(())
}

#[derive(Default)]
struct Totals {
    rows: usize,
    unreadable: usize,
}

struct Export {
    client: Client,
    user: Option<UserId>,
    bar: ProgressBar,
    /// The categories and templates that one user's export holds so far.
    described: BTreeSet<(&'static str, String)>,
}

impl Export {
    /// The file appears whole or not at all, with the mode 0600 that a temporary file has.
    async fn save(mut self, path: &Path) -> Result<Totals> {
        ensure!(!path.exists() || path.is_file(), "it is not a regular file; leave out --output to use a pipe");
        let file = NamedTempFile::new_in(std::path::absolute(path)?.parent().context("it is not a file")?)?;
        self.bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let totals = self.write_to(file.as_file()).await?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(totals)
    }

    async fn write_to(mut self, output: impl Write) -> Result<Totals> {
        let (mut output, mut totals, mut cursor) = (BufWriter::new(output), Totals::default(), None);
        loop {
            let page = self.page(cursor).await?;
            for row in page.items {
                if let Some(what) = row["unreadable"].as_str() {
                    self.bar.suspend(|| eprintln!("{}", plain(what)));
                    totals.unreadable += 1;
                    continue;
                }
                for row in self.needed_by(&row).await?.iter().chain([&row]) {
                    writeln!(output, "{}", json_line(row)?)?;
                    totals.rows += 1;
                }
            }
            self.bar.set_message(counted(totals.rows, "row"));
            cursor = page.next;
            if cursor.is_none() {
                output.flush()?;
                return Ok(totals);
            }
        }
    }

    async fn page(&self, cursor: Option<String>) -> Result<Listing<Value>> {
        let path = self.user.as_ref().map_or(vec!["v1", "export"], |user| vec!["v1", "users", user.as_str(), "export"]);
        self.client.send_patiently(|| self.client.request(Method::POST, &path).query(&[("cursor", &cursor)])).await
    }

    /// What another stack needs before it takes this row of one user. It never replaces what that stack has.
    async fn needed_by(&mut self, row: &Value) -> Result<Vec<Value>> {
        let (reminder, delivery) = (&row["reminder"], &row["delivery"]);
        let muted = row["settings"]["muted"].as_array().into_iter().flatten();
        let categories = muted.chain([&reminder["category"], &delivery["category"]]);
        let templates = [&reminder["template"], &reminder["escalate"]["template"], &delivery["content"]["template"]];
        let named = categories.map(|name| ("category", "categories", name));
        let mut needed = Vec::new();
        for (kind, route, name) in named.chain(templates.map(|id| ("template", "templates", id))) {
            if let Some(name) = name.as_str().filter(|_| self.user.is_some())
                && self.described.insert((kind, name.into()))
            {
                let get = || self.client.request(Method::GET, &["v1", route, name]);
                let definition: Value = match self.client.send_patiently(get).await {
                    // History can name what has since been deleted.
                    Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.status == 404) => continue,
                    answer => answer?,
                };
                // Every stack has the built-in categories.
                if !definition["updated_by"].is_null() {
                    needed.push(json!({kind: definition, "if_absent": true}));
                }
            }
        }
        Ok(needed)
    }
}
