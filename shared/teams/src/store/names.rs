//! Every team's name, in a few items, so that a search does not read every team.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tasan_graph::TeamId;
use tasan_platform::{
    Result, digest,
    table::{Item, Key, Query, Row},
};

use super::{Store, Transition};
use crate::model::searchable;

const PARTITION: &str = "teams-names";
/// Room for 300,000 teams with names of the greatest length.
const SHARDS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Names(BTreeMap<TeamId, String>);

impl Item for Names {}

fn shard_of(team: &TeamId) -> Key {
    let shard = digest::of(&[team.as_str()]).bytes().fold(0, |sum, byte| (sum * 67 + usize::from(byte)) % SHARDS);
    Key::new(PARTITION, format!("shard#{shard}"))
}

impl Store {
    pub(super) async fn note_names(&self, transitions: &[&Transition]) -> Result<()> {
        let mut shards = BTreeMap::<_, Vec<_>>::new();
        for Transition { before, after, .. } in transitions {
            let noted = before.as_ref().map(|stored| &stored.value).filter(|state| state.indexed);
            if noted.map_or("", |state| &state.snapshot.name) != after.snapshot.name {
                shards
                    .entry(shard_of(&after.id))
                    .or_default()
                    .push((after.id.clone(), searchable(&after.snapshot.name)));
            }
        }
        let updates = shards.iter().map(|(key, new)| {
            self.table.update(key, |stored: Option<&Names>| -> Result<_> {
                let mut names = stored.cloned().unwrap_or_default();
                names.0.extend(new.iter().cloned());
                Ok(Some(names))
            })
        });
        try_join_all(updates).await.map(drop)
    }

    /// In order. `part` must be [`searchable`].
    pub(super) async fn teams_named(&self, part: &str) -> Result<Vec<TeamId>> {
        let page = self.table.query(&Query::partition(PARTITION, SHARDS), None).await?;
        let names = page.rows.iter().filter_map(Row::open_or_skip::<Names>).flat_map(|stored| stored.value.0);
        let mut teams: Vec<_> = names.filter(|(_, name)| name.contains(part)).map(|(team, _)| team).collect();
        teams.sort();
        Ok(teams)
    }
}
