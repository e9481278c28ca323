//! The routes: which rules, upstreams and access list apply to a name on a listener.
//!
//! The settings are compiled once into a [`Policy`], which never changes; a reload makes
//! another. Every look-up costs in proportion to the labels of the name, however many
//! rules there are. Only the rules that match text, templates and access rules are tried in turn.

mod access;
mod cache_times;
mod compile;
mod hosts;
mod hosts_files;
mod query_rules;
#[cfg(feature = "kernel")]
mod reach;
mod reports;
mod route;
mod rules;
mod stages;
mod suffix_map;
mod suffixes;
mod table;
mod tenancy;
mod viewer;

pub use cache_times::CacheTimes;
pub use hosts::RouteHosts;
pub use hosts_files::HostsFiles;
pub use query_rules::MatchedRule;
pub use reports::{Report, Reports};
pub use route::{GivenBy, HealthChecks, Route, RouteForwarding, UpstreamsId};
pub use stages::{RouteTemplate, Stages, ZoneChoice};
pub use table::{Policy, Requester};
pub use viewer::{Denial, Notes, Viewer};
