//! DNS over TCP (RFC 7766) and TLS (RFC 7858). Queries may be split across
//! reads or joined in one. All that can be answered at once go out in one
//! write, and the rest follow as they become ready.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::connections::{Connections, Ticket};
use super::https;
use super::respond::{Responder, Response, with_buffer};
use super::stream::Stream;
use crate::health::lifecycle::Lifecycle;
use crate::sys::Acceptor;
use crate::wire::{Transport, counted, push_counted};

#[derive(Clone)]
pub struct Server {
    responder: Arc<Responder>,
    connections: Arc<Connections>,
    stopping: CancellationToken,
}

/// What a listener speaks.
#[derive(Clone)]
pub enum Protocol {
    Plain,
    Tls(TlsAcceptor),
    Https(TlsAcceptor),
}

/// One end of a connection, and the way to it for replies that come later.
struct Peer {
    address: SocketAddr,
    transport: Transport,
    late: mpsc::Sender<Vec<u8>>,
}

impl Server {
    pub fn new(responder: Arc<Responder>, max_connections: usize) -> Self {
        Self {
            connections: Connections::new(max_connections, Arc::clone(&responder.metrics)),
            responder,
            stopping: CancellationToken::new(),
        }
    }

    pub fn listen(
        &self,
        listener: TcpListener,
        protocol: Protocol,
        lifecycle: &Lifecycle,
    ) -> io::Result<()> {
        let (server, listener) = (self.clone(), Acceptor::new(listener)?);
        let accept = lifecycle.guard("a TCP listener", async move {
            server.accept(listener, protocol).await
        });
        let stopping = self.stopping.clone();
        self.responder
            .spawn(async move { _ = stopping.run_until_cancelled(accept).await });
        Ok(())
    }

    /// Stops accepting. Open connections are served until they pause, or for a moment.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    async fn accept(&self, listener: Acceptor, protocol: Protocol) {
        loop {
            match listener.accept().await {
                Ok((stream, client)) => {
                    let (server, protocol, ticket) =
                        (self.clone(), protocol.clone(), self.connections.admit());
                    self.responder.spawn(async move {
                        // A client that fails or stalls has only itself to blame.
                        tokio::select! {
                            biased;
                            () = ticket.evicted() => {}
                            _ = server.serve(Stream::new(stream), protocol, client, &ticket) => {}
                        }
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of file descriptors or memory.
                Err(_) => {
                    self.connections.evict_idlest();
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            }
        }
    }

    async fn serve(
        &self,
        stream: Stream,
        protocol: Protocol,
        client: SocketAddr,
        ticket: &Ticket,
    ) -> io::Result<()> {
        let (Protocol::Tls(tls) | Protocol::Https(tls)) = &protocol else {
            return self.converse(stream, client, Transport::Tcp, ticket).await;
        };
        // Boxed, so that plain connections do not carry the size of TLS.
        Box::pin(async {
            let mut stream = self.responder.wait_for_client(tls.accept(stream)).await??;
            if let Protocol::Https(_) = protocol {
                https::serve(stream, client, &self.responder, ticket, &self.stopping).await;
                return Ok(());
            }
            self.converse(&mut stream, client, Transport::Tls, ticket)
                .await?;
            self.responder.wait_for_client(stream.shutdown()).await?
        })
        .await
    }

    async fn converse(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        address: SocketAddr,
        transport: Transport,
        ticket: &Ticket,
    ) -> io::Result<()> {
        let idle_timeout = self.responder.config.tcp_idle_timeout;
        let (late, mut late_replies) = mpsc::channel(LATE_REPLIES);
        let peer = Peer {
            address,
            transport,
            late,
        };
        // Only a whole query or reply moves this, so a trickle of bytes holds nothing open.
        let mut deadline = Instant::now() + idle_timeout;
        let mut input = Vec::with_capacity(MIN_READ);
        let mut stopping = std::pin::pin!(self.stopping.cancelled());
        let mut closing_at = None;
        loop {
            let read = tokio::select! {
                biased;
                Some(reply) = late_replies.recv() => {
                    deadline = self.send(&mut stream, &reply, ticket).await?;
                    continue;
                }
                // A TLS client may leave without saying so.
                read = stream.read_buf(&mut input) => read.unwrap_or(0),
                () = &mut stopping, if closing_at.is_none() => {
                    // A query may be on its way, as on a connection just accepted.
                    closing_at = Some(Instant::now() + MAX_LINGER);
                    continue;
                }
                () = tokio::time::sleep(LAST_PAUSE), if closing_at.is_some() => 0,
                () = sleep_until(deadline) => 0,
            };
            let is_busy = input.len() == input.capacity();
            let mut unread = input.as_slice();
            while split_message(unread).is_some() {
                let replies = self.answer_some(&peer, &mut unread);
                deadline = self.send(&mut stream, &replies, ticket).await?;
            }
            if closing_at.is_none() && self.stopping.is_cancelled() {
                closing_at = Some(Instant::now() + MAX_LINGER);
            }
            if read == 0 || closing_at.unwrap_or(deadline).min(deadline) <= Instant::now() {
                if deadline <= Instant::now() {
                    self.responder.metrics.tcp_timeouts.inc();
                }
                break;
            }
            input.drain(..input.len() - unread.len());
            // An idle connection stays small, and a pipelining one reads in bulk.
            if is_busy {
                input.reserve(BULK_READ);
            } else if input.is_empty() {
                input.shrink_to(BULK_READ);
            }
        }
        drop(peer);
        while let Some(reply) = late_replies.recv().await {
            self.send(&mut stream, &reply, ticket).await?;
        }
        if closing_at.is_some() {
            // Closing with input unread would reset the connection, and with it the last replies.
            let finish = async {
                stream.shutdown().await?;
                Box::pin(tokio::io::copy(&mut stream, &mut tokio::io::sink())).await
            };
            timeout(LAST_PAUSE, finish).await??;
        }
        Ok(())
    }

    /// Returns the new deadline.
    async fn send(
        &self,
        stream: &mut (impl AsyncWrite + Unpin),
        bytes: &[u8],
        ticket: &Ticket,
    ) -> io::Result<Instant> {
        let deadline = Instant::now() + self.responder.config.tcp_idle_timeout;
        ticket.mark_active();
        let write = async {
            stream.write_all(bytes).await?;
            stream.flush().await
        };
        self.responder
            .wait_for_client(write)
            .await?
            .map(|()| deadline)
    }

    /// Answers queries from the front of `unread`, until there is enough to write.
    fn answer_some(&self, peer: &Peer, unread: &mut &[u8]) -> Vec<u8> {
        let mut batch = self.responder.batch(peer.transport);
        let mut replies = Vec::with_capacity((3 * unread.len()).min(BULK_WRITE));
        with_buffer(|buffer| {
            while replies.len() < BULK_WRITE
                && let Some((query, rest)) = split_message(unread)
            {
                *unread = rest;
                match batch.respond(peer.address, query, buffer) {
                    Response::None => {}
                    Response::Now(len) => push_counted(&mut replies, &buffer[..len]),
                    Response::Later(deferred) => {
                        let (responder, late) = (Arc::clone(&self.responder), peer.late.clone());
                        self.responder.spawn(async move {
                            if let Some(reply) = deferred.finish(&responder).await {
                                let _ = late.send(counted(&reply)).await;
                            }
                        });
                    }
                    Response::Transfer(transfer) => {
                        let late = peer.late.clone();
                        let send =
                            move |message: &[u8]| late.blocking_send(counted(message)).is_ok();
                        self.responder
                            .runtime
                            .spawn_blocking(move || transfer.run(send));
                    }
                }
            }
        });
        replies
    }
}

/// The first message, if it is complete, and what follows it.
pub(super) fn split_message(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*len).into())
}

const MIN_READ: usize = 512;
const BULK_READ: usize = 8 << 10;
/// Bounds what is held for a client that sends queries and reads no replies.
const BULK_WRITE: usize = 32 << 10;
const LATE_REPLIES: usize = 4;
const LAST_PAUSE: Duration = Duration::from_millis(500);
const MAX_LINGER: Duration = Duration::from_secs(2);
