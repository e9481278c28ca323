//! `rollcall serve`: wires sources, transports and the admin port together.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::sources::{self, Sources};
use super::{Failure, logging};
use crate::admin::Admin;
use crate::config::Config;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::server::{self, Bound, Responder, tcp, udp};
use crate::snapshot::Snapshot;
use crate::sys;
use crate::wire::Type;

pub(super) fn run(config: Config) -> Result<(), Failure> {
    let (config, metrics) = (Arc::new(config), Metrics::new());
    let _log = logging::start(&config, metrics.lost_log_lines.clone());
    let lifecycle = Lifecycle::default();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(config.worker_count())
        .thread_name("tcp")
        .enable_all()
        .build()?;
    let mut signals = runtime.block_on(async { Signals::new() })?;

    let bound = server::bind(&config.listen, config.worker_count())?;
    let admin_listeners = server::bind_admin(&config.admin_listen)?;
    let server_addresses = Bound::reachable_at(&bound);
    let Sources { current, bad_file } =
        sources::start(&config, &server_addresses, &lifecycle, &metrics)?;
    let responder = Arc::new(Responder {
        current,
        metrics,
        config,
    });

    runtime.block_on(async {
        let first_address = bound.first().map(|bound| bound.address);
        let listeners = Listeners::start(bound, admin_listeners, &responder, &lifecycle)?;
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
        // A second signal cuts the delay short.
        let _ =
            tokio::time::timeout(responder.config.shutdown_delay, signals.stop_requested()).await;
        listeners.stop().await;
        Ok(())
    })
}

struct Listeners {
    udp: Vec<udp::Worker>,
    tcp: tcp::Server,
}

impl Listeners {
    fn start(
        bound: Vec<Bound>,
        admin_listeners: Vec<TcpListener>,
        responder: &Arc<Responder>,
        lifecycle: &Lifecycle,
    ) -> std::io::Result<Self> {
        let tcp = tcp::Server::new(Arc::clone(responder), max_connections(&responder.config));
        let mut udp = Vec::new();
        for sockets in bound {
            tcp.listen(sockets.tcp, lifecycle)?;
            for socket in sockets.udp {
                udp.push(udp::Worker::spawn(
                    socket,
                    Arc::clone(responder),
                    lifecycle,
                )?);
            }
            tracing::info!("serving DNS over UDP and TCP on {}", sockets.address);
        }
        let admin = Admin {
            lifecycle: lifecycle.clone(),
            metrics: Arc::clone(&responder.metrics),
        };
        for listener in admin_listeners {
            let address = listener.local_addr()?;
            admin.listen(listener)?;
            tracing::info!("serving /health, /ready and /metrics on http://{address}");
        }
        Ok(Self { udp, tcp })
    }

    async fn stop(self) {
        // A client that reads no replies must not hold up the exit.
        let _ = tokio::time::timeout(DRAIN_TIME, self.tcp.stop()).await;
        self.udp.into_iter().for_each(udp::Worker::stop);
    }
}

/// Clients must never take the descriptors that watches, files and probes need.
fn max_connections(config: &Config) -> usize {
    let files = sys::raise_open_file_limit();
    let room = files.saturating_sub(RESERVED_FILES).max(files / 4);
    let wanted = u64::from(config.tcp_max_connections);
    if room < wanted {
        tracing::warn!(
            "the limit of {files} open files leaves room for {room} TCP connections, not \
             {wanted}; raise it, or lower --tcp-max-connections"
        );
    }
    wanted.min(room) as usize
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

const DRAIN_TIME: Duration = Duration::from_secs(2);
const RESERVED_FILES: u64 = 256;
