//! Questions that only an AWS account can answer, for `tasan doctor` and `tasan verify`.

use std::time::{Duration, UNIX_EPOCH};

use aws_sdk_sqs::{config::Credentials, types::ChangeMessageVisibilityBatchRequestEntry};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use bytes::Bytes;
use http::Request;
use serde_json::Value;

use crate::{Error, Platform, Result, random};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Each waits a second for a message.
const RECEIVES: usize = 6;

#[derive(Clone)]
pub struct Account {
    pub(crate) credentials: Credentials,
    pub(crate) region: String,
    pub(crate) lambda_url: String,
    pub(crate) sqs: aws_sdk_sqs::Client,
    /// A FIFO queue that no function reads.
    pub(crate) probe_queue: String,
}

impl Account {
    /// How many functions without a reservation may run at once. Lambda's SDK is too large to build for one request.
    pub async fn functions_at_once(&self, platform: &Platform) -> Result<u64> {
        let failed = |cause: String| Error::service("GetAccountSettings", cause);
        let request = self.signed_get(&format!("{}/2016-08-19/account-settings", self.lambda_url), platform);
        let request = request.ok_or_else(|| failed("the request could not be built".into()))?;
        let answer = platform.transport.send(request, TIMEOUT).await.map_err(|error| failed(error.to_string()))?;
        let settings: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let limit = settings["AccountLimit"]["UnreservedConcurrentExecutions"].as_u64();
        limit.ok_or_else(|| failed(answer.status().to_string()))
    }

    fn signed_get(&self, url: &str, platform: &Platform) -> Option<Request<Bytes>> {
        let now = UNIX_EPOCH + Duration::from_secs(platform.clock.now().as_second().try_into().ok()?);
        let identity = self.credentials.clone().into();
        let scope = SigningParams::builder().identity(&identity).region(&self.region).name("lambda");
        let scope = scope.time(now).settings(SigningSettings::default()).build().ok()?;
        let unsigned = SignableRequest::new("GET", url, std::iter::empty(), SignableBody::Bytes(&[])).ok()?;
        let mut request = Request::get(url).body(Bytes::new()).ok()?;
        sign(unsigned, &scope.into()).ok()?.into_parts().0.apply_to_request_http1x(&mut request);
        Some(request)
    }

    /// Whether SQS refuses to hide a message for a reader whose time ran out, once another reader has it.
    /// [`crate::Queues::keep_hidden`] rests on that.
    pub async fn refuses_expired_receipt(&self) -> Result<bool> {
        let (id, url) = (random::token(12), &self.probe_queue);
        let message = self.sqs.send_message().queue_url(url).message_body(&id);
        let sent = message.message_group_id(&id).message_deduplication_id(&id).send().await;
        sent.map_err(|error| Error::aws("SendMessage", &error))?;
        let expired = self.receive(&id, 1).await?;
        let current = self.receive(&id, 10).await?;

        let entry = ChangeMessageVisibilityBatchRequestEntry::builder().id("0").receipt_handle(expired);
        let entry = entry.visibility_timeout(10).build().expect("id and receipt are set");
        let reply = self.sqs.change_message_visibility_batch().queue_url(url).entries(entry).send().await;
        let deleted = self.sqs.delete_message().queue_url(url).receipt_handle(current).send().await;
        deleted.map_err(|error| Error::aws("DeleteMessage", &error))?;
        Ok(!reply.map_err(|error| Error::aws("ChangeMessageVisibilityBatch", &error))?.failed().is_empty())
    }

    /// The receipt of the message with this body.
    async fn receive(&self, body: &str, seconds_hidden: i32) -> Result<String> {
        for _ in 0..RECEIVES {
            let request = self.sqs.receive_message().queue_url(&self.probe_queue).max_number_of_messages(10);
            let reply = request.visibility_timeout(seconds_hidden).wait_time_seconds(1).send().await;
            let messages = reply.map_err(|error| Error::aws("ReceiveMessage", &error))?.messages;
            let ours = messages.into_iter().flatten().find(|message| message.body() == Some(body));
            if let Some(receipt) = ours.and_then(|message| message.receipt_handle) {
                return Ok(receipt);
            }
        }
        Err(Error::service("ReceiveMessage", "the message did not come"))
    }
}
