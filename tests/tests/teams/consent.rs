//! Apps that ask for resource-specific permissions.

use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation};

use crate::tenant::{Tenant, compliant, obstacles};

const APP: &str = FakeTeam::STANDUP;
const MESSAGES: &str = "ChannelMessage.Read.Group";
const MEMBERS: &str = "TeamMember.Read.Group";

fn consenting(listed: &[&str]) -> Value {
    let consent = if listed.is_empty() { json!({}) } else { json!({APP: listed}) };
    json!({"mode": "enforce", "rules": [{"name": "standup", "apps": {"required": [APP], "consent": consent}}]})
}

#[tokio::test(start_paused = true)]
async fn an_app_is_installed_only_if_the_policy_lists_all_that_it_asks_for() {
    // What it asks for, what is listed, whether the catalog can be read, and whether it is then installed.
    let cases: [(&[&str], &[&str], bool, bool); 6] = [
        (&[MESSAGES], &[MESSAGES], true, true),
        (&[MESSAGES], &[MESSAGES, MEMBERS], true, true),
        (&[MESSAGES], &[MESSAGES], false, true),
        (&[MESSAGES, MEMBERS], &[MESSAGES], true, false),
        (&[MESSAGES, MEMBERS], &[MESSAGES], false, false),
        (&[MEMBERS], &[], true, false),
    ];
    for (place, (asked, listed, has_catalog, is_installed)) in cases.into_iter().enumerate() {
        let tenant = Tenant::new(1, compliant, |_| {}).await;
        let id = &tenant.ids[0];
        let asked = asked.iter().map(|name| name.to_string()).collect();
        tenant.graph.configure(|graph| graph.consent = [(APP.into(), asked)].into());
        tenant
            .graph
            .fail(move |call| (call.operation == Operation::ReadCatalog && !has_catalog).then_some(Fault::Status(403)));
        tenant.apply(consenting(listed)).await;

        assert_eq!(tenant.graph.team(id).unwrap().apps.contains(APP), is_installed, "case {place}");
        let team = tenant.team(id).await;
        assert_eq!(obstacles(&team), Vec::from_iter((!is_installed).then_some((APP, "needs_consent"))), "case {place}");
        if !is_installed && has_catalog {
            assert!(team["findings"][0]["detail"].as_str().unwrap().contains(MEMBERS), "{team}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn consent_is_refused_for_an_app_that_is_not_required_or_without_permissions() {
    let tenant = Tenant::enforcing(0).await;
    let mut unrequired = consenting(&[MESSAGES]);
    unrequired["rules"][0]["apps"]["required"] = json!([]);
    tenant.put("/v1/teams/policy", unrequired).await.assert_problem(400, "does not require the app");
    tenant.put("/v1/teams/policy", consenting(&["*"])).await.assert_problem(400, "must list permissions");
}
