//! A hook that notes what each call to Graph could have seen, and can take a safeguard away.

use std::sync::{Arc, Mutex};

use tasan_fake_graph::FakeGraph;
use tasan_local::{Call, Hook, Invocation, Outside, Reply};
use tasan_platform::{Clock, Queue, random};
use tasan_tests::TestApp;

use super::judge::Seen;

/// A safeguard taken away, to show that the judge notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removed {
    Grouping,
    Wakes,
    Pacing,
    /// Failing teams come back as if a person had asked.
    ShareOfRetries,
    /// A team's stored status stays as it was while it is written to.
    Withdrawal,
    LookAtAnEnd,
    /// An undo of version 2 reaches the teams as one of version 1.
    VersionOfAnUndo,
}

/// Stands before the faults.
pub struct Witness {
    clock: Clock,
    graph: FakeGraph,
    pub seen: Mutex<Seen>,
    removed: Option<Removed>,
    faults: Mutex<Option<Arc<dyn Hook>>>,
}

impl Witness {
    pub fn install(app: &TestApp, removed: Option<Removed>) -> Arc<Self> {
        let (clock, graph) = (app.platform.clock.clone(), app.graph.clone());
        let witness = Arc::new(Self { clock, graph, seen: Mutex::default(), removed, faults: Mutex::default() });
        app.set_hook(Some(witness.clone()));
        witness
    }

    pub fn inject(&self, faults: Arc<dyn Hook>) {
        *self.faults.lock().unwrap() = Some(faults);
    }
}

#[async_trait::async_trait]
impl Hook for Witness {
    async fn around(&self, invocation: &Invocation, mut call: Call, outside: &Outside) -> Reply {
        match (&mut call, self.removed) {
            (Call::Http { request, .. }, _) => {
                let id = request.uri().path().split('/').nth(3).unwrap_or_default().to_owned();
                if let Some(team) = self.graph.shown(&id) {
                    self.seen.lock().unwrap().entry(id).or_default().push((self.clock.now(), team));
                }
            }
            (Call::Queue { queue: Queue::Teams, messages }, Some(Removed::Grouping)) => {
                let of_teams = messages.iter_mut().filter(|message| message.body.contains(r#"{"team":"#));
                of_teams.for_each(|message| message.group = Some(random::token(9)));
            }
            (Call::Queue { queue: Queue::TeamsWake, messages }, Some(Removed::Wakes)) => {
                messages.retain(|message| !message.body.contains(r#"{"wake":"#));
            }
            (Call::Queue { queue: Queue::Teams, messages }, Some(Removed::ShareOfRetries)) => {
                for message in messages {
                    if let Some((start, _)) = message.body.split_once(r#"{"wake":"#) {
                        message.body = [start, r#"{"manual":{"by":"no one"}}}}}"#].concat();
                    }
                }
            }
            (Call::Table { body, .. }, Some(Removed::Withdrawal))
                if String::from_utf8_lossy(body).contains(r#"\"unconfirmed\":true"#) =>
            {
                return Ok(http::Response::new("{}".into()));
            }
            (Call::Queue { messages, .. }, Some(Removed::LookAtAnEnd)) => {
                messages.retain(|message| !message.body.contains("exception_ended"));
            }
            (Call::Queue { messages, .. }, Some(Removed::VersionOfAnUndo)) => {
                let (asked, other) = (r#""cause":{"undo":{"version":2"#, r#""cause":{"undo":{"version":1"#);
                messages.iter_mut().for_each(|message| message.body = message.body.replace(asked, other));
            }
            _ => {}
        }
        let faults = self.faults.lock().unwrap().clone();
        match faults {
            Some(faults) => faults.around(invocation, call, outside).await,
            None => outside.perform(call).await,
        }
    }
}
