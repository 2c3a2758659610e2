use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_fake_graph::{Operation, team_id};
use tasan_local::Function;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, drifted, policy};

fn excusing(team: &str, subject: &str, until: Timestamp) -> Value {
    let mut policy = policy("enforce");
    policy["exceptions"] = json!([{"team": team, "subject": subject, "until": until, "reason": "a campaign"}]);
    policy
}

#[tokio::test(start_paused = true)]
async fn one_finding_on_one_team_is_left_alone_and_visible_and_is_corrected_at_the_end() {
    for minutes in [2, 15, 16, 31, 600] {
        let tenant = Tenant::new(2, drifted, |_| {}).await;
        let (id, until) = (&tenant.ids[0], tenant.now() + Duration::from_mins(minutes));
        tenant.apply(excusing(id, FORBIDDEN, until)).await;
        assert!(tenant.keeps_policy(&tenant.ids[1]));
        assert!(tenant.graph.team(id).unwrap().apps.contains(REQUIRED), "the rest of the rule holds");
        let team = tenant.team(id).await;
        assert_eq!((&team["status"], &team["findings"][0]["enforced"]), (&json!("drifted"), &json!(false)));
        assert_eq!(team["findings"][0]["excused"], json!({"until": until, "reason": "a campaign"}));

        tenant.platform.clock.sleep_until(until + Duration::from_secs(10)).await;
        assert!(tenant.calls(id, Operation::Uninstall)[0].began >= until, "{minutes}");
        assert_eq!(tenant.team(id).await["status"], "compliant", "{minutes}");
        assert_eq!(tenant.events(id, "change").await[0]["trigger"], "exception_ended");
    }
}

#[tokio::test(start_paused = true)]
async fn an_end_that_nothing_was_queued_for_is_caught_by_the_next_upkeep() {
    let tenant = Tenant::new(1, drifted, |options| options.recurring = false).await;
    let id = &tenant.ids[0];
    tenant.apply(excusing(id, FORBIDDEN, tenant.now() + Duration::from_hours(1))).await;
    tenant.seconds(2 * 3600).await;
    assert!(!tenant.keeps_policy(id));
    for expected_reads in [true, false] {
        let reads = tenant.graph.counters().team_reads;
        assert!(tenant.fire(Function::TeamsSync, tasan_teams::RECURRING[0].input).await);
        tenant.seconds(10).await;
        assert!(tenant.keeps_policy(id));
        assert_eq!(tenant.graph.counters().team_reads > reads, expected_reads, "an old exception causes no polling");
    }
}

#[tokio::test(start_paused = true)]
async fn an_exception_with_a_mistake_is_refused_with_its_place() {
    let tenant = Tenant::enforcing(0).await;
    let sound = excusing(&team_id(0), FORBIDDEN, tenant.now());
    let cases = [
        ("subject", json!("Meme Maker"), "exceptions[0].subject: not a catalog id"),
        ("subject", json!("funSettings.allowGify"), "did you mean allowGiphy?"),
        ("reason", json!(" "), "exceptions[0].reason"),
        ("until", json!("2027-06-01"), "exceptions[0].until: must be a date and time with an offset"),
        ("until", json!(null), "exceptions[0].until"),
        ("team", json!("Finance"), "exceptions[0].team: a team id is a GUID"),
    ];
    for (field, value, mention) in cases {
        let mut policy = sound.clone();
        policy["exceptions"][0][field] = value;
        tenant.put("/v1/teams/policy", policy).await.assert_problem(400, mention);
    }
    let mut twice = sound.clone();
    twice["exceptions"] = json!([sound["exceptions"][0], sound["exceptions"][0]]);
    tenant.put("/v1/teams/policy", twice).await.assert_problem(400, "exceptions[1].subject: an earlier exception");
}
