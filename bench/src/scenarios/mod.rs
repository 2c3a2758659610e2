mod administration;
mod burst;
mod clients;
mod cost;
mod direct;
mod events;
mod export;
mod functions;
mod import;
mod lateness;
mod memory;
mod notifications;
mod pages;
mod routes;
mod webhooks;
mod wide;

use anyhow::Result;

use crate::{Bench, report::Report, rig::population};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Scenario {
    /// Only fill the tables that the others copy
    Seed,
    /// How late a reminder leaves when Expo has room
    Lateness,
    /// 100,000 due at once, half on APNs and half on FCM, with safety alerts and the cost
    Direct,
    /// CPU of the APNs and FCM clients alone, beside @parse/node-apn and firebase-admin
    Clients,
    /// 100,000 due at once under Expo's cap, with safety alerts and the cost
    Burst,
    /// 20,000 due at once under the cap, beside BullMQ
    Capped,
    /// 100,000 due at once with no cap, beside BullMQ
    Uncapped,
    /// A burst of single immediate notifications
    Notifications,
    /// 20,000 events to an endpoint that answers in 50 ms
    Events,
    /// Webhooks received and worked off, and a lone drift
    Webhooks,
    /// Finding teams, the report, an exception and an undo, at 100 teams and at 10,000
    Administration,
    /// CPU and cold start of the function binaries, beside the Node Lambda
    Functions,
    /// 100,000 rows through `tasan import`
    Import,
    /// Every route, command and console page, at 1,000 users and at 1,000,000
    Wide,
    /// Peak memory of every function binary
    Memory,
    /// Cost of thin traffic, of webhooks and of an idle month, in virtual time
    Cost,
}

impl Scenario {
    pub async fn run(self, bench: &Bench, report: &mut Report) -> Result<()> {
        match self {
            Self::Seed => seed(bench).await,
            Self::Lateness => lateness::run(bench, report).await,
            Self::Direct => direct::run(bench, report).await,
            Self::Clients => clients::run(bench, report).await,
            Self::Burst => burst::with_alerts(bench, report).await,
            Self::Capped => burst::capped(bench, report).await,
            Self::Uncapped => burst::uncapped(bench, report).await,
            Self::Events => events::run(bench, report).await,
            Self::Notifications => notifications::run(bench, report).await,
            Self::Webhooks => webhooks::run(bench, report).await,
            Self::Administration => administration::run(bench, report).await,
            Self::Functions => functions::run(bench, report).await,
            Self::Import => import::run(bench, report).await,
            Self::Wide => wide::run(bench, report).await,
            Self::Memory => memory::run(bench, report).await,
            Self::Cost => cost::run(bench, report).await,
        }
    }
}

const FEW_USERS: usize = 1000;

impl Bench {
    fn small_burst(&self) -> usize {
        self.scale(20_000, 5000)
    }

    fn large_burst(&self) -> usize {
        self.scale(100_000, 10_000)
    }

    fn most_users(&self) -> usize {
        self.scale(1_000_000, 10_000)
    }

    fn most_teams(&self) -> usize {
        self.scale(10_000, 1000)
    }

    fn users_at_the_limits(&self) -> usize {
        self.scale(200, 100)
    }
}

async fn seed(bench: &Bench) -> Result<()> {
    population::at_the_limits(bench, bench.users_at_the_limits()).await?;
    population::direct(bench, bench.large_burst()).await?;
    population::without_phones(bench, bench.small_burst()).await?;
    for users in [FEW_USERS, bench.small_burst(), bench.large_burst(), bench.most_users()] {
        population::of(bench, users).await?;
    }
    Ok(())
}
