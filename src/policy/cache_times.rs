//! How long a route's answers are kept.

use std::time::Duration;

use super::suffixes::Suffixes;
use crate::config::{RouteCache, TtlRange};
use crate::wire::NameRef;

/// The cache settings of a route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheRules {
    times: CacheTimes,
    /// Absent if the times hold for every name.
    scope: Option<CacheScope>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct CacheScope {
    zones: Suffixes,
    except: Suffixes,
    except_denials: Suffixes,
}

/// How long the replies for one name are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheTimes {
    /// The TTLs that clients get. They hold even for a reply that is not kept.
    pub answer_ttl: TtlRange,
    pub denial_ttl: TtlRange,
    /// In seconds.
    pub failure_ttl: u32,
    pub keeps_answers: bool,
    /// This goes for failures too.
    pub keeps_denials: bool,
    /// Whether all the records of a reply get the lowest TTL among them, as in CoreDNS.
    pub levels_ttls: bool,
    /// Whether a TTL falls while its record is in the cache.
    pub counts_down: bool,
    /// How long after its end an answer may be served, if no upstream gives another.
    pub stale: Duration,
}

impl CacheRules {
    /// With a `max_ttl` under a second, nothing is kept and TTLs pass unchanged.
    pub(super) fn up_to(max_ttl: Duration, stale: Duration) -> Self {
        let max = max_ttl.as_secs() as u32;
        let ttl = TtlRange { min: 0, max };
        let on = CacheTimes {
            answer_ttl: ttl,
            denial_ttl: ttl,
            failure_ttl: DEFAULT_FAILURE_TTL,
            keeps_answers: true,
            keeps_denials: true,
            levels_ttls: false,
            counts_down: true,
            stale,
        };
        Self {
            times: if max > 0 { on } else { CacheTimes::OFF },
            scope: None,
        }
    }

    pub(super) fn of(table: &RouteCache, stale: Duration) -> Self {
        let lists = [&table.zones, &table.except, &table.except_denials];
        let has_scope = lists.iter().any(|list| !list.is_empty());
        Self {
            times: CacheTimes {
                answer_ttl: table.ttl(),
                denial_ttl: table.denial_ttl(),
                failure_ttl: table.failure_ttl(),
                keeps_answers: true,
                keeps_denials: true,
                levels_ttls: true,
                counts_down: !table.keep_ttl,
                stale,
            },
            scope: has_scope.then(|| CacheScope {
                zones: Suffixes::or_all(&table.zones),
                except: Suffixes::of(&table.except),
                except_denials: Suffixes::of(&table.except_denials),
            }),
        }
    }

    /// The names whose TTLs it limits, unless it limits all.
    #[cfg(feature = "kernel")]
    pub(super) fn zones(&self) -> Option<&Suffixes> {
        Some(&self.scope.as_ref()?.zones)
    }

    /// The times for the lowercase `name`.
    #[inline]
    pub fn times(&self, name: NameRef<'_>) -> CacheTimes {
        match &self.scope {
            None => self.times,
            Some(scope) if scope.zones.covers(name) => CacheTimes {
                keeps_answers: !scope.except.covers(name),
                keeps_denials: !scope.except_denials.covers(name),
                ..self.times
            },
            Some(_) => CacheTimes::OFF,
        }
    }
}

impl CacheTimes {
    /// Nothing is kept, and TTLs pass unchanged.
    pub const OFF: Self = Self {
        answer_ttl: TtlRange::ANY,
        denial_ttl: TtlRange::ANY,
        failure_ttl: 0,
        keeps_answers: false,
        keeps_denials: false,
        levels_ttls: false,
        counts_down: true,
        stale: Duration::ZERO,
    };
}

const DEFAULT_FAILURE_TTL: u32 = 2;
