use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault of our own infrastructure. No variant holds stored or queued content, so all are safe to log.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The call may or may not have taken effect.
    #[error("{operation} failed: {cause}")]
    Service { operation: &'static str, cause: String },
    #[error("too many writers at once on one item")]
    Contended,
    #[error("cannot read {what}: {cause}")]
    Unreadable { what: String, cause: String },
    #[error("{0}")]
    Configuration(String),
}

impl Error {
    pub fn service(operation: &'static str, cause: impl Into<String>) -> Self {
        Self::Service { operation, cause: cause.into() }
    }

    /// Whether trying again soon may help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Service { .. } | Self::Contended)
    }

    /// Keeps only the code, since callers of the API see this error. The message goes to the log if it is safe there.
    pub(crate) fn aws<E: ProvideErrorMetadata, R>(operation: &'static str, error: &SdkError<E, R>) -> Self {
        let cause = match error {
            SdkError::TimeoutError(_) => "timed out",
            SdkError::DispatchFailure(_) => "no connection",
            SdkError::ConstructionFailure(_) => "the request could not be built",
            other => other.code().unwrap_or("unreadable reply"),
        };
        if let Some(aws_message) = error.message().filter(|message| is_about_the_account(cause, message)) {
            tracing::warn!(operation, code = cause, aws_message, "AWS refused a call");
        }
        Self::service(operation, cause)
    }
}

/// Such a message names roles, resources and quotas. Others may quote the request, with a user's data in it.
fn is_about_the_account(code: &str, message: &str) -> bool {
    const CODES: [&str; 10] = [
        "AccessDenied",
        "AWS.SimpleQueueService.NonExistentQueue",
        "DecryptionFailure",
        "ProvisionedThroughputExceeded",
        "QueueDoesNotExist",
        "RequestLimitExceeded",
        "ResourceNotFound",
        "ServiceQuotaExceeded",
        "Throttling",
        "UnrecognizedClient",
    ];
    // Scheduler reports a role that it cannot assume as a fault of the request.
    CODES.contains(&code.trim_end_matches("Exception")) || message.starts_with("The execution role you provide")
}

#[cfg(test)]
mod tests {
    use std::{fs, sync::Arc};

    use aws_sdk_dynamodb::{error::ErrorMetadata, operation::put_item::PutItemError};

    use super::*;

    #[test]
    fn the_log_has_the_message_of_a_refusal_unless_it_may_quote_the_request() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(Arc::new(log.reopen().unwrap())).finish();
        let _logging = tracing::subscriber::set_default(subscriber);
        for (code, message) in [("AccessDeniedException", "role/api may not"), ("ValidationException", "Take insulin")]
        {
            let refusal = PutItemError::generic(ErrorMetadata::builder().code(code).message(message).build());
            let error = Error::aws("PutItem", &SdkError::service_error(refusal, ()));
            assert_eq!(error.to_string(), format!("PutItem failed: {code}"));
        }
        let logged = fs::read_to_string(log).unwrap();
        assert!(logged.contains("role/api may not") && !logged.contains("insulin"), "{logged}");
    }
}
