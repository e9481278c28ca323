//! `rollcall serve`: wires sources, transports and the admin port together.

mod duties;
mod failure;
mod listeners;
pub mod logging;
mod node;
mod reconfigure;
mod restore;
mod running;
mod signals;
mod sockets;
mod sources;

use std::os::fd::OwnedFd;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use clap::ArgMatches;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use crate::admin::{Admin, Explainer};
use crate::config::Config;
use crate::files::reload::{self, Followed};
use crate::files::text::FileError;
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::net::tls::Identity;
use crate::server::handover::Predecessor;
use crate::server::transfer::Transfers;
use crate::server::{Bound, Responder};
use crate::sys;
pub use failure::Failure;
use logging::LevelSwitch;
use reconfigure::Reconfigure;
pub use reconfigure::start_forwarder;
use signals::Signals;
use sockets::Sockets;
use sources::Sources;

struct Server {
    sockets: Sockets,
    sources: Sources,
    responder: Arc<Responder>,
    admin: Arc<Admin>,
    identity: Option<Identity>,
    lifecycle: Lifecycle,
}

/// What ends a server, but for a successor.
struct Endings {
    signals: Signals,
    /// Yields if a file cannot be used at the start.
    bad_file: oneshot::Receiver<FileError>,
}

pub fn run(flags: &ArgMatches) -> Result<ExitCode, Failure> {
    let (activated, config) = (sys::activated_sockets(), Arc::new(settings(flags)?));
    let first_port = config
        .listen
        .iter()
        .flat_map(|l| l.addresses())
        .map(|a| a.port())
        .next();
    let coredns_server = first_port.filter(|_| config.coredns_metrics);
    let metrics = Metrics::new(coredns_server.map(|port| format!("dns://:{port}")));
    let lifecycle = Lifecycle::default();
    let (_log, log_level) = logging::start(&config, &metrics);
    lifecycle.fail_on_panic({
        let panics = metrics.panics.clone();
        move || _ = panics.inc()
    });
    sys::raise_open_file_limit();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(config.worker_count())
        .thread_name("io")
        .enable_all()
        .build()?;
    let outcome = assemble(
        flags, config, metrics, lifecycle, log_level, activated, &runtime,
    )
    .and_then(|(server, endings, predecessor)| runtime.block_on(server.run(endings, predecessor)));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

fn assemble(
    flags: &ArgMatches,
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    lifecycle: Lifecycle,
    log_level: LevelSwitch,
    activated: Vec<OwnedFd>,
    runtime: &Runtime,
) -> Result<(Server, Endings, Option<Predecessor>), Failure> {
    let (_context, (reload, reloads)) = (runtime.enter(), mpsc::sync_channel(1));
    let signals = Signals::new(reload)?;
    node::add_addresses(&config.operation.node_address)?;
    let (sockets, predecessor) = Sockets::open(&config, activated)?;
    let own_addresses = Bound::reachable_at(&sockets.plain);
    let (sources, mut files) = sources::start(
        &config,
        &own_addresses,
        predecessor.as_ref(),
        &lifecycle,
        &metrics,
    )?;

    // These are small, and must be in place before the first query.
    let reconfigure = Reconfigure::new(&config, flags, log_level, &metrics, runtime.handle());
    let reconfigure = reconfigure.map_err(Failure::usage)?;
    let (live, transfers) = (Arc::clone(&reconfigure.live), Transfers::default());
    let identity = Identity::of(&config.encryption);
    let key_file = Vec::from_iter(config.transfers.transfer_key_file.clone());
    let settings = [
        Some(Followed::new(
            "config",
            Vec::from_iter(config.config.clone()),
            reconfigure,
            &metrics,
        )),
        (identity.clone())
            .and_then(|identity| Followed::of("certificate", identity.paths(), identity, &metrics)),
        Followed::of("transfer-keys", key_file, transfers.keys.clone(), &metrics),
    ];
    for mut file in settings.into_iter().flatten() {
        file.load_first().map_err(Failure::usage)?;
        files.push(file);
    }
    let faults = sources.inspector.faults();
    let report = move |source, origin, list| faults.report(source, origin, list);
    let bad_file = reload::start(files, reloads, report)?;

    let gossip = sources.gossip.clone();
    let admin = Admin::start(crate::admin::Parts {
        live: Arc::clone(&live),
        current: Arc::clone(&sources.current),
        inspector: sources.inspector.clone(),
        freshness: sources.freshness.clone(),
        members: Box::new(move || gossip.iter().flat_map(|gossip| gossip.members()).collect()),
        listen: sockets.plain.iter().map(Bound::loopback_address).collect(),
        explainer: Explainer {
            listener: sockets.plain.first().map(|bound| bound.address),
            cluster_domains: config.cluster_domain.clone(),
            pods: config.pods,
        },
        lifecycle: lifecycle.clone(),
        metrics: Arc::clone(&metrics),
    });
    let responder = Arc::new(Responder {
        current: Arc::clone(&sources.current),
        runtime: runtime.handle().clone(),
        tasks: tokio_util::task::TaskTracker::new(),
        live,
        transfers,
        metrics,
        config,
    });
    let server = Server {
        sockets,
        sources,
        responder,
        admin,
        identity,
        lifecycle,
    };
    Ok((server, Endings { signals, bad_file }, predecessor))
}

pub fn settings(flags: &ArgMatches) -> Result<Config, Failure> {
    Config::load(flags, |name| std::env::var_os(name)).map_err(Failure::usage)
}

pub fn small_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}
