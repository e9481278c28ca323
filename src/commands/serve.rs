//! `rollcall serve`: wires sources, transports and the admin port together.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::listeners::Sockets;
use super::mirrors::Mirrors;
use super::{Failure, logging, sources};
use crate::config::Config;
use crate::discovery::mdns::Announcer;
use crate::forward::{Forwarder, ResolvConfs};
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::reload::{self, Followed};
use crate::server::transfer::{Transfers, notify};
use crate::server::{Bound, Responder};
use crate::snapshot::Snapshot;
use crate::text::FileError;
use crate::tls::Identity;
use crate::wire::Type;

pub(super) fn run(config: Config) -> Result<(), Failure> {
    let first_port = config
        .listen
        .iter()
        .flat_map(|l| l.addresses())
        .map(|a| a.port())
        .next();
    let coredns_server = first_port
        .filter(|_| config.coredns_metrics)
        .map(|port| format!("dns://:{port}"));
    let (config, metrics) = (Arc::new(config), Metrics::new(coredns_server));
    let _log = logging::start(&config, &metrics);
    let lifecycle = Lifecycle::default();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(config.worker_count())
        .thread_name("io")
        .enable_all()
        .build()?;
    let mut signals = runtime.block_on(async { Signals::new() })?;

    let sockets = Sockets::bind(&config)?;
    let transfers = Transfers::default();
    let (sources, files) = sources::start(
        &config,
        &Bound::reachable_at(&sockets.plain),
        &lifecycle,
        &metrics,
    )?;
    let forwarder = (config.forwarding.is_on()).then(|| {
        Forwarder::new(
            Arc::clone(&config),
            Arc::clone(&metrics),
            runtime.handle().clone(),
        )
    });
    let identity = (config.encryption.tls_cert.clone()).zip(config.encryption.tls_key.clone());
    let identity = identity.map(|(certificate, key)| Identity::new(certificate, key));
    let responder = Arc::new(Responder {
        current: Arc::clone(&sources.current),
        forwarder: forwarder.transpose().map_err(Failure::usage)?,
        transfers,
        runtime: runtime.handle().clone(),
        tasks: tokio_util::task::TaskTracker::new(),
        metrics,
        config,
    });
    let settings = load_settings(&responder, identity.as_ref()).map_err(Failure::usage)?;
    let bad_file = follow_files(settings, files, &lifecycle)?;

    let outcome = runtime.block_on(async {
        let first_address = sockets.plain.first().map(|bound| bound.address);
        let listeners = sockets.listen(&responder, &sources, identity.as_ref(), &lifecycle)?;
        let mirrors = Mirrors::start(&responder, &sources.freshness, &lifecycle)?;
        let flags = &responder.config.mdns;
        let announcer = (flags.mdns_announce.as_ref())
            .map(|(cluster, port)| Announcer::start(cluster, *port, &flags.mdns_interface));
        let announcer = announcer.transpose()?;
        for &secondary in &responder.config.transfers.transfer_notify {
            let notifier = |serials| notify::run(Arc::clone(&responder), secondary, serials);
            sources.serials.clone().map(notifier).map(tokio::spawn);
        }
        let announce = async {
            lifecycle.ready().await;
            let dig = first_address.map(|at| dig_command(at, &responder.current.load()));
            tracing::info!("ready; try: {}", dig.unwrap_or_default());
            std::future::pending().await
        };
        tokio::select! {
            () = signals.stop_requested() => {}
            Ok(error) = bad_file => return Err(Failure::usage(error)),
            () = announce => {}
        }
        tracing::info!("shutting down");
        lifecycle.stop();
        drop(announcer);
        // A second signal cuts the delay short.
        let _ =
            tokio::time::timeout(responder.config.lame_duck_time(), signals.stop_requested()).await;
        tokio::join!(mirrors.stop(), listeners.stop(&responder));
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

/// Loads the small files that must be in place before the first query.
fn load_settings(
    responder: &Responder,
    identity: Option<&Identity>,
) -> Result<Vec<Followed>, FileError> {
    let (config, metrics, mut files) = (&responder.config, &responder.metrics, Vec::new());
    if let Some(forwarder) = responder.forwarder.clone() {
        let paths = config.forwarding.resolv_confs().cloned().collect();
        files.extend(Followed::of(
            "resolv-conf",
            paths,
            ResolvConfs::new(forwarder),
            metrics,
        ));
    }
    if let Some(identity) = identity {
        files.extend(Followed::of(
            "certificate",
            identity.paths(),
            identity.clone(),
            metrics,
        ));
    }
    let paths = config.transfers.transfer_key_file.iter().cloned().collect();
    files.extend(Followed::of(
        "transfer-keys",
        paths,
        responder.transfers.keys.clone(),
        metrics,
    ));
    files.iter_mut().try_for_each(Followed::load_first)?;
    Ok(files)
}

/// The receiver yields if one of `unloaded` cannot be used.
fn follow_files(
    loaded: Vec<Followed>,
    mut unloaded: Vec<Followed>,
    lifecycle: &Lifecycle,
) -> std::io::Result<oneshot::Receiver<FileError>> {
    let (report, bad_file) = oneshot::channel();
    if loaded.len() + unloaded.len() > 0 {
        let vital = lifecycle.vital("the reader of files");
        std::thread::Builder::new()
            .name("files".into())
            .spawn(move || {
                let _vital = vital;
                match unloaded.iter_mut().try_for_each(Followed::load_first) {
                    Ok(()) => reload::follow(loaded.into_iter().chain(unloaded).collect()),
                    Err(error) => _ = report.send(error),
                }
            })?;
    }
    Ok(bad_file)
}

/// A query that has an answer: for a Service if there is one.
fn dig_command(address: SocketAddr, snapshot: &Snapshot) -> String {
    let server: IpAddr = match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    let candidates = snapshot.iter().filter_map(|records| {
        let (name, rtype) = (records.name(), records.sets().next()?.rtype);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let needs_no_quotes = name.labels().flatten().all(is_plain);
        needs_no_quotes.then_some((records.derived().is_none(), rtype != Type::A, name, rtype))
    });
    let question = match candidates.min() {
        Some((_, _, name, rtype)) => format!("{name} {rtype}"),
        None => ". NS".to_owned(),
    };
    format!("dig @{server} -p {} {question}", address.port())
}

struct Signals([Signal; 2]);

impl Signals {
    fn new() -> std::io::Result<Self> {
        // Files are reloaded anyway, so SIGHUP need only not be fatal.
        let _ = signal(SignalKind::hangup())?;
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    async fn stop_requested(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
