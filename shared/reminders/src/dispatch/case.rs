//! One delivery in hand, with everything that was read to decide on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use tasan_platform::table::{Key, Rev, Stored};

use crate::{
    domain::{
        Broadcast, Category, Delivery, DeliveryId, DeviceId, Facts, Job, Known, Manifest, Mode, SendId, Task, Template,
        User,
    },
    tokens::Sent,
};

/// It is large and changes hands often, so it travels boxed.
#[derive(Clone)]
pub(super) struct Case {
    /// Leads back to this delivery alone.
    pub job: Job,
    pub stored: Option<Stored<Delivery>>,
    pub delivery: Delivery,
    /// With only the reminders that are needed.
    pub user: Arc<User>,
    pub category: Arc<Category>,
    pub mode: Mode,
    pub sent_until: Option<Timestamp>,
    pub related: Vec<Delivery>,
    pub broadcast: Option<Arc<Broadcast>>,
    pub template: Option<Arc<Template>>,
    pub manifests: BTreeMap<SendId, Manifest>,
    pub under_cap: Option<BTreeSet<DeliveryId>>,
    /// The other items that the decision rests on, as they were at `read_at`.
    pub read_set: Vec<(Key, Option<Rev>)>,
    pub read_at: Timestamp,
}

impl Case {
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            user: &self.user,
            category: &self.category,
            mode: self.mode,
            related: &self.related,
            sent_until: self.sent_until,
            broadcast: self.broadcast.as_deref(),
        }
    }

    pub fn known(&self) -> Known<'_> {
        Known {
            is_stored: self.stored.as_ref().is_some_and(|stored| stored.value.belongs_to(&self.user)),
            template: self.template.as_deref(),
            manifests: &self.manifests,
            under_cap: self.under_cap.as_ref(),
        }
    }

    /// The job that goes on with the delivery once it is stored.
    pub fn resume(&self, at: Timestamp) -> Job {
        Job::new(at, &self.job.user, Task::Resume(self.delivery.id.clone()))
    }

    /// `None` if the user has no such device any more.
    pub fn sent_to(&self, device: &DeviceId) -> Option<Sent> {
        Some(Sent {
            user: self.job.user.clone(),
            delivery: self.delivery.id.clone(),
            device: device.clone(),
            registration: self.user.devices.get(device)?.registration.clone(),
        })
    }
}
