//! What a `[[route]]` table does beyond the flat settings. `answer::staged` applies it.

use std::net::IpAddr;

use super::cache_times::CacheRules;
use super::hosts::RouteHosts;
use super::query_rules::QueryRules;
use super::suffixes::Suffixes;
use crate::config::{
    AccessAction, AccessRule, Builtin, ChaosSettings, Network, RouteSettings, ServedZones,
    Template, ZoneSource,
};
use crate::wire::{NameRef, Type};

/// The stages of one table, in the order in which a query meets them. All the routes of the
/// table share them.
#[derive(Debug)]
pub struct Stages {
    pub max_udp_size: Option<u16>,
    pub builtins: Vec<Builtin>,
    pub chaos: Option<ChaosTexts>,
    pub rotates: bool,
    pub rules: QueryRules,
    pub(super) access: Vec<ClientRule>,
    /// Present if the cache's times also hold for the route's own records.
    pub cache: Option<CacheRules>,
    pub is_minimal: bool,
    pub templates: Vec<RouteTemplate>,
    /// Absent if the flat list counts.
    pub transfer_allow: Option<Vec<Network>>,
    pub hosts: Option<RouteHosts>,
    /// Absent if the route serves every zone.
    pub zones: Option<Vec<ZoneChoice>>,
}

/// The data of the TXT records of class CH.
#[derive(Debug)]
pub struct ChaosTexts {
    pub version: Vec<u8>,
    pub hostname: Vec<u8>,
    pub authors: Vec<Vec<u8>>,
}

/// A template, with its lists of names made ready for look-ups.
#[derive(Debug)]
pub struct RouteTemplate {
    pub template: Template,
    pub zones: Suffixes,
    pub fallthrough: Suffixes,
}

/// One entry of `serve`.
#[derive(Debug)]
pub struct ZoneChoice {
    pub source: ZoneSource,
    pub zones: Suffixes,
    pub fallthrough: Suffixes,
}

#[derive(Debug)]
pub(super) struct ClientRule {
    pub rule: AccessRule,
    pub zones: Suffixes,
}

impl Stages {
    pub(super) fn new(table: &RouteSettings) -> Self {
        let cache = table.cache.as_ref();
        let choices = |served: &Vec<ServedZones>| served.iter().map(ZoneChoice::new).collect();
        Self {
            max_udp_size: table.max_udp_size.map(|size| size.0 as u16),
            builtins: table.builtin.clone(),
            chaos: table.chaos.as_ref().map(ChaosTexts::new),
            rotates: table.rotate.unwrap_or(true),
            rules: QueryRules::new(&table.rule),
            access: table.access.iter().map(ClientRule::new).collect(),
            cache: cache.map(|cache| CacheRules::of(cache, table.cache_stale())),
            is_minimal: table.minimal,
            templates: table.template.iter().map(RouteTemplate::new).collect(),
            transfer_allow: table.transfer_allow.clone(),
            hosts: table.hosts.as_ref().map(RouteHosts::new),
            zones: table.serve.as_ref().map(choices),
        }
    }

    #[inline]
    pub fn has_builtin(&self, builtin: Builtin) -> bool {
        self.builtins.contains(&builtin)
    }

    /// What the first access rule that matches says. With none, the query is allowed.
    #[inline]
    pub fn access(&self, client: IpAddr, name: NameRef<'_>, qtype: Type) -> AccessAction {
        let first = self
            .access
            .iter()
            .find(|rule| rule.matches(client, name, qtype));
        first.map_or(AccessAction::Allow, |first| first.rule.action)
    }
}

impl ClientRule {
    fn new(rule: &AccessRule) -> Self {
        Self {
            zones: Suffixes::or_all(&rule.zones),
            rule: rule.clone(),
        }
    }

    fn matches(&self, client: IpAddr, name: NameRef<'_>, qtype: Type) -> bool {
        let AccessRule { types, clients, .. } = &self.rule;
        let has_type = types.is_empty() || types.iter().any(|rtype| rtype.0 == qtype);
        let has_client = clients.is_empty() || clients.iter().any(|range| range.contains(client));
        has_type && has_client && self.zones.covers(name)
    }
}

impl ChaosTexts {
    fn new(settings: &ChaosSettings) -> Self {
        let own_version = concat!("rollcall-", env!("CARGO_PKG_VERSION"));
        let version = settings.version.as_deref().unwrap_or(own_version);
        let authors = settings.authors.iter();
        Self {
            version: text_data(version.as_bytes()),
            hostname: text_data(rustix::system::uname().nodename().to_bytes()),
            authors: authors.map(|author| text_data(author.as_bytes())).collect(),
        }
    }
}

impl RouteTemplate {
    fn new(template: &Template) -> Self {
        Self {
            zones: Suffixes::or_all(&template.zones),
            fallthrough: Suffixes::of(&template.fallthrough),
            template: template.clone(),
        }
    }
}

impl ZoneChoice {
    fn new(served: &ServedZones) -> Self {
        Self {
            source: served.from,
            zones: Suffixes::of(&served.zones),
            fallthrough: Suffixes::of(&served.fallthrough),
        }
    }
}

/// The data of a TXT record with one string, which is cut to the 255 bytes that fit.
fn text_data(text: &[u8]) -> Vec<u8> {
    let len = u8::try_from(text.len()).unwrap_or(u8::MAX);
    [&[len], &text[..usize::from(len)]].concat()
}
