//! Compiles the flat settings and the `[[route]]` tables into routes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::access::AccessList;
use super::route::{CacheTimes, GivenBy, Route, RouteForwarding, UpstreamsId};
use super::rules::Rules;
use super::suffix_map::SuffixMap;
use super::table::Policy;
use crate::config::{Domain, Forward, Reloadable, RouteSettings, RuleSettings};
use crate::record::Name;

impl Policy {
    /// Builds the routes. The settings have been checked, so no two routes claim one suffix on
    /// one listener.
    pub fn compile(settings: &Reloadable, has_autopath: bool) -> Self {
        let mut compiler = Compiler::default();
        let mut allowed = settings.upstreams.forward_allow.clone();
        for table in &settings.routes.route {
            compiler.add_table(table);
            allowed.extend(&table.forward_allow);
        }
        let default_route = compiler.add_flat_settings(settings);

        Self {
            default_route,
            routes: compiler.routes,
            forwardings: compiler.forwardings,
            any_access: AccessList::new(allowed),
            has_autopath,
        }
    }
}

#[derive(Default)]
struct Compiler {
    routes: SuffixMap<Vec<Route>>,
    forwardings: Vec<RouteForwarding>,
}

impl Compiler {
    /// Adds a route for each stub domain, and returns the route for the root.
    fn add_flat_settings(&mut self, settings: &Reloadable) -> Route {
        let flat = &settings.upstreams;
        let rules = Arc::new(flat_rules(&settings.rules));
        let access = Arc::new(AccessList::new(flat.forward_allow.clone()));
        let flat_route = |compiler: &mut Self, suffix: &Name, upstreams: Vec<Forward>| Route {
            suffix: suffix.clone(),
            given_by: GivenBy::FlatSettings,
            rules: Arc::clone(&rules),
            upstreams: compiler.add_forwarding(RouteForwarding {
                suffix: suffix.clone(),
                upstreams,
                order: flat.forward_policy,
                protocol: flat.forward_protocol,
                max_in_flight: flat.forward_max_in_flight,
                cache_times: CacheTimes {
                    max_ttl: settings.cache.cache_max_ttl,
                    stale: settings.cache.cache_stale,
                },
            }),
            listeners: Vec::new(),
            access: Arc::clone(&access),
        };

        // A stub domain that is given twice has the upstreams of both.
        let mut stubs = BTreeMap::<&Name, Vec<Forward>>::new();
        for stub in &flat.stub_domain {
            let upstreams = stub.upstreams.iter().cloned().map(Forward::Upstream);
            stubs.entry(&stub.suffix).or_default().extend(upstreams);
        }
        for (suffix, upstreams) in stubs {
            let route = flat_route(self, suffix, upstreams);
            self.add_route(route);
        }

        flat_route(self, &Name::root(), flat.forward.clone())
    }

    /// Adds a route for each suffix of the table.
    fn add_table(&mut self, table: &RouteSettings) {
        let rules = Arc::new(table_rules(table));
        let access = Arc::new(AccessList::new(table.forward_allow.clone()));
        for Domain(suffix) in &table.suffix {
            let upstreams = self.add_forwarding(RouteForwarding {
                suffix: suffix.clone(),
                upstreams: table.forward.clone(),
                order: table.forward_policy(),
                protocol: table.forward_protocol(),
                max_in_flight: table.forward_max_in_flight(),
                cache_times: CacheTimes {
                    max_ttl: table.cache_max_ttl(),
                    stale: table.cache_stale(),
                },
            });
            self.add_route(Route {
                suffix: suffix.clone(),
                given_by: GivenBy::Table,
                rules: Arc::clone(&rules),
                upstreams,
                listeners: table.listen.clone(),
                access: Arc::clone(&access),
            });
        }
    }

    fn add_route(&mut self, route: Route) {
        let same_suffix = self.routes.entry(&route.suffix).or_default();
        // Most suffixes have one route, and a growing list would make room for four.
        same_suffix.reserve_exact(1);

        // A look-up takes the first that fits, so routes that name listeners go in front.
        if route.listeners.is_empty() {
            same_suffix.push(route);
        } else {
            same_suffix.insert(0, route);
        }
    }

    /// Returns no id if there is no upstream to forward to.
    fn add_forwarding(&mut self, forwarding: RouteForwarding) -> Option<UpstreamsId> {
        if forwarding.upstreams.is_empty() {
            return None;
        }
        let id = UpstreamsId(self.forwardings.len() as u32);
        self.forwardings.push(forwarding);
        Some(id)
    }
}

fn flat_rules(settings: &RuleSettings) -> Rules {
    let mut rules = Rules::default();
    rules.add_rewrites(&settings.rewrite, &settings.rewrite_suffix);
    for suffix in &settings.block {
        rules.add_block(suffix);
    }
    for block in &settings.block_type {
        rules.add_type_block(block);
    }
    for apex in &settings.fallthrough {
        rules.add_fallthrough(apex);
    }
    rules
}

fn table_rules(table: &RouteSettings) -> Rules {
    let mut rules = Rules::default();
    rules.add_rewrites(&table.rewrite, &table.rewrite_suffix);
    for suffix in &table.block {
        rules.add_block(suffix);
    }
    for block in &table.block_type {
        rules.add_type_block(block);
    }
    for apex in &table.fallthrough {
        rules.add_fallthrough(apex);
    }
    rules
}
