//! From entries to pushes: batched reads, a decision for each occurrence, and storing those that are not sent.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::{join, join_all};
use jiff::Timestamp;
use tasan_calendar::LocalTime;
use tasan_expo::Message;
use tasan_platform::{
    Result,
    table::{Item, Key, Query, Rev, Row, Stored},
};

use super::{
    compose::{compose, template_for},
    decide::{Facts, Step, answered, decide},
    run::Run,
};
use crate::{
    domain::{Category, Claim, Delivery, DeliveryId, Settings, Status, Template, User},
    retire::Sent,
    store::keys,
    work::{Entry, Target},
};

/// One occurrence in hand. It is large and changes hands often, so it travels boxed.
pub(super) struct Case {
    /// Leads back to this occurrence alone.
    pub entry: Entry,
    pub user: Arc<User>,
    pub category: Category,
    pub stored: Option<Stored<Delivery>>,
    pub delivery: Delivery,
}

pub(super) struct Recipient {
    pub sent: Sent,
    pub trial: bool,
    pub message: Message,
}

pub(super) struct Push {
    pub case: Box<Case>,
    pub recipients: Vec<Recipient>,
    /// Not before this.
    pub at: Timestamp,
    /// The items that the decision rests on, as they were at `read_at`.
    pub grounds: Vec<(Key, Option<Rev>)>,
    pub read_at: Timestamp,
}

impl Push {
    pub fn entry(&self) -> Entry {
        self.case.entry.clone()
    }
}

#[derive(Default)]
struct Rows(BTreeMap<Key, Row>);

impl Rows {
    fn open<T: Item>(&self, key: &Key) -> Result<Option<Stored<T>>> {
        self.0.get(key).map(Row::open).transpose()
    }

    fn value<T: Item>(&self, key: &Key) -> Result<Option<T>> {
        Ok(self.open(key)?.map(|stored| stored.value))
    }
}

/// An occurrence that an entry leads to, before its delivery has been read.
struct Lead {
    entry: Entry,
    id: DeliveryId,
    user: Arc<User>,
}

impl Run<'_> {
    pub async fn prepare(&self, mut entries: Vec<Entry>) -> Vec<Push> {
        let prepared = match self.hand_over(&mut entries).await {
            Ok(()) if entries.is_empty() => Ok(Vec::new()),
            Ok(()) => self.try_prepare(&entries).await,
            Err(error) => Err(error),
        };
        prepared.unwrap_or_else(|error| {
            entries.into_iter().for_each(|entry| self.fault(entry, &error));
            Vec::new()
        })
    }

    async fn try_prepare(&self, entries: &[Entry]) -> Result<Vec<Push>> {
        let table = self.app.table();
        let read_at = self.app.now();
        let documents: Vec<_> = entries.iter().map(|entry| keys::user(&entry.user)).collect();
        let mut rows = Rows(table.rows(documents.into_iter().chain([keys::settings(), keys::outage()])).await?);
        let settings: Settings = rows.value(&keys::settings())?.unwrap_or_default();

        let mut leads = BTreeMap::new();
        for (entry, found) in entries.iter().zip(join_all(entries.iter().map(|entry| self.follow(entry, &rows))).await)
        {
            match found {
                Ok(found) => found.into_iter().for_each(|lead| keep_best(&mut leads, lead)),
                Err(error) => self.fault(entry.clone(), &error),
            }
        }
        let needed: Vec<_> = leads.values().filter_map(|lead| delivery_to_read(lead, &settings)).collect();
        rows.0.extend(table.rows(needed).await?);
        let cases: Vec<_> = leads.into_values().filter_map(|lead| self.open_case(lead, &rows, &settings)).collect();
        let needed: Vec<_> = cases.iter().flat_map(|case| [origin_key(case), template_key(case)]).flatten().collect();
        rows.0.extend(table.rows(needed).await?);

        let (mut pushes, mut unsent) = (Vec::new(), Vec::new());
        for mut case in cases {
            match self.judge(&mut case, &rows, &settings) {
                Ok(Verdict::Send(recipients)) => {
                    let grounds = [keys::settings(), keys::user(&case.entry.user)].into_iter().chain(origin_key(&case));
                    let grounds =
                        grounds.map(|key| (key.clone(), rows.0.get(&key).map(|row| row.rev.clone()))).collect();
                    pushes.push(Push { at: case.delivery.start(), case, recipients, grounds, read_at });
                }
                Ok(Verdict::Settle(wait)) => unsent.push(self.settle(case, wait)),
                Ok(Verdict::NotDue) => {}
                Err(error) => self.fault(case.entry, &error),
            }
        }
        let outage = rows.0.get(&keys::outage()).and_then(Row::open_or_skip);
        let going_on = async {
            match outage {
                Some(outage) => self.ride_out(outage, pushes).await,
                None => pushes,
            }
        };
        let (pushes, _) = join(going_on, join_all(unsent)).await;
        self.flush().await;
        Ok(pushes)
    }

    async fn follow(&self, entry: &Entry, rows: &Rows) -> Result<Vec<Lead>> {
        let user = rows.value::<User>(&keys::user(&entry.user))?.map(Box::new);
        let mut found = Vec::new();
        match &entry.target {
            Target::Delivery(id) => found.push((id.clone(), entry.due)),
            Target::Clock { zone, local } => {
                let due = user.iter().flat_map(|user| user.due(zone, *local, entry.due));
                found.extend(due.map(|(reminder, at)| (DeliveryId::of_occurrence(*local, reminder), at)));
                if found.is_empty() || user.as_ref().is_some_and(|user| user.zone() != zone) {
                    let time = LocalTime::of(*local);
                    Box::pin(self.app.remove_hint_if_unused(&entry.user, user.as_deref(), zone, time)).await?;
                }
                // An attempt that broke off may have left a claim, or a repeat unqueued, that the hint no longer leads to.
                if entry.faults > 0 {
                    let prefix = format!("{}{}.r.", keys::DELIVERY_PREFIX, DeliveryId::stamp_text(*local));
                    let query = Query::partition(keys::partition_of(&entry.user), usize::MAX).prefixed(&prefix);
                    let started = self.app.table().query(&query, None).await?.rows;
                    let started = started.iter().filter_map(|row| Some(row.open_or_skip::<Delivery>()?.value));
                    found.extend(started.map(|delivery| (delivery.id, entry.due)));
                }
            }
        }
        let Some(mut user) = user else { return Ok(Vec::new()) };
        // Hundreds of documents wait for their requests, and each may be large. A snooze's id names no reminder.
        if let Some(needed) = found.iter().map(|(id, _)| id.reminder()).collect::<Option<Vec<_>>>() {
            user.reminders.retain(|name, _| needed.contains(name));
        }
        let user = Arc::<User>::from(user);
        let lead = |(id, due): (DeliveryId, Timestamp)| Lead {
            entry: Entry { due, target: Target::Delivery(id.clone()), ..entry.clone() },
            id,
            user: user.clone(),
        };
        Ok(found.into_iter().map(lead).collect())
    }

    fn open_case(&self, Lead { entry, id, user }: Lead, rows: &Rows, settings: &Settings) -> Option<Box<Case>> {
        let entry = Entry { fresh: false, ..entry };
        let stored = rows.open::<Delivery>(&keys::delivery(&entry.user, &id));
        let stored = stored.inspect_err(|error| self.fault(entry.clone(), error)).ok()?;
        let reminder = id.reminder().and_then(|name| user.reminders.get(&name));
        let falls_now = reminder.is_some_and(|reminder| reminder.zone(user.zone()).instant(id.stamp()) == entry.due);
        // What an erasure has yet to purge belongs to someone else, and is written over.
        let own = stored.as_ref().filter(|stored| stored.value.life == user.life);
        let mut delivery = match own.filter(|stored| !(falls_now && stored.value.is_due_again(entry.due))) {
            Some(stored) => stored.value.clone(),
            None if entry.relay.is_some() => return None,
            None => {
                let reminder = reminder.filter(|reminder| reminder.covers(id.stamp(), entry.due))?;
                let last_repeat = reminder.spec.repeat.map_or(0, |repeat| repeat.times);
                let is_wanted = id.repeat_number() <= last_repeat;
                is_wanted.then(|| Delivery::new(&user, id, reminder.spec.category.clone(), entry.due))?
            }
        };
        let current = delivery.reminder.as_ref().and_then(|name| user.reminders.get(name));
        // What is still to be sent carries the reminder's present text, so it follows its present category too.
        let category = current.filter(|_| delivery.is_open()).map_or(&delivery.category, |it| &it.spec.category);
        let category = settings.category(category);
        let is_live = |claim: &Claim| claim.until > self.app.now() && entry.unused_claim.as_ref() != Some(&claim.owner);
        if delivery.status == Status::Pending && !delivery.claim.as_ref().is_some_and(is_live) {
            delivery.category = category.name.clone();
        }
        Some(Box::new(Case { category, entry, user, stored, delivery }))
    }

    fn judge(&self, case: &mut Case, rows: &Rows, settings: &Settings) -> Result<Verdict> {
        let origin = origin_key(case).map(|key| rows.value::<Delivery>(&key)).transpose()?.flatten();
        let origin = origin.filter(|origin| origin.life == case.user.life);
        let is_orphan = case.delivery.origin.is_some() && origin.is_none();
        let is_new = case.stored.as_ref().is_none_or(|stored| stored.value.life != case.user.life);
        if is_new && (is_orphan || answered(&case.delivery, origin.as_ref()).is_some()) {
            return Ok(Verdict::NotDue);
        }
        let template = template_key(case).and_then(|key| rows.0.get(&key)?.open_or_skip::<Template>());
        let Case { entry, user, category, delivery, .. } = case;
        let facts = Facts {
            user,
            category,
            mode: settings.mode(&category.name),
            origin: origin.as_ref(),
            unused_claim: entry.unused_claim.as_deref(),
            at: entry.due.max(self.app.now()),
        };
        let (content, devices) = match decide(delivery, &facts) {
            Step::Settle(wait) => return Ok(Verdict::Settle(wait)),
            Step::Send(content, devices) => (content, devices),
        };
        let recipients = devices.into_iter().map(|id| {
            let device = &user.devices[&id];
            let message = compose(user, device, delivery, category, &content, template.as_ref().map(|it| &it.value))?;
            let registration = device.registration.clone();
            let sent = Sent { user: entry.user.clone(), delivery: delivery.id.clone(), device: id, registration };
            Ok(Recipient { sent, trial: !device.is_active(), message })
        });
        Ok(match recipients.collect() {
            Ok(recipients) => Verdict::Send(recipients),
            Err(reason) => {
                delivery.close(Status::Failed, reason);
                Verdict::Settle(Duration::ZERO)
            }
        })
    }
}

enum Verdict {
    Send(Vec<Recipient>),
    Settle(Duration),
    /// A repeat of something that has been answered or erased.
    NotDue,
}

/// Of two entries for one occurrence, keeps the one that can do more, with what either knows.
fn keep_best(leads: &mut BTreeMap<Key, Lead>, mut lead: Lead) {
    let key = keys::delivery(&lead.entry.user, &lead.id);
    if let Some(mut other) = leads.remove(&key) {
        let rank = |Lead { entry, .. }: &Lead| {
            (entry.relay.is_none(), entry.relay, entry.unused_claim.is_some(), !entry.fresh)
        };
        if rank(&other) >= rank(&lead) {
            std::mem::swap(&mut lead, &mut other);
        }
        lead.entry.fresh &= other.entry.fresh;
        lead.entry.unused_claim = lead.entry.unused_claim.or(other.entry.unused_claim);
    }
    leads.insert(key, lead);
}

/// A fresh occurrence is taken to have no delivery, and the claim's condition finds out if it has. Under a daily cap
/// it is read all the same, so that one that is already done uses none of the cap.
fn delivery_to_read(lead: &Lead, settings: &Settings) -> Option<Key> {
    let reminder = lead.id.reminder().and_then(|name| lead.user.reminders.get(&name));
    let uncapped = reminder.is_some_and(|reminder| settings.category(&reminder.spec.category).daily_cap.is_none());
    (!(lead.entry.fresh && uncapped)).then(|| keys::delivery(&lead.entry.user, &lead.id))
}

fn origin_key(case: &Case) -> Option<Key> {
    case.delivery.origin.as_ref().map(|origin| keys::delivery(&case.entry.user, origin))
}

fn template_key(case: &Case) -> Option<Key> {
    let named = match &case.delivery.reminder {
        Some(id) => case.user.reminders.get(id)?.spec.template.as_ref(),
        None => case.delivery.content.as_ref()?.template.as_ref(),
    };
    template_for(&case.user, named).map(|name| keys::template(&name))
}
