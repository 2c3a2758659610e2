use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{reader::Entry, wave::Subject, *};

const CSV: &str = include_str!("../../../examples/reminders.csv");
const JSON_LINES: &str = include_str!("../../../examples/reminders.jsonl");

fn read_as(bytes: &[u8], date_order: Option<DateOrder>) -> Result<Vec<Entry>> {
    let dialect = Dialect { date_order, categories: ["meal".into()].into(), ..Dialect::default() };
    let mut reader = Reader::open(decoded(bytes, None), dialect)?;
    Ok(std::iter::from_fn(|| reader.next_entry().transpose()).collect::<io::Result<_>>()?)
}

fn rows(text: impl AsRef<[u8]>) -> Vec<Value> {
    read_as(text.as_ref(), None).unwrap().into_iter().map(|entry| entry.row.unwrap()).collect()
}

/// Each row's line, with its user or with why it was refused.
fn outline(text: impl AsRef<[u8]>) -> Vec<String> {
    let shown = |entry: Entry| match entry.row {
        Ok(row) => format!("{} {}", entry.line, row["user"].as_str().unwrap()),
        Err(cause) => format!("{} {cause}", entry.line),
    };
    read_as(text.as_ref(), None).unwrap().into_iter().map(shown).collect()
}

fn cell(column: &str, text: &str, date_order: Option<DateOrder>) -> Result<Value, String> {
    columns::Column::named(column)?.kind.convert(text.into(), &Dialect { date_order, ..Dialect::default() })
}

#[test]
fn a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
    let clean = rows("user,time_zone,reminder,category,times,days,title\nann,UTC,b,meal,09:00 21:30,mon tue,Syö\n");
    assert_eq!(clean[0]["reminder"]["schedule"], json!({"times": ["09:00", "21:30"], "days": ["mon", "tue"]}));
    let saved = "\u{feff}sep=;\r\nAll users;;\r\n\r\nUser ID;Time Zone;Reminder;CATEGORY;Time;Days;Title;;\r\n;;;;;;\r\n\
        ann ;UTC;b;Meal;\"9.00; 9:30\u{202f}PM\";Monday, Tues.;Syö;;\r\n\r\n";
    assert_eq!(rows(saved), clean);
    assert_eq!(rows(saved.replace("\r\n", "\r")), clean);
    assert_eq!(rows(Vec::from_iter(saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes))), clean);
    let flat = r#"{"user":"ann","timeZone":"UTC","reminder":"b","category":"meal","times":["9am","21:30"],"days":"mon-tue","title":"Syö","url":null}"#;
    assert_eq!(rows(flat), clean);
}

#[test]
fn every_spelling_of_a_cell_gives_its_value() {
    let cases = [
        (
            "times",
            "12:00 AM, 12:15 p.m., 1pm, 0730, 8h05, 23:59:00",
            json!(["00:00", "12:15", "13:00", "07:30", "08:05", "23:59"]),
        ),
        (
            "times",
            "08:00:00.000, 9:00 p. m., 9:15\u{a0}a.\u{a0}m., 10:00 P.M",
            json!(["08:00", "21:00", "09:15", "22:00"]),
        ),
        ("at", "2027-03-01 14:30:00.000000", json!("2027-03-01T14:30")),
        ("at", "1.3.2027 2:30 p. m.", json!("2027-03-01T14:30")),
        ("every_minutes", "120.0000", json!(120)),
        ("between", "8 AM – 8:30 PM", json!(["08:00", "20:30"])),
        ("quiet_hours", "22.00-7.00", json!({"from": "22:00", "to": "07:00"})),
        ("days", "Sat - Mon, wednesdays", json!(["sat", "sun", "mon", "wed"])),
        ("days", "{weekends}", json!(["sat", "sun"])),
        ("month_days", "1st, 15, last, −2", json!([1, 15, -1, -2])),
        ("month_weekday", "Second Tuesday", json!({"nth": 2, "day": "tue"})),
        ("cycle", "21 days on, 7 off", json!({"on": 21, "off": 7})),
        ("cycle", "21/7", json!({"on": 21, "off": 7})),
        ("every_days", "3.0", json!(3)),
        ("enabled", "FALSE", json!(false)),
        ("except", "2027-03-01, 2.3.2027; March 3, 2027", json!(["2027-03-01", "2027-03-02", "2027-03-03"])),
        ("at", "3/25/2027 2:30 PM", json!("2027-03-25T14:30")),
        ("at", "25 OCT 2027 14.30", json!("2027-10-25T14:30")),
    ];
    for (column, text, expected) in cases {
        assert_eq!(cell(column, text, None), Ok(expected), "{text}");
    }
    for text in ["2027/3/1", "1.3.2027", "1-Mar-27", "1 March 2027", "20270301", "2027-03-01T00:00:00"] {
        assert_eq!(cell("start", text, None), Ok(json!("2027-03-01")), "{text}");
    }
}

#[test]
fn what_could_mean_two_things_is_refused() {
    let refusal = cell("start", "01/03/2027", None).unwrap_err();
    assert!(refusal.starts_with(r#""01/03/2027" is ambiguous: 2027-03-01 or 2027-01-03"#), "{refusal}");
    assert_eq!(cell("start", "01/03/2027", Some(DateOrder::Mdy)), Ok(json!("2027-01-03")));
    assert_eq!(cell("start", "1/3/27", Some(DateOrder::Dmy)), Ok(json!("2027-03-01")));
    let doubtful = [
        ("times", &["9,15", "9.3", "0.25", "0.375", "13:00 PM", "24:00", "9:00:30", "9:00:00.5", "9:00.000"][..]),
        ("start", &["46447", "1/3/27", "2027-02-30", "2027-03-01 09:00", "2027-03-01T00:00:00+02:00"]),
        ("except", &["2027-03-01 01/03/2027"]),
        ("at", &["2027-03-01", "2027-03-01T14:30:00Z"]),
        ("days", &["1,2", "t"]),
        ("every_days", &["1.000", "1.5"]),
        ("user", &["1.23457E+11"]),
    ];
    for (column, texts) in doubtful {
        texts.iter().for_each(|text| assert!(cell(column, text, None).is_err(), "{column}: {text}"));
    }
}

#[test]
fn a_broken_row_is_reported_at_its_line_and_takes_no_other_with_it() {
    let text = "Title\r\n\r\nuser,locale\r\na,\"fi\r\n\r\nFI\"\r\n\r\nb,\"fi\r\nc,fi\r\nd,\"fi\"\r\ne,fi,x\r\nuser,locale\r\nf,\"fi\r\ng,fi\r\nh";
    let open = "a quote (\") is opened and never closed";
    let expected = [
        "4 a",
        &format!("8 {open}"),
        "9 c",
        "10 d",
        "11 cell 3 has no heading; quote values that hold the separator",
        &format!("13 {open}"),
        "14 g",
        "15 the file ends after 1 of this row's 2 cells",
    ];
    assert_eq!(outline(text), expected);
}

#[test]
fn a_whole_number_may_be_a_float_or_a_string_in_any_kind_of_row() {
    for written in ["120.0", "\"120\"", "\"120.0\""] {
        let schedule = format!(r#"{{"every_minutes": {written}, "month_days": [{written}]}}"#);
        let flat = r#""user": "a", "reminder": "b", "category": "meal""#;
        let file = [
            format!(r#"{{{flat}, "every_minutes": {written}, "month_days": [{written}]}}"#),
            format!(r#"{{{flat}, "schedule": {schedule}}}"#),
            format!(r#"{{"user": "a", "reminder": {{"schedule": {schedule}, "vars": {{"every_minutes": "1"}}}}}}"#),
        ];
        let read = rows(file.join("\n"));
        assert!(
            read.iter().all(|row| row["reminder"]["schedule"] == json!({"every_minutes": 120, "month_days": [120]}))
        );
        assert_eq!(read[2]["reminder"]["vars"], json!({"every_minutes": "1"}));
    }
    assert_eq!(rows(r#"{"category": {"daily_cap": 1.5}}"#)[0]["category"]["daily_cap"], 1.5);
}

#[test]
fn postgres_text_is_read_when_the_file_or_the_caller_says_so_and_refused_otherwise() {
    let header = "user\treminder\tcategory\ttimes\ttitle\tbody\n";
    let data = "a\tb\tmeal\t{08:00:00}\t\"D\" now\t\\N\na\tb\tmeal\t{08:00:00}\tC:\\\\new\t1\\n2\\t\\101\\x42\n";
    let texts = |text: &str, format| -> Vec<_> {
        let mut reader = Reader::open(text.as_bytes(), Dialect { format, ..Dialect::default() }).unwrap();
        let entries = std::iter::from_fn(|| reader.next_entry().unwrap());
        entries.map(|entry| entry.row.map(|row| json!([row["reminder"]["title"], row["reminder"]["body"]]))).collect()
    };
    let expected = [Ok(json!(["\"D\" now", null])), Ok(json!(["C:\\new", "1\n2\tAB"]))];
    let file = format!("{header}{data}");
    assert_eq!(texts(&file, Some(Format::Postgres)), expected);
    assert_eq!(texts(&file, Some(Format::Csv))[1], Ok(json!(["C:\\\\new", "1\\n2\\t\\101\\x42"])));
    assert!(texts(&file, None).iter().all(|row| row.as_ref().is_err_and(|cause| cause.contains("--format postgres"))));

    let copy = "COPY public.r (user_id, reminder, category, \"time\", title, body) FROM stdin;";
    let dump = format!("{}{copy}\n{data}\\.\n\n-- Done\n", "SET a = 0;\n".repeat(30));
    assert_eq!(texts(&dump, None), expected);
    assert!(texts(&dump.repeat(2), None)[2].as_ref().is_err_and(|cause| cause.contains("only the first table")));
}

#[test]
fn a_device_can_be_on_any_provider() {
    let read = rows(
        "user,device,Device Token,provider,Bundle ID,environment,layout\na,d,0A1b,APNs,com.Example.app,Sandbox,plain\n",
    );
    let device = json!({"id": "d", "token": "0A1b", "provider": "apns", "app": "com.Example.app", "environment": "sandbox", "layout": "plain"});
    assert_eq!(read[0]["device"], device);
}

#[test]
fn an_endless_line_deep_nesting_and_another_encoding_fail_alone() {
    let long = outline(format!("user,locale\na,{}\nb,fi\n", "x".repeat(3 << 20)));
    assert_eq!(long, ["2 the row is longer than the limit of 512 KiB", "3 b"]);
    let deep = outline(format!("{{\"data\":{}\n{{\"user\":\"b\",\"locale\":\"fi\"}}", "[".repeat(100_000)));
    assert!(deep[0].starts_with("1 not JSON: recursion limit") && deep[1] == "2 b", "{deep:?}");
    let latin = outline(b"user,locale\n\xe4,fi\nb,fi\n");
    assert!(latin[0].starts_with("2 the text is not UTF-8") && latin[1] == "3 b", "{latin:?}");
}

#[test]
fn a_file_that_cannot_be_read_at_all_is_refused_by_its_cause() {
    let cases = [
        (
            "user,time_zone,catgory,shoe\n",
            "line 1: unknown column `catgory` (did you mean `category`?); unknown column `shoe`.",
        ),
        ("usr,time_zone\n", "did you mean `user`?"),
        ("locale,time_zone\n", "no `user` column"),
        ("user,tz,time_zone\n", "two columns mean `time_zone`"),
        ("ann,UTC\n", "found no header row"),
        ("[{\"user\": \"ann\"}]", "JSON array"),
        ("PK\x03\x04", "save it as CSV"),
        ("\n \n", "is empty"),
    ];
    for (text, cause) in cases {
        let error = read_as(text.as_bytes(), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::with_cases(256) }
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces =
        ["\"", ",", ";", "\r", "\n", "{", "[", ":", ".", "-", "/", "T", "İ", "é", " pm", "99999", "\0", "\u{feff}"];
    prop_oneof![
        prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        prop::collection::vec(any::<u8>(), 0..4)
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_to_one_line_never_panics_and_spares_the_others(
        sample in prop::sample::select(vec![CSV, JSON_LINES]),
        line: prop::sample::Index,
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, noise()), 1..5),
    ) {
        let mut lines: Vec<_> = sample.lines().map(|line| line.as_bytes().to_vec()).collect();
        let target = 1 + line.index(lines.len() - 1);
        for (place, removed, inserted) in edits {
            let (from, length) = (place.index(lines[target].len()), lines[target].len());
            lines[target].splice(from..(from + removed).min(length - 1), inserted);
        }
        let damaged = read_as(&[lines.join(&b'\n'), vec![b'\n']].concat(), None).unwrap();
        prop_assert!(damaged.is_sorted_by(|earlier, later| earlier.line < later.line));
        for intact in read_as(sample.as_bytes(), None).unwrap().iter().filter(|it| it.line != target as u64 + 1) {
            prop_assert!(damaged.iter().any(|entry| entry.row == intact.row), "line {} was lost", intact.line);
        }
    }

    #[test]
    fn a_cell_is_refused_or_gives_a_value_that_reads_as_itself(text in "([0-9]{1,5}|[ :./,;T–-]|am|pm|mar|mon|last|İ|é|h){0,8}") {
        for name in ["user", "times", "between", "days", "month_days", "month_weekday", "cycle", "start", "except", "at"] {
            if let Ok(value) = cell(name, &text, None) {
                let again = columns::Column::named(name).unwrap().kind.convert(value.clone(), &Dialect::default());
                prop_assert_eq!(again, Ok(value));
            }
        }
    }

    #[test]
    fn any_text_that_a_csv_writer_saves_comes_back(
        titles in prop::collection::vec("a[a-z\",;|\t\n é=]{0,12}z", 1..5),
        delimiter in prop::sample::select(b",;\t|".to_vec()),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["user", "reminder", "category", "title", "times"]).unwrap();
        titles.iter().for_each(|title| writer.write_record(["ann", "b", "meal", title, "09:00"]).unwrap());
        let read = rows(writer.into_inner().unwrap());
        prop_assert_eq!(Vec::from_iter(read.iter().map(|row| row["reminder"]["title"].as_str().unwrap())), titles);
    }

    #[test]
    fn rows_that_share_anything_never_go_in_two_requests_at_once(
        shapes in prop::collection::vec((0..12_u8, 0..30_u8, prop_oneof![30 => Just(0), 1 => Just(200_000_usize)]), 1..40),
    ) {
        let mut waves = vec![Wave::default()];
        for (line, (user, token, size)) in (1..).zip(&shapes) {
            let row = json!({"user": user.to_string(), "device": {"token": token.to_string()}, "x": "x".repeat(*size)});
            if let Some(left_over) = waves.last_mut().unwrap().add(Row::new(Entry { line, is_flat: false, row: Ok(row) })) {
                let mut next = Wave::default();
                prop_assert!(next.add(left_over).is_none());
                waves.push(next);
            }
        }
        prop_assert_eq!(waves.iter().map(Wave::len).sum::<usize>(), shapes.len());
        for wave in &waves {
            let mut batch_of = std::collections::HashMap::<&Subject, usize>::new();
            for (place, batch) in wave.batches.iter().enumerate() {
                prop_assert!(batch.rows.iter().map(|row| row.json.get().len()).sum::<usize>() < 700_000);
                for subject in batch.rows.iter().flat_map(|row| &row.subjects) {
                    prop_assert_eq!(*batch_of.entry(subject).or_insert(place), place);
                }
            }
        }
    }
}
