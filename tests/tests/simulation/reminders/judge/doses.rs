//! R7: a dose that was taken is not asked for again. That no other is silenced is judged with the reasons.

use jiff::Timestamp;

use super::{Evidence, SECOND};
use crate::{
    frame::{Verdict, require},
    reminders::{
        model::{Life, Occurrence, Person, instant_of},
        witness::Handover,
    },
};

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    for (place, handover) in evidence.handovers.iter().enumerate() {
        let Handover { life, delivery, at, .. } = handover;
        // An erasure takes the user's answers with it, and may itself come too late.
        if evidence.timeline.during(*at, *at).any(|span| !span.state.people.contains_key(life)) {
            continue;
        }
        let views = evidence.senders_view(handover).map(|(_, person)| person);
        require!(!views.clone().all(|it| it.has_answered(delivery)), "R7: {handover:?} has been answered");
        let left = *at - SECOND - evidence.skew;
        let is_superseded =
            |person| later_doses_done(evidence, *life, person, delivery).any(|it| it.is_surely_due_by(left));
        require!(!views.clone().all(is_superseded), "R7: {handover:?} follows a later dose that is done");
        replaces_its_own_only(evidence, handover, &evidence.handovers[..place])?;
    }
    Ok(())
}

struct Done {
    /// Every reading agrees that it is done, and that it is the later one.
    is_sure: bool,
    /// Journeys and edits give it several.
    due: Vec<Timestamp>,
}

impl Done {
    fn is_surely_due_by(&self, instant: Timestamp) -> bool {
        self.is_sure && self.due.iter().all(|due| *due <= instant)
    }
}

/// Whether a snooze or a repeat that was to leave at this instant may have been ended by a later dose.
pub(super) fn may_be_superseded(evidence: &Evidence, life: Life, person: &Person, id: &str, leaves: Timestamp) -> bool {
    later_doses_done(evidence, life, person, id).flat_map(|done| done.due).any(|due| due <= leaves + evidence.skew)
}

/// Empty unless `id` is a snooze or a repeat of a reminder's dose.
fn later_doses_done(evidence: &Evidence, life: Life, person: &Person, id: &str) -> impl Iterator<Item = Done> {
    let chain = person.chain_of(id);
    let Some(own) = Occurrence::parse(&chain).filter(|_| chain != id) else { return Vec::new().into_iter() };
    let zones = evidence.timeline.zones(life, Some(&own.reminder));
    let instants = |it: &Occurrence| Vec::from_iter(zones.iter().map(|zone| instant_of(zone, it.local)));
    let done = |other: &str| {
        let answers = person.doses.answers(other);
        Occurrence::parse(other).filter(|it| it.reminder == own.reminder && answers.contains(&Some("done")))?;
        let places: Vec<_> = person.doses.same_as(other).into_iter().filter_map(Occurrence::parse).collect();
        // In a gap, a later time of day can come first.
        let is_later =
            |it: &Occurrence| Vec::from_iter(instants(it).into_iter().zip(instants(&own)).map(|(it, own)| it > own));
        let order: Vec<_> =
            places.iter().flat_map(|it| is_later(it).into_iter().chain([it.local > own.local])).collect();
        let is_sure = answers == [Some("done"); 4] && !order.contains(&false);
        order.contains(&true).then(|| Done { is_sure, due: places.iter().flat_map(instants).collect() })
    };
    Vec::from_iter(person.doses.answered().into_iter().filter_map(done)).into_iter()
}

/// A phone shows one push for each collapse id, so a dose's pushes must share one, and two doses must not.
fn replaces_its_own_only(evidence: &Evidence, handover: &Handover, earlier: &[Handover]) -> Verdict {
    let (_, person) = evidence.timeline.of(handover.life).last().unwrap();
    let chain = person.chain_of(&handover.delivery);
    for other in earlier.iter().filter(|other| other.life == handover.life) {
        let other_chain = person.chain_of(&other.delivery);
        if other.collapse_id == handover.collapse_id {
            let is_one_dose =
                evidence.ever(handover.life, |it| it.doses.same_as(&chain).contains(other_chain.as_str()));
            require!(is_one_dose, "R7: {handover:?} would hide {other:?}");
        } else {
            require!(other_chain != chain, "R7: {handover:?} would not replace {other:?}");
        }
    }
    Ok(())
}
