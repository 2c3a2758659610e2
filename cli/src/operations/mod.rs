//! The commands for running a stack. They know only its URL and a key, and work with either half alone.

mod broadcast;
mod capacity;
mod checks;
mod doctor;
mod explain;
mod provider_checks;
mod reasons;
mod redrive;
mod send;
mod sending;
mod status;
mod teams_checks;
mod verify;

use anyhow::{Result, ensure};
use reqwest::StatusCode;

use crate::client::{Connection, Problem};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the last day's deliveries, the teams and the queues
    Status(Common),
    /// Say why a user did or did not get their reminders
    Explain(Both<explain::Options>),
    /// Send one push, and say what became of it
    Send(Both<send::Options>),
    /// Send one push to everyone or to a tag, after showing the count and asking
    Broadcast(Both<broadcast::Options>),
    /// Show or set whether pushes go out: live, shadow or hold
    Sending(Both<sending::Options>),
    /// Put dead letters back on their queues
    Redrive(Common),
    /// Check the stack, and say how to mend what is wrong
    Doctor(Common),
    /// Follow a probe through a deployed stack, in about two minutes; it pushes nothing
    Verify(Common),
}

#[derive(clap::Args)]
pub struct Common {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Both<T: clap::Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    common: Common,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(it) => status::run(&it.connection.client()?, it.json).await,
            Self::Redrive(it) => redrive::run(&it.connection.client()?, it.json).await,
            Self::Doctor(it) => doctor::run(&it.connection.client()?, it.json).await,
            Self::Verify(it) => verify::run(&it.connection.client()?, it.json).await,
            Self::Explain(Both { own, common }) => explain::run(&common.connection.client()?, own, common.json).await,
            Self::Send(Both { own, common }) => send::run(&common.connection.client()?, own, common.json).await,
            Self::Broadcast(Both { own, common }) => {
                broadcast::run(&common.connection.client()?, own, common.json).await
            }
            Self::Sending(Both { own, common }) => sending::run(&common.connection.client()?, own, common.json).await,
        }
    }
}

fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<Problem>().map(|problem| problem.status)
}

/// The answer of one half, or why it has none.
enum Half<T> {
    Reached(T),
    NotDeployed,
    OutOfScope,
}

impl<T> Half<T> {
    fn of(answer: Result<T>) -> Result<Self> {
        answer.map(Self::Reached).or_else(|error| match status_of(&error) {
            Some(StatusCode::NOT_FOUND) => Ok(Self::NotDeployed),
            Some(StatusCode::FORBIDDEN) => Ok(Self::OutOfScope),
            _ => Err(error),
        })
    }

    fn reached(&self) -> Option<&T> {
        if let Self::Reached(answer) = self { Some(answer) } else { None }
    }

    fn describe(&self, answer: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Reached(reached) => answer(reached),
            Self::NotDeployed => "not deployed".into(),
            Self::OutOfScope => "outside this key's scopes".into(),
        }
    }
}

fn check_some_half_is_reached<A, B>(reminders: &Half<A>, teams: &Half<B>) -> Result<()> {
    let is_elsewhere = matches!((reminders, teams), (Half::NotDeployed, Half::NotDeployed));
    ensure!(!is_elsewhere, "there is no tasan at TASAN_URL; give the base URL, without /v1");
    ensure!(
        reminders.reached().is_some() || teams.reached().is_some(),
        "the scopes of TASAN_API_KEY do not allow this"
    );
    Ok(())
}
