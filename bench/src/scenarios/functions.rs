//! The real `dispatch` and `teams-receive` binaries beside the Node Lambda, each as a process of its own.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use tasan_local::Function;
use tasan_platform::Queue;

use super::FEW_USERS;
use crate::{
    Bench,
    prices::requests,
    report::{Report, Target, millis, percentile},
    rig::{
        lambda::{CLIENT_STATE, Cloud, Code, Lambda},
        population,
        process::Process,
        site::scratch,
        tenant,
    },
};

const DISPATCHERS: [Code; 2] = [Code::Tasan(Function::Dispatch), Code::Node("dispatch.cjs")];
const RECEIVERS: [Code; 2] = [Code::Tasan(Function::TeamsReceive), Code::Node("receive.cjs")];
const NAMES: [&str; 2] = ["tasan", "Node Lambda"];

/// The two take turns this often, so that a change in the machine's speed meets both.
const ROUNDS: usize = 10;

/// One function on a cloud of its own, and what its measured work has taken.
struct Contender<'a> {
    cloud: Cloud<'a>,
    lambda: Lambda,
    done: usize,
    function_cpu: Duration,
    emulator_cpu: Duration,
    table_calls: f64,
}

impl<'a> Contender<'a> {
    async fn deploy(cloud: Cloud<'a>, code: Code) -> Result<Self> {
        let (lambda, zero) = (cloud.deploy(code).await?, Duration::ZERO);
        Ok(Self { cloud, lambda, done: 0, function_cpu: zero, emulator_cpu: zero, table_calls: 0.0 })
    }

    /// `work` returns how many pushes or webhooks it did.
    async fn measure(&mut self, work: impl AsyncFnOnce(&Self) -> Result<usize>) -> Result<()> {
        let cpu =
            || anyhow::Ok((self.lambda.process()?.cpu()?, Process::own().cpu()? + self.lambda.emulator()?.cpu()?));
        self.cloud.site.stack.usage.take();
        let before = cpu()?;
        let done = work(self).await?;
        let after = cpu()?;
        self.done += done;
        self.function_cpu += after.0 - before.0;
        self.emulator_cpu += after.1 - before.1;
        self.table_calls += requests(&self.cloud.site.stack.usage.take(), "dynamodb:");
        Ok(())
    }

    fn micros_each(&self, cpu: Duration) -> f64 {
        1000.0 * millis(cpu) / self.done as f64
    }

    async fn push_until(&self, total: usize) -> Result<usize> {
        let (cloud, before) = (&self.cloud, self.cloud.expo.phones.arrived());
        while cloud.expo.phones.arrived() < total && cloud.feed(Queue::Normal, 10, &self.lambda).await? {}
        Ok(cloud.expo.phones.arrived() - before)
    }

    async fn post_webhooks(&self, amount: usize) -> Result<usize> {
        for number in 0..amount {
            post_webhook(&self.lambda, number).await?;
        }
        Ok(amount)
    }
}

pub(super) async fn with_pages_queued<'a>(bench: &'a Bench, data: tempfile::TempDir) -> Result<Cloud<'a>> {
    let cloud = Cloud::open(bench, data).await?;
    cloud.queue_pages().await?;
    Ok(cloud)
}

async fn per_push(bench: &Bench) -> Result<Vec<Contender<'_>>> {
    let users = bench.large_burst();
    let mut contenders = Vec::new();
    for code in DISPATCHERS {
        let cloud = with_pages_queued(bench, population::copy_of(bench, users).await?).await?;
        contenders.push(Contender::deploy(cloud, code).await?);
    }
    for round in 1..=ROUNDS {
        let total = users * round / ROUNDS;
        for contender in &mut contenders {
            // The first round is a warm-up, so that Node is measured with its code compiled.
            if round == 1 {
                contender.push_until(total).await?;
            } else {
                contender.measure(async |it| it.push_until(total).await).await?;
            }
        }
    }
    for Contender { cloud, .. } in &contenders {
        ensure!(cloud.expo.phones.arrived() == users, "{} of {users} pushes arrived", cloud.expo.phones.arrived());
    }
    Ok(contenders)
}

async fn post_webhook(lambda: &Lambda, number: usize) -> Result<Duration> {
    lambda.request(Method::POST, "/webhooks/teams", &tenant::webhook(number % 100, CLIENT_STATE)).await
}

async fn per_webhook(bench: &Bench) -> Result<Vec<Contender<'_>>> {
    let (warm_up, each_round) = (bench.scale(2000, 500), bench.scale(1000, 100));
    let mut contenders = Vec::new();
    for code in RECEIVERS {
        let contender = Contender::deploy(Cloud::open(bench, scratch(bench, None)?).await?, code).await?;
        contender.post_webhooks(warm_up).await?;
        contenders.push(contender);
    }
    for _ in 0..ROUNDS {
        for contender in &mut contenders {
            contender.measure(async |it| it.post_webhooks(each_round).await).await?;
        }
    }
    for Contender { cloud, done, .. } in &contenders {
        let queued = cloud.site.stack.queues.depth(Queue::Teams).await?;
        ensure!(queued == warm_up + done, "{queued} of {} webhooks were queued", warm_up + done);
    }
    Ok(contenders)
}

fn compare_efforts(report: &mut Report, unit: &str, contenders: Vec<Contender>) -> Result<()> {
    let [own, node] = [0, 1].map(|who| contenders[who].micros_each(contenders[who].function_cpu));
    report.compare(&format!("Function CPU per {unit} (less is better)"), "µs", &[(NAMES[0], own), (NAMES[1], node)]);
    report.note(&format!("CPU per {unit}: Node's over tasan's"), node / own, "×");
    for (who, it) in NAMES.iter().zip(contenders) {
        report.note(&format!("  {who}: CPU of the emulators and the driver"), it.micros_each(it.emulator_cpu), "µs");
        report.note(&format!("  {who}: DynamoDB calls"), it.table_calls / it.done as f64, "");
        report.note(&format!("  {who}: peak memory"), it.lambda.process()?.peak_megabytes()?, "MB");
    }
    Ok(())
}

/// The median of several new processes, from the invocation that starts one to its reply.
async fn cold_starts(
    cloud: &Cloud<'_>,
    report: &mut Report,
    (what, codes): (&str, [Code; 2]),
    first: impl AsyncFn(&Lambda) -> Result<Duration>,
) -> Result<()> {
    const STARTS: usize = 9;
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..STARTS {
        for (code, samples) in codes.iter().zip(&mut samples) {
            samples.push(millis(first(&cloud.deploy(*code).await?).await?));
        }
    }
    let [own, node] = samples.map(|samples| percentile(&samples, 50));
    report.compare(&format!("Cold start to {what} (less is better)"), "ms", &[(NAMES[0], own), (NAMES[1], node)]);
    report.check(&format!("Cold start to {what}: Node's over tasan's"), node / own, "×", Target::AtLeast(8.0));
    Ok(())
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let dispatchers = per_push(bench).await?;
    let difference = 100.0 * (dispatchers[1].table_calls / dispatchers[0].table_calls - 1.0).abs();
    report.check("The peer's calls to the table differ from tasan's by", difference, "%", Target::AtMost(5.0));
    compare_efforts(report, "push", dispatchers)?;
    compare_efforts(report, "webhook", per_webhook(bench).await?)?;

    let cloud = with_pages_queued(bench, population::copy_of(bench, FEW_USERS).await?).await?;
    cold_starts(&cloud, report, ("a webhook's answer", RECEIVERS), async |lambda| post_webhook(lambda, 0).await)
        .await?;
    let page = cloud.receive(Queue::Normal, 1).await?;
    let message: serde_json::Value = serde_json::from_str(page[0]["body"].as_str().unwrap_or_default())?;
    let one_push = async |lambda: &Lambda| {
        let (mut record, mut lone, sent) = (page[0].clone(), message.clone(), cloud.expo.phones.arrived());
        lone["message"]["page"]["jobs"] = vec![message["message"]["page"]["jobs"][sent].clone()].into();
        record["body"] = lone.to_string().into();
        let took = lambda.work_off(&[record]).await?;
        ensure!(cloud.expo.phones.arrived() == sent + 1, "the push did not arrive");
        Ok(took)
    };
    cold_starts(&cloud, report, ("one push sent", DISPATCHERS), one_push).await
}
