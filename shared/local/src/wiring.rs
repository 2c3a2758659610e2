//! Which handler each function runs: the local twin of the binaries under `functions/`.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::BoxFuture;
use tasan_events::{Events, Reach};
use tasan_platform::{Platform, Queue, Recurring};
use tasan_reminders::Reminders;
use tasan_teams::Teams;
use utoipa_axum::router::OpenApiRouter;

use crate::{Function, Halves, Options, queues, timers};

pub(crate) const FAKE_GRAPH: &str = "graph.invalid";

pub(crate) struct Wiring {
    pub routes: BTreeMap<Function, OpenApiRouter>,
    pub queues: BTreeMap<Queue, queues::Handler>,
    pub schedules: BTreeMap<Function, (timers::Handler, &'static [Recurring])>,
    pub reminders: Reminders,
}

impl Wiring {
    pub fn new(options: &Options, platform: impl Fn(Function) -> Platform) -> Self {
        let reminders = |function| {
            Reminders::new(platform(function), reminders_config(options)).watched_by(options.on_event.clone())
        };
        let teams =
            |function| Teams::new(platform(function), teams_config(options)).watched_by(options.on_event.clone());
        let events = |function| Events::new(platform(function), Reach::HttpsAndLoopback);
        let mut teams_api = teams(Function::TeamsApi).api_routes();
        if options.halves == Halves::Teams {
            teams_api = teams_api.merge(events(Function::TeamsApi).routes());
        }

        let routes = [
            (Function::Register, reminders(Function::Register).register_routes()),
            (Function::Api, reminders(Function::Api).api_routes().merge(events(Function::Api).routes())),
            (Function::TeamsReceive, teams(Function::TeamsReceive).receive_routes()),
            (Function::TeamsApi, teams_api),
        ];
        let dispatch = handler(reminders(Function::Dispatch), |half, batch| Box::pin(half.dispatch(batch)));
        let receipts = handler(reminders(Function::Receipts), |half, batch| Box::pin(half.check_receipts(batch)));
        let reconcile = handler(teams(Function::TeamsReconcile), |half, batch| Box::pin(half.reconcile(batch)));
        let send_events = handler(events(Function::Events), |events, batch| Box::pin(events.send(batch)));
        let queues = [
            (Queue::Urgent, dispatch.clone()),
            (Queue::High, dispatch.clone()),
            (Queue::Normal, dispatch.clone()),
            (Queue::Low, dispatch),
            (Queue::Receipts, receipts),
            (Queue::Teams, reconcile.clone()),
            (Queue::TeamsWake, reconcile),
            (Queue::Events, send_events.clone()),
            (Queue::EventsSlow, send_events),
        ];
        let schedule = handler(reminders(Function::Schedule), |half, input| Box::pin(half.on_timer(input)));
        let sync = handler(teams(Function::TeamsSync), |half, input| Box::pin(half.on_timer(input)));
        let schedules = [
            (Function::Schedule, (schedule, &tasan_reminders::RECURRING[..])),
            (Function::TeamsSync, (sync, &tasan_teams::RECURRING[..])),
        ];
        Self {
            routes: routes.into(),
            queues: queues.into(),
            schedules: schedules.into(),
            reminders: reminders(Function::Api),
        }
    }
}

fn handler<H: Send + Sync + 'static, E: Send + 'static, R: 'static>(
    half: H,
    method: for<'a> fn(&'a H, E) -> BoxFuture<'a, R>,
) -> Arc<dyn Fn(E) -> BoxFuture<'static, R> + Send + Sync> {
    let half = Arc::new(half);
    Arc::new(move |event| {
        let half = half.clone();
        Box::pin(async move { method(&half, event).await })
    })
}

pub(crate) fn or_fake(url: &Option<String>, host: &str) -> String {
    url.clone().unwrap_or_else(|| format!("https://{host}"))
}

fn reminders_config(options: &Options) -> tasan_reminders::Config {
    tasan_reminders::Config {
        urls: options.push_urls(),
        expo_rate: options.expo_rate,
        apns_rate: options.apns_rate,
        fcm_rate: options.fcm_rate,
        receipt_delay: options.receipt_delay,
        sent_until: options.sent_until,
        jobs_per_slice: options.jobs_per_slice,
    }
}

fn teams_config(options: &Options) -> tasan_teams::Config {
    tasan_teams::Config {
        graph_url: or_fake(&options.graph_url, FAKE_GRAPH),
        login_url: or_fake(&options.login_url, FAKE_GRAPH),
        tenant_id: options.tenant_id.clone(),
        client_id: options.client_id.clone(),
        graph_rate: options.graph_rate,
        public_url: Some(options.public_url.clone()),
    }
}
