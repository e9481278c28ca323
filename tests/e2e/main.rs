//! The binary, from outside. Tests that need more than Rust are marked
//! `ignore`; `tests/run` installs what they need and runs them too.

#[path = "../support/mod.rs"]
mod support;

mod annotations;
mod asking;
mod chart;
mod clients;
mod cluster;
mod comparing;
mod corefile;
mod credentials;
mod differential;
mod dns_endpoints;
mod encrypted;
mod events;
mod feed;
mod files;
mod fingerprints;
mod forwarding;
mod freshness;
mod further_names;
mod gossip;
mod holding;
mod identity;
mod image;
mod inside_a_pod;
mod installing;
#[cfg(feature = "kernel")]
mod kernel;
mod limits;
mod mdns;
mod mirrors;
mod operation;
mod page;
mod peers;
mod project;
mod public_pods;
mod reconfigure;
mod released;
mod resolvers;
mod rollouts;
mod routes;
mod schema;
mod search_paths;
mod sharing;
mod succession;
mod transfers;
mod transports;
mod upgrades;
mod upstream_faults;
mod zones;

const DEMO: &str = concat!("--config=", env!("CARGO_MANIFEST_DIR"), "/config/demo.toml");
const WEB: &str = "web.shop.svc.cluster.local. A";

fn rollcall(arguments: &[&str]) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rollcall"));
    command.args(arguments).env_clear();
    command
}

/// Writes the file `name` in `folder` in one step, so that a server never reads half of it.
fn replace_file(folder: &std::path::Path, name: &str, content: &str) {
    let draft = folder.join(".draft");
    std::fs::write(&draft, content).unwrap();
    std::fs::rename(draft, folder.join(name)).unwrap();
}
