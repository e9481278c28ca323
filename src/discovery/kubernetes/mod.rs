//! The cluster's names.
//!
//! A Service gives a name. EndpointSlices add its endpoints, and find it by a
//! label, so either may come first. Namespaces give the names above Services
//! and pods, and Pods say which pod names exist.
//!
//! `watch` and `manifests` read `api` shapes and reduce them to `objects`,
//! which feed one `index`. `names` turns the index's view into records.

mod api;
mod client;
mod index;
mod manifests;
mod names;
mod objects;
mod protobuf;
#[cfg(test)]
mod tests;
mod watch;

pub use client::Access;
pub use index::Index;
pub use manifests::Manifests;
pub use watch::Watches;
