//! Which application permission each call needs.

use jiff::Timestamp;

use crate::{Call, Operation};

const READ_TEAMS: [&str; 2] = ["Team.ReadBasic.All", "TeamSettings.Read.All"];
const WRITE_TEAMS: &str = "TeamSettings.ReadWrite.All";
const READ_APPS: &str = "TeamsAppInstallation.ReadForTeam.All";
const WRITE_APPS: &str = "TeamsAppInstallation.ReadWriteForTeam.All";
pub(crate) const CONSENT: &str = "TeamsAppInstallation.ReadWriteAndConsentForTeam.All";
const READ_MEMBERS: &str = "TeamMember.Read.All";

#[derive(Clone)]
pub(crate) struct Token {
    pub client_id: String,
    pub permissions: Vec<String>,
    pub ends: Timestamp,
}

impl Token {
    pub fn has(&self, permission: &str) -> bool {
        self.permissions.iter().any(|held| held == permission)
    }

    pub fn allows(&self, call: &Call) -> bool {
        use Operation::*;
        let enough: &[&str] = match (call.operation, call.subject.as_deref()) {
            (Token | SigningKeys | ListSubscriptions | Renew | Unsubscribe, _) => return true,
            (ListTeams | ReadTeam, _) => &[READ_TEAMS[0], READ_TEAMS[1], WRITE_TEAMS],
            (PatchTeam, _) => &[WRITE_TEAMS],
            (ListApps, _) => &[READ_APPS, WRITE_APPS, CONSENT],
            (Install, _) => &[WRITE_APPS, CONSENT],
            (Uninstall, _) => &[WRITE_APPS],
            (ListMembers, _) => &[READ_MEMBERS, "TeamMember.ReadWrite.All"],
            (ReadCatalog, _) => &["AppCatalog.Read.All"],
            // For a subscription, the write permission does not stand in.
            (Subscribe, Some("/teams")) => &READ_TEAMS,
            (Subscribe, Some("/teams/getAllMembers")) => &[READ_MEMBERS],
            (Subscribe, _) => &[READ_APPS, WRITE_APPS],
        };
        enough.iter().any(|permission| self.has(permission))
    }
}
