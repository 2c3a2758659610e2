//! The rows of a few users, with one read for all of them and one transaction for those who are new.

use futures::future::try_join_all;
use jiff::Timestamp;

use super::{
    Difference, Refusals,
    merge::Merge,
    row::{Known, Row},
};
use crate::{
    Reminders,
    api::Reply,
    domain::{Delivery, User, UserId},
    store::keys,
    users::no_such_user,
};

/// With two devices each, they still fit in a transaction.
pub(super) const USERS_IN_A_GROUP: usize = 16;
const DELIVERIES_AT_ONCE: usize = 4;

pub(super) struct Member {
    id: UserId,
    rows: Vec<(usize, Row)>,
    pub refusals: Refusals,
    pub differences: Vec<Difference>,
    /// The user after the rows, if there is one.
    user: Option<User>,
}

impl Member {
    pub fn new((id, rows): (UserId, Vec<(usize, Row)>)) -> Self {
        Self { id, rows, refusals: Refusals::new(), differences: Vec::new(), user: None }
    }

    fn apply(&mut self, mut user: Option<User>, known: &Known, now: Timestamp) -> Option<&User> {
        self.refusals.clear();
        self.differences.clear();
        let was_stored = user.is_some();
        for (index, row) in &self.rows {
            let mut merge = Merge::new(known.replace);
            match row.apply(user.clone(), &self.id, known, &mut merge, now) {
                Ok(changed) => {
                    user = Some(changed);
                    for (part, outcome) in merge.outcomes.into_iter().filter(|_| was_stored) {
                        // A file may repeat a user's settings in each of their rows.
                        if self.differences.iter().all(|earlier| earlier.part != part) {
                            self.differences.push(Difference { row: *index, user: self.id.clone(), part, outcome });
                        }
                    }
                }
                Err(problem) => self.refusals.push((*index, problem)),
            }
        }
        self.user = user;
        self.user.as_ref()
    }
}

impl Reminders {
    pub(super) async fn import_group(
        &self,
        mut group: Vec<Member>,
        known: &Known<'_>,
        dry_run: bool,
    ) -> Reply<Vec<Member>> {
        let documents: Vec<_> = group.iter().map(|member| keys::user(&member.id.key())).collect();
        let stored = self.table().rows(documents.clone()).await?;
        let now = self.now();
        let (mut new, mut changed) = (Vec::new(), Vec::new());
        for (member, document) in group.iter_mut().zip(&documents) {
            match stored.get(document).map(|row| row.open::<User>().map(|stored| stored.value)).transpose() {
                // A document that cannot be read fails its own rows, not the request.
                Err(error) => member.refusals.extend(member.rows.iter().map(|(at, _)| (*at, error.clone().into()))),
                Ok(old) if member.apply(old.clone(), known, now) == old.as_ref() => {}
                Ok(Some(_)) => changed.push(member),
                Ok(None) => new.push(member),
            }
        }
        if !dry_run {
            let users: Vec<_> = new.iter().filter_map(|member| member.user.as_ref()).collect();
            if !self.create_users(&users, now).await? {
                changed.append(&mut new);
            }
            try_join_all(changed.into_iter().map(|member| self.save_alone(member, known))).await?;
            try_join_all(group.iter().map(|member| self.restore_history(member, known))).await?;
        }
        Ok(group)
    }

    async fn save_alone(&self, member: &mut Member, known: &Known<'_>) -> Reply<()> {
        let key = member.id.key();
        match self.edit_user(&key, |user, now| member.apply(user, known, now).cloned().ok_or_else(no_such_user)).await {
            Err(problem) if problem.status >= 500 => Err(problem),
            // A user who was erased meanwhile has had every row refused.
            _ => Ok(()),
        }
    }

    async fn restore_history(&self, member: &Member, known: &Known<'_>) -> Reply<()> {
        let Some(user) = &member.user else { return Ok(()) };
        let accepted = member.rows.iter().filter(|(index, _)| member.refusals.iter().all(|(at, _)| at != index));
        let history: Vec<_> = accepted.filter_map(|(_, row)| row.delivery.as_ref()).collect();
        for some in history.chunks(DELIVERIES_AT_ONCE) {
            try_join_all(some.iter().map(|delivery| self.restore(user, delivery, known))).await?;
        }
        Ok(())
    }

    /// Leaves a delivery that is already there as it is.
    async fn restore(&self, user: &User, delivery: &Delivery, known: &Known<'_>) -> Reply<()> {
        let (delivery, lane) = (delivery.imported(user), known.settings.category(&delivery.category).lane());
        if self.create_delivery(None, &delivery, lane, Vec::new()).await? {
            return Ok(());
        }
        // What an erasure has yet to purge is not in the way.
        let stored = self.table().row(&keys::delivery(&user.key(), &delivery.id)).await?;
        if let Some(erased) =
            stored.and_then(|row| row.open_or_skip::<Delivery>()).filter(|it| !it.value.belongs_to(user))
        {
            self.create_delivery(Some(&erased), &delivery, lane, Vec::new()).await?;
        }
        Ok(())
    }
}
