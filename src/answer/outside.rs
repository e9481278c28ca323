//! What `answer` needs from whoever knows the names outside the zones.

use std::net::IpAddr;
use std::sync::Arc;

use crate::record::Name;
use crate::wire::{Message, NameRef, Type};

/// Upstream answers, as far as they are at hand. After [`Unavailable::Pending`]
/// the caller waits for the missing one and asks the whole query again.
pub trait Outside {
    /// Which set of upstreams has `name`, if any.
    fn route(&self, name: NameRef<'_>) -> Option<usize>;

    /// `name` is lowercase, and `route` is its own.
    fn lookup(
        &mut self,
        route: usize,
        name: NameRef<'_>,
        qtype: Type,
    ) -> Result<Relay, Unavailable>;

    /// Remembers for a while that a query for `bare` from this client may be a
    /// later step of another search.
    fn note_search(&self, client: IpAddr, bare: NameRef<'_>);

    /// May err towards true.
    fn was_search_noted(&self, client: IpAddr, bare: NameRef<'_>) -> bool;

    /// The search domains that pods inherit from their node, if they are known.
    fn node_search(&self) -> Option<Arc<Vec<Name>>>;
}

/// An upstream's reply.
#[derive(Clone, Debug)]
pub struct Relay {
    pub message: Arc<Message>,
    /// TTLs are capped at this, and then reduced by `age`.
    pub max_ttl: u32,
    pub age: u32,
    /// It has expired, and each record gets `max_ttl`.
    pub is_stale: bool,
}

impl Relay {
    pub(super) fn ttl(&self, original: u32) -> u32 {
        match self.is_stale {
            true => self.max_ttl,
            false => original.min(self.max_ttl).saturating_sub(self.age),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    Pending,
    /// Too many queries are in flight.
    Busy,
    Unreachable,
}
