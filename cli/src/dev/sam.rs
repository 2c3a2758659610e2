//! What lets the functions that `sam local` runs use this process's table, queues, timers and fakes.

use std::{
    fs::File,
    net::{IpAddr, Ipv4Addr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use axum::Router;
use serde_json::json;
use tasan_fake_push::Server;
use tasan_local::Stack;
use tasan_platform::random;
use tokio::net::TcpListener;

use super::providers;

/// How a container names its host.
const DOCKER_HOST: &str = "host.docker.internal";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Serve the AWS services to other processes, and write the variables for `sam local --env-vars` here
    #[arg(long, value_name = "FILE")]
    sam_env: Option<PathBuf>,
    /// Serve them to containers, on this address: Docker's bridge on Linux, 127.0.0.1 with Docker Desktop
    #[arg(long, value_name = "IP", requires = "sam_env", value_parser = one_private_address)]
    sam_bridge: Option<Ipv4Addr>,
}

fn one_private_address(text: &str) -> Result<Ipv4Addr> {
    let address: Ipv4Addr = text.parse()?;
    ensure!(address.is_private() || address.is_loopback(), "it must be a private address, such as 172.17.0.1");
    Ok(address)
}

impl Options {
    /// The services get a port of their own, so that a bridge reaches nothing else, and all lie under a secret path.
    /// The fakes of APNs and FCM are served until the result is dropped.
    pub async fn serve(&self, stack: &Stack, mut settings: tasan_local::Options) -> Result<Vec<Server>> {
        let Some(file) = &self.sam_env else { return Ok(Vec::new()) };
        let address = IpAddr::from(self.sam_bridge.unwrap_or(Ipv4Addr::LOCALHOST));
        let listener = TcpListener::bind((address, 0)).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}; is it this machine's?"))?;
        let host = self.sam_bridge.map_or(address.to_string(), |_| DOCKER_HOST.into());
        let secret = random::token(18);
        let base = format!("http://{host}:{}/{secret}", listener.local_addr()?.port());

        let routes = Router::new()
            .nest(&format!("/{secret}/aws/"), stack.aws_router())
            .nest(&format!("/{secret}/expo"), stack.expo.router())
            .nest(&format!("/{secret}/graph"), stack.graph.router());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let servers = providers::serve_fakes(stack, &mut settings).await?;
        write_variables(file, &settings, &base).with_context(|| format!("cannot write {}", file.display()))?;
        Ok(servers)
    }
}

/// In the form that `sam local --env-vars` reads.
fn write_variables(file: &Path, settings: &tasan_local::Options, base: &str) -> std::io::Result<()> {
    let or_fake = |given: &Option<String>, fake| given.clone().unwrap_or_else(|| format!("{base}/{fake}"));
    let mut variables = Stack::aws_variables(&format!("{base}/aws"));
    variables.extend([
        ("TASAN_EXPO_URL", or_fake(&settings.expo_url, "expo")),
        ("TASAN_APNS_URL", settings.apns_url.clone().unwrap_or_default()),
        ("TASAN_FCM_URL", settings.fcm_url.clone().unwrap_or_default()),
        ("TASAN_GRAPH_URL", or_fake(&settings.graph_url, "graph")),
        ("TASAN_LOGIN_URL", or_fake(&settings.login_url, "graph")),
        ("TASAN_GRAPH_TENANT_ID", settings.tenant_id.clone()),
        ("TASAN_GRAPH_CLIENT_ID", settings.client_id.clone()),
        // Subscriptions stay with this process.
        ("TASAN_PUBLIC_URL", String::new()),
    ]);
    let mut open = File::options();
    // Whoever knows the path can read the table and the secrets.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut open, 0o600);
    let file = open.write(true).create(true).truncate(true).open(file)?;
    Ok(serde_json::to_writer_pretty(file, &json!({"Parameters": variables}))?)
}
