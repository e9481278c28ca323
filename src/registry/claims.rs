//! What each origin says of each name.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use foldhash::HashSet;

use crate::record::{Origin, Records};
use crate::wire::NameRef;

pub(super) type Claim = (Origin, Records);

#[derive(Default)]
pub(super) struct Claims(HashSet<OfName>);

/// Its own key, and the usual single claim takes no allocation.
enum OfName {
    One(Claim),
    /// Sorted by origin, and never empty.
    Several(Box<[Claim]>),
}

impl Claims {
    /// Sorted by origin.
    pub fn to(&self, name: NameRef<'_>) -> &[Claim] {
        self.0.get(name.bytes()).map_or(&[], OfName::claims)
    }

    /// Sets or withdraws what `origin` says of `name`.
    pub fn set(&mut self, origin: &Origin, name: NameRef<'_>, records: Option<&Records>) {
        let mut claims = match self.0.take(name.bytes()) {
            None => Vec::new(),
            Some(OfName::One(claim)) => vec![claim],
            Some(OfName::Several(claims)) => claims.into(),
        };
        claims.retain(|claim| claim.0 != *origin);
        if let Some(records) = records {
            let at = claims.partition_point(|claim| claim.0 < *origin);
            claims.insert(at, (origin.clone(), records.clone()));
        }
        self.0.extend(match claims.len() {
            0 | 1 => claims.pop().map(OfName::One),
            _ => Some(OfName::Several(claims.into())),
        });
    }
}

impl OfName {
    fn claims(&self) -> &[Claim] {
        match self {
            Self::One(claim) => std::slice::from_ref(claim),
            Self::Several(claims) => claims,
        }
    }

    fn name(&self) -> &[u8] {
        self.claims()[0].1.name().bytes()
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
