//! Where a list has been read to.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

/// A million teams, at the page size that is asked for.
const MAX_PAGES: usize = 5000;

/// Where the next page is. It may be stored, and is checked whenever it is followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link(pub(crate) String);

/// One page of a list, which may be empty although more follow.
#[derive(Deserialize)]
pub(crate) struct Page {
    value: Vec<Value>,
    #[serde(rename = "@odata.nextLink")]
    next: Option<Link>,
}

/// A place in a list. The default is its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pages {
    pub next: Option<Link>,
    /// A fingerprint of each page so far.
    pub seen: Vec<u64>,
}

impl Pages {
    pub fn has_more(&self) -> bool {
        self.seen.is_empty() || self.next.is_some()
    }

    /// A page is known by its items, since a link that leads back may be spelt anew each time.
    pub(crate) fn turn(&mut self, page: Page) -> Result<Vec<Value>, Error> {
        let mut hasher = DefaultHasher::new();
        match &page.next {
            Some(Link(link)) if page.value.is_empty() => link.hash(&mut hasher),
            _ => page.value.hash(&mut hasher),
        }
        let fingerprint = hasher.finish();
        if page.next.is_some() && (self.seen.contains(&fingerprint) || self.seen.len() >= MAX_PAGES) {
            return Err(Error::EndlessList);
        }
        self.seen.push(fingerprint);
        self.next = page.next;
        Ok(page.value)
    }
}

#[test]
fn a_list_that_repeats_itself_or_never_ends_is_cut_off() {
    let pages_read = |page: fn(usize) -> (Vec<Value>, String)| {
        let mut pages = Pages::default();
        let page = |number| Page { value: page(number).0, next: Some(Link(page(number).1)) };
        (0..).take_while(|number| pages.turn(page(*number)).is_ok()).count()
    };
    assert_eq!(pages_read(|number| (vec![(number % 3).into()], format!("fresh{number}"))), 3);
    assert_eq!(pages_read(|number| (vec![], format!("same{}", number % 2))), 2);
    assert_eq!(pages_read(|number| (vec![], format!("fresh{number}"))), MAX_PAGES);
}
