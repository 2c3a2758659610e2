//! CSV and PostgreSQL's text format: finding the header, and cutting rows into cells so that a broken row
//! takes no other with it.

use std::io::{self, BufRead};

use anyhow::{Result, bail};
use csv_core::{ReadRecordResult, ReaderBuilder};
use itertools::Itertools;

use super::{
    Dialect,
    columns::{self, Column},
    lines::{self, Line, Lines, MAX_LINE_BYTES},
    postgres,
};

const DELIMITERS: [u8; 4] = *b",;\t|";
const LINES_SEARCHED_FOR_A_HEADER: usize = 20;
const MAX_LINES_IN_A_ROW: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Quotes go around a special cell, and a backslash is itself
    Csv,
    /// PostgreSQL's text format: \n is a line break, and a quote is itself
    Postgres,
}

struct Splitter {
    csv: csv_core::Reader,
    delimiter: u8,
}

impl Splitter {
    fn new(delimiter: u8) -> Self {
        Self { csv: ReaderBuilder::new().delimiter(delimiter).build(), delimiter }
    }

    /// `None` if the row ends inside quotes.
    fn split(&mut self, row: &[u8]) -> Option<Vec<Vec<u8>>> {
        let input = [row, b"\n"].concat();
        let (mut output, mut ends) = (vec![0; input.len()], vec![0; input.len()]);
        self.csv.reset();
        let (result, _, _, count) = self.csv.read_record(&input, &mut output, &mut ends);
        let bounds = [0].iter().chain(&ends[..count]).tuple_windows();
        (result == ReadRecordResult::Record).then(|| bounds.map(|(from, to)| output[*from..*to].to_vec()).collect())
    }

    fn headings(&mut self, line: &Line) -> Vec<String> {
        let cells = self.split(&line.bytes).unwrap_or_default();
        cells.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()
    }
}

enum Heading {
    Known(Column),
    Ignored,
    Blank,
}

/// The cells of a row that hold anything, or why the row cannot be read.
pub type Cells = Result<Vec<(Column, String)>, String>;

pub struct Sheet {
    format: Option<Format>,
    splitter: Splitter,
    names: Vec<String>,
    headings: Vec<Heading>,
}

impl Sheet {
    /// The header is the first line to name `user` and another column. What stands above it is a title.
    pub fn open(lines: &mut Lines<impl BufRead>, dialect: &Dialect) -> Result<Self> {
        let ignored = &dialect.ignored;
        let under = |line: &Line, format, splitter, names: Vec<String>| match headings(&names, ignored) {
            Ok(headings) => Ok(Self { format, splitter, names, headings }),
            Err(cause) => bail!("line {}: {cause}", line.number),
        };
        let (mut closest, mut searched) = ((0, 0, Vec::new()), 0);
        while searched < LINES_SEARCHED_FOR_A_HEADER {
            let Some(line) = lines.next_filled()? else { break };
            if let Some(names) = postgres::copied_columns(&line.bytes) {
                return under(&line, Some(Format::Postgres), Splitter::new(b'\t'), names);
            }
            searched += usize::from(!postgres::is_preamble(&line.bytes));
            for mut splitter in DELIMITERS.map(Splitter::new) {
                let names = splitter.headings(&line);
                let known: Vec<_> = names.iter().filter_map(|name| Column::named(name).ok()).collect();
                if known.len() > 1 && known.iter().any(Column::is_user) {
                    return under(&line, dialect.format, splitter, names);
                }
                if known.len() > closest.0 {
                    closest = (known.len(), line.number, names);
                }
            }
        }
        match (headings(&closest.2, ignored), closest.0) {
            (Err(cause), _) => bail!("line {}: {cause}", closest.1),
            (_, 2..) => bail!("line {}: the header has no `user` column", closest.1),
            _ => bail!("found no header row; start with a line such as user,time_zone,token,reminder,category,times"),
        }
    }

    /// The next row that holds anything, with the line on which it starts.
    pub fn next(&mut self, lines: &mut Lines<impl BufRead>) -> io::Result<Option<(u64, Cells)>> {
        while let Some(first) = lines.next_filled()? {
            let (number, is_ended) = (first.number, first.is_ended);
            if self.format == Some(Format::Postgres) && first.bytes == postgres::END_OF_DATA {
                return rest_of_dump(lines);
            }
            let texts = self.texts(first, lines)?;
            // Files that were joined repeat their header.
            if texts.as_ref().is_ok_and(|texts| texts.iter().all(String::is_empty) || *texts == self.names) {
                continue;
            }
            return Ok(Some((number, texts.and_then(|texts| self.under_headings(texts, is_ended)))));
        }
        Ok(None)
    }

    fn texts(&mut self, first: Line, lines: &mut Lines<impl BufRead>) -> io::Result<Result<Vec<String>, String>> {
        if first.bytes.len() > MAX_LINE_BYTES {
            return Ok(Err(lines::too_long()));
        }
        if self.format == Some(Format::Postgres) {
            return Ok(postgres::split(&first.bytes, self.splitter.delimiter).and_then(trimmed));
        }
        let (mut row, mut further) = (first.bytes, Vec::new());
        let mut cells = self.splitter.split(&row);
        while cells.is_none() && further.len() < MAX_LINES_IN_A_ROW && row.len() <= MAX_LINE_BYTES {
            let Some(line) = lines.next()? else { break };
            row.push(b'\n');
            row.extend(&line.bytes);
            cells = line.bytes.contains(&b'"').then(|| self.splitter.split(&row)).flatten();
            further.push(line);
        }
        // With an odd number of quotes, the one that seemed to close the cell opens a cell of a later row.
        let is_paired = || row.iter().filter(|byte| **byte == b'"').count() % 2 == 0;
        let Some(cells) = cells.filter(|_| further.is_empty() || is_paired()) else {
            lines.put_back(further);
            return Ok(Err("a quote (\") is opened and never closed".into()));
        };
        if self.format.is_none() && postgres::may_be_one(&row, self.splitter.delimiter) {
            return Ok(
                Err("a backslash or a quote here can be read in two ways; give --format postgres or csv".into()),
            );
        }
        Ok(trimmed(cells))
    }

    fn under_headings(&self, texts: Vec<String>, is_ended: bool) -> Cells {
        if !is_ended && texts.len() < self.headings.len() {
            return Err(format!("the file ends after {} of this row's {} cells", texts.len(), self.headings.len()));
        }
        let mut cells = Vec::new();
        for (place, text) in texts.into_iter().enumerate().filter(|(_, text)| !text.is_empty()) {
            match self.headings.get(place) {
                Some(Heading::Known(column)) => cells.push((column.clone(), text)),
                Some(Heading::Ignored) => {}
                Some(Heading::Blank) | None => {
                    return Err(format!("cell {} has no heading; quote values that hold the separator", place + 1));
                }
            }
        }
        Ok(cells)
    }
}

fn trimmed(cells: Vec<Vec<u8>>) -> Result<Vec<String>, String> {
    cells.iter().map(|cell| Ok(lines::text(cell)?.trim().to_owned())).collect()
}

/// Reads to the end, and refuses another table if there is one.
fn rest_of_dump(lines: &mut Lines<impl BufRead>) -> io::Result<Option<(u64, Cells)>> {
    let mut other_table = None;
    while let Some(line) = lines.next_filled()? {
        other_table = other_table.or(postgres::copied_columns(&line.bytes).map(|_| line.number));
    }
    Ok(other_table.map(|number| (number, Err("only the first table of a dump is read; import each by itself".into()))))
}

fn headings(names: &[String], ignored: &[String]) -> Result<Vec<Heading>, String> {
    let heading = |name: &String| match name {
        _ if columns::is_among(name, ignored) => Ok(Heading::Ignored),
        _ if name.is_empty() => Ok(Heading::Blank),
        _ => Column::named(name).map(Heading::Known),
    };
    let (headings, unknown): (Vec<_>, Vec<_>) = names.iter().map(heading).partition_result();
    if !unknown.is_empty() {
        return Err(format!("{}. Rename, or leave out with --ignore-column NAME", unknown.iter().take(20).join("; ")));
    }
    let known = headings.iter().filter_map(|heading| if let Heading::Known(it) = heading { Some(it) } else { None });
    columns::check_distinct(known)?;
    Ok(headings)
}
