//! What a later release has put in an item. It is set aside when the item is opened and put back when it is written,
//! so that a release can be rolled back, and types that also serve requests can go on refusing unknown fields.

use serde_json::Value;

use super::Item;

/// One field, or one entry of a map, that this release cannot read.
#[derive(Debug)]
struct Part {
    path: Vec<String>,
    stored: Value,
    /// What was read in its place. Null if nothing was.
    stand_in: Value,
}

#[derive(Debug, Default)]
pub(super) struct Unknown(Vec<Part>);

/// `None` unless this release understands all of `json`.
pub(super) fn open_whole<T: Item>(json: &str) -> Option<T> {
    let mut is_whole = true;
    let value = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(json), |_| is_whole = false);
    value.ok().filter(|_| is_whole)
}

/// `None` if the item is damaged and not merely newer.
pub(super) fn open_known<T: Item>(json: &str) -> Option<(T, Unknown)> {
    let mut tree: Value = serde_json::from_str(json).ok()?;
    let mut unknown = Unknown::default();
    loop {
        let mut ignored = Vec::new();
        let mut note = |path: serde_ignored::Path| ignored.push(steps_of(&path));
        let read = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&tree, &mut note));
        for path in ignored {
            unknown.set_aside(&mut tree, path, Value::Null)?;
        }
        let error = match read {
            Ok(value) => return Some((value, unknown)),
            Err(error) => error,
        };
        let path: Vec<_> = error.path().iter().map(step_of).collect();
        let (path, stand_in) = unknown.remedy::<T>(path, &error.inner().to_string())?;
        unknown.set_aside(&mut tree, path, stand_in)?;
    }
}

impl Unknown {
    /// What to set aside so that the error at `path` goes away, and what to read in its place.
    fn remedy<T: Item>(&self, path: Vec<String>, error: &str) -> Option<(Vec<String>, Value)> {
        let entry = path.get(..2).filter(|entry| T::SEPARATE_ENTRIES.contains(&entry[0].as_str())).map(<[_]>::to_vec);
        if error.starts_with("unknown field") {
            return Some((path, Value::Null));
        }
        if error.starts_with("unknown variant") {
            let expected = error.rsplit_once("expected")?.1;
            return Some(match T::STAND_INS.iter().find(|name| expected.contains(&format!("`{name}`"))) {
                Some(name) => (path, Value::from(*name)),
                None => (entry.unwrap_or(path), Value::Null),
            });
        }
        // An entry that makes no sense without its unknown fields, such as a new kind of schedule.
        let entry = entry.filter(|entry| self.0.iter().any(|part| part.path.starts_with(entry)))?;
        Some((entry, Value::Null))
    }

    fn set_aside(&mut self, tree: &mut Value, path: Vec<String>, stand_in: Value) -> Option<()> {
        let (name, parent) = path.split_last()?;
        let stored = match (descend(tree, parent)?, &stand_in) {
            (Value::Object(fields), Value::Null) => fields.remove(name)?,
            (parent, Value::String(_)) => {
                std::mem::replace(descend(parent, &path[path.len() - 1..])?, stand_in.clone())
            }
            _ => return None,
        };
        if stored == stand_in && !stored.is_null() {
            return None;
        }
        self.0.push(Part { path, stored, stand_in });
        Some(())
    }

    /// Leaves out a part whose place has been removed or given another value since.
    pub fn put_back(&self, tree: &mut Value) {
        let mut replaced: Vec<&[String]> = Vec::new();
        for Part { path, stored, stand_in } in self.0.iter().rev() {
            let Some((name, parent)) = path.split_last() else { continue };
            if replaced.iter().any(|outer| path.starts_with(outer)) {
                continue;
            }
            match descend(tree, path) {
                Some(present) if present == stand_in => *present = stored.clone(),
                Some(_) => replaced.push(path),
                None if stand_in.is_null() => {
                    if let Some(Value::Object(fields)) = descend(tree, parent) {
                        fields.insert(name.clone(), stored.clone());
                    }
                }
                None => {}
            }
        }
    }
}

fn descend<'a>(tree: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(tree, |node, step| match node {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        node => node.get_mut(step),
    })
}

fn step_of(segment: &serde_path_to_error::Segment) -> String {
    match segment {
        serde_path_to_error::Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

fn steps_of(path: &serde_ignored::Path) -> Vec<String> {
    use serde_ignored::Path;
    let (parent, step) = match path {
        Path::Root => return Vec::new(),
        Path::Seq { parent, index } => (parent, Some(index.to_string())),
        Path::Map { parent, key } => (parent, Some(key.clone())),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => (parent, None),
    };
    steps_of(parent).into_iter().chain(step).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Mode {
        Live,
        Hold,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Kind {
        Pill,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Dose {
        kind: Kind,
        time: u8,
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Document {
        modes: Vec<Mode>,
        favourite: Option<Kind>,
        doses: BTreeMap<String, Dose>,
    }

    impl Item for Document {
        const STAND_INS: &[&str] = &["hold"];
        const SEPARATE_ENTRIES: &[&str] = &["doses"];
    }

    fn newer() -> Value {
        json!({"modes": ["live", "ramp"], "favourite": "drops", "colour": {"r": 1}, "doses": {
            "a": {"kind": "pill", "time": 8, "note": "n"},
            "b": {"kind": "drops", "time": 9},
            "c": {"kind": "pill", "every": 4}}})
    }

    fn written_after(change: impl FnOnce(&mut Document)) -> Value {
        let (mut document, unknown) = open_known::<Document>(&newer().to_string()).unwrap();
        change(&mut document);
        let mut tree = serde_json::to_value(document).unwrap();
        unknown.put_back(&mut tree);
        tree
    }

    #[test]
    fn a_newer_item_opens_and_is_written_back_whole() {
        assert!(open_whole::<Document>(&newer().to_string()).is_none());
        let doses = [("a".into(), Dose { kind: Kind::Pill, time: 8 })].into();
        let known = Document { modes: vec![Mode::Live, Mode::Hold], favourite: None, doses };
        assert_eq!(written_after(|document| assert_eq!(*document, known)), newer());
    }

    #[test]
    fn what_this_release_changes_or_removes_stays_so() {
        let written = written_after(|document| {
            (document.modes[1], document.favourite) = (Mode::Live, Some(Kind::Pill));
            document.doses = [("c".into(), Dose { kind: Kind::Pill, time: 7 })].into();
        });
        let doses = json!({"b": {"kind": "drops", "time": 9}, "c": {"kind": "pill", "time": 7}});
        assert_eq!(
            written,
            json!({"modes": ["live", "live"], "favourite": "pill", "colour": {"r": 1}, "doses": doses})
        );
    }

    #[test]
    fn damage_is_not_taken_for_a_later_release() {
        let no_time = json!({"modes": [], "doses": {"a": {"kind": "pill"}}});
        for damaged in [json!({"modes": 1, "doses": {}}), json!({"later": 1}), no_time] {
            assert!(open_known::<Document>(&damaged.to_string()).is_none(), "{damaged}");
        }
    }
}
