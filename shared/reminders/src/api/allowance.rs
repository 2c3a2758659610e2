//! Anyone can sign up and get a user token, and must not be able to take a provider's rate from the others with it.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{auth::Caller, http::Problem, table::Item};

use super::{Reply, is_a_user};
use crate::{
    Reminders,
    domain::{Name, PUSHES_PER_HOUR_WITH_A_USER_TOKEN as PER_HOUR, Reminder, User, busiest_hour},
    store::keys,
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
struct Allowance {
    #[serde(rename = "life")]
    incarnation: String,
    used: usize,
    until: Timestamp,
}

impl Item for Allowance {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

impl Reminders {
    /// Server keys have no allowance.
    pub(super) async fn spend_allowance(&self, caller: &Caller, user: &User, pushes: usize) -> Reply<()> {
        if pushes == 0 || !is_a_user(caller) {
            return Ok(());
        }
        let now = self.now();
        let spend = |stored: Option<&Allowance>| {
            let running = stored.filter(|allowance| allowance.until > now);
            let (used, until) = running.map_or((0, now + HOUR), |it| (it.used, it.until));
            if used + pushes > PER_HOUR {
                let cause = format!("a user's token may ask for {PER_HOUR} pushes an hour; try again at {until}");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, format!("Authorization: {cause}")));
            }
            Ok(Some(Allowance { incarnation: user.incarnation.clone(), used: used + pushes, until }))
        };
        self.table().update(&keys::allowance(&user.key()), spend).await.map(drop)
    }

    /// What an edit adds within the hour is spent now, and no hour in the first week of a changed schedule may have
    /// more than the allowance.
    pub(super) async fn spend_allowance_on_edit(&self, caller: &Caller, old: &User, new: &User) -> Reply<()> {
        if !is_a_user(caller) {
            return Ok(());
        }
        let now = self.now();
        let gains_times = |(name, reminder): &(&Name, &Reminder)| {
            let before = old.reminders.get(*name).filter(|before| before.spec.enabled).map(|it| it.schedule());
            // An end alone can always be set.
            let had_them = before.is_some_and(|it| {
                it == reminder.schedule()
                    || (reminder.schedule().has_end()
                        && it.times() == reminder.schedule().times()
                        && busiest_hour(old, now) > PER_HOUR)
            });
            reminder.spec.enabled && !had_them
        };
        let first_of = |(_, it): (_, &Reminder)| it.schedule().occurrences(it.zone(new.zone()), now).next();
        let firsts = Vec::from_iter(new.reminders.iter().filter(gains_times).filter_map(first_of));
        if firsts.iter().any(|first| busiest_hour(new, (first.at - HOUR).max(now)) > PER_HOUR) {
            let cause = format!("a user's token may not bring their reminders to more than {PER_HOUR} in an hour");
            return Err(Problem::invalid("schedule", cause));
        }
        let [before, after] =
            [old, new].map(|user| BTreeSet::from_iter(user.occurrences(now).take_while(|(at, ..)| *at < now + HOUR)));
        self.spend_allowance(caller, new, after.difference(&before).count()).await
    }
}
