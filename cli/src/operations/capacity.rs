//! Whether the account, the table and Expo's cap leave room for the largest minute.

use anyhow::Result;
use tasan_platform::table::Throughput;
use tasan_reminders::{
    api::{Access, Capacity, Health, LargestMinute, ProviderHealth, Stats},
    domain::Provider,
};

use super::checks::{Check, State};
use crate::{client::Client, terminal::time};

/// The template's mappings may take 94 together, and urgent pushes and the API need room beside them.
const FUNCTIONS_NEEDED: u64 = 100;
const NEW_TABLE: Throughput = Throughput { reads: 12_000, writes: 4_000 };
/// docs/capacity.md works these out.
const SECONDS_FOR_A_BURST: u64 = 20;
const UNITS_FOR_TEN_USERS: Throughput = Throughput { reads: 11, writes: 20 };

pub async fn fetch(client: &Client) -> Result<Capacity> {
    client.get(&["v1", "capacity"], &[]).await
}

pub fn functions(capacity: &Result<Capacity>) -> Check {
    let check = |state, detail: String| Check::new("Concurrency", state, detail);
    match capacity.as_ref().map(|capacity| capacity.functions_at_once) {
        Err(error) => check(State::Warn, format!("AWS did not tell its limits: {error:#}"))
            .mend("The role of `api` needs lambda:GetAccountSettings and dynamodb:DescribeTable."),
        Ok(None) => check(State::Ok, "the local stack has no limit".into()),
        Ok(Some(limit)) if limit < FUNCTIONS_NEEDED => check(
            State::Warn,
            format!("only {limit} functions may run at once, so the timings will not hold under load"),
        )
        .mend("Raise Lambda's \"Concurrent executions\" in Service Quotas. Until then, set TeamsConcurrency and EventsConcurrency to 2."),
        Ok(Some(limit)) => check(State::Ok, format!("{limit} functions may run at once")),
    }
}

fn uses_only_expo(health: &Health) -> bool {
    health.providers.iter().all(|it| it.provider == Provider::Expo || it.access == Access::NotConfigured)
}

fn expo_rate(health: &Health) -> Option<u64> {
    let is_expo = |it: &&ProviderHealth| it.provider == Provider::Expo;
    health.providers.iter().find(is_expo)?.rate.map(u64::from)
}

/// A table whose throughput is not known is taken for a new one.
pub fn table(health: &Health, warm: Option<Throughput>) -> Check {
    let check = |state, detail: String| Check::new("Table", state, detail);
    let Some(LargestMinute { users, .. }) = health.largest_minute else {
        return check(State::Ok, "no large minute in the last week".into());
    };
    let cap = expo_rate(health).filter(|_| uses_only_expo(health));
    let pace = (users as u64).div_ceil(SECONDS_FOR_A_BURST).min(cap.unwrap_or(u64::MAX));
    let [reads, writes] = [UNITS_FOR_TEN_USERS.reads, UNITS_FOR_TEN_USERS.writes].map(|it| (pace * it).div_ceil(10));
    let warm = warm.unwrap_or(NEW_TABLE);
    let short = [("WarmWrites", writes, warm.writes), ("WarmReads", reads, warm.reads)];
    let short: Vec<_> =
        short.iter().filter(|(_, needs, has)| needs > has).map(|(name, needs, _)| format!("{name}={needs}")).collect();
    let detail = format!(
        "the largest minute, {users} users, takes {writes} write and {reads} read units a second; it is warm for {} and {}",
        warm.writes, warm.reads
    );
    check(if short.is_empty() { State::Ok } else { State::Warn }, detail)
        .mend(format!("Deploy with {}, or DynamoDB throttles that minute.", short.join(" and ")))
}

/// A minute's size does not say how many of its users are on Expo. Where some may not be, pushes must have been late.
pub fn wait_for_expo(health: &Health, last_day: &Stats) -> Option<String> {
    let (LargestMinute { minute, users }, rate) = health.largest_minute.zip(expo_rate(health))?;
    let is_late = |band: &str| last_day.total.lateness.get(band).is_some_and(|count| *count > 0);
    let were_late = ["within_1m", "within_10m", "later"].into_iter().any(is_late);
    let (is_sure, seconds) = (uses_only_expo(health), (users as u64).div_ceil(rate));
    let wait = if is_sure { "the last waits about" } else { "those on Expo wait up to" };
    (seconds > 1 && (is_sure || were_late))
        .then(|| format!("{users} users were due at {}; at {rate} pushes a second, {wait} {seconds} s", time(minute)))
}

pub fn expo_cap(health: &Health, last_day: &Stats) -> Check {
    let check = match wait_for_expo(health, last_day) {
        Some(wait) => Check::new("Expo's cap", State::Warn, wait),
        None => Check::new("Expo's cap", State::Ok, "it makes no reminder late"),
    };
    check.mend("Push straight to APNs and FCM, or get a higher limit from Expo and set ExpoRate.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn health(users: usize, apns: &str) -> Health {
        let now = "2027-03-01T09:00:00Z";
        let providers = json!([
            {"provider": "expo", "access": "working", "rate": 600}, {"provider": "apns", "access": apns},
        ]);
        let health = json!({
            "now": now, "version": "", "expo": "working", "providers": providers, "heartbeats": {},
            "largest_minute": {"minute": now, "users": users}, "sending": {"mode": "live"},
        });
        serde_json::from_value(health).unwrap()
    }

    #[test]
    fn the_table_must_be_warm_for_the_largest_minute_at_the_pace_of_its_providers() {
        let advice = |users, apns, warm| table(&health(users, apns), warm).mend.unwrap_or_default();
        assert!(advice(100_000, "working", None).contains("with WarmWrites=10000,"));
        assert!(advice(1_000_000, "working", None).contains("WarmWrites=100000 and WarmReads=55000"));
        assert_eq!(advice(100_000, "working", Some(Throughput { reads: 12_000, writes: 10_000 })), "");
        assert_eq!(advice(40_000, "working", None), "");
        assert_eq!(advice(1_000_000, "not_configured", None), "");
    }

    #[test]
    fn expos_cap_is_blamed_only_for_a_minute_that_it_can_have_slowed() {
        let (prompt, mut late) = (Stats::default(), Stats::default());
        late.total.lateness.insert("within_10m".into(), 5);
        let wait = |users, apns, day| wait_for_expo(&health(users, apns), day).unwrap_or_default();
        assert!(wait(100_000, "not_configured", &prompt).ends_with("the last waits about 167 s"));
        assert!(wait(100_000, "working", &late).ends_with("those on Expo wait up to 167 s"));
        assert_eq!([wait(600, "not_configured", &late), wait(100_000, "working", &prompt)], ["", ""]);
    }

    #[test]
    fn a_new_accounts_ten_functions_are_too_few() {
        let state = |limit| functions(&Ok(Capacity { functions_at_once: Some(limit), table: None })).state;
        assert_eq!([state(10), state(1000)], [State::Warn, State::Ok]);
    }
}
