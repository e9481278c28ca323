//! Answers DNS on the sockets that two processes can share.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Server;
use crate::server::{Responder, StreamProtocol, TcpServer, UdpWorker};
use crate::sys;

pub struct Listeners {
    udp: Vec<UdpWorker>,
    tcp: TcpServer,
}

impl Listeners {
    pub(super) fn start(server: &Server) -> io::Result<Self> {
        let Server {
            sockets,
            responder,
            lifecycle,
            ..
        } = server;
        let tcp = TcpServer::new(Arc::clone(responder), max_connections(responder));
        let mut udp = Vec::new();
        for bound in &sockets.plain {
            tcp.listen(bound.tcp.try_clone()?, StreamProtocol::Plain, lifecycle)?;
            for socket in &bound.udp {
                udp.push(UdpWorker::spawn(
                    socket.try_clone()?,
                    Arc::clone(responder),
                    lifecycle,
                )?);
            }
            tracing::info!("serving DNS over UDP and TCP on {}", bound.address);
        }
        if let Some(identity) = &server.identity {
            for listener in &sockets.tls {
                tracing::info!("serving DNS over TLS on {}", listener.local_addr()?);
                let protocol = StreamProtocol::Tls(identity.server_config("dot")?.into());
                tcp.listen(listener.try_clone()?, protocol, lifecycle)?;
            }
            for listener in &sockets.https {
                tracing::info!(
                    "serving DNS on https://{}/dns-query",
                    listener.local_addr()?
                );
                let protocol = StreamProtocol::Https(identity.server_config("h2")?.into());
                tcp.listen(listener.try_clone()?, protocol, lifecycle)?;
            }
        }
        Ok(Self { udp, tcp })
    }

    /// Returns once each query that was read has its reply.
    pub async fn stop(self, responder: &Responder) {
        self.tcp.stop();
        self.udp.into_iter().for_each(UdpWorker::stop);
        responder.tasks.close();
        // A client that reads no replies must not hold up the exit.
        let _ = tokio::time::timeout(DRAIN_TIME, responder.tasks.wait()).await;
    }
}

/// Clients must never take the descriptors that upstreams, watches, files and probes need.
fn max_connections(responder: &Responder) -> usize {
    let (files, settings) = (sys::raise_open_file_limit(), responder.live.load());
    let reserved = RESERVED_FILES + settings.forwarder.as_ref().map_or(0, |f| f.max_sockets());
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

/// Long enough for a connection's last query to be forwarded.
const DRAIN_TIME: Duration = Duration::from_secs(6);
const RESERVED_FILES: u64 = 256;
