//! PostgreSQL's text format, which `COPY` and `pg_dump` write: no quotes, and a backslash before what is special.

/// Follows the last row.
pub const END_OF_DATA: &[u8] = b"\\.";
const NULL: &[u8] = b"\\N";

/// The columns of `COPY public.reminders (user_id, "time") FROM stdin;`.
pub fn copied_columns(line: &[u8]) -> Option<Vec<String>> {
    let statement = str::from_utf8(line).ok()?.strip_prefix("COPY ")?.strip_suffix(") FROM stdin;")?;
    Some(statement.split_once('(')?.1.split(',').map(|name| name.trim().trim_matches('"').to_owned()).collect())
}

/// Whether `pg_dump` writes such a line before its data.
pub fn is_preamble(line: &[u8]) -> bool {
    ["--", "SET ", "SELECT ", "\\restrict "].iter().any(|start| line.starts_with(start.as_bytes()))
}

/// Whether a row that was taken for CSV would read otherwise in this format, and may well be in it.
pub fn may_be_one(row: &[u8], delimiter: u8) -> bool {
    let mut cells = row.split(|byte| *byte == delimiter);
    let has_null = cells.clone().any(|cell| cell == NULL);
    let has_escape =
        row.windows(2).any(|pair| pair[0] == b'\\' && (b"bfnrtv\\".contains(&pair[1]) || pair[1] == delimiter));
    // CSV would drop the quotes of `"Vitamin D" now`.
    let starts_with_a_quotation = |cell: &[u8]| {
        let pieces: Vec<_> = cell.split(|byte| *byte == b'"').collect();
        matches!(pieces[..], [[], _, after] if !after.trim_ascii().is_empty())
    };
    (delimiter == b'\t' || has_null) && (has_escape || cells.any(starts_with_a_quotation))
}

/// A null comes out as an empty cell.
pub fn split(row: &[u8], delimiter: u8) -> Result<Vec<Vec<u8>>, String> {
    let (mut cells, mut cell, mut rest) = (Vec::new(), Vec::new(), row);
    loop {
        rest = match rest {
            [] => break,
            [b'\\'] => return Err("the line ends in a backslash".into()),
            [b'\\', b'N', after @ ..] if cell.is_empty() && after.first().is_none_or(|next| *next == delimiter) => {
                after
            }
            [b'\\', after @ ..] => {
                let (byte, length) = unescape(after);
                cell.push(byte);
                &after[length..]
            }
            [byte, after @ ..] if *byte == delimiter => {
                cells.push(std::mem::take(&mut cell));
                after
            }
            [byte, after @ ..] => {
                cell.push(*byte);
                after
            }
        };
    }
    cells.push(cell);
    Ok(cells)
}

/// The byte that the text after a backslash stands for, and how much of the text that takes.
fn unescape(text: &[u8]) -> (u8, usize) {
    let number = |digits: &[u8], radix, most| {
        let digits = digits.iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
        digits.fold((0, 0), |(value, count), digit| ((u32::from(value) * radix + digit) as u8, count + 1))
    };
    match text {
        [b'0'..=b'7', ..] => number(text, 8, 3),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            let (byte, digits) = number(&text[1..], 16, 2);
            (byte, digits + 1)
        }
        [b'b', ..] => (0x08, 1),
        [b'f', ..] => (0x0c, 1),
        [b'n', ..] => (b'\n', 1),
        [b'r', ..] => (b'\r', 1),
        [b't', ..] => (b'\t', 1),
        [b'v', ..] => (0x0b, 1),
        _ => (text[0], 1),
    }
}
