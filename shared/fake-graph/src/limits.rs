//! Graph's rate limits.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use crate::{Call, Operation};

const PER_TEAM: usize = 4;
const PER_TEAMS_APPS: usize = 1;
const BURST: SignedDuration = SignedDuration::from_secs(1);
/// Microsoft gives the share that can be sustained, but not over how long.
const SUSTAINED: SignedDuration = SignedDuration::from_secs(30);
const SUSTAINED_PERCENT: usize = 83;

/// The recent accepted calls, by what they count against.
#[derive(Default)]
pub(crate) struct Limits(BTreeMap<String, VecDeque<Timestamp>>);

impl Limits {
    pub fn admit(&mut self, call: &Call, rate: usize) -> bool {
        use Operation::{Install, ListApps, Uninstall};
        let tenant = if call.operation == Uninstall { ("deletions", rate.div_ceil(2)) } else { ("calls", rate) };
        let mut limits = vec![(tenant.0.to_owned(), tenant.1)];
        if let Some(team) = &call.team {
            limits.push((team.clone(), PER_TEAM));
            let is_on_apps = matches!(call.operation, ListApps | Install | Uninstall);
            limits.extend(is_on_apps.then(|| (format!("{team}/apps"), PER_TEAMS_APPS)));
        }
        let has_room = limits.iter().all(|(name, per_second)| {
            let recent = self.0.entry(name.clone()).or_default();
            recent.retain(|began| call.began < *began + SUSTAINED);
            let sustained = (per_second * SUSTAINED.as_secs() as usize * SUSTAINED_PERCENT).div_ceil(100);
            recent.iter().filter(|began| call.began < **began + BURST).count() < *per_second && recent.len() < sustained
        });
        if has_room {
            limits.into_iter().for_each(|(name, _)| self.0.entry(name).or_default().push_back(call.began));
        }
        has_room
    }
}

#[test]
fn a_burst_may_use_the_whole_rate_but_a_steady_stream_may_not() {
    let admitted = |operation, team: Option<&str>, every_millis: i64, calls: i64| {
        let mut limits = Limits::default();
        let call = |number| {
            let (team, began) = (team.map(str::to_owned), Timestamp::from_millisecond(number * every_millis).unwrap());
            Call { operation, team, subject: None, began, ended: None, status: None }
        };
        (0..calls).filter(|number| limits.admit(&call(*number), 30)).count()
    };
    assert_eq!(admitted(Operation::ListTeams, None, 1, 40), 30);
    assert_eq!(admitted(Operation::ListTeams, None, 34, 880), 747);
    assert_eq!(admitted(Operation::ReadTeam, Some("a"), 1, 9), 4);
    assert_eq!(admitted(Operation::ListApps, Some("a"), 500, 4), 2);
}
