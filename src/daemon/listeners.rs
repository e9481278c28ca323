//! Answers DNS on the sockets that an old and a new process can both read.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::server::Server;
use crate::net::tls::Identity;
use crate::server::{Responder, StreamProtocol, TcpServer, UdpWorker};
use crate::sys;

/// The running UDP workers, and the server of plain TCP, TLS and HTTPS.
pub struct Listeners {
    udp: Vec<UdpWorker>,
    tcp: TcpServer,
}

impl Listeners {
    pub fn start(server: &Server) -> io::Result<Self> {
        let mut listeners = Self {
            udp: Vec::new(),
            tcp: TcpServer::new(Arc::clone(&server.responder), max_connections(server)),
        };
        listeners.start_plain(server)?;
        if let Some(identity) = &server.identity {
            listeners.start_encrypted(server, identity)?;
        }
        Ok(listeners)
    }

    /// Stops reading, and returns once each query that was read has its reply.
    pub async fn stop(self, responder: &Responder) {
        self.tcp.stop();
        for worker in self.udp {
            worker.stop();
        }

        responder.tasks.close();
        // A client that reads no replies must not hold up the exit.
        let _ = tokio::time::timeout(DRAIN_TIME, responder.tasks.wait()).await;
    }

    fn start_plain(&mut self, server: &Server) -> io::Result<()> {
        let lifecycle = &server.lifecycle;
        for bound in &server.sockets.plain {
            let listener = bound.tcp.try_clone()?;
            self.tcp
                .listen(listener, StreamProtocol::Plain, lifecycle)?;

            for socket in &bound.udp {
                let responder = Arc::clone(&server.responder);
                let worker = UdpWorker::spawn(socket.try_clone()?, responder, lifecycle)?;
                self.udp.push(worker);
            }
            tracing::info!("serving DNS over UDP and TCP on {}", bound.address);
        }
        Ok(())
    }

    fn start_encrypted(&self, server: &Server, identity: &Identity) -> io::Result<()> {
        let lifecycle = &server.lifecycle;
        for listener in &server.sockets.tls {
            let address = listener.local_addr()?;
            let protocol = StreamProtocol::Tls(identity.server_config("dot")?.into());
            self.tcp
                .listen(listener.try_clone()?, protocol, lifecycle)?;
            tracing::info!("serving DNS over TLS on {address}");
        }
        for listener in &server.sockets.https {
            let address = listener.local_addr()?;
            let protocol = StreamProtocol::Https(identity.server_config("h2")?.into());
            self.tcp
                .listen(listener.try_clone()?, protocol, lifecycle)?;
            tracing::info!("serving DNS on https://{address}/dns-query");
        }
        Ok(())
    }
}

/// `--tcp-max-connections`, or fewer if descriptors are short. Clients must never take
/// those that upstreams, watches, files and probes need.
fn max_connections(server: &Server) -> usize {
    let limit = sys::raise_open_file_limit();
    let live = server.responder.live.load();
    let for_upstreams = live
        .forwarder
        .as_ref()
        .map_or(0, |forwarder| forwarder.max_sockets());

    // The reserve is for the worst case, so it may not take all.
    let spare = limit.saturating_sub(RESERVED_FILES + for_upstreams);
    let room = spare.max(limit / 4);
    let wanted = u64::from(server.startup.transport.tcp_max_connections);
    if room < wanted {
        tracing::warn!(
            "the limit of {limit} open files leaves room for {room} TCP connections, not \
             {wanted}; raise it, or lower --tcp-max-connections"
        );
    }
    wanted.min(room) as usize
}

/// Long enough for a connection's last query to be forwarded.
const DRAIN_TIME: Duration = Duration::from_secs(6);
/// Descriptors for watches, files, probes and peers.
const RESERVED_FILES: u64 = 256;
