//! Step 1: reads what some jobs need, in at most three batches, and writes no delivery.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use futures::future::try_join_all;
use jiff::Timestamp;
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{
    Result,
    table::{Item, Key, Row, Stored},
};

use super::{case::Case, invocation::Invocation};
use crate::{
    domain::{
        Broadcast, BroadcastState, Category, Delivery, DeliveryId, Device, Job, Lane, Name,
        OCCURRENCES_AT_OWN_PRIORITY, Provider, Settings, Task, Template, User, UserKey, related_to, template_for,
    },
    queue::Queued,
    schedule::needs_entry,
    store::{keys, queries},
};

/// One job can lead to 200 deliveries. Past this many, the rest of the jobs wait for the next load.
const ENOUGH_DELIVERIES: usize = 200;

#[derive(Default)]
pub(super) struct Loaded {
    #[expect(clippy::vec_box, reason = "a case is large, and stays boxed through the later steps")]
    pub cases: Vec<Box<Case>>,
    /// Occurrences that belong in a less important queue, and what follows from any, whatever becomes of it.
    pub to_queue: Vec<Queued>,
    /// Schedule entries that brought a job, and that no reminder uses any more.
    pub unused_entries: Vec<(UserKey, Zone, LocalTime)>,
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

/// A job for one delivery, before that has been read.
struct Found {
    job: Job,
    id: DeliveryId,
    user: Arc<User>,
    must_read: bool,
}

struct Loader<'a> {
    invocation: &'a Invocation<'a>,
    read_at: Timestamp,
    rows: Rows,
    settings: Settings,
    categories: BTreeMap<Name, Arc<Category>>,
    templates: BTreeMap<Key, Option<Arc<Template>>>,
    broadcasts: BTreeMap<Key, Arc<Broadcast>>,
    loaded: Loaded,
}

/// Jobs that there is no room for go back to the front of `rest`.
pub(super) async fn load(invocation: &Invocation<'_>, mut jobs: Vec<Job>, rest: &mut VecDeque<Job>) -> Loaded {
    try_load(invocation, &mut jobs, rest).await.unwrap_or_else(|error| {
        jobs.into_iter().for_each(|job| invocation.fault(job, &error));
        Loaded::default()
    })
}

async fn try_load(invocation: &Invocation<'_>, jobs: &mut Vec<Job>, rest: &mut VecDeque<Job>) -> Result<Loaded> {
    let table = invocation.app.table();
    let read_at = invocation.app.now();
    let shared = Provider::ALL.map(keys::outage).into_iter().chain([keys::settings()]);
    let broadcasts = jobs.iter().filter_map(Job::delivery).filter(|id| id.is_broadcast()).map(keys::broadcast);
    let shared = shared.chain(broadcasts);
    let documents: Vec<_> = jobs.iter().map(|job| keys::user(&job.user)).chain(shared).collect();
    let rows = Rows(table.rows(documents).await?);
    let outage = |provider| Some((provider, rows.0.get(&keys::outage(provider))?.open_or_skip()?));
    invocation.notes().outages = Provider::ALL.into_iter().filter_map(outage).collect();
    let settings = rows.value(&keys::settings())?.unwrap_or_default();
    let (categories, templates, broadcasts, loaded) = Default::default();
    let mut loader = Loader { invocation, read_at, rows, settings, categories, templates, broadcasts, loaded };
    loader.open_broadcasts()?;

    let found = loader.find_deliveries(jobs, rest).await?;
    let deliveries = found.iter().filter(|it| it.must_read).map(|it| keys::delivery(&it.job.user, &it.id));
    loader.rows.0.extend(table.rows(Vec::from_iter(deliveries)).await?);
    let mut cases: Vec<_> = found.into_iter().filter_map(|found| loader.open_case(found)).collect();
    loader.add_broadcasts(&mut cases).await?;

    let others: Vec<_> = cases.iter().flat_map(|case| other_items(case)).collect();
    loader.rows.0.extend(table.rows(others).await?);
    for mut case in cases {
        match loader.complete(&mut case) {
            Ok(()) => loader.loaded.cases.push(case),
            Err(error) => invocation.fault(case.job, &error),
        }
    }
    Ok(loader.loaded)
}

impl Loader<'_> {
    fn open_broadcasts(&mut self) -> Result<()> {
        for (key, row) in self.rows.0.iter().filter(|(key, _)| key.pk == keys::BROADCASTS) {
            self.broadcasts.insert(key.clone(), Arc::new(row.open()?.value));
        }
        Ok(())
    }

    /// Only the snooze of a broadcast takes another read, since its id does not say what it is.
    async fn add_broadcasts(&mut self, cases: &mut [Box<Case>]) -> Result<()> {
        let key_of = |case: &Case| Some(case.delivery.dose()).filter(|id| id.is_broadcast()).map(keys::broadcast);
        let unread: Vec<_> =
            cases.iter().filter_map(|it| key_of(it)).filter(|it| !self.broadcasts.contains_key(it)).collect();
        if !unread.is_empty() {
            self.rows.0.extend(self.invocation.app.table().rows(unread).await?);
            self.open_broadcasts()?;
        }
        for case in cases {
            if let Some(key) = key_of(case) {
                case.broadcast = self.broadcasts.get(&key).cloned();
                case.read_set.push((key, None));
            }
        }
        Ok(())
    }

    /// The first state of a delivery that is not stored, if it is still wanted.
    fn new_delivery(&self, user: &User, id: &DeliveryId, due: Timestamp) -> Option<Delivery> {
        if !id.is_broadcast() {
            return user.new_delivery(id, due);
        }
        let broadcast = self.broadcasts.get(&keys::broadcast(id)).filter(|it| it.state != BroadcastState::Cancelled)?;
        Some(Delivery::new(user, id.clone(), broadcast.category.clone(), due))
    }

    /// One for each delivery, however many jobs lead to it.
    async fn find_deliveries(&mut self, jobs: &mut Vec<Job>, rest: &mut VecDeque<Job>) -> Result<Vec<Found>> {
        let started = try_join_all(jobs.iter().map(|job| started_by(self.invocation, job))).await?;
        let mut by_user = BTreeMap::<_, Vec<_>>::new();
        for (job, started) in jobs.drain(..).zip(started) {
            by_user.entry(job.user.clone()).or_default().push((job, started));
        }
        let (mut found, mut left_over) = (Vec::new(), Vec::new());
        for (key, own_jobs) in by_user {
            let (user, is_newer) = match self.rows.open::<User>(&keys::user(&key)) {
                Ok(stored) => stored.map(|it| (it.value, it.rev.has_unknown_parts())).unzip(),
                Err(error) => {
                    own_jobs.into_iter().for_each(|(job, _)| self.invocation.fault(job, &error));
                    continue;
                }
            };
            let mut own = BTreeMap::<DeliveryId, (Job, bool)>::new();
            for (job, started) in own_jobs {
                if found.len() + own.len() >= ENOUGH_DELIVERIES {
                    left_over.push(job);
                    continue;
                }
                for (id, single, must_read) in self.follow(&job, user.as_ref(), started) {
                    // A job that can create the delivery goes before one that can only resume it.
                    let kept = own.entry(id).or_insert((single.clone(), must_read));
                    *kept = (if single.task < kept.0.task { single } else { kept.0.clone() }, kept.1 || must_read);
                }
                jobs.push(job);
            }
            if is_newer == Some(true) {
                // A reminder that only a later release can read needs its entry when that release is back.
                self.loaded.unused_entries.retain(|(user, ..)| *user != key);
            }
            let Some(mut user) = user else { continue };
            // Hundreds of documents wait for their requests, and each may be large. A snooze's id names no reminder.
            if let Some(needed) =
                own.keys().filter(|id| !id.is_broadcast()).map(DeliveryId::reminder).collect::<Option<BTreeSet<_>>>()
            {
                user.reminders.retain(|name, _| needed.contains(name));
            }
            let user = Arc::new(user);
            found.extend(own.into_iter().map(|(id, (job, must_read))| Found {
                job,
                id,
                user: user.clone(),
                must_read,
            }));
        }
        left_over.sort_unstable();
        left_over.into_iter().rev().for_each(|job| rest.push_front(job));
        Ok(found)
    }

    /// The deliveries that a job leads to in this lane, each with a job of its own and whether it must be read.
    fn follow(&mut self, job: &Job, user: Option<&User>, started: Vec<DeliveryId>) -> Vec<(DeliveryId, Job, bool)> {
        // What is won before the claim must not be spent on a delivery that turns out to be done.
        let has_trials = user.is_some_and(|user| user.devices.values().any(Device::is_on_trial));
        let (zone, local) = match &job.task {
            Task::Intervals | Task::Escalate(_) => return Vec::new(),
            Task::Broadcast(id) => {
                let Some(broadcast) = self.broadcasts.get(&keys::broadcast(id)).cloned() else { return Vec::new() };
                let has_cap = self.category(&broadcast.category).daily_cap.is_some();
                return vec![(id.clone(), job.clone().again(), has_trials || has_cap)];
            }
            Task::Deliver(id) | Task::Resume(id) => return vec![(id.clone(), job.clone(), true)],
            Task::Minute { zone, local } | Task::MinuteAgain { zone, local } => (zone, *local),
        };
        let mut due = Vec::new();
        for (name, at) in user.iter().flat_map(|user| user.due(zone, local, job.due)) {
            let category = user.map(|user| self.category(&user.reminders[name].spec.category));
            due.extend(category.map(|category| (category, DeliveryId::of_occurrence(local, name), at)));
        }
        let time = LocalTime::of(local);
        let may_be_unused = due.is_empty() || user.is_some_and(|user| user.zone() != zone);
        if may_be_unused && user.is_none_or(|user| !needs_entry(user, zone, time, self.read_at)) {
            self.loaded.unused_entries.push((job.user.clone(), zone.clone(), time));
        }

        if *zone == Zone::utc() && user.is_some_and(|user| user.mends_chain_at(time)) {
            self.loaded.to_queue.push(Queued::new(Job::new(job.due, &job.user, Task::Intervals), Lane::High));
        }

        let must_read = has_trials || matches!(job.task, Task::MinuteAgain { .. });
        let mut found = Vec::new();
        due.sort_by_key(|(category, ..)| category.lane());
        for (category, id, at) in due {
            let single = Job::new(at, &job.user, Task::Deliver(id.clone()));
            let mut notes = self.invocation.notes();
            let volume = notes.volume.entry(job.user.clone()).or_default();
            *volume += 1;
            let lane = if *volume > OCCURRENCES_AT_OWN_PRIORITY { Lane::Low } else { category.lane() };
            if lane > self.invocation.lane {
                self.loaded.to_queue.push(Queued::new(single, lane));
            } else {
                found.push((id, single, must_read || category.daily_cap.is_some()));
            }
        }
        let resume = |id: DeliveryId| (id.clone(), Job::new(job.due, &job.user, Task::Resume(id)), true);
        found.extend(started.into_iter().map(resume));
        found
    }

    fn category(&mut self, name: &Name) -> Arc<Category> {
        self.categories.entry(name.clone()).or_insert_with(|| Arc::new(self.settings.category(name))).clone()
    }

    /// `None` if there is nothing to deliver.
    fn open_case(&mut self, Found { job, id, user, .. }: Found) -> Option<Box<Case>> {
        let stored = self.rows.open::<Delivery>(&keys::delivery(&job.user, &id));
        let stored = stored.inspect_err(|error| self.invocation.fault(job.clone(), error)).ok()?;
        let may_create = matches!(job.task, Task::Deliver(_));
        let gets_another_chance =
            |old: &Delivery| may_create && old.is_due_again(job.due) && user.instant_of(&id) == Some(job.due);
        let delivery = match stored.as_ref().map(|stored| &stored.value) {
            Some(old) if old.belongs_to(&user) && !gets_another_chance(old) => old.clone(),
            _ => self.new_delivery(&user, &id, job.due).filter(|_| may_create)?,
        };
        let category = self.category(user.category_of(&delivery));
        let escalate = user.reminder_of(&id).and_then(|(_, reminder)| reminder.spec.escalate.as_ref());
        if let Some(escalate) = escalate.filter(|_| may_create && delivery.origin.is_none()) {
            let job = Job::new(delivery.due_at + escalate.wait(), &job.user, Task::Escalate(id));
            self.loaded.to_queue.push(Queued::new(job, category.lane()));
        }
        let about = delivery.about.iter().flat_map(|about| {
            about.dose.iter().map(|id| keys::delivery(&about.user, id)).chain([keys::user(&about.user)])
        });
        let related = related_to(&delivery, &user, job.due.max(self.read_at));
        let read_set = [keys::settings(), keys::user(&job.user)].into_iter();
        let read_set = read_set.chain(related.iter().map(|id| keys::delivery(&job.user, id))).chain(about);
        Some(Box::new(Case {
            read_set: read_set.map(|key| (key, None)).collect(),
            read_at: self.read_at,
            mode: self.settings.mode(&category.name),
            sent_until: self.invocation.app.config.sent_until,
            related: Vec::new(),
            broadcast: None,
            template: None,
            manifests: BTreeMap::new(),
            under_cap: None,
            job,
            stored,
            delivery,
            user,
            category,
        }))
    }

    /// Fills in what [`other_items`] has brought.
    fn complete(&mut self, case: &mut Case) -> Result<()> {
        for key in related_keys(case) {
            case.related.extend(
                self.rows
                    .value::<Delivery>(&key)?
                    .filter(|other| other.user != case.user.id || other.belongs_to(&case.user)),
            );
        }
        if let Some(about) = &case.delivery.about {
            let patient = self.rows.value::<User>(&keys::user(&about.user))?;
            if patient.is_none_or(|patient| !about.is_still_wanted(&patient, &case.user.id, self.read_at)) {
                case.related.retain(|other| other.user == case.user.id);
            }
        }
        for send in case.delivery.sends() {
            case.manifests.extend(self.rows.value(&keys::manifest(&send))?.map(|manifest| (send, manifest)));
        }
        if let Some(key) = template_key(case) {
            let open = |key: &Key| Some(Arc::new(self.rows.0.get(key)?.open_or_skip::<Template>()?.value));
            case.template = self.templates.entry(key).or_insert_with_key(open).clone();
        }
        case.read_set.iter_mut().for_each(|(key, rev)| *rev = self.rows.0.get(key).map(|row| row.rev.clone()));
        Ok(())
    }
}

/// An attempt that broke off may have left a claim, or a repeat unqueued, that the minute no longer leads to.
async fn started_by(invocation: &Invocation<'_>, job: &Job) -> Result<Vec<DeliveryId>> {
    let Task::MinuteAgain { local, .. } = job.task else { return Ok(Vec::new()) };
    let page = invocation.app.table().query(&queries::occurrences_at(&job.user, local), None).await?;
    Ok(page.rows.iter().filter_map(|row| keys::delivery_id(&row.key)).collect())
}

/// The deliveries that speak for this one, the manifests of its claim, and its template.
fn other_items(case: &Case) -> Vec<Key> {
    let manifests = case.delivery.sends().into_iter().map(|send| keys::manifest(&send));
    let patient = case.delivery.about.as_ref().map(|about| keys::user(&about.user));
    related_keys(case).into_iter().chain(patient).chain(manifests).chain(template_key(case)).collect()
}

fn related_keys(case: &Case) -> Vec<Key> {
    case.read_set.iter().map(|(key, _)| key).filter(|key| keys::delivery_id(key).is_some()).cloned().collect()
}

fn template_key(case: &Case) -> Option<Key> {
    template_for(&case.delivery, &case.user, case.broadcast.as_deref()).map(|name| keys::template(&name))
}
