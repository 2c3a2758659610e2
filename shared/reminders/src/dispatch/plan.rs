//! Step 2: asks the domain's [`domain::plan`] about each case, and stores those that send nothing.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{Error, Result};

use super::{case::Case, invocation::Invocation, load::Loaded};
use crate::{
    domain::{self, Manifest, Mode, Need, Plan, Transition},
    store::{DailyCount, keys},
};

/// A delivery with pushes to send, which is not claimed yet.
pub(super) struct Planned {
    pub case: Box<Case>,
    pub transition: Box<Transition>,
}

pub(super) async fn plan(invocation: &Invocation<'_>, loaded: Loaded) -> Vec<Planned> {
    let Loaded { cases, to_queue, unused_entries } = loaded;
    to_queue.into_iter().for_each(|queued| invocation.queue(queued));
    let planned = join_all(cases.into_iter().map(|case| plan_one(invocation, case))).await.into_iter().flatten();
    let (unsent, to_send): (Vec<_>, Vec<_>) = planned.partition(|planned| planned.transition.send.is_empty());

    let (mut cases, transitions): (Vec<_>, Vec<_>) = unsent.into_iter().map(|it| (it.case, *it.transition)).unzip();
    let commits = invocation.commit(cases.iter_mut().map(Box::as_mut).zip(transitions).collect()).await;
    let mut commits = commits.into_iter();
    cases.retain(|case| commits.next().is_some_and(|commit| invocation.is_stored(case, commit)));
    resume_if_released(invocation, cases.iter().map(Box::as_ref).filter(|it| it.delivery.is_parked()).collect()).await;

    if let Err(error) = invocation.app.remove_entries(unused_entries).await {
        tracing::warn!(%error, "unused schedule entries stay for another day");
    }
    to_send
}

async fn plan_one(invocation: &Invocation<'_>, mut case: Box<Case>) -> Option<Planned> {
    let at = case.job.due.max(invocation.app.now());
    loop {
        let met = match domain::plan(case.delivery.clone(), case.facts(), case.known(), at) {
            Plan::NotDue => return None,
            Plan::Ready(transition) => return Some(Planned { case, transition }),
            // Boxed, since every delivery would otherwise carry room for this rare step.
            Plan::Needs(need) => Box::pin(meet(invocation, &mut case, need, at)).await,
        };
        match met {
            Ok(true) => continue,
            Ok(false) => invocation.again(case.job, Duration::ZERO),
            Err(error) => invocation.fault(case.job, &error),
        }
        return None;
    }
}

/// Competes for what the plan needs, and notes in the case how that went. False if it must be loaded anew.
async fn meet(invocation: &Invocation<'_>, case: &mut Case, need: Need, at: Timestamp) -> Result<bool> {
    let (app, table) = (invocation.app, invocation.app.table());
    match need {
        Need::Fence(send) => {
            let fence = |found: Option<&Manifest>| Ok::<_, Error>(found.is_none().then(|| Manifest::fence(at)));
            let manifest = table.update(&keys::manifest(&send), fence).await?;
            case.manifests.extend(manifest.map(|stored| (send, stored.value)));
        }
        Need::DailyCap(start) => {
            let Case { user, delivery, category, .. } = &*case;
            let take_place = |count: Option<&DailyCount>| {
                let count = count.filter(|count| count.incarnation == user.incarnation);
                let mut deliveries = count.map(|count| count.deliveries.clone()).unwrap_or_default();
                let has_room = category.daily_cap.is_none_or(|cap| deliveries.len() < cap as usize);
                let is_new = has_room && deliveries.insert(delivery.id.clone());
                let until = start + SignedDuration::from_hours(72);
                Ok::<_, Error>(is_new.then(|| DailyCount { incarnation: user.incarnation.clone(), deliveries, until }))
            };
            let key = keys::daily_count(&case.job.user, user.zone().local(start).date(), &category.name);
            let count = table.update(&key, take_place).await?;
            case.under_cap = Some(count.map(|count| count.value.deliveries).unwrap_or_default());
        }
        Need::Trial(device) => {
            let Some(sent) = case.sent_to(&device) else { return Ok(false) };
            let document = app.change_device(&sent, |device| device.take_trial(&sent.delivery, at)).await?;
            // The write has changed the document. If that is the only change, the case can go on with the new one.
            let Some(mut document) = document else { return Ok(false) };
            document.value.reminders.retain(|name, _| case.user.reminders.contains_key(name));
            let only_devices_differ = domain::User { devices: case.user.devices.clone(), ..document.value.clone() };
            if only_devices_differ != *case.user || document.value.devices == case.user.devices {
                return Ok(false);
            }
            case.user = Arc::new(document.value);
            case.read_set.iter_mut().filter(|(key, _)| *key == document.key).for_each(|read| {
                read.1 = Some(document.rev.clone());
            });
        }
    }
    Ok(true)
}

/// A release between reading the mode and parking has not found these in the index.
async fn resume_if_released(invocation: &Invocation<'_>, parked: Vec<&Case>) {
    if parked.is_empty() {
        return;
    }
    let settings = invocation.app.settings().await;
    for case in parked {
        let resume = case.resume(invocation.app.now());
        match &settings {
            Ok(settings) if settings.mode(&case.category.name) == Mode::Hold => {}
            Ok(_) => invocation.again(resume, Duration::ZERO),
            Err(error) => invocation.fault(resume, error),
        }
    }
}
