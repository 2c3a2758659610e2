use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Push reminders on the local second, and Teams kept to a policy
#[derive(Parser)]
#[command(name = "tasan", version, after_help = "Commands that talk to a stack read TASAN_URL and TASAN_API_KEY.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run every function on this machine, with no AWS account
    Dev(Box<tasan::dev::Options>),
    /// Watch tasan at work, with no account or network
    Demo,
    #[command(flatten)]
    Operation(tasan::operations::Command),
    /// Bring in users, devices and reminders from CSV or JSON Lines
    Import(tasan::import::Options),
    /// Write out one user's data or everyone's, in a form that imports back
    Export(tasan::export::Options),
    /// Keep Microsoft Teams to a policy
    Teams(tasan::teams::Options),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Dev(options) => tasan::dev::run(*options).await,
        Command::Demo => tasan::demo::run().await,
        Command::Operation(command) => command.run().await,
        Command::Import(options) => tasan::import::run(options).await,
        Command::Export(options) => tasan::export::run(options).await,
        Command::Teams(options) => tasan::teams::run(options).await,
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "tasan", &mut io::stdout());
            Ok(())
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Cli::parse().command).await {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn options_do_not_clash() {
    Cli::command().debug_assert();
}
