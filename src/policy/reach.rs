//! What a route's stages may do to the names in a domain, found without asking for each name.
//!
//! The kernel gives one answer to every client, and one denial for all the names that a zone
//! lacks. These tests say when that could be wrong. In doubt, they say that it could.

use super::stages::{RouteTemplate, Stages, ZoneChoice};
use super::suffixes::Suffixes;
use crate::config::{AccessAction, Builtin, NameMatcher, QueryRule};
use crate::record::NameText;
use crate::wire::NameRef;

impl Stages {
    /// Whether an access rule may keep some client from a name in `domain`.
    pub fn tells_clients_apart_in(&self, domain: NameRef<'_>) -> bool {
        let mut rules = self.access.iter();
        rules.any(|entry| {
            let reaches_domain = entry.zones.covers(domain) || divides(&entry.zones, domain);
            reaches_domain && entry.rule.action != AccessAction::Allow
        })
    }

    /// Whether two names below `domain` that the zone lacks may get different replies.
    pub fn tells_missing_names_apart_in(&self, domain: NameRef<'_>) -> bool {
        // Each field is named, so that a new stage cannot be overlooked.
        let Self {
            builtins: _,
            rules,
            cache,
            templates,
            hosts,
            zones,
            access: _,
            chaos: _,
            is_minimal: _,
            max_udp_size: _,
            rotates: _,
            transfer_allow: _,
        } = self;

        let by_template = |entry: &RouteTemplate| {
            let has_patterns = !entry.template.patterns.is_empty();
            divides(&entry.zones, domain) || (has_patterns && entry.zones.covers(domain))
        };
        let by_zone = |choice: &ZoneChoice| {
            divides(&choice.zones, domain) || divides(&choice.fallthrough, domain)
        };
        let by_hosts = hosts.as_ref().is_some_and(|hosts| {
            let has_name = hosts.all_names().any(|name| name.is_within(domain));
            has_name || divides(&hosts.zones, domain) || divides(&hosts.fallthrough, domain)
        });
        let cached_zones = cache.as_ref().and_then(|cache| cache.zones());

        by_hosts
            || self.has_builtin(Builtin::LocalhostPrefix)
            || rules.iter().any(|rule| may_match_in(rule, domain))
            || cached_zones.is_some_and(|zones| divides(zones, domain))
            || templates.iter().any(by_template)
            || zones.iter().flatten().any(by_zone)
    }
}

/// Whether the list names something below `domain`, and so may cover only a part of it.
fn divides(list: &Suffixes, domain: NameRef<'_>) -> bool {
    list.iter()
        .any(|suffix| suffix != domain && suffix.is_within(domain))
}

fn may_match_in(rule: &QueryRule, domain: NameRef<'_>) -> bool {
    let domain = NameText::of(domain);
    let domain = domain.as_str();
    match &rule.matcher {
        Some(NameMatcher::Exact(text)) => text.ends_with(domain),
        Some(NameMatcher::Suffix(text)) => text.ends_with(domain) || domain.ends_with(text),
        Some(NameMatcher::Prefix(_) | NameMatcher::Substring(_) | NameMatcher::Regex(_)) | None => {
            true
        }
    }
}
