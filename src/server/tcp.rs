//! Accepts TCP connections, makes the TLS handshake where there is one, and passes
//! each connection to the protocol that its listener speaks.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::accepted::Accepted;
use super::connections::Connections;
use super::respond::{Listener, Responder};
use super::stream::LazyStream;
use super::{https, pipeline};
use crate::health::lifecycle::Lifecycle;
use crate::sys::Acceptor;
use crate::wire::Transport;

/// All the TCP listeners, which share one limit on connections.
#[derive(Clone)]
pub struct TcpServer {
    responder: Arc<Responder>,
    connections: Arc<Connections>,
    stopping: CancellationToken,
}

/// What a TCP listener speaks.
#[derive(Clone)]
pub enum StreamProtocol {
    Plain,
    Tls(TlsAcceptor),
    Https(TlsAcceptor),
}

impl TcpServer {
    /// A server with no listener yet.
    pub fn new(responder: Arc<Responder>, max_connections: usize) -> Self {
        Self {
            connections: Connections::new(max_connections, Arc::clone(&responder.metrics)),
            responder,
            stopping: CancellationToken::new(),
        }
    }

    /// Starts to accept on a non-blocking listener. If that ends before [`Self::stop`],
    /// `lifecycle` fails.
    pub fn listen(
        &self,
        listener: TcpListener,
        protocol: StreamProtocol,
        lifecycle: &Lifecycle,
    ) -> io::Result<()> {
        let address = listener.local_addr()?;
        let acceptor = Acceptor::new(listener)?;
        let accepting = self.clone().accept(acceptor, address, protocol);
        let accepting = lifecycle.guard("a TCP listener", accepting);

        let stopping = self.stopping.clone();
        self.responder.spawn(async move {
            stopping.run_until_cancelled(accepting).await;
        });
        Ok(())
    }

    /// Stops accepting. Open connections are served until they pause, or for a moment.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    async fn accept(self, acceptor: Acceptor, address: SocketAddr, protocol: StreamProtocol) {
        let listener = Listener {
            transport: protocol.transport(),
            address,
        };
        loop {
            let (stream, client) = match acceptor.accept().await {
                Ok(connection) => connection,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(_) => {
                    // File descriptors or memory have run out, so free some.
                    self.connections.evict_one();
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                }
            };

            let accepted = Accepted {
                client,
                listener,
                responder: Arc::clone(&self.responder),
                slot: self.connections.admit(client.ip()),
                stopping: self.stopping.clone(),
            };
            let protocol = protocol.clone();
            self.responder.spawn(async move {
                // An error means that the client has failed or stalled, and is not logged.
                tokio::select! {
                    biased;
                    () = accepted.slot.state.evicted() => {}
                    _ = serve(LazyStream::new(stream), &protocol, &accepted) => {}
                }
            });
        }
    }
}

impl StreamProtocol {
    fn transport(&self) -> Transport {
        match self {
            Self::Plain => Transport::Tcp,
            Self::Tls(_) => Transport::Tls,
            Self::Https(_) => Transport::Https,
        }
    }
}

async fn serve(
    stream: LazyStream,
    protocol: &StreamProtocol,
    accepted: &Accepted,
) -> io::Result<()> {
    // Two futures are boxed, so that a plain connection does not carry the size of TLS.
    match protocol {
        StreamProtocol::Plain => pipeline::serve(stream, accepted).await,
        StreamProtocol::Tls(tls) => Box::pin(serve_tls(stream, tls, accepted)).await,
        StreamProtocol::Https(tls) => Box::pin(serve_https(stream, tls, accepted)).await,
    }
}

async fn serve_tls(stream: LazyStream, tls: &TlsAcceptor, accepted: &Accepted) -> io::Result<()> {
    let responder = &accepted.responder;
    let mut stream = responder.wait_for_client(tls.accept(stream)).await??;
    pipeline::serve(&mut stream, accepted).await?;
    responder.wait_for_client(stream.shutdown()).await?
}

async fn serve_https(stream: LazyStream, tls: &TlsAcceptor, accepted: &Accepted) -> io::Result<()> {
    let responder = &accepted.responder;
    let stream = responder.wait_for_client(tls.accept(stream)).await??;
    https::serve(stream, accepted).await
}

/// Gives an evicted connection's task the time to close its socket.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(1);
