//! A CSV or JSON Lines file as a stream of rows for the API.

use std::io::{self, BufRead};

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::{
    Dialect,
    columns::{self, Column},
    flat,
    lines::{self, Line, Lines},
    numbers::make_whole,
    sheet::Sheet,
};

#[derive(Debug)]
pub struct Entry {
    pub line: u64,
    /// It was written in columns, by whose names a refusal should go.
    pub is_flat: bool,
    /// The row, or why it cannot be read.
    pub row: Result<Value, String>,
}

pub struct Reader<R> {
    lines: Lines<R>,
    /// `None` for JSON Lines.
    sheet: Option<Sheet>,
    dialect: Dialect,
}

impl<R: BufRead> Reader<R> {
    /// Fails for what is wrong with the whole file.
    pub fn open(input: R, dialect: Dialect) -> Result<Self> {
        let mut lines = Lines::new(input);
        let Some(first) = lines.next_filled()? else { bail!("the file is empty") };
        let is_json = match first.bytes.trim_ascii() {
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, ..] => bail!("this is a workbook or a zip archive; save it as CSV"),
            [0x1F, 0x8B, ..] => bail!("the file is compressed; pipe it through `gzip -dc` into `tasan import -`"),
            b"[" | [b'[', b'{', ..] => bail!("this is a JSON array; make it one row a line with `jq -c '.[]'`"),
            b"{" => bail!("line {}: a row spans several lines; make it one row a line with `jq -c .`", first.number),
            line => line.starts_with(b"{"),
        };
        lines.put_back(vec![first]);
        let sheet = if is_json { None } else { Some(Sheet::open(&mut lines, &dialect)?) };
        Ok(Self { lines, sheet, dialect })
    }

    pub fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let Some(sheet) = &mut self.sheet else {
            return Ok(self.lines.next_filled()?.map(|line| self.read_json(&line)));
        };
        Ok(sheet.next(&mut self.lines)?.map(|(line, cells)| {
            let cells = cells.map(|cells| cells.into_iter().map(|(column, text)| (column, text.into())).collect());
            Entry { line, is_flat: true, row: cells.and_then(|cells| flat::nest(cells, &self.dialect)).map(make_whole) }
        }))
    }

    fn read_json(&mut self, line: &Line) -> Entry {
        let (is_flat, row) = match object(line) {
            Ok(fields) if is_nested(&fields) => {
                let row = Value::Object(fields);
                self.dialect.categories.extend(row["category"]["name"].as_str().map(Into::into));
                (false, Ok(row))
            }
            fields => (true, fields.and_then(|fields| self.nest(fields))),
        };
        Entry { line: line.number, is_flat, row: row.map(make_whole) }
    }

    fn nest(&self, fields: Map<String, Value>) -> Result<Value, String> {
        let wanted = fields.into_iter().filter(|(name, _)| !columns::is_among(name, &self.dialect.ignored));
        let cells: Vec<_> =
            wanted.map(|(name, value)| Ok((Column::named(&name)?, value))).collect::<Result<_, String>>()?;
        columns::check_distinct(cells.iter().map(|(column, _)| column))?;
        flat::nest(cells, &self.dialect)
    }
}

fn object(line: &Line) -> Result<Map<String, Value>, String> {
    match serde_json::from_str(lines::text(&line.bytes)?) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("expected a JSON object".into()),
        Err(error) => Err(format!("not JSON: {}", error.to_string().replace(" at line 1 ", " at "))),
    }
}

fn is_nested(fields: &Map<String, Value>) -> bool {
    let is_object = |name: &&str| fields.get(*name).is_some_and(Value::is_object);
    ["settings", "device", "reminder", "delivery", "category", "template", "broadcast"].iter().any(is_object)
        || fields.contains_key("stored_device")
        || (fields.len() == 2 && fields.get("tags").is_some_and(Value::is_array))
}
