//! What became of a delivery and why, in plain sentences.

use tasan_reminders::{
    api::DeliveryView,
    domain::{Inactive, Reaction, Reason, Status},
};

use crate::terminal::{counted, time};

/// Completes a sentence such as "Not sent: ".
pub fn because(reason: Reason) -> &'static str {
    match reason {
        Reason::Muted => "the user has muted this category.",
        Reason::Paused => "the user has paused their reminders.",
        Reason::QuietHours => "it falls in the user's quiet hours.",
        Reason::DailyCap => "the category's daily cap is used up.",
        Reason::AlreadyDone => "the user had already marked it done.",
        Reason::SkippedByUser => "the user had chosen to skip it.",
        Reason::Snoozed => "the user snoozed it, and the snooze is a delivery of its own.",
        Reason::Superseded => "the user has since taken a later dose of this reminder.",
        Reason::Undone => "it had an answer when it was due, which the user has since taken back.",
        Reason::Logged => "the user logged this dose outside the schedule.",
        Reason::Cancelled => "the broadcast was cancelled.",
        Reason::ChannelMuted => "the user has switched this category's channel off in Android's settings.",
        Reason::BadToken => "the provider does not know the token. For APNs, check the device's `environment`.",
        Reason::WrongApp => "the token is another app's. Check the device's `app` and the provider's credentials.",
        Reason::ReminderRemoved => "the reminder was deleted, switched off or moved to another time.",
        Reason::Shadow => "sending is in shadow mode, which only records. `tasan sending live` ends that.",
        Reason::Hold => "sending is on hold. `tasan sending live` ends that.",
        Reason::TooLate => {
            "its category's lateness limit had passed when its turn came. The stack was down or behind, or the user \
             travelled east past its time."
        }
        Reason::NoActiveDevice => "the user had no active device. The app has to register again.",
        Reason::TemplateMissing => "its template does not exist. Save it with PUT /v1/templates/{id}.",
        Reason::TemplateVariableMissing => "its template uses a variable that its `vars` do not give.",
        Reason::TemplateFailed => "its template could not be rendered with its `vars`.",
        Reason::ProviderUnavailable => "the provider could not be reached, or said that it was unavailable.",
        Reason::RateLimited => "the provider's rate limit was reached. Is anything else sending through it?",
        Reason::CredentialsRefused => "the provider refused the credentials. See `tasan doctor`.",
        Reason::InvalidMessage => "the provider refused the message as invalid. Check its sound, data and token.",
        Reason::NoClearAnswer => {
            "the provider gave no clear answer, and such a request is sometimes delivered all the same."
        }
        Reason::Interrupted => "the function that was sending it stopped before it had recorded the answer.",
        Reason::Restored => "the table was restored from a backup, and the record of what happened is lost.",
        Reason::OtherProviderError => "the provider reported an error that it does not document.",
        Reason::DeviceNotRegistered => {
            "the token is dead, as after the app is uninstalled. It is not used until the app registers again."
        }
        Reason::MessageRateExceeded => "this device was getting pushes too often.",
        Reason::MessageTooBig => "the push is larger than 4096 bytes. Shorten its text or data.",
        Reason::InvalidCredentials => "Apple or Google refused the app's push credentials. Run `eas credentials`.",
        Reason::MismatchSenderId => "the app's google-services.json and its FCM key are of different projects.",
        Reason::DeveloperError => "Expo found a fault in the app's push set-up, such as a wrong bundle id.",
        Reason::ExpoError => "Expo had a fault of its own.",
        Reason::ProviderError => "Apple's or Google's push service had a fault.",
    }
}

pub fn why_inactive(reason: Inactive) -> &'static str {
    match reason {
        Inactive::LoggedOut => "logged out",
        Inactive::Replaced => "replaced: this device or its token was registered elsewhere",
        Inactive::DeviceNotRegistered => "retired: its token is dead, as after the app is uninstalled",
        Inactive::RepeatedFailures => "retired: pushes to it failed on three days in a row",
    }
}

fn verdict(status: Status) -> &'static str {
    match status {
        Status::Pending => "Waiting",
        Status::Success => "Sent",
        Status::Failed => "Failed",
        Status::IsMissed => "Missed",
        Status::Skipped => "Not sent",
        Status::Unknown => "May have arrived",
    }
}

pub fn story(delivery: &DeliveryView) -> String {
    let start = delivery.deferred_to.unwrap_or(delivery.due_at);
    let mut sentences = vec![match (delivery.status, delivery.reason) {
        (Status::Success, _) => {
            let reached = delivery.devices.iter().filter(|device| device.status == Status::Success).count();
            let late = delivery.sent_at.map_or(0.0, |sent| sent.duration_since(start).as_secs_f64());
            format!("Sent: accepted for {}, {late:.1} s after it was due.", counted(reached, "device"))
        }
        (Status::Pending, None) => format!("Waiting: it is due at {}.", time(start)),
        (status, Some(reason)) => format!("{}: {}", verdict(status), because(reason)),
        (status, None) => format!("{}.", verdict(status)),
    }];
    sentences.extend(delivery.deferred_to.map(|end| format!("Quiet hours moved it to {}.", time(end))));
    let generic = delivery.wording_error.map(|cause| format!("It had the generic text: {}", because(cause)));
    sentences.extend(generic);
    let other_fates = delivery.devices.iter().filter_map(|device| {
        let reason = device.reason.filter(|reason| Some(*reason) != delivery.reason)?;
        Some(format!("{} on {}: {}", verdict(device.status), device.id, because(reason)))
    });
    sentences.extend(other_fates);
    let response = delivery.response.filter(|_| delivery.status != Status::Skipped).map(|reaction| match reaction {
        Reaction::Opened => "The user opened it.",
        Reaction::Snooze => "The user snoozed it.",
        Reaction::Skip => "The user chose to skip it.",
        Reaction::Done => "The user marked it done.",
    });
    sentences.extend(response.map(Into::into));
    sentences.extend(
        delivery.escalated_at.map(|at| format!("It had no answer, so the caregivers were told at {}.", time(at))),
    );
    sentences.join(" ")
}
