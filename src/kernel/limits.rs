//! What the settings leave for the program to answer, whatever the names are.

use std::net::SocketAddr;

use super::parts::Parts;
use crate::config::{LogRule, ReplyClass, TtlRange};
use crate::forward::LiveSettings;
use crate::wire::{Transport, Type};

/// Only the cluster domain's own route counts here. `entries` looks at the route of each name.
pub struct Limits {
    pub aside: Option<Aside>,
    /// Whether one NXDOMAIN may stand for all the names that the zone lacks.
    pub may_deny: bool,
    /// What the route's cache does to the TTL of a denial.
    pub denial_ttl: TtlRange,
    /// The size that a reply with EDNS states.
    pub udp_size: u16,
}

/// Why the socket answers everything for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Aside {
    #[error("the cluster's names are not all known yet")]
    Listing,
    #[error("a [[policy]] makes answers depend on the client")]
    Policy,
    #[error("queries are logged")]
    QueryLog,
    #[error("an access rule makes the cluster domain's answers depend on the client")]
    AccessRule,
    #[error("the cluster domain's max-udp-size differs between the listeners")]
    UdpSizes,
    #[error("`rollcall tail` is listening")]
    Tail,
}

impl Limits {
    pub fn of(parts: &Parts, settings: &LiveSettings) -> Self {
        let mut by_listener = parts
            .addresses
            .iter()
            .map(|&listener| Self::at(listener, parts, settings));
        let mut all = by_listener.next().unwrap_or(Self::flat(parts, settings));
        // The first `denial_ttl` stays. If another differs, `entries` leaves denials to the socket.
        for other in by_listener {
            let sizes = (other.udp_size != all.udp_size).then_some(Aside::UdpSizes);
            all.aside = all.aside.or(other.aside).or(sizes);
            all.may_deny &= other.may_deny;
        }
        all
    }

    /// By the settings that are no route's.
    fn flat(parts: &Parts, settings: &LiveSettings) -> Self {
        let has_policy = !settings.reloadable.tenancy.policy.is_empty();
        let policy = has_policy.then_some(Aside::Policy);
        let logs_all = settings.reloadable.logs.log_queries;
        Self {
            aside: policy.or(logs_all.then_some(Aside::QueryLog)),
            may_deny: true,
            denial_ttl: TtlRange::ANY,
            udp_size: parts.startup.transport.max_udp_size,
        }
    }

    fn at(listener: SocketAddr, parts: &Parts, settings: &LiveSettings) -> Self {
        let mut limits = Self::flat(parts, settings);
        let Some(domain) = parts.domain() else {
            return limits;
        };

        let report = settings
            .reports
            .find(Transport::Udp, listener, Some(domain));
        if report.is_some_and(|report| report.log.iter().any(logs_more_than_errors)) {
            limits.aside.get_or_insert(Aside::QueryLog);
        }

        let Some(stages) = &settings.policy.route(listener, domain, Type::A).stages else {
            return limits;
        };
        if stages.tells_clients_apart_in(domain) {
            limits.aside.get_or_insert(Aside::AccessRule);
        }
        limits.may_deny = !stages.tells_missing_names_apart_in(domain);
        if let Some(cache) = &stages.cache {
            limits.denial_ttl = cache.times(domain).denial_ttl;
        }
        if let Some(size) = stages.max_udp_size {
            limits.udp_size = limits.udp_size.min(size);
        }
        limits
    }
}

/// The program gives no errors, so a log of those alone misses nothing.
fn logs_more_than_errors(rule: &LogRule) -> bool {
    rule.classes != [ReplyClass::Error]
}
