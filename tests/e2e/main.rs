//! The binary, from outside. Tests that need more than Rust are marked
//! `ignore`; `tests/run` installs what they need and runs them too.

#[path = "../support/mod.rs"]
mod support;

mod annotations;
mod cluster;
mod differential;
mod encrypted;
mod feed;
mod files;
mod forwarding;
mod gossip;
mod mdns;
mod mirrors;
mod operation;
mod peers;
mod project;
mod resolvers;
mod search_paths;
mod transfers;
mod transports;
mod upstream_faults;

const DEMO: &str = concat!("--config=", env!("CARGO_MANIFEST_DIR"), "/config/demo.toml");
const WEB: &str = "web.shop.svc.cluster.local. A";
