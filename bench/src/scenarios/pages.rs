//! The console's pages in headless Chromium, which a script among the console's tests drives.

use std::{fs, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::rig::{Server, site::Site};

/// Each page by its file's name, with its address at its longest period. Signing in has none.
pub const PAGES: [(&str, Option<&str>); 18] = [
    ("sign-in", None),
    ("overview", Some("overview?hours=168")),
    ("users", Some("users")),
    ("user", Some("users/{user}")),
    ("deliveries", Some("deliveries?hours=720")),
    ("broadcasts", Some("broadcasts")),
    ("broadcast", Some("broadcasts/{broadcast}")),
    ("compose", Some("compose")),
    ("templates", Some("templates")),
    ("template", Some("templates/shown")),
    ("teams", Some("teams")),
    ("team", Some("teams/{team}")),
    ("policy", Some("policy")),
    ("changes", Some("changes")),
    ("endpoints", Some("endpoints")),
    ("endpoint", Some("endpoints/shown")),
    ("find", Some("find?q=team")),
    ("phone", Some("phone")),
];

fn console(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/console").join(path)
}

/// How many of the console's pages [`PAGES`] lacks.
pub fn untimed() -> Result<usize> {
    let files = fs::read_dir(console("assets/pages"))?.collect::<Result<Vec<_>, _>>()?;
    Ok(files.iter().filter(|file| PAGES.iter().all(|(page, _)| file.file_name() != *format!("{page}.js"))).count())
}

pub struct Browser {
    script: Child,
    answers: Lines<BufReader<ChildStdout>>,
    key: String,
    _server: Server,
}

impl Browser {
    pub fn launch(site: &Site) -> Result<Self> {
        ensure!(console("node_modules").exists(), "no Playwright; run npm ci in {}", console("").display());
        let pages = tasan_console::router().nest("/dev", site.stack.phone_router());
        let pages = pages.nest("/dev/expo", site.stack.expo.router());
        let server = Server::beside(pages.fallback_service(site.stack.router.clone()))?;
        let mut command = Command::new("node");
        command.arg(console("tests/time-pages.js")).arg(&server.url).stdin(Stdio::piped()).stdout(Stdio::piped());
        // It is not killed when dropped: at the end of its input it closes Chromium and ends.
        let mut script = command.spawn().context("cannot run node")?;
        let answers = BufReader::new(script.stdout.take().context("no pipe")?).lines();
        Ok(Self { script, answers, key: site.stack.api_key.clone(), _server: server })
    }

    /// Milliseconds from the navigation until every part of the page has its content.
    pub async fn load(&mut self, route: Option<String>) -> Result<f64> {
        let visit = route.map_or(json!({}), |route| json!({"route": route, "key": self.key}));
        self.script.stdin.as_mut().context("no pipe")?.write_all(format!("{visit}\n").as_bytes()).await?;
        Ok(self.answers.next_line().await?.context("it did not load")?.parse()?)
    }

    pub async fn close(mut self) -> Result<()> {
        ensure!(self.script.wait().await?.success(), "the browser did not close cleanly");
        Ok(())
    }
}
