//! Anyone can sign up and get a user token, and must not be able to take a provider's rate from the others with it.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{auth::Caller, http::Problem, table::Item};

use super::Reply;
use crate::{
    Reminders,
    domain::{PUSHES_PER_HOUR_WITH_A_USER_TOKEN as PER_HOUR, User, busiest_hour},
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
        if pushes == 0 || !matches!(caller, Caller::User { .. }) {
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

    /// What an edit adds within the hour is spent now, and no later hour may have more than the allowance.
    pub(super) async fn spend_allowance_on_edit(&self, caller: &Caller, old: &User, new: &User) -> Reply<()> {
        if !matches!(caller, Caller::User { .. }) {
            return Ok(());
        }
        let now = self.now();
        if busiest_hour(new, now) > PER_HOUR && busiest_hour(old, now) <= PER_HOUR {
            let cause = format!("a user's token may not bring their reminders to more than {PER_HOUR} in an hour");
            return Err(Problem::invalid("schedule", cause));
        }
        let [before, after] =
            [old, new].map(|user| BTreeSet::from_iter(user.occurrences(now).take_while(|(at, ..)| *at < now + HOUR)));
        self.spend_allowance(caller, new, after.difference(&before).count()).await
    }
}
