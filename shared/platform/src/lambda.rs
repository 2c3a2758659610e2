//! The way in from AWS Lambda: the platform from the environment, and one loop per kind of trigger.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, sync::Arc, time::Duration};

use aws_config::{
    BehaviorVersion, environment::EnvironmentVariableCredentialsProvider, identity::IdentityCache,
    stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use aws_sdk_sqs::config::ProvideCredentials;
use axum::Router;
use jiff::Timestamp;
use lambda_http::{Adapter, aws_lambda_events::apigw::ApiGatewayV2httpRequest, request::LambdaRequest};
pub use lambda_runtime::Error as Failure;
use lambda_runtime::{LambdaEvent, service_fn, tower::ServiceExt};
use serde_json::Value;
use utoipa_axum::router::OpenApiRouter;

use crate::{
    Batch, Clock, Error, Metrics, Network, Platform, Queue, Record, Result, Secret, Secrets, Table,
    account::Account,
    auth::{Authenticator, Oidc},
    http::{encoded_path, finish},
    queues::Sqs,
    secrets::SecretsManager,
    timers::Scheduler,
};

/// An environment variable. The template passes an empty one for a parameter that was left out.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn parsed_variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let parsed = variable(name).map(|value| value.parse()).transpose();
    parsed.map_err(|error| Error::Configuration(format!("{name}: {error}")))
}

fn variables<K: Ord + Copy>(keys: &[K], name: fn(K) -> &'static str) -> BTreeMap<K, String> {
    keys.iter().filter_map(|&key| Some((key, variable(name(key))?))).collect()
}

/// The SDK's own default is to wait for ever on a connection that was made.
pub fn aws_timeouts() -> TimeoutConfig {
    TimeoutConfig::builder()
        .operation_attempt_timeout(Duration::from_secs(2))
        .operation_timeout(Duration::from_secs(7))
        .build()
}

/// Starts logging and builds the clients. Call it once.
pub async fn platform() -> Result<Platform> {
    tracing_subscriber::fmt().json().flatten_event(true).with_max_level(tracing::Level::INFO).init();
    // They never change in a running function, so they need no cache in front of them.
    let credentials = EnvironmentVariableCredentialsProvider::new().provide_credentials().await;
    let credentials = credentials.map_err(|_| Error::Configuration("the environment has no AWS credentials".into()))?;
    let mut aws = aws_config::defaults(BehaviorVersion::latest())
        .credentials_provider(credentials.clone())
        .identity_cache(IdentityCache::no_cache())
        .timeout_config(aws_timeouts())
        // The time-outs already end a stalled call, and watching each body costs processor time.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    // `sam local` can only set variables that the template declares, and the SDK's own one may not be left empty.
    if let Some(endpoint) = variable("TASAN_AWS_ENDPOINT") {
        aws = aws.endpoint_url(endpoint);
    }
    let aws = aws.load().await;

    let clock = Clock::system();
    let transport = Arc::new(Network::new());
    let vault = SecretsManager {
        client: aws_sdk_secretsmanager::Client::new(&aws),
        arns: variables(&Secret::ALL, Secret::variable),
    };
    let secrets = Secrets::new(clock.clone(), Arc::new(vault));
    let oidc = match (variable("TASAN_OIDC_ISSUER"), variable("TASAN_OIDC_AUDIENCE")) {
        (Some(issuer), Some(audience)) => Some(Oidc { issuer, audience }),
        (None, None) => None,
        _ => return Err(Error::Configuration("set both TASAN_OIDC_ISSUER and TASAN_OIDC_AUDIENCE, or neither".into())),
    };
    let text = |name| variable(name).unwrap_or_default();
    let sqs = aws_sdk_sqs::Client::new(&aws);
    Ok(Platform {
        account: Some(Account {
            credentials,
            region: text("AWS_REGION"),
            lambda_url: aws.endpoint_url().map_or_else(|| text("TASAN_LAMBDA_URL"), Into::into),
            sqs: sqs.clone(),
            probe_queue: text("TASAN_PROBE_QUEUE"),
        }),
        table: Table::new(aws_sdk_dynamodb::Client::new(&aws), &text("TASAN_TABLE")),
        queues: Arc::new(Sqs::new(sqs, variables(&Queue::ALL, Queue::variable))),
        timers: Arc::new(Scheduler {
            client: aws_sdk_scheduler::Client::new(&aws),
            group: text("TASAN_SCHEDULE_GROUP"),
            function_arn: text("TASAN_SCHEDULE_FUNCTION"),
            role_arn: text("TASAN_SCHEDULE_ROLE"),
        }),
        metrics: Metrics::new(clock.clone(), &text("TASAN_STACK"), |line| println!("{line}")),
        auth: Authenticator::new(clock.clone(), secrets.clone(), transport.clone(), oidc),
        clock,
        secrets,
        transport,
    })
}

pub async fn serve_http(routes: OpenApiRouter) -> Result<(), Failure> {
    let routes = &finish(routes);
    lambda_runtime::run(service_fn(|event: LambdaEvent<ApiGatewayV2httpRequest>| async move {
        let (mut request, context) = event.into_parts();
        let (path, router) = match encoded_path(&request) {
            Ok(path) => (path, routes.clone()),
            Err(problem) => ("/".into(), Router::new().fallback(async || problem)),
        };
        request.raw_path = Some(path);
        Adapter::from(router).oneshot(LambdaEvent::new(LambdaRequest::ApiGatewayV2(request), context)).await
    }))
    .await
}

/// `handle` returns the ids of the records that must come again.
pub async fn serve_queue(handle: impl AsyncFn(Batch) -> Vec<String>) -> Result<(), Failure> {
    let handle = &handle;
    lambda_runtime::run(service_fn(|event: LambdaEvent<SqsEvent>| async move {
        let deadline = Timestamp::from_millisecond(event.context.deadline.try_into()?)?;
        let records = event.payload.records.into_iter().map(record).collect();
        let mut response = SqsBatchResponse::default();
        response.set_failures(handle(Batch { records, deadline }).await);
        Ok::<_, Failure>(response)
    }))
    .await
}

pub async fn serve_timer(handle: impl AsyncFn(Value) -> Result<()>) -> Result<(), Failure> {
    let handle = &handle;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async move {
        handle(event.payload).await.map_err(Failure::from)
    }))
    .await
}

fn record(message: SqsMessage) -> Record {
    let [id, receipt, body] = [message.message_id, message.receipt_handle, message.body].map(Option::unwrap_or_default);
    Record::received(id, receipt, body, |name| message.attributes.get(name))
}
