//! `tasan import`: users, devices and reminders from CSV or JSON Lines.

mod cells;
mod columns;
mod flat;
mod lines;
mod moments;
mod numbers;
mod postgres;
mod reader;
mod rehearsal;
mod report;
mod sheet;
#[cfg(test)]
mod tests;
mod wave;

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures::future::try_join_all;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use tasan_reminders::{
    api::{Assumed, ImportReport},
    domain::Category,
};

use self::{
    moments::DateOrder,
    reader::Reader,
    rehearsal::Rehearsal,
    report::Report,
    sheet::Format,
    wave::{Refusal, Row, Wave},
};
use crate::{
    client::{Client, Connection},
    terminal::{counted, plain},
};

#[derive(clap::Args)]
#[command(after_help = "A CSV file starts with a header such as:\n  \
    user,time_zone,locale,device,token,platform,reminder,category,times,days,title,body,url")]
pub struct Options {
    /// CSV or JSON Lines, such as `tasan export` writes; - reads standard input
    file: PathBuf,
    /// Check every row against the stack, say what would be replaced and kept, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also overwrite the reminders and settings that were edited or deleted in tasan [default: keep them]
    #[arg(long)]
    replace: bool,
    /// How cells are written [default: csv, refusing rows that may be postgres]
    #[arg(long, value_name = "FORMAT")]
    format: Option<Format>,
    /// How to read dates such as 01/03/2027 [default: refuse those that are ambiguous]
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// Leave this column out; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore_column: Vec<String>,
    /// The file's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Print a line of JSON for each refused row and each difference, and one with the totals
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).context("expected a name such as windows-1252 or utf-16le")
}

/// What it takes to read a file's cells, besides the cells.
#[derive(Debug, Default)]
struct Dialect {
    format: Option<Format>,
    date_order: Option<DateOrder>,
    ignored: Vec<String>,
    categories: BTreeSet<String>,
}

impl Dialect {
    /// `Meal` is `meal`, unless there is a `Meal` too.
    fn category(&self, written: &str) -> String {
        let in_any_case = || self.categories.iter().find(|name| name.eq_ignore_ascii_case(written));
        self.categories.get(written).or_else(in_any_case).map_or(written, String::as_str).to_owned()
    }
}

/// Enough of a refused value to recognise it.
fn excerpt(text: &str) -> String {
    text.chars().take(48).collect()
}

fn decoded(input: impl Read, encoding: Option<&'static Encoding>) -> impl BufRead {
    let mut decoder = DecodeReaderBytesBuilder::new();
    BufReader::new(decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(input))
}

fn open_with_progress(path: &Path) -> Result<(Box<dyn Read>, ProgressBar)> {
    let (input, bar, layout): (Box<dyn Read>, _, _) = if path == "-" {
        (Box::new(io::stdin()), ProgressBar::new_spinner(), "{spinner} {msg}")
    } else {
        let file = File::open(path)?;
        let bar = ProgressBar::new(file.metadata()?.len());
        (Box::new(file), bar, "{wide_bar} {percent:>3}%  {msg}, {eta} left")
    };
    let bar = bar.with_style(ProgressStyle::with_template(layout)?).with_finish(ProgressFinish::AndClear);
    Ok((Box::new(bar.wrap_read(input)), bar))
}

struct Import {
    client: Client,
    /// Only in a dry run.
    rehearsal: Option<Rehearsal>,
    bar: ProgressBar,
    replace: bool,
    report: Report,
}

pub async fn run(options: Options) -> Result<()> {
    let Options { file, dry_run, replace, format, date_order, ignore_column: ignored, encoding, json, connection } =
        options;
    let name = plain(&file.display().to_string());
    let (input, bar) = open_with_progress(&file).with_context(|| format!("cannot open {name}"))?;
    let client = connection.client()?;
    let categories = client.list::<Category>(&["v1", "categories"], &[]).await?;
    let categories = categories.iter().map(|category| category.name.to_string()).collect();
    let reader = Reader::open(decoded(input, encoding), Dialect { format, date_order, ignored, categories });
    let reader = reader.with_context(|| format!("nothing was imported from {name}"))?;

    let report = Report::new(dry_run, json);
    let mut import = Import { client, rehearsal: dry_run.then(Rehearsal::default), bar, replace, report };
    let finished = import.all_of(reader).await;
    import.bar.finish_and_clear();
    let Report { imported, refused, .. } = import.report;
    finished.with_context(|| format!("stopped after {}; it is safe to run this again", counted(imported, "row")))?;
    writeln!(io::stdout(), "{}", import.report.summary()?)?;
    ensure!(refused == 0, "{} refused; mend the file and run this again", counted(refused, "row"));
    ensure!(imported > 0, "{name} has a header and no rows");
    Ok(())
}

impl Import {
    async fn all_of(&mut self, mut reader: Reader<impl BufRead>) -> Result<()> {
        let mut wave = Wave::default();
        while let Some(entry) = reader.next_entry()? {
            if let Some(left_over) = wave.add(Row::new(entry)) {
                self.send(std::mem::take(&mut wave)).await?;
                wave.add(left_over);
            }
        }
        self.send(wave).await
    }

    async fn send(&mut self, Wave { batches, mut refusals, .. }: Wave) -> Result<()> {
        let batches: Vec<_> = batches.into_iter().map(|batch| batch.rows).filter(|rows| !rows.is_empty()).collect();
        let reports = try_join_all(batches.iter().map(|rows| self.request(rows))).await?;
        let mut differences = Vec::new();
        for (rows, report) in batches.iter().zip(reports) {
            let mut errors = report.errors.into_iter().peekable();
            for (index, row) in rows.iter().enumerate() {
                if let Some(error) = errors.next_if(|error| error.row == index) {
                    let error = if row.is_flat { columns::in_flat_terms(&error.detail) } else { error.detail };
                    refusals.push(Refusal { line: row.line, error });
                } else if let Some(rehearsal) = &mut self.rehearsal {
                    rehearsal.note_accepted(row);
                }
            }
            self.report.imported += report.imported;
            differences.extend(report.differences.into_iter().filter_map(|it| Some((rows.get(it.row)?.line, it))));
        }
        refusals.sort_by_key(|refusal| refusal.line);
        differences.sort_by_key(|(line, _)| *line);
        self.bar.set_message(counted(self.report.imported, "row"));
        self.bar.suspend(|| {
            differences.iter().try_for_each(|(line, difference)| self.report.difference(*line, difference))?;
            refusals.iter().try_for_each(|refusal| self.report.refusal(refusal))
        })
    }

    async fn request(&self, rows: &[Row]) -> Result<ImportReport> {
        #[derive(Serialize)]
        struct Request<'a> {
            rows: Vec<&'a RawValue>,
            dry_run: bool,
            replace: bool,
            assume: Option<Assumed>,
        }
        let body = Request {
            rows: rows.iter().map(|row| &*row.json).collect(),
            dry_run: self.rehearsal.is_some(),
            replace: self.replace,
            assume: self.rehearsal.as_ref().map(|rehearsal| rehearsal.assumed_for(rows)),
        };
        self.client.send_patiently(|| self.client.request(Method::POST, &["v1", "import"]).json(&body)).await
    }
}
