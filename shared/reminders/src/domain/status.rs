use serde::{Deserialize, Serialize};
use tasan_push::Code;
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DeliveryStatus)]
pub enum Status {
    Pending,
    Success,
    Failed,
    IsMissed,
    Skipped,
    Unknown,
}

impl Status {
    pub const UNSUCCESSFUL: [Self; 5] = [Self::Pending, Self::Failed, Self::IsMissed, Self::Skipped, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Success => "success",
            Self::Failed => "failed",
            Self::IsMissed => "is_missed",
            Self::Skipped => "skipped",
            Self::Unknown => "unknown",
        }
    }

    /// A phone may have shown it.
    pub fn may_have_arrived(self) -> bool {
        matches!(self, Self::Success | Self::Unknown)
    }
}

/// Why a delivery, or one device's part of it, has its status. Expo's own codes keep Expo's spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Muted,
    Paused,
    QuietHours,
    DailyCap,
    AlreadyDone,
    SkippedByUser,
    Snoozed,
    Superseded,
    Undone,
    Logged,
    Cancelled,
    ChannelMuted,
    ReminderRemoved,
    Shadow,
    Hold,
    TooLate,
    NoActiveDevice,
    TemplateMissing,
    TemplateVariableMissing,
    TemplateFailed,
    ProviderUnavailable,
    RateLimited,
    CredentialsRefused,
    InvalidMessage,
    NoClearAnswer,
    Interrupted,
    Restored,
    BadToken,
    WrongApp,
    OtherProviderError,
    #[serde(rename = "DeviceNotRegistered")]
    DeviceNotRegistered,
    #[serde(rename = "MessageRateExceeded")]
    MessageRateExceeded,
    #[serde(rename = "MessageTooBig")]
    MessageTooBig,
    #[serde(rename = "InvalidCredentials")]
    InvalidCredentials,
    #[serde(rename = "MismatchSenderId")]
    MismatchSenderId,
    #[serde(rename = "DeveloperError")]
    DeveloperError,
    #[serde(rename = "ExpoError")]
    ExpoError,
    #[serde(rename = "ProviderError")]
    ProviderError,
}

impl Reason {
    /// An error that hits this many in one request is the provider's.
    pub const HITS_IN_AN_OUTAGE: usize = 5;

    pub fn is_about_credentials(self) -> bool {
        matches!(self, Self::CredentialsRefused | Self::InvalidCredentials | Self::MismatchSenderId | Self::WrongApp)
    }

    /// A push can meet it alone, while the provider works for everyone else.
    pub fn can_be_one_pushs_fault(self) -> bool {
        self.is_final_unless_widespread()
            || matches!(self, Self::ExpoError | Self::ProviderError | Self::CredentialsRefused)
    }

    /// It ends a push for good, unless everyone gets it. Then it is the provider's or the stack's, and may pass.
    pub fn is_final_unless_widespread(self) -> bool {
        matches!(self, Self::InvalidMessage | Self::DeveloperError | Self::OtherProviderError | Self::WrongApp)
    }

    /// Whether this failure counts against the device, given how many devices of its request had the same.
    pub fn blames_device(self, devices_hit: usize) -> bool {
        devices_hit < Self::HITS_IN_AN_OUTAGE
            && matches!(self, Self::DeveloperError | Self::ExpoError | Self::ProviderError | Self::OtherProviderError)
    }
}

impl From<Code> for Reason {
    fn from(code: Code) -> Self {
        match code {
            Code::Unavailable => Self::ProviderUnavailable,
            Code::RateLimited => Self::RateLimited,
            Code::CredentialsRefused => Self::CredentialsRefused,
            Code::InvalidMessage => Self::InvalidMessage,
            Code::BadToken => Self::BadToken,
            Code::WrongApp => Self::WrongApp,
            Code::MessageRateExceeded => Self::MessageRateExceeded,
            Code::MessageTooBig => Self::MessageTooBig,
            Code::InvalidCredentials => Self::InvalidCredentials,
            Code::MismatchSenderId => Self::MismatchSenderId,
            Code::DeveloperError => Self::DeveloperError,
            Code::ExpoError => Self::ExpoError,
            Code::ProviderError => Self::ProviderError,
            Code::Other => Self::OtherProviderError,
        }
    }
}
