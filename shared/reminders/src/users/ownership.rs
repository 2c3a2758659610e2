//! One owner per device and per token. The owner items change in one transaction with the documents that they name.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tasan_events::Event;
use tasan_platform::{
    Result,
    table::{Expect, Item, Key, Stored, Write},
};

use crate::{
    Reminders,
    domain::{Inactive, User, UserKey},
    events,
    store::keys,
};

#[derive(Serialize, Deserialize)]
struct Owner {
    user: UserKey,
}

impl Item for Owner {}

pub(super) fn owned_by(user: &User) -> BTreeSet<Key> {
    user.devices.iter().flat_map(|(id, device)| keys::owners_of(id, device)).collect()
}

/// The owner items of a new user, on condition that nobody has them.
pub(super) fn first_ownership(user: &User) -> impl Iterator<Item = Write> {
    let owner = Owner { user: user.key() };
    owned_by(user).into_iter().map(move |item| Write::put(item, &owner, Expect::Absent))
}

impl Reminders {
    /// The writes that go with changing `old` to `new`: owner items, and the documents of those who lose a device,
    /// with the events of that.
    pub(super) async fn change_of_ownership(&self, old: Option<&User>, new: &User) -> Result<(Vec<Write>, Vec<Event>)> {
        let (had, has) = (old.map(owned_by).unwrap_or_default(), owned_by(new));
        let taken = &has - &had;
        let mut released = &had - &has;
        let owners = self.table().rows(taken.iter().cloned()).await?;
        let user = new.key();
        let losers = owners.values().filter_map(|row| Some(row.open_or_skip::<Owner>()?.value.user));
        let losers: Vec<_> = losers.filter(|loser| *loser != user).map(|loser| keys::user(&loser)).collect();

        let (mut writes, mut events) = (Vec::new(), Vec::new());
        for row in self.table().rows(losers).await?.into_values() {
            let Stored { key, rev, value: before } = row.open::<User>()?;
            let mut loser = before.clone();
            for (id, device) in &mut loser.devices {
                let items = keys::owners_of(id, device);
                if items.iter().any(|item| taken.contains(item)) {
                    device.deactivate(Inactive::Replaced, self.now());
                    released.extend(items.into_iter().filter(|item| !has.contains(item)));
                }
            }
            events.extend(events::of_user(&before, &loser));
            writes.push(Write::put(key, &loser, Expect::Rev(rev)));
        }
        // Whoever takes an item also changes its owner's document, so the condition on that guards these.
        writes.extend(released.into_iter().map(|item| Write::delete(item, Expect::Anything)));
        writes.extend(taken.into_iter().map(|item| {
            let expect = owners.get(&item).map_or(Expect::Absent, |row| Expect::Rev(row.rev.clone()));
            Write::put(item, &Owner { user: user.clone() }, expect)
        }));
        Ok((writes, events))
    }

    /// The owner items among `items` that exist, with their owners.
    pub(crate) async fn owners(&self, items: Vec<Key>) -> Result<std::collections::BTreeMap<Key, UserKey>> {
        let rows = self.table().rows(items).await?.into_values();
        Ok(rows.filter_map(|row| row.open_or_skip::<Owner>()).map(|owner| (owner.key, owner.value.user)).collect())
    }
}
