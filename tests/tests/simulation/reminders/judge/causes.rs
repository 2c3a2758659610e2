//! R3 and R7: every push that did not arrive has a reason, and the reason is a wish or a fault that was really there.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tasan_local::Death;

use super::{Evidence, Record, SECOND, delays, devices::may_be_retired, doses::may_be_superseded};
use crate::{
    frame::{Verdict, require},
    reminders::{
        model::{CAPPED, DAILY_CAP, Life, Person, RESENT, wall_clock},
        providers::{Outcome, Provider},
        trail::{Run, Written},
        witness::Handover,
    },
};

/// Refusals that may pass, so that they end a delivery only when its time is up.
const RETRIED: [&str; 5] =
    ["ExpoError", "ProviderError", "MessageRateExceeded", "InvalidCredentials", "MismatchSenderId"];
/// An invocation that loses the table holds on to what it knows for most of its minute.
const INSISTING: SignedDuration = SignedDuration::from_secs(40);
/// From noting a send to its request, if the table is slow and the wishes have to be read again.
const LEAVING: SignedDuration = SignedDuration::from_secs(12);

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    for ((life, _), record) in &evidence.records {
        let whole = (None, &record.status, &record.reason);
        let parts = record.devices.iter().map(|device| (Some(device.id.as_str()), &device.status, &device.reason));
        for (device, status, reason) in [whole].into_iter().chain(parts) {
            let case = Case { evidence, life: *life, record, device, reason: reason.as_deref().unwrap_or_default() };
            let silences_a_dose = matches!(case.reason, "already_done" | "skipped_by_user" | "superseded" | "undone");
            require!(
                case.has_cause(status),
                "{}: life {life} gave no cause for {status}: {} in {record:?} after {:?}",
                if silences_a_dose { "R7" } else { "R3" },
                case.reason,
                Vec::from_iter(case.handovers())
            );
        }
        no_phone_is_left_out(evidence, *life, record)?;
    }
    Ok(())
}

/// A status of a delivery, or of one device in it.
struct Case<'a> {
    evidence: &'a Evidence<'a>,
    life: Life,
    record: &'a Record,
    device: Option<&'a str>,
    reason: &'a str,
}

/// The user and the mode as an invocation may have read them, and when it wrote the reason.
struct View<'a> {
    person: &'a Person,
    mode: &'a str,
    read_from: Timestamp,
    at: Timestamp,
}

impl Case<'_> {
    fn has_cause(&self, status: &str) -> bool {
        let Self { evidence, life, record, reason, .. } = *self;
        let id = record.id.as_str();
        match (status, reason) {
            ("success", "") | ("pending", _) => true,
            ("skipped", "muted") => {
                self.views().any(|it| self.categories(&it).any(|name| it.person.muted.contains(name)))
            }
            ("skipped", "paused") => {
                self.views().any(|it| it.person.paused && self.categories(&it).any(|name| name != RESENT))
            }
            ("skipped", "quiet_hours") => self.views().any(|it| {
                let instants = [record.start(), it.read_from - evidence.skew, it.at + SECOND + evidence.skew];
                self.categories(&it).any(|name| matches!(name, "meal" | CAPPED))
                    && instants.into_iter().any(|at| it.person.is_quiet(at))
            }),
            ("skipped", "channel_muted") => self.views().any(|it| {
                let mut phones = it.person.phones.iter().filter(|(id, _)| self.device.is_none_or(|own| own == *id));
                phones.any(|(_, phone)| self.categories(&it).any(|name| phone.muted == Some(name)))
            }),
            ("skipped", "daily_cap") => self.views().any(|it| self.cap_was_used_up(&it)),
            ("skipped", "already_done") => self.was_answered("done") && record.response.as_deref() != Some("skip"),
            ("skipped", "skipped_by_user") => self.was_answered("skip"),
            ("skipped", "snoozed") => self.views().any(|it| it.person.has_snoozed(id)),
            ("skipped", "superseded") => self
                .views()
                .any(|it| may_be_superseded(evidence, life, it.person, id, record.start().max(it.at + SECOND))),
            ("skipped", "undone") => self.was_undone_too_late(),
            ("skipped", "reminder_removed") => self.views().any(|it| it.person.content_of(id).is_none()),
            ("skipped", "shadow") => self.views().any(|it| it.mode == "shadow"),

            ("is_missed", "no_active_device") => self.views().any(|it| {
                let mut phones = it.person.phones.iter().filter(|(id, _)| self.device.is_none_or(|own| own == *id));
                phones.all(|(_, phone)| may_be_retired(evidence, &phone.token, it.at))
            }),
            ("is_missed", "too_late") => self.ran_out_of_time(),
            ("is_missed", "hold") => {
                let until = delays::limits(evidence, life, record).into_iter().max().unwrap().max(self.decided_at());
                let mut spans = evidence.timeline.during(record.due_at - SECOND - evidence.skew, until);
                self.ran_out_of_time() && spans.any(|span| span.state.mode == "hold")
            }
            ("is_missed", "provider_unavailable" | "rate_limited" | "credentials_refused" | "invalid_message") => {
                self.ran_out_of_time() && self.provider_was_failing()
            }
            ("is_missed" | "failed", code) if RETRIED.contains(&code) => {
                let by_receipt = |it: &Handover| it.outcome == Outcome::Accepted && it.error() == Some(code);
                (status == "failed" && self.handovers().any(by_receipt))
                    || (self.ran_out_of_time() && self.handovers().any(|it| it.error() == Some(code)))
            }
            ("failed", "invalid_message") => self.handovers().any(|own| {
                let went_through =
                    |it: &Handover| it.run == own.run && matches!(it.outcome, Outcome::Accepted | Outcome::Refused(_));
                own.is_alone
                    && own.outcome == Outcome::NotTaken("invalid_message")
                    && evidence.handovers.iter().any(went_through)
            }),
            ("failed", code) => self.handovers().any(|it| it.error() == Some(code)),

            ("unknown", "no_clear_answer") => {
                self.tries().any(|it| it.outcome == Outcome::InDoubt) || self.was_interrupted()
            }
            ("unknown", "interrupted") => self.was_interrupted(),
            _ => false,
        }
    }

    /// To any device, since a new one may be the same phone and takes over the doubts of the old.
    fn tries(&self) -> impl Iterator<Item = &Handover> {
        self.evidence.handovers_of(self.life, &self.record.id)
    }

    fn handovers(&self) -> impl Iterator<Item = &Handover> {
        self.tries().filter(|it| self.device.is_none_or(|device| self.evidence.devices_of(it).contains(&device)))
    }

    /// The attempts to store this reason.
    fn writes(&self) -> impl Iterator<Item = &Written> {
        let reason = format!(r#""reason":"{}""#, self.reason);
        self.evidence.writes_of(self.life, &self.record.id).filter(move |it| it.body.contains(&reason))
    }

    fn decided_at(&self) -> Timestamp {
        self.writes().last().map_or(Timestamp::MIN, |it| it.at)
    }

    fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.writes().flat_map(move |written| {
            let (read_from, at) = (self.evidence.trail.runs[&written.run].began, written.at);
            self.evidence.timeline.during(read_from, at).filter_map(move |span| {
                Some(View { person: span.state.people.get(&self.life)?, mode: span.state.mode, read_from, at })
            })
        })
    }

    fn categories(&self, view: &View) -> impl Iterator<Item = &'static str> + use<> {
        view.person.category_of(&self.record.id).into_iter()
    }

    fn was_answered(&self, answer: &'static str) -> bool {
        let (id, last) = (&self.record.id, &self.evidence.timeline.latest().people[&self.life]);
        let still_stands = last.may_have_answered(id) || self.was_undone_too_late();
        still_stands && self.views().any(|it| it.person.may_have_said(answer, id))
    }

    fn was_undone_too_late(&self) -> bool {
        let undone = self.evidence.timeline.latest().people[&self.life].undid(&self.record.id);
        undone.is_some_and(|at| at + self.evidence.skew >= self.record.due_at)
    }

    fn cap_was_used_up(&self, view: &View) -> bool {
        let Self { evidence, life, record, .. } = *self;
        let day = wall_clock(view.person.zone, record.start()).date();
        let zones = evidence.timeline.zones(life, None);
        let others = evidence.records.iter().filter(|((owner, id), _)| *owner == life && *id != record.id);
        let counted = others.filter(|((_, id), other)| {
            // The place is taken just before the claim, so a fault or an answer can come in between.
            let was_claimed = evidence.writes_of(life, id).any(|it| it.body.contains(r#""claim""#));
            let may_have_begun = evidence.healed.is_some() && other.reason.as_deref() != Some("daily_cap");
            (was_claimed || may_have_begun)
                && other.due_at <= view.at + SECOND + evidence.skew
                && view.person.chain_of(id) == *id
                && evidence.ever(life, |person| person.category_of(id) == Some(CAPPED))
                && zones.iter().any(|zone| wall_clock(zone, other.start()).date() == day)
        });
        self.categories(view).any(|name| name == CAPPED)
            && view.person.chain_of(&record.id) == record.id
            && counted.count() >= DAILY_CAP
    }

    fn ran_out_of_time(&self) -> bool {
        let Self { evidence, life, record, .. } = *self;
        let given_up_at = self.decided_at() + SECOND + evidence.skew;
        delays::limits(evidence, life, record).into_iter().any(|limit| limit <= given_up_at)
            && delays::had_no_chance(evidence, life, record)
    }

    /// In the way that the reason says, and a provider that one of the devices uses.
    fn provider_was_failing(&self) -> bool {
        let phones = self.evidence.timeline.of(self.life).flat_map(|(_, person)| &person.phones);
        let phones = phones.filter(|(id, _)| self.device.is_none_or(|own| own == *id));
        let providers: Vec<_> = phones.map(|(_, phone)| Provider::of(&phone.token)).collect();
        let recent = self.record.due_at - delays::NEXT_TRY..self.decided_at();
        let mut tries =
            self.evidence.handovers.iter().filter(|it| recent.contains(&it.at) && providers.contains(&it.provider()));
        let mut logins = self.evidence.failed_logins.iter().filter(|_| providers.contains(&Provider::Fcm));
        logins.any(|(at, cause)| recent.contains(at) && *cause == self.reason)
            || tries.any(|it| match &it.outcome {
                Outcome::NotTaken(cause) if *cause == self.reason => true,
                Outcome::NotTaken("invalid_message") | Outcome::InDoubt => self.reason == "provider_unavailable",
                Outcome::Refused(code) => {
                    self.reason == "provider_unavailable" && RETRIED[..2].contains(&code.as_str())
                }
                _ => false,
            })
    }

    /// The owner of a claim noted its send, and then died or lost the table with the request on its way out.
    fn was_interrupted(&self) -> bool {
        self.evidence.writes_of(self.life, &self.record.id).any(|claim| {
            let run: &Run = &self.evidence.trail.runs[&claim.run];
            let mut noted = run.sends.iter().filter(|(send, _)| claim.body.contains(*send)).map(|(_, at)| *at);
            noted.any(|noted_at| {
                let has_died = matches!(run.ending.get(), None | Some(Err(Death::Crashed)));
                let has_left = self.tries().any(|it| it.run == claim.run);
                let gave_up = run.lost_the_store.is_some_and(|at| at >= noted_at && at >= run.began + INSISTING);
                gave_up
                    || (has_died
                        && (has_left || run.last_call <= noted_at + LEAVING || run.lost_the_store >= Some(noted_at)))
            })
        })
    }
}

/// Once a delivery has been tried, each phone that the user had all along has a result in it.
fn no_phone_is_left_out(evidence: &Evidence, life: Life, record: &Record) -> Verdict {
    let Some(tried) = evidence.handovers_of(life, &record.id).next().map(|it| it.at) else { return Ok(()) };
    let first_read =
        evidence.writes_of(life, &record.id).map(|it| evidence.trail.runs[&it.run].began).min().unwrap_or(tried);
    let phones = evidence.timeline.during(first_read, tried).map(|span| {
        let phones = span.state.people.get(&life).into_iter().flat_map(|person| &person.phones);
        BTreeSet::from_iter(phones.map(|(device, phone)| (device, &phone.token)))
    });
    for (device, token) in phones.reduce(|all, more| &all & &more).unwrap_or_default() {
        let has_result = record.devices.iter().any(|result| result.id == *device);
        require!(has_result || may_be_retired(evidence, token, tried), "R3: {device} is left out of {record:?}");
    }
    Ok(())
}
