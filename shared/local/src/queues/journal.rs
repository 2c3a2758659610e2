//! A file of the messages that are queued and not yet handled, so that killing the process loses none.
//!
//! Lines reach the operating system before a send returns. They are not flushed to the disk: the journal outlives
//! the process, not a power cut. After a write has failed, as on a full disk, the next one writes the file anew.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The file is rewritten once it has this many more lines than twice the messages it holds.
const SLACK: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: String,
    pub queue: String,
    pub body: String,
    pub group: Option<String>,
    pub due: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<E, I> {
    Sent(E),
    Deleted(I),
}

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    lines: usize,
    /// A write failed, so the file lacks lines and may end in the middle of one.
    is_torn: bool,
    sent: u64,
    /// With each message, its place in the order of sending.
    live: HashMap<String, (u64, Entry)>,
    /// A quick consumer can delete a message before its sender has written it down.
    deleted_early: HashSet<String>,
}

impl Journal {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        let mut journal = Self {
            path: path.into(),
            file,
            lines: 0,
            is_torn: false,
            sent: 0,
            live: HashMap::new(),
            deleted_early: HashSet::new(),
        };
        // A last line without its end was cut off by a kill, before its send was acknowledged.
        for line in fs::read(path)?.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            match read_line(&String::from_utf8_lossy(line)) {
                Some(Line::Sent(entry)) => journal.keep(entry),
                Some(Line::Deleted(id)) => drop(journal.live.remove(&id)),
                None => tracing::warn!("left out a line of the queues' journal that cannot be read"),
            }
        }
        journal.rewrite()?;
        Ok(journal)
    }

    /// The messages not yet deleted, oldest first.
    pub fn pending(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.live.values().collect();
        entries.sort_unstable_by_key(|(place, _)| place);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    pub fn sent(&mut self, mut entries: Vec<Entry>) -> io::Result<()> {
        entries.retain(|entry| !self.deleted_early.remove(&entry.id));
        // The queue has them even if the write fails.
        entries.iter().for_each(|entry| self.keep(entry.clone()));
        self.append(entries.iter().map(Line::Sent))
    }

    pub fn deleted<'a>(&mut self, ids: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        let (known, early): (Vec<_>, Vec<_>) = ids.into_iter().partition(|id| self.live.remove(*id).is_some());
        self.deleted_early.extend(early.into_iter().map(str::to_owned));
        self.append(known.into_iter().map(Line::Deleted))?;
        if self.lines > 2 * self.live.len() + SLACK { self.rewrite() } else { Ok(()) }
    }

    fn keep(&mut self, entry: Entry) {
        self.sent += 1;
        self.live.insert(entry.id.clone(), (self.sent, entry));
    }

    fn append<'a>(&mut self, lines: impl ExactSizeIterator<Item = Line<&'a Entry, &'a str>>) -> io::Result<()> {
        if self.is_torn {
            return self.rewrite();
        }
        self.lines += lines.len();
        write_lines(&self.file, lines).inspect_err(|_| self.is_torn = true)
    }

    fn rewrite(&mut self) -> io::Result<()> {
        let draft = self.path.with_extension("new");
        let file = File::create(&draft)?;
        // Half a draft would keep a full disk full.
        write_lines(&file, self.pending().into_iter().map(Line::Sent)).inspect_err(|_| drop(file.set_len(0)))?;
        fs::rename(draft, &self.path)?;
        (self.file, self.lines, self.is_torn) = (file, self.live.len(), false);
        Ok(())
    }
}

/// In a file that was written to after a tear, a whole line follows a piece of another. No string holds the start
/// of a line, since its quotes would be escaped.
fn read_line(text: &str) -> Option<Line<Entry, String>> {
    let start = text.rfind(r#"{"sent":"#).max(text.rfind(r#"{"deleted":"#))?;
    serde_json::from_str(&text[start..]).ok()
}

fn write_lines<'a>(file: &File, lines: impl Iterator<Item = Line<&'a Entry, &'a str>>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    for line in lines {
        serde_json::to_writer(&mut out, &line)?;
        out.write_all(b"\n")?;
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Vec<Entry> {
        let entry = |id| Entry { id, queue: "q".into(), body: "{\n}".into(), group: None, due: Timestamp::UNIX_EPOCH };
        ids.into_iter().map(|id| entry(id.to_string())).collect()
    }

    fn reopened(path: &Path) -> Vec<Entry> {
        Journal::open(path).unwrap().pending().into_iter().cloned().collect()
    }

    #[test]
    fn what_was_not_deleted_comes_back_in_order_even_after_a_torn_write() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("queues.jsonl");
        let mut journal = Journal::open(&path).unwrap();
        journal.deleted(["early"]).unwrap();
        journal.sent(entries(["c", "b", "early", "a"])).unwrap();
        journal.deleted(["b"]).unwrap();
        journal.file.write_all(br#"{"sent":{"id":"#).unwrap();

        Journal::open(&path).unwrap().sent(entries(["d"])).unwrap();
        assert_eq!(reopened(&path), entries(["c", "a", "d"]));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_disk_that_is_full_for_a_moment_loses_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("queues.jsonl");
        let mut journal = Journal::open(&path).unwrap();
        journal.sent(entries(["a", "b"])).unwrap();
        journal.file.write_all(br#"{"sent":{"id":"#).unwrap();
        let full = File::options().write(true).open("/dev/full").unwrap();
        let file = std::mem::replace(&mut journal.file, full);
        journal.sent(entries(["c"])).unwrap_err();
        fs::create_dir(path.with_extension("new")).unwrap();
        journal.deleted(["a"]).unwrap_err();

        fs::remove_dir(path.with_extension("new")).unwrap();
        journal.file = file;
        journal.sent(entries(["d"])).unwrap();
        assert_eq!(reopened(&path), entries(["b", "c", "d"]));
    }

    #[test]
    fn a_file_torn_at_any_byte_opens_with_every_line_that_was_written_whole() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("queues.jsonl");
        let [a, torn, b] = ["a", "törn", r#"{"sent":"#]
            .map(|id| serde_json::to_string(&Line::<_, &str>::Sent(&entries([id])[0])).unwrap() + "\n");
        for piece in (0..torn.len()).map(|length| &torn.as_bytes()[..length]) {
            let file = [a.as_bytes(), piece, b.as_bytes(), b"\0\0\n", piece, piece, b"{\"deleted\":\"a\"}\n"];
            fs::write(&path, file.concat()).unwrap();
            assert_eq!(reopened(&path), entries([r#"{"sent":"#]));
        }
    }

    #[test]
    fn the_file_shrinks_as_messages_are_handled() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("queues.jsonl");
        let mut journal = Journal::open(&path).unwrap();
        let many = entries(0..SLACK);
        journal.sent(many.clone()).unwrap();
        journal.deleted(many[1..].iter().map(|entry| entry.id.as_str())).unwrap();
        journal.sent(entries(["late"])).unwrap();

        assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 2);
        assert_eq!(reopened(&path), entries(["0", "late"]));
    }
}
