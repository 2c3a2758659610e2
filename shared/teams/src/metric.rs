//! The names of this half's metrics, on which the template's alarms and dashboard are built.

/// Items dropped for a wrong `clientState`, validation token or signature.
pub const REJECTED: &str = "TeamsClientStateRejected";
/// Authentic items that are about no team.
pub const IGNORED: &str = "TeamsNotificationsIgnored";
/// How long the oldest message of a batch waited.
pub const QUEUE_AGE: &str = "TeamsQueueAge";
/// Differences from the policy that a run found.
pub const DRIFT: &str = "TeamsDrift";
pub const CHANGES: &str = "TeamsChanges";
/// Teams with a new blocked finding.
pub const BLOCKED: &str = "TeamsBlocked";
/// 1 while the brake is engaged.
pub const BRAKE: &str = "TeamsBrake";
/// Subscriptions that should be live and are not.
pub const SUBSCRIPTIONS_LAPSED: &str = "TeamsSubscriptionsLapsed";
pub const CREDENTIALS_REFUSED: &str = "GraphCredentialsRefused";
pub const THROTTLED: &str = "GraphThrottled";
