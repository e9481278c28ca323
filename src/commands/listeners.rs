//! Binds every port that the config names, serves on them, and stops.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use super::Failure;
use super::sources::Sources;
use crate::admin::Admin;
use crate::config::Config;
use crate::lifecycle::Lifecycle;
use crate::server::tcp::Protocol;
use crate::server::{self, Bound, Responder, quic, tcp, udp};
use crate::sys;
use crate::tls::Identity;

pub struct Sockets {
    pub plain: Vec<Bound>,
    tls: Vec<TcpListener>,
    https: Vec<TcpListener>,
    quic: Vec<UdpSocket>,
    admin: Vec<TcpListener>,
    feed: Vec<TcpListener>,
    gossip: Option<(UdpSocket, TcpListener)>,
}

pub struct Listeners {
    udp: Vec<udp::Worker>,
    tcp: tcp::Server,
}

impl Sockets {
    pub fn bind(config: &Config) -> Result<Self, Failure> {
        let encryption = &config.encryption;
        Ok(Self {
            plain: server::bind(&config.listen, config.worker_count())?,
            tls: server::bind_streams(&encryption.tls_listen, "--tls-listen")?,
            https: server::bind_streams(&encryption.https_listen, "--https-listen")?,
            quic: server::bind_datagrams(&encryption.quic_listen, "--quic-listen")?,
            admin: server::bind_streams(&config.admin_listen, "--admin-listen")?,
            feed: server::bind_streams(&config.feed.feed_listen, "--feed-listen")?,
            gossip: (config.gossip.listen())
                .map(|at| server::bind_pair(at, "--gossip-listen"))
                .transpose()?,
        })
    }

    pub fn listen(
        self,
        responder: &Arc<Responder>,
        sources: &Sources,
        identity: Option<&Identity>,
        lifecycle: &Lifecycle,
    ) -> io::Result<Listeners> {
        let tcp = tcp::Server::new(Arc::clone(responder), max_connections(responder));
        let mut udp = Vec::new();
        for sockets in self.plain {
            tcp.listen(sockets.tcp, Protocol::Plain, lifecycle)?;
            for socket in sockets.udp {
                udp.push(udp::Worker::spawn(
                    socket,
                    Arc::clone(responder),
                    lifecycle,
                )?);
            }
            tracing::info!("serving DNS over UDP and TCP on {}", sockets.address);
        }
        if let Some(identity) = identity {
            for listener in self.tls {
                tracing::info!("serving DNS over TLS on {}", listener.local_addr()?);
                let protocol = Protocol::Tls(identity.server_config("dot")?.into());
                tcp.listen(listener, protocol, lifecycle)?;
            }
            for listener in self.https {
                tracing::info!(
                    "serving DNS on https://{}/dns-query",
                    listener.local_addr()?
                );
                let protocol = Protocol::Https(identity.server_config("h2")?.into());
                tcp.listen(listener, protocol, lifecycle)?;
            }
            for socket in self.quic {
                tracing::info!("serving DNS over QUIC on {}", socket.local_addr()?);
                quic::listen(socket, identity.server_config("doq")?, responder, lifecycle)?;
            }
        }
        for (listener, feeder) in self.feed.into_iter().zip(sources.feeder.iter().cycle()) {
            tracing::info!("feeding followers on {}", listener.local_addr()?);
            let feed = Arc::clone(feeder).listen(tokio::net::TcpListener::from_std(listener)?);
            tokio::spawn(lifecycle.vital("the feed").guard(feed));
        }
        if let Some(((socket, listener), gossip)) = self.gossip.zip(sources.gossip.clone()) {
            let socket = tokio::net::UdpSocket::from_std(socket)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let run = async move { gossip.run(&socket, &listener).await };
            tokio::spawn(lifecycle.vital("gossip").guard(run));
        }
        let admin = Admin {
            freshness: sources.freshness.clone(),
            lifecycle: lifecycle.clone(),
            metrics: Arc::clone(&responder.metrics),
            forwarder: responder.forwarder.clone(),
        };
        for listener in self.admin {
            let address = listener.local_addr()?;
            admin.listen(listener)?;
            tracing::info!("serving /health, /ready and /metrics on http://{address}");
        }
        Ok(Listeners { udp, tcp })
    }
}

impl Listeners {
    /// Returns once each query that was read has its reply.
    pub async fn stop(self, responder: &Responder) {
        self.tcp.stop();
        self.udp.into_iter().for_each(udp::Worker::stop);
        responder.tasks.close();
        // A client that reads no replies must not hold up the exit.
        let _ = tokio::time::timeout(DRAIN_TIME, responder.tasks.wait()).await;
    }
}

/// Clients must never take the descriptors that upstreams, watches, files and probes need.
fn max_connections(responder: &Responder) -> usize {
    let files = sys::raise_open_file_limit();
    let reserved = RESERVED_FILES + responder.forwarder.as_ref().map_or(0, |f| f.max_sockets());
    let room = files.saturating_sub(reserved).max(files / 4);
    let wanted = u64::from(responder.config.tcp_max_connections);
    if room < wanted {
        tracing::warn!(
            "the limit of {files} open files leaves room for {room} TCP connections, not \
             {wanted}; raise it, or lower --tcp-max-connections"
        );
    }
    wanted.min(room) as usize
}

/// Longer than a forwarded query can take.
const DRAIN_TIME: Duration = Duration::from_secs(4);
const RESERVED_FILES: u64 = 256;
