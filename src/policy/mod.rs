//! The routes: which rules, upstreams and access list apply to a name on a listener.
//!
//! The settings are compiled once into a [`Policy`], which never changes; a reload makes
//! another. Every look-up costs in proportion to the labels of the name, however many
//! rules there are.

mod access;
mod compile;
mod route;
mod rules;
mod suffix_map;
mod table;

pub use route::{CacheTimes, GivenBy, Route, RouteForwarding, UpstreamsId};
pub use table::{Policy, Requester};
