//! `apps`: what a team must and must not have installed.

use serde_json::json;
use tasan_graph::AppId;

use super::{Action, AnyOf, Check, Mistake, Resource, Step, decide, require};
use crate::{
    model::{Finding, Kind, Snapshot},
    policy::{Policy, Rule},
};

const WRITE: &str = "TeamsAppInstallation.ReadWriteForTeam.All";

pub(super) struct Apps;

/// Such as `ChannelMessage.Read.Group`.
fn is_permission(name: &str) -> bool {
    name.len() <= 100 && name.contains('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')
}

impl Check for Apps {
    fn validate(&self, Rule { apps, .. }: &Rule) -> Result<(), Mistake> {
        let forbidden: std::collections::BTreeSet<_> = apps.forbidden.iter().collect();
        for app in &apps.required {
            require(!forbidden.contains(app), "apps", || format!("{app} is both required and forbidden"))?;
        }
        for (app, permissions) in &apps.consent {
            let place = format!("apps.consent.{app}");
            require(apps.required.contains(app), &place, || "this rule does not require the app".into())?;
            let are_named = !permissions.is_empty() && permissions.iter().all(|name| is_permission(name));
            require(are_named, &place, || "must list permissions, such as ChannelMessage.Read.Group".into())?;
        }
        Ok(())
    }

    /// A bare word is more likely a slip, such as an app's name, than a catalog id.
    fn validate_subject(&self, subject: &str) -> Option<Result<(), String>> {
        subject.parse::<AppId>().ok().filter(|_| subject.contains(['.', '-'])).map(|_| Ok(()))
    }

    fn permissions(&self, policy: &Policy) -> Vec<AnyOf> {
        let enforced = || policy.enforced_rules().map(|rule| &rule.apps);
        let mut needs: Vec<AnyOf> = match enforced().any(|apps| apps.required.len() + apps.forbidden.len() > 0) {
            true => vec![&[WRITE]],
            false => vec![&["TeamsAppInstallation.ReadForTeam.All", "TeamsAppInstallation.Read.All", WRITE]],
        };
        if enforced().any(|apps| !apps.consent.is_empty()) {
            needs.push(&["TeamsAppInstallation.ReadWriteAndConsentForTeam.All"]);
            needs.push(&["AppCatalog.Read.All"]);
        }
        needs
    }

    fn subscriptions(&self, policy: &Policy) -> Vec<Resource> {
        let installations = |app| Resource {
            path: format!("/appCatalogs/teamsApps/{app}/installations?$filter=(scopeInfo/scope eq 'team')"),
            endpoint: "apps",
            is_encrypted: true,
        };
        policy.apps().into_iter().map(installations).collect()
    }

    fn differences(&self, policy: &Policy, rules: &[&Rule], team: &Snapshot) -> Vec<Finding> {
        let wishes = decide(policy, rules, |rule| {
            let required = rule.apps.required.iter().map(|app| (app, json!(true)));
            required.chain(rule.apps.forbidden.iter().map(|app| (app, json!(false))))
        });
        let unmet = wishes.into_iter().filter(|(app, wish)| wish.value != team.apps.contains(app));
        let findings = unmet.map(|(app, wish)| {
            let installed = team.apps.contains(app);
            let kind = if installed { Kind::ForbiddenApp } else { Kind::MissingApp };
            Finding {
                app_name: team.app_names.get(app).cloned(),
                ..wish.finding(kind, app.to_string(), json!(installed))
            }
        });
        findings.collect()
    }

    fn corrections(&self, policy: &Policy, findings: &[Finding]) -> Vec<Step> {
        let step = |finding: &Finding| {
            let app = finding.subject.parse().ok()?;
            let action = if finding.kind == Kind::ForbiddenApp {
                Action::Remove(app)
            } else {
                let rule = policy.rules.iter().find(|rule| Some(&rule.name) == finding.rule.as_ref());
                let consent = rule.and_then(|rule| rule.apps.consent.get(&app)).cloned();
                Action::Install(app, consent)
            };
            Some(Step { action, findings: vec![finding.clone()] })
        };
        let of_kind = |kind| findings.iter().filter(move |finding| finding.kind == kind);
        of_kind(Kind::ForbiddenApp).chain(of_kind(Kind::MissingApp)).filter_map(step).collect()
    }
}
