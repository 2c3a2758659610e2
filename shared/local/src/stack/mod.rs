mod services;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use anyhow::Context;
use axum::{Json, Router, routing::get};
use secrecy::SecretString;
use serde_json::json;
use tasan_fake_expo::FakeExpo;
use tasan_fake_graph::FakeGraph;
use tasan_fake_push::FakePush;
use tasan_platform::{
    Clock, InProcess, Metrics, Platform, Queue, Recurring, Secret, Secrets, Table, Transport, auth::Authenticator,
};
use tasan_reminders::Reminders;
use tokio::task::JoinSet;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::{
    Broker, Call, Death, Function, Hook, Mapping, Options, Outside, Timetable, Usage,
    access::{Access, AccessLog, WatchedVault},
    data_dir::{DataDir, Generated},
    dynamo::Dynamo,
    gateway,
    invocation::Invoker,
    lock,
    providers::Providers,
    queues,
    timers::Target,
    topology::TABLE,
    wire,
    wiring::{FAKE_GRAPH, Wiring},
};

/// A running tasan. Dropping it stops everything.
///
/// As on AWS, each function has its own caches and shares only the table and the queues.
pub struct Stack {
    /// For looking into the table. Calls made through it pass no hook.
    pub platform: Platform,
    pub reminders: Reminders,
    pub expo: FakeExpo,
    pub apns: FakePush,
    pub fcm: FakePush,
    pub graph: FakeGraph,
    /// The routes of all HTTP functions, and `/openapi.json`.
    pub router: Router,
    pub queues: Arc<Broker>,
    pub timers: Arc<Timetable>,
    pub usage: Arc<Usage>,
    pub api_key: String,
    /// Has only the scope `read`.
    pub read_key: String,
    pub client_state: String,

    outside: Arc<Outside>,
    documents: BTreeMap<Function, OpenApi>,
    consumers: BTreeMap<Queue, queues::Handler>,
    schedules: BTreeMap<Function, (Target, &'static [Recurring])>,
    invoker: Arc<Invoker>,
    metrics: Arc<Mutex<Vec<String>>>,
    triggers: Mutex<BTreeMap<Function, JoinSet<()>>>,
    _notifications: (JoinSet<()>, Arc<InProcess>),
    _data: Option<DataDir>,
}

impl Stack {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let stack = Self::open(options).await?;
        stack.resume(&Function::ALL);
        Ok(stack)
    }

    /// A stack whose queues and timers wait for [`Stack::resume`], so that the fakes can be set up first.
    pub async fn open(options: Options) -> anyhow::Result<Self> {
        let data = options.data.as_deref().map(DataDir::open).transpose()?;
        let generated = data.as_ref().map_or_else(|| Ok(Generated::fresh()), DataDir::secrets)?;
        let usage = Arc::new(Usage::default());
        let invoker = Arc::new(Invoker::new(usage.clone(), options.record, options.functions_at_once));
        let (providers, graph) = (Providers::new(&options), fake_graph(&options));
        let outside = Arc::new(open_outside(&options, data.as_ref(), &usage, &providers, &graph).await?);
        let metrics = Arc::default();
        let platform = platforms(&options, &outside, &generated, &providers, &metrics);
        let mut wiring = Wiring::new(&options, |function| platform(options.skew.get(&function).copied()));

        wiring.routes.retain(|&function, _| options.halves.has(function));
        wiring.queues.retain(|&queue, _| options.halves.has(Mapping::of(queue).function));
        wiring.schedules.retain(|&function, _| options.halves.has(function));
        let documents: BTreeMap<_, _> =
            wiring.routes.iter().map(|(&function, routes)| (function, routes.get_openapi().clone())).collect();
        let routes =
            wiring.routes.into_iter().map(|(function, routes)| gateway::integrate(routes, function, invoker.clone()));
        let description = Arc::new(gateway::describe(documents.values()));
        let own = OpenApiRouter::new().route("/openapi.json", get(async move || Json(description)));
        let router = tasan_platform::http::finish(routes.fold(own, OpenApiRouter::merge));
        let schedules = wiring.schedules.into_iter().map(|(function, (handler, recurring))| {
            let target = Target { function, handler, invoker: invoker.clone() };
            (function, (target, if options.recurring { recurring } else { &[] }))
        });

        let entrance = Arc::new(InProcess(router.clone()));
        graph.connect(Arc::new(gateway::Callback(Arc::downgrade(&entrance))));
        Ok(Self {
            platform: platform(None),
            _notifications: (JoinSet::from_iter([graph.clone().deliver()]), entrance),
            reminders: wiring.reminders,
            expo: providers.expo.clone(),
            apns: providers.apns.clone(),
            fcm: providers.fcm.clone(),
            graph,
            router,
            queues: outside.queues.clone(),
            timers: outside.timers.clone(),
            usage,
            api_key: generated.api_key.clone(),
            read_key: generated.read_key(),
            client_state: generated.client_state.clone(),
            outside: outside.clone(),
            documents,
            consumers: wiring.queues,
            schedules: schedules.collect(),
            invoker,
            metrics: metrics.clone(),
            triggers: Mutex::default(),
            _data: data,
        })
    }

    /// Kills these functions' queue and timer invocations and starts no more. Messages and timers wait for them.
    pub fn stop(&self, functions: &[Function]) {
        lock(&self.triggers).retain(|function, _| !functions.contains(function));
    }

    /// Starts those of these functions that are stopped, on the same table, queues and timers.
    pub fn resume(&self, functions: &[Function]) {
        let mut triggers = lock(&self.triggers);
        for &function in functions {
            triggers.entry(function).or_insert_with(|| self.start_triggers(function));
        }
    }

    fn start_triggers(&self, function: Function) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        for (&queue, handler) in self.consumers.iter().filter(|(queue, _)| Mapping::of(**queue).function == function) {
            tasks.spawn(self.queues.clone().poll(queue, handler.clone(), self.invoker.clone()));
        }
        if let Some((target, recurring)) = self.schedules.get(&function) {
            if function == Function::Schedule {
                tasks.spawn(self.timers.clone().run(target.clone()));
            }
            for &schedule in *recurring {
                tasks.spawn(target.clone().repeat(schedule));
            }
        }
        tasks
    }

    /// Runs `schedule` or `teams-sync` once with a timer's input, as a repeated firing would. True if it succeeded.
    pub async fn fire(&self, function: Function, input: &str) -> bool {
        match self.schedules.get(&function) {
            Some((target, _)) => target.invoke(input).await,
            None => false,
        }
    }

    pub fn set_hook(&self, hook: Option<Arc<dyn Hook>>) {
        *lock(&self.outside.hook) = hook;
    }

    /// The routes that each HTTP function documents.
    pub fn documents(&self) -> &BTreeMap<Function, OpenApi> {
        &self.documents
    }

    /// Every metric line so far. Kept only with [`Options::record`].
    pub fn metrics(&self) -> Vec<String> {
        lock(&self.metrics).clone()
    }

    /// The sum of one metric's values so far.
    pub fn metric(&self, name: &str) -> i64 {
        let values = |line: &String| {
            let mut line: serde_json::Value = serde_json::from_str(line).ok()?;
            serde_json::from_value::<Vec<i64>>(line[name].take()).ok()
        };
        lock(&self.metrics).iter().filter_map(values).flatten().sum()
    }

    /// What each function has asked of AWS. Kept only with [`Options::record`].
    pub fn accesses(&self) -> BTreeSet<Access> {
        self.outside.access.all()
    }

    /// The invocations that crashed, timed out or panicked. Kept only with [`Options::record`].
    pub fn deaths(&self) -> Vec<(Function, Death)> {
        self.invoker.deaths()
    }
}

fn fake_graph(options: &Options) -> FakeGraph {
    let graph =
        tasan_fake_graph::Options { rate: options.graph_rate, keep_calls: options.record, ..Default::default() };
    FakeGraph::new(options.clock.clone(), graph)
}

async fn open_outside(
    options: &Options,
    data: Option<&DataDir>,
    usage: &Arc<Usage>,
    providers: &Providers,
    graph: &FakeGraph,
) -> anyhow::Result<Outside> {
    let Options { clock, record, .. } = options;
    let (table, journal) = (data.map(DataDir::table), data.map(DataDir::journal));
    let reach = |(host, router)| (host, Arc::new(InProcess(router)) as Arc<dyn Transport>);
    Ok(Outside {
        dynamo: Dynamo::open(table.as_deref(), usage.clone()).context("cannot open the table")?,
        queues: Arc::new(
            Broker::open(options.queues, journal.as_deref(), clock.clone(), usage.clone(), *record).await?,
        ),
        timers: Arc::new(Timetable::new(clock.clone(), usage.clone(), *record)),
        fakes: providers.routers().into_iter().chain([(FAKE_GRAPH, graph.router())]).map(reach).collect(),
        network: options.network.clone(),
        access: Arc::new(AccessLog::new(*record)),
        halves: options.halves,
        has_events: options.events,
        hook: Mutex::new(options.hook.clone()),
    })
}

/// Makes a function's platform, given the skew of its clock.
fn platforms(
    options: &Options,
    outside: &Arc<Outside>,
    generated: &Generated,
    providers: &Providers,
    metrics: &Arc<Mutex<Vec<String>>>,
) -> impl Fn(Option<jiff::SignedDuration>) -> Platform {
    let mut vault: BTreeMap<Secret, SecretString> = BTreeMap::from([
        (Secret::ApiKeys, json!({"dev": generated.api_key, "viewer:read": generated.read_key()}).to_string().into()),
        (Secret::ClientState, generated.client_state.as_str().into()),
        (Secret::GraphClientSecret, "dummy".into()),
    ]);
    vault.extend(options.secrets.clone());
    let vault = Arc::new(WatchedVault { secrets: vault, providers: providers.clone(), log: outside.access.clone() });
    let door = outside.clone();
    let dynamodb = wire::client!(aws_sdk_dynamodb, move |operation, body| {
        let door = door.clone();
        async move { door.call(Call::Table { operation, body }).await }
    });
    move |skew| {
        let clock = skew.map_or_else(|| options.clock.clone(), |skew| Clock::starting_at(options.clock.now() + skew));
        let secrets = Secrets::new(clock.clone(), vault.clone());
        let lines = options.record.then(|| metrics.clone());
        Platform {
            table: Table::new(dynamodb.clone(), TABLE),
            queues: outside.clone(),
            timers: outside.clone(),
            transport: outside.clone(),
            metrics: Metrics::new(clock.clone(), "local", move |line| {
                if let Some(lines) = &lines {
                    lock(lines).push(line);
                }
            }),
            auth: Authenticator::new(clock.clone(), secrets.clone(), outside.clone(), options.oidc.clone()),
            account: None,
            secrets,
            clock,
        }
    }
}

#[cfg(test)]
mod tests;
