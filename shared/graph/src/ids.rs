//! Ids that were checked before they can reach a URL.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum InvalidId {
    #[error("a team id is a GUID, such as 02bd9fd6-8f93-4758-87c3-1fb73740a315")]
    Team,
    #[error("an app's catalog id is a GUID or a dotted name, such as com.microsoft.teamspace.tab.planner")]
    App,
}

/// A team's GUID, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TeamId(String);

/// An app's id in the Teams catalog, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AppId(String);

pub(crate) fn is_guid(text: &str) -> bool {
    let fits = |(place, byte): (usize, u8)| match place {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

impl TryFrom<String> for TeamId {
    type Error = InvalidId;

    fn try_from(mut text: String) -> Result<Self, InvalidId> {
        text.make_ascii_lowercase();
        if is_guid(&text) { Ok(Self(text)) } else { Err(InvalidId::Team) }
    }
}

impl TryFrom<String> for AppId {
    type Error = InvalidId;

    fn try_from(mut text: String) -> Result<Self, InvalidId> {
        text.make_ascii_lowercase();
        let safe = text.len() <= 128
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if safe { Ok(Self(text)) } else { Err(InvalidId::App) }
    }
}

macro_rules! text_id {
    ($($id:ident),*) => {$(
        impl $id {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $id {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $id {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    )*};
}
text_id!(TeamId, AppId);
