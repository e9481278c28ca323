//! DNS over TCP (RFC 7766). Queries may be split across reads or joined in
//! one, and all that one read holds are answered with one write.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Responder;
use super::connections::{Connections, Ticket};
use crate::lifecycle::Lifecycle;
use crate::wire::{MAX_MESSAGE, Transport};

#[derive(Clone)]
pub struct Server {
    responder: Arc<Responder>,
    connections: Arc<Connections>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    pub fn new(responder: Arc<Responder>, max_connections: usize) -> Self {
        Self {
            connections: Connections::new(max_connections, Arc::clone(&responder.metrics)),
            responder,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }
    }

    pub fn listen(&self, listener: std::net::TcpListener, lifecycle: &Lifecycle) -> io::Result<()> {
        let vital = lifecycle.vital(format!("the TCP listener on {}", listener.local_addr()?));
        let (server, listener) = (self.clone(), TcpListener::from_std(listener)?);
        self.tasks.spawn(async move {
            let _vital = vital;
            (server.stopping.run_until_cancelled(server.accept(listener))).await;
        });
        Ok(())
    }

    /// Stops accepting, and returns once each query that was read has its reply.
    pub async fn stop(self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn accept(&self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, client)) => {
                    let (server, ticket) = (self.clone(), self.connections.admit());
                    self.tasks.spawn(async move {
                        // A client that fails or stalls has only itself to blame.
                        tokio::select! {
                            biased;
                            () = ticket.evicted() => {}
                            _ = server.converse(stream, client, &ticket) => {}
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

    async fn converse(
        &self,
        mut stream: TcpStream,
        client: SocketAddr,
        ticket: &Ticket,
    ) -> io::Result<()> {
        let idle_timeout = self.responder.config.tcp_idle_timeout;
        // Only a whole query moves this, so a trickle of bytes holds nothing open.
        let mut deadline = Instant::now() + idle_timeout;
        let mut input = Vec::with_capacity(MIN_READ);
        let mut stopping = std::pin::pin!(self.stopping.cancelled());
        loop {
            let read = tokio::select! {
                biased;
                read = timeout_at(deadline, stream.read_buf(&mut input)) => read??,
                () = &mut stopping => 0,
            };
            if read == 0 {
                return Ok(());
            }
            let is_busy = input.len() == input.capacity();
            let mut unread = input.as_slice();
            while split_message(unread).is_some() {
                let replies = self.answer_some(client, &mut unread);
                deadline = Instant::now() + idle_timeout;
                ticket.mark_active();
                timeout_at(deadline, stream.write_all(&replies)).await??;
            }
            input.drain(..input.len() - unread.len());
            if self.stopping.is_cancelled() {
                return Ok(());
            }
            // An idle connection stays small, and a pipelining one reads in bulk.
            if is_busy {
                input.reserve(BULK_READ);
            } else if input.is_empty() {
                input.shrink_to(BULK_READ);
            }
        }
    }

    /// Answers queries from the front of `unread`, until there is enough to write.
    fn answer_some(&self, client: SocketAddr, unread: &mut &[u8]) -> Vec<u8> {
        thread_local! {
            static REPLY: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_MESSAGE]);
        }
        let mut batch = self.responder.batch(Transport::Tcp);
        let mut replies = Vec::with_capacity((3 * unread.len()).min(BULK_WRITE));
        REPLY.with_borrow_mut(|reply| {
            while replies.len() < BULK_WRITE
                && let Some((query, rest)) = split_message(unread)
            {
                *unread = rest;
                if let Some(len) = batch.respond(client, query, reply) {
                    replies.extend((len as u16).to_be_bytes());
                    replies.extend(&reply[..len]);
                }
            }
        });
        replies
    }
}

/// The first message, if it is complete, and what follows it.
fn split_message(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*len).into())
}

const MIN_READ: usize = 512;
const BULK_READ: usize = 8 << 10;
/// Bounds what is held for a client that sends queries and reads no replies.
const BULK_WRITE: usize = 32 << 10;
