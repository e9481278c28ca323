//! What each origin says of each name.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashSet;

use crate::record::{Origin, Records};
use crate::wire::NameRef;

/// The claims to every name, found by the name.
#[derive(Default)]
pub(super) struct Claims(HashSet<OfName>);

/// The records that one origin gives one name.
#[derive(Clone, Copy)]
pub(super) struct Claim<'c> {
    pub origin: &'c Arc<Origin>,
    pub records: &'c Records,
}

/// The claims to one name. Their records hold the name, so an entry is its own key.
enum OfName {
    /// The usual case, which takes no allocation.
    One(Arc<Origin>, Records),
    /// Two or more. Thousands of objects may ask for one name, so this is a tree.
    Several(BTreeMap<Arc<Origin>, Records>),
}

impl Claims {
    /// The claims to `name`, the one of the highest precedence first.
    pub fn to(&self, name: NameRef<'_>) -> Vec<Claim<'_>> {
        match self.0.get(name.bytes()) {
            None => Vec::new(),
            Some(OfName::One(origin, records)) => vec![Claim { origin, records }],
            Some(OfName::Several(claims)) => claims
                .iter()
                .map(|(origin, records)| Claim { origin, records })
                .collect(),
        }
    }

    /// How many origins claim `name`.
    pub fn count(&self, name: NameRef<'_>) -> usize {
        match self.0.get(name.bytes()) {
            None => 0,
            Some(OfName::One(..)) => 1,
            Some(OfName::Several(claims)) => claims.len(),
        }
    }

    /// Sets what `origin` says of the name of `records`.
    pub fn insert(&mut self, origin: Arc<Origin>, records: Records) {
        let entry = match self.0.take(records.name().bytes()) {
            Some(OfName::One(rival, theirs)) if rival != origin => {
                OfName::Several(BTreeMap::from([(rival, theirs), (origin, records)]))
            }
            Some(OfName::Several(mut claims)) => {
                claims.insert(origin, records);
                OfName::Several(claims)
            }
            Some(OfName::One(..)) | None => OfName::One(origin, records),
        };
        self.0.insert(entry);
    }

    /// Withdraws what `origin` says of `name`.
    pub fn remove(&mut self, origin: &Origin, name: NameRef<'_>) {
        let rest = match self.0.take(name.bytes()) {
            Some(OfName::One(only, _)) if *only == *origin => None,
            Some(OfName::Several(mut claims)) => {
                claims.remove(origin);
                OfName::from_tree(claims)
            }
            untouched => untouched,
        };
        self.0.extend(rest);
    }
}

impl OfName {
    fn from_tree(mut claims: BTreeMap<Arc<Origin>, Records>) -> Option<Self> {
        if claims.len() > 1 {
            return Some(Self::Several(claims));
        }
        let (origin, records) = claims.pop_first()?;
        Some(Self::One(origin, records))
    }

    fn name(&self) -> &[u8] {
        let any_records = match self {
            Self::One(_, records) => Some(records),
            Self::Several(claims) => claims.values().next(),
        };
        any_records.map_or(&[], |records| records.name().bytes())
    }
}

impl Borrow<[u8]> for OfName {
    fn borrow(&self) -> &[u8] {
        self.name()
    }
}

impl Hash for OfName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl PartialEq for OfName {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for OfName {}
