//! Holds what the providers were handed and what the API shows against the timeline. It calls no production logic.

mod causes;
mod delays;
mod devices;
mod doses;
mod pushes;
mod records;
mod secrecy;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::{
    model::{Life, Person, Timeline},
    trail::{Trail, Written},
    troubles::Arrival,
    witness::Handover,
    world::World,
};
use crate::frame::{self, Verdict};

/// The second of promises R1 and R4.
const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// A delivery as the API shows it.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub id: String,
    pub category: String,
    pub due_at: Timestamp,
    pub deferred_to: Option<Timestamp>,
    pub sent_at: Option<Timestamp>,
    pub status: String,
    pub reason: Option<String>,
    pub response: Option<String>,
    pub devices: Vec<DeviceRecord>,
}

impl Record {
    fn start(&self) -> Timestamp {
        self.deferred_to.unwrap_or(self.due_at)
    }
}

#[derive(Debug, Deserialize)]
pub struct DeviceRecord {
    pub id: String,
    pub status: String,
    pub reason: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Device {
    id: String,
    reason: Option<String>,
}

struct Evidence<'a> {
    timeline: &'a Timeline,
    handovers: &'a [Handover],
    arrivals: Vec<Arrival>,
    trail: &'a Trail,
    failed_logins: &'a [(Timestamp, &'static str)],
    hindrances: Vec<(Timestamp, Timestamp)>,
    /// Of the users who are still there.
    records: BTreeMap<(Life, String), Record>,
    devices: BTreeMap<Life, Vec<Device>>,
    skew: SignedDuration,
    /// When the faults stopped, if there were any.
    healed: Option<Timestamp>,
    end: Timestamp,
}

impl Evidence<'_> {
    fn people(&self) -> impl Iterator<Item = (Life, &Person)> {
        self.timeline.latest().people.iter().map(|(life, person)| (*life, person))
    }

    fn handovers_of<'a>(&'a self, life: Life, id: &'a str) -> impl Iterator<Item = &'a Handover> + Clone {
        self.handovers.iter().filter(move |handover| handover.life == life && handover.delivery == id)
    }

    /// The user as they may have been in the second before this handover, or `None` once erased.
    fn senders_view(&self, handover: &Handover) -> impl Iterator<Item = (&'static str, &Person)> + Clone {
        let (life, spans) = (handover.life, self.timeline.during(handover.at - SECOND, handover.at));
        spans.filter_map(move |span| Some((span.state.mode, span.state.people.get(&life)?)))
    }

    fn writes_of<'a>(&'a self, life: Life, id: &'a str) -> impl Iterator<Item = &'a Written> + Clone {
        let (span, person) = self.timeline.of(life).next().unwrap();
        self.trail.writes.iter().filter(move |it| it.user == person.user && it.id == id && it.at >= span.from)
    }

    /// Whether the user has ever been so.
    fn ever(&self, life: Life, is_so: impl Fn(&Person) -> bool) -> bool {
        self.timeline.of(life).any(|(_, person)| is_so(person))
    }

    /// The devices that may have held its token.
    fn devices_of(&self, handover: &Handover) -> Vec<&str> {
        let phones = self.senders_view(handover).flat_map(|(_, person)| &person.phones);
        phones.filter(|(_, phone)| phone.token == handover.token).map(|(device, _)| device.as_str()).collect()
    }
}

/// Call it once everything has had time to settle. Without `healed`, nothing has failed, and timing is judged too.
pub async fn judge(world: &World, healed: Option<Timestamp>) -> Verdict {
    let (mut records, mut devices) = (BTreeMap::new(), BTreeMap::new());
    let lives: Vec<_> = world.timeline.borrow().latest().people.keys().copied().collect();
    for life in lives {
        let shown: Vec<Record> = serde_json::from_value(world.list(life, "deliveries").await.into()).unwrap();
        records.extend(shown.into_iter().map(|record| ((life, record.id.clone()), record)));
        devices.insert(life, serde_json::from_value(world.list(life, "devices").await.into()).unwrap());
    }
    let items = frame::all_items(&world.app).await;
    let (timeline, watch) = (world.timeline.borrow(), world.witness.watch());
    let evidence = Evidence {
        timeline: &timeline,
        handovers: &watch.handovers,
        arrivals: world.witness.fakes.arrivals(),
        trail: &watch.trail,
        failed_logins: &watch.failed_logins,
        hindrances: frame::hindrances(),
        records,
        devices,
        skew: world.skew,
        healed,
        end: world.app.now(),
    };
    pushes::judge(&evidence)?;
    doses::judge(&evidence)?;
    records::judge(&evidence)?;
    causes::judge(&evidence)?;
    devices::judge(&evidence)?;
    secrecy::judge(world, &timeline, &items)?;
    frame::require!(world.app.queues.dead_letters().is_empty(), "R3: there are dead letters");
    Ok(())
}
