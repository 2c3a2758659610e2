use serde_json::{Value, json};
use tasan_fake_graph::FakeTeam;
use tasan_platform::Secret;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, add_forbidden, compliant, drifted, policy};

#[tokio::test(start_paused = true)]
async fn a_bad_policy_is_refused_with_its_place_and_cause_and_the_old_one_stays() {
    let tenant = Tenant::enforcing(0).await;
    let rule = |mut fields: Value| {
        fields["name"] = json!("second");
        json!({"rules": [{"name": "first"}, fields]})
    };
    let many: Vec<_> = (0..101).map(|number| format!("app{number}")).collect();
    let cases = [
        (
            rule(json!({"settings": {"funSettings": {"allowGify": false}}})),
            "rules[1].settings.funSettings.allowGify: not a setting; did you mean allowGiphy?",
        ),
        (
            rule(json!({"settings": {"funsettings": {}}})),
            "rules[1].settings.funsettings: not a group of settings; did you mean funSettings?",
        ),
        (rule(json!({"settings": {"memberSettings": {"allowGiphy": false}}})), "belongs in funSettings"),
        (rule(json!({"settings": {"funSettings": {"allowGiphy": "false"}}})), "allowGiphy: must be true or false"),
        (
            rule(json!({"settings": {"funSettings": {"giphyContentRating": "unknownFutureValue"}}})),
            "must be \"strict\"",
        ),
        (
            rule(json!({"apps": {"required": [REQUIRED], "forbidden": [REQUIRED.to_uppercase()]}})),
            "rules[1].apps: a1b2c3d4-0000-4000-8000-00000000000a is both",
        ),
        (rule(json!({"apps": {"required": ["../users"]}})), "rules[1].apps.required[0]: an app's catalog id"),
        (rule(json!({"apps": {"forbiden": []}})), "rules[1].apps.forbiden: unknown field"),
        (rule(json!({"match": {"ids": ["Finance"]}})), "rules[1].match.ids[0]: a team id is a GUID"),
        (rule(json!({"match": {"names": "A*"}})), "rules[1].match.names"),
        (rule(json!({"match": {"ids": null}})), "rules[1].match.ids: invalid type: null"),
        (rule(json!({"mode": "enforced"})), "rules[1].mode"),
        (rule(json!({"apps": {"required": many}})), "more than 100 different apps"),
        (json!({"rules": [{"name": "a"}, {"name": "a"}]}), "rules[1].name: an earlier rule"),
        (json!({"rules": [], "max_removals_per_hour": 0}), "max_removals_per_hour"),
        (json!({}), "missing field `rules`"),
    ];
    for (policy, mention) in cases {
        tenant.put("/v1/teams/policy", policy).await.assert_problem(400, mention);
    }
    assert_eq!(tenant.get("/v1/teams/policy").await.ok()["version"], 1);
}

#[tokio::test(start_paused = true)]
async fn every_version_is_kept_and_a_fetched_one_can_be_sent_back() {
    let tenant = Tenant::enforcing(0).await;
    let first = tenant.get("/v1/teams/policy").await.ok();
    assert_eq!(tenant.put("/v1/teams/policy", first.clone()).await.ok(), first, "saving it unchanged changes nothing");
    let limits =
        (1..=4).map(|limit| tenant.put("/v1/teams/policy", json!({"rules": [], "max_removals_per_hour": limit})));
    assert!(futures::future::join_all(limits).await.iter().all(|answer| answer.status == 200));
    assert_eq!(tenant.put("/v1/teams/policy", first.clone()).await.ok()["version"], 6);

    let versions = tenant.all("/v1/teams/policy/versions", 4).await;
    assert_eq!(versions.iter().map(|policy| &policy["version"]).collect::<Vec<_>>(), [6, 5, 4, 3, 2, 1]);
    assert_eq!(tenant.get("/v1/teams/policy/versions/1").await.ok(), first);
    tenant.get("/v1/teams/policy/versions/7").await.assert_problem(404, "no version 7");
}

#[tokio::test(start_paused = true)]
async fn a_change_says_what_why_who_and_with_what_result() {
    let keys = json!({"dev": "key-of-the-admin-0", "helpdesk:teams": "key-of-the-helpdesk", "auditor:read": "key-of-the-auditor"});
    let secrets = [(Secret::ApiKeys, keys.to_string().into())];
    let tenant = Tenant::new(1, compliant, |options| options.secrets = secrets.into()).await;
    let call = async |key: &str, method, path: &str, body| {
        tenant.request(method, path, &[("authorization", &format!("Bearer key-of-the-{key}"))], body).await
    };
    call("admin-0", "PUT", "/v1/teams/policy", Some(policy("enforce"))).await.ok();
    call("auditor", "PUT", "/v1/teams/policy", Some(policy("report"))).await.assert_problem(403, "credentials");
    call("stranger", "GET", "/v1/teams/changes", None).await.assert_problem(401, "not known");
    tenant.seconds(30).await;
    let id = &tenant.ids[0];
    tenant.graph.change_quietly(id, add_forbidden);
    assert_eq!(call("helpdesk", "POST", &format!("/v1/teams/{id}/sync"), None).await.status, 202);
    tenant.seconds(5).await;

    let mut change = call("auditor", "GET", "/v1/teams/changes", None).await.items().remove(0);
    assert!(
        ["id", "at", "request_id"].iter().all(|name| change
            .as_object_mut()
            .unwrap()
            .remove(*name)
            .unwrap()
            .is_string())
    );
    let expected = json!({
        "team": id, "team_name": "Project 0", "action": "remove_app", "subject": FORBIDDEN, "before": true, "after": false,
        "rule": "baseline", "policy_version": 1, "policy_saved_by": "dev", "trigger": "manual", "requested_by": "helpdesk",
        "outcome": "applied", "error": null, "app_name": "Meme Maker", "undoes": null,
    });
    assert_eq!(change, expected);
}

#[tokio::test(start_paused = true)]
async fn changes_are_listed_newest_first_within_a_range() {
    let tenant = Tenant::new(4, drifted, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    let between = tenant.now();
    tenant.graph.change(&tenant.ids[2], add_forbidden);
    tenant.seconds(5).await;

    let all = tenant.all("/v1/teams/changes", 5).await;
    assert_eq!((all.len(), &all[0]["team"], &all[0]["trigger"]), (13, &json!(tenant.ids[2]), &json!("notification")));
    assert_eq!(tenant.all(&format!("/v1/teams/changes?from={between}"), 5).await, all[..1]);
    assert_eq!(tenant.all(&format!("/v1/teams/changes?to={between}"), 5).await, all[1..]);
    tenant.get("/v1/teams/changes?from=yesterday").await.assert_problem(400, "from");
}

#[tokio::test(start_paused = true)]
async fn counts_and_lists_follow_the_teams() {
    let team = |number| match number % 3 {
        0 => compliant(number),
        1 => drifted(number),
        _ => FakeTeam { archived: true, ..compliant(number) },
    };
    let tenant = Tenant::new(30, team, |_| {}).await;
    tenant.apply(policy("report")).await;
    tenant.graph.change(&tenant.ids[0], add_forbidden);
    tenant.graph.delete(&tenant.ids[3]);
    tenant.seconds(5).await;

    let counts = json!({"compliant": 8, "drifted": 11, "blocked": 0, "unchecked": 0, "unmanaged": 0, "archived": 10, "deleted": 1});
    assert_eq!(tenant.overview().await["counts"], counts);
    for (status, count) in counts.as_object().unwrap() {
        assert_eq!(json!(tenant.all(&format!("/v1/teams?status={status}"), 4).await.len()), *count);
    }
    let mut ids = tenant.ids.clone();
    ids.sort();
    assert_eq!(
        tenant.all("/v1/teams", 7).await.iter().map(|team| team["id"].as_str().unwrap()).collect::<Vec<_>>(),
        ids
    );
    let apps = [
        json!({"id": REQUIRED, "name": "Helpdesk", "teams": 9}),
        json!({"id": FORBIDDEN, "name": "Meme Maker", "teams": 11}),
    ];
    assert_eq!(tenant.all("/v1/teams/apps", 1).await, apps);
    tenant.get("/v1/teams?status=broken").await.assert_problem(400, "status");
}

#[tokio::test(start_paused = true)]
async fn a_page_of_teams_with_many_findings_ends_before_lambdas_limit_and_loses_none() {
    let tenant = Tenant::new(160, crate::tenant::compliant, |options| options.graph_rate = 0).await;
    tenant.graph.configure(|graph| graph.rate = 0);
    let apps: Vec<_> = (0..100).map(|number| format!("com.example.{number:0>110}")).collect();
    let policy = json!({"rules": [{"name": "many", "apps": {"required": apps}}]});
    tenant.apply(policy.clone()).await;
    for (method, path, body) in [("GET", "/v1/teams", None), ("POST", "/v1/teams/policy/plan", Some(policy))] {
        let page = async |cursor| {
            tenant.request(method, &format!("{path}?limit=1000&cursor={cursor}"), &[], body.clone()).await.ok()
        };
        let mut pages = vec![page(String::new()).await];
        while let Some(next) = pages[pages.len() - 1]["next"].as_str() {
            pages.push(page(next.into()).await);
        }
        assert!(pages.len() > 1 && pages.iter().all(|page| page.to_string().len() < 3_000_000), "{path}");
        let teams = pages.iter().flat_map(|page| page["items"].as_array().unwrap());
        let mut ids = tenant.ids.clone();
        ids.sort();
        assert_eq!(Vec::from_iter(teams.map(|team| team["id"].as_str().unwrap())), ids, "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_is_replaced_only_if_its_preconditions_hold() {
    let tenant = Tenant::new(0, compliant, |_| {}).await;
    let put = async |header, value, limit: u32| {
        let policy = json!({"rules": [], "max_removals_per_hour": limit});
        tenant.request("PUT", "/v1/teams/policy", &[(header, value)], Some(policy)).await
    };
    put("if-match", "*", 1).await.assert_problem(412, "If-Match");
    assert_eq!(put("if-none-match", "*", 1).await.header("etag"), "\"1\"");
    put("if-none-match", "*", 2).await.assert_problem(412, "If-None-Match");
    let racing = futures::future::join_all((2..6).map(|limit| put("if-match", "\"1\"", limit))).await;
    let mut statuses: Vec<_> = racing.iter().map(|answer| answer.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412]);
    assert_eq!(tenant.get("/v1/teams/policy").await.header("etag"), "\"2\"");
}

#[tokio::test(start_paused = true)]
async fn teams_are_found_by_part_of_their_present_name_and_by_kind_of_finding() {
    let tenant =
        Tenant::new(30, |number| if number % 3 == 0 { drifted(number) } else { compliant(number) }, |_| {}).await;
    tenant.apply(policy("report")).await;
    tenant.graph.change(&tenant.ids[12], |team| team.name = "Ääni\u{a0} 100%".into());
    tenant.seconds(5).await;
    let cases = [
        ("name=JECT+1", 10),
        ("name=ject+12", 0),
        ("name=%C3%A4%C3%84ni+100%25", 1),
        ("name=*", 0),
        ("name=", 30),
        ("finding=forbidden_app", 10),
        ("finding=too_few_owners", 0),
        ("name=project+2&finding=setting", 3),
        ("name=project+2&status=compliant", 8),
        ("in_trouble=true", 0),
    ];
    for (query, expected) in cases {
        let found = tenant.all(&format!("/v1/teams?{query}"), 2).await;
        assert!(found.is_sorted_by(|one, next| one["id"].as_str() < next["id"].as_str()), "{query}");
        assert_eq!(found.len(), expected, "{query}");
    }
    tenant.get("/v1/teams?finding=odd").await.assert_problem(400, "finding");
}
