//! The Teams policy pipeline of tasan.
//!
//! A notification says only "look at this team again". The receiver puts it on a FIFO queue with the team as its
//! group; [`Teams::reconcile`] reads the team, lets the planner list what differs from the policy, and corrects that.
//!
//! [`policy`] and [`model`] are plain data, `checks` and [`planner`] decide without I/O, and [`store`] holds the queries.
//! Each imports only those before it.

pub mod api;
mod checks;
mod config;
mod events;
mod exceptions;
mod keyring;
pub mod message;
pub mod metric;
pub mod model;
mod notices;
mod paced;
pub mod planner;
pub mod policy;
mod queue;
mod receive;
mod reconcile;
pub mod resource;
pub mod store;
mod subscriptions;
mod sync;
mod timer;
mod undo;
pub mod validate;

use std::sync::Arc;

pub use checks::missing_permissions;
pub use config::Config;
pub use tasan_graph::{AppId, TeamId};
use tasan_graph::{Graph, Validator};
use tasan_platform::Platform;
pub use timer::RECURRING;

/// The Teams half. Its routes and handlers are the four functions' whole work.
#[derive(Clone)]
pub struct Teams {
    platform: Platform,
    config: Arc<Config>,
    graph: Arc<Graph>,
    validator: Arc<Validator>,
    decryption_keys: Arc<keyring::Cache>,
    pacers: Arc<paced::Pacers>,
    store: store::Store,
}

impl Teams {
    pub fn new(platform: Platform, config: Config) -> Self {
        let graph =
            Graph::new(&config.graph_url, &config.login_url, platform.transport.clone(), platform.clock.clone());
        let (transport, clock) = (platform.transport.clone(), platform.clock.clone());
        let validator = Validator::new(&config.login_url, &config.tenant_id, &config.client_id, transport, clock);
        Self {
            graph: Arc::new(graph),
            validator: Arc::new(validator),
            decryption_keys: Arc::default(),
            pacers: Arc::new(paced::Pacers::new(&platform, config.graph_rate)),
            store: store::Store::new(&platform),
            config: Arc::new(config),
            platform,
        }
    }

    pub fn watched_by(self, watcher: Option<tasan_events::Watcher>) -> Self {
        Self { store: self.store.watched_by(watcher), ..self }
    }

    fn now(&self) -> jiff::Timestamp {
        self.platform.clock.now()
    }
}
