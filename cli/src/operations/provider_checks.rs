//! What `tasan doctor` makes of each push provider's state. No I/O.

use tasan_reminders::{
    api::{Access, ProviderHealth},
    domain::{Provider, Reason},
};

use super::checks::{Check, State};
use crate::terminal::{counted, time, word};

fn for_credentials(provider: Provider) -> &'static str {
    match provider {
        Provider::Expo => "Put a valid token in the stack's ExpoTokenSecret, or in EXPO_ACCESS_TOKEN for `tasan dev`.",
        Provider::Apns => "Put a valid key in the stack's ApnsKeySecret, or in APNS_KEY for `tasan dev`.",
        Provider::Fcm => {
            "Put a valid key file in the stack's FcmAccountSecret, or in FCM_SERVICE_ACCOUNT for `tasan dev`."
        }
    }
}

fn for_an_outage(provider: Provider) -> String {
    let page = match provider {
        Provider::Expo => "status.expo.dev",
        Provider::Apns => "developer.apple.com/system-status",
        Provider::Fcm => "status.firebase.google.com",
    };
    format!("See {page}. Its pushes wait, and go out when it is back.")
}

/// Since when its pushes wait, and why.
pub fn outage(health: &ProviderHealth) -> Option<String> {
    Some(format!("pushes have been held back since {} ({})", time(health.outage_since?), word(health.outage_reason)))
}

pub fn provider(health: &ProviderHealth) -> Check {
    let check = |state, detail: &str| Check::new(health.provider.title(), state, detail);
    let (credentials, waiting) = (for_credentials(health.provider), for_an_outage(health.provider));
    match (health.access, outage(health)) {
        (Access::CredentialsRefused, _) => check(State::Fail, "it refuses the credentials").mend(credentials),
        (Access::NotConfigured, None) => check(State::Skipped, "it has no credentials, and no push waits for it"),
        (Access::NotConfigured, Some(_)) => check(State::Fail, "a device uses it, but it has no credentials")
            .mend(format!("Deploy with {:?}=enabled. {credentials}", health.provider)),
        (_, Some(outage)) if health.outage_reason.is_some_and(Reason::is_about_credentials) => {
            check(State::Fail, &outage).mend(credentials)
        }
        (_, Some(outage)) => check(State::Fail, &outage).mend(waiting),
        (Access::Failing, None) => check(State::Fail, "it does not answer").mend(waiting),
        (Access::Working, None) => check(State::Ok, "it answers"),
    }
}

/// Only a real push shows whether Apple and Google take the app's credentials.
pub fn push_credentials(reasons: &[Reason]) -> Check {
    const NAME: &str = "Push credentials";
    match reasons.iter().filter(|reason| reason.is_about_credentials()).count() {
        0 => Check::new(NAME, State::Ok, "no refusal among the last day's newest failures"),
        count => Check::new(NAME, State::Warn, format!("refused for {} in the last day", counted(count, "message")))
            .mend("Check the stack's secrets, and for Expo the keys in `eas credentials`. Then try `tasan send`."),
    }
}
