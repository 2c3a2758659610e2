//! How much of a provider's rate one user can take from the others.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::User;

/// Of one user's occurrences that are due together, the least important beyond these go in the low queue.
pub(crate) const OCCURRENCES_AT_OWN_PRIORITY: usize = 20;
/// Anyone can sign up and get a user token.
pub(crate) const PUSHES_PER_HOUR_WITH_A_USER_TOKEN: usize = 60;

/// The most occurrences in any hour of the week from `from`. It stops counting just past the allowance.
pub(crate) fn busiest_hour(user: &User, from: Timestamp) -> usize {
    let (mut hour, mut most) = (VecDeque::new(), 0);
    for (at, ..) in user.occurrences(from).take_while(|(at, ..)| *at < from + SignedDuration::from_hours(8 * 24)) {
        hour.retain(|earlier| *earlier + SignedDuration::from_hours(1) > at);
        hour.push_back(at);
        most = most.max(hour.len());
        if most > PUSHES_PER_HOUR_WITH_A_USER_TOKEN {
            break;
        }
    }
    most
}
