//! `tasan dev`: every function on the embedded stack, behind a port on loopback.

mod providers;
mod sam;
mod this_machine;

use std::{io::IsTerminal, net::Ipv4Addr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, serve::ListenerExt};
use jiff::Timestamp;
use reqwest::Url;
use serde_json::json;
use tasan_fake_expo::Push;
use tasan_local::Stack;
use tasan_platform::{Clock, Secret, auth::Oidc, lambda::variable};
use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::terminal::plain;

const TIME: &str = "%H:%M:%S%.3fZ";

#[derive(Debug, clap::Args)]
#[command(after_help = "Secrets come from the environment: EXPO_ACCESS_TOKEN, APNS_KEY (with --apns-url), \
    FCM_SERVICE_ACCOUNT (with --fcm-url) and GRAPH_CLIENT_SECRET.")]
pub struct Options {
    /// Listen on this loopback port; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 8900)]
    port: u16,
    /// Keep the table, the queues and the generated secrets here across restarts
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Start the clock at this RFC 3339 instant; it then runs at normal speed
    #[arg(long, value_name = "INSTANT")]
    now: Option<Timestamp>,
    /// Once ready, print one line of JSON with url, api_key and client_state
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sam: sam::Options,

    /// Base of Expo; https://exp.host reaches real phones [default: a built-in fake]
    #[arg(long, value_name = "URL", value_parser = base_url, help_heading = "Reminders")]
    expo_url: Option<String>,
    /// Pushes a second to Expo; 0 turns pacing off
    #[arg(long, value_name = "N", default_value_t = 600, help_heading = "Reminders")]
    expo_rate: u32,
    #[command(flatten)]
    direct: providers::Options,
    /// Wait before the first receipt check
    #[arg(long, value_name = "SECONDS", default_value_t = 900, help_heading = "Reminders")]
    receipt_delay: u32,
    /// Accept user tokens from this OpenID Connect issuer
    #[arg(long, value_name = "URL", requires = "oidc_audience", help_heading = "Reminders")]
    oidc_issuer: Option<String>,
    /// The audience that those tokens must name
    #[arg(long, value_name = "AUDIENCE", requires = "oidc_issuer", help_heading = "Reminders")]
    oidc_audience: Option<String>,

    /// Base of Microsoft Graph [default: a built-in fake]
    #[arg(long, value_name = "URL", value_parser = base_url, help_heading = "Teams")]
    graph_url: Option<String>,
    /// Base of Graph's token service [default: a built-in fake]
    #[arg(long, value_name = "URL", value_parser = base_url, help_heading = "Teams")]
    login_url: Option<String>,
    /// The tenant of the Entra app [default: a dummy]
    #[arg(long, value_name = "GUID", help_heading = "Teams")]
    tenant_id: Option<String>,
    /// The Entra app's client id [default: a dummy]
    #[arg(long, value_name = "GUID", help_heading = "Teams")]
    client_id: Option<String>,
    /// Graph requests a second; 0 turns pacing off
    #[arg(long, value_name = "N", default_value_t = 30, help_heading = "Teams")]
    graph_rate: u32,
    /// Where Graph can reach this process, such as a tunnel [default: the loopback URL]
    #[arg(long, value_name = "URL", value_parser = base_url, help_heading = "Teams")]
    public_url: Option<String>,
}

fn base_url(text: &str) -> Result<String> {
    anyhow::ensure!(matches!(Url::parse(text)?.scheme(), "http" | "https"), "it must start with http:// or https://");
    Ok(text.trim_end_matches('/').to_owned())
}

impl Options {
    fn stack(&self, url: &str) -> tasan_local::Options {
        let secrets =
            [(Secret::ExpoAccessToken, "EXPO_ACCESS_TOKEN"), (Secret::GraphClientSecret, "GRAPH_CLIENT_SECRET")];
        let oidc = self.oidc_issuer.clone().zip(self.oidc_audience.clone());
        let default = tasan_local::Options::default();
        tasan_local::Options {
            tenant_id: self.tenant_id.clone().unwrap_or(default.tenant_id),
            client_id: self.client_id.clone().unwrap_or(default.client_id),
            clock: self.now.map_or_else(Clock::system, Clock::starting_at),
            data: self.data.clone(),
            public_url: self.public_url.as_deref().unwrap_or(url).to_owned(),
            expo_url: self.expo_url.clone(),
            apns_url: self.direct.apns_url.clone(),
            fcm_url: self.direct.fcm_url.clone(),
            graph_url: self.graph_url.clone(),
            login_url: self.login_url.clone(),
            expo_rate: self.expo_rate,
            apns_rate: self.direct.apns_rate,
            fcm_rate: self.direct.fcm_rate,
            graph_rate: self.graph_rate,
            receipt_delay: Duration::from_secs(self.receipt_delay.into()),
            oidc: oidc.map(|(issuer, audience)| Oidc { issuer, audience }),
            secrets: secrets.into_iter().filter_map(|(secret, name)| Some((secret, variable(name)?.into()))).collect(),
            ..default
        }
    }
}

pub async fn run(options: Options) -> Result<()> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal());
    log.finish().with(Targets::new().with_default(Level::WARN).with_target("tasan", Level::INFO)).init();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .await
        .with_context(|| format!("cannot listen on port {}; choose another with --port", options.port))?;
    let url = format!("http://{}", listener.local_addr()?);

    let mut settings = options.stack(&url);
    settings.secrets.extend(options.direct.secrets()?);
    if !options.json {
        let clock = settings.clock.clone();
        settings.on_event = Some(Arc::new(move |event| {
            println!("{}  {}  {}", clock.now().strftime(TIME), event.kind.name(), plain(&event.data.to_string()));
        }));
    }
    let pushes_go = providers::where_pushes_go(&settings);
    let stack = Stack::open(settings.clone()).await?;
    // With --json, standard output is for the one line.
    if !options.json {
        stack.on_push(|_, push| println!("{}", as_on_a_phone(push)));
    }
    let mut fakes = Router::new().nest("/dev", stack.phone_router());
    if options.expo_url.is_none() {
        fakes = fakes.nest("/dev/expo", stack.expo.router());
    }
    if options.graph_url.is_none() {
        stack.graph.populate_examples();
        fakes = fakes.nest("/dev/graph", stack.graph.router().merge(stack.graph.control_router()));
    }
    let _servers = options.sam.serve(&stack, settings).await?;
    stack.resume(&tasan_local::Function::ALL);
    // Timers end with the process that held them.
    let reminders = stack.reminders.clone();
    tokio::spawn(async move {
        if let Err(error) = reminders.catch_up().await {
            tracing::error!(%error, "cannot catch up; the next sweep will");
        }
    });

    if options.json {
        println!("{}", json!({"url": url, "api_key": stack.api_key, "client_state": stack.client_state}));
    } else {
        println!("tasan is running. In another terminal:\n");
        println!("  export TASAN_URL={url} TASAN_API_KEY={}\n", stack.api_key);
        println!("  Console    {url}/console#key={}", stack.api_key);
        println!("  Read-only  {url}/console#key={}", stack.read_key);
        println!("  API        {url}/openapi.json");
        println!("  Pushes     {pushes_go}");
        println!("  Teams      {}\n", options.graph_url.unwrap_or_else(|| format!("{url}/dev/graph/teams")));
    }
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let routes = fakes.merge(tasan_console::router()).fallback_service(stack.router.clone());
    Ok(axum::serve(listener, routes.layer(axum::middleware::from_fn(this_machine::refuse_others))).await?)
}

fn as_on_a_phone(push: &Push) -> String {
    let text: Vec<_> =
        [&push.title, &push.body].into_iter().filter(|part| !part.is_empty()).map(String::as_str).collect();
    format!("{}  {}  {}", push.at.strftime(TIME), plain(&push.token), plain(&text.join(": ")))
}
