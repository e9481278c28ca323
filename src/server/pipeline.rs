//! DNS on one connection over TCP (RFC 7766) or TLS (RFC 7858).
//!
//! Queries may be split across reads, or joined in one. All replies that are known at
//! once go out in one write. The late ones, which come from upstreams or belong to a
//! transfer, follow as they become ready.

use std::io;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until, timeout};

use super::accepted::Accepted;
use super::budget::Charge;
use super::buffer::with_buffer;
use super::late_replies::{LateReplies, LateReply, LateSender};
use super::respond::{Deferred, Response};
use super::transfer::Transfer;
use crate::net::turns::LARGE_MESSAGE;
use crate::wire::{counted, push_counted, split_counted};

/// The state of one connection.
struct Pipeline<'a, S> {
    stream: S,
    accepted: &'a Accepted,
    /// Bytes that are read, and not yet answered.
    input: Vec<u8>,
    /// For the room in `input` beyond its first size. Most connections never need one.
    input_charge: Option<Charge>,
    late_replies: LateReplies,
    /// Only a whole query or reply moves this, so a trickle of bytes holds nothing open.
    idle_deadline: Instant,
    /// Set once the server is stopping: no query is read after this time.
    stop_deadline: Option<Instant>,
}

/// Answers the queries on `stream`, until the client is done or idle, or the server stops.
pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    accepted: &Accepted,
) -> io::Result<()> {
    let mut pipeline = Pipeline {
        stream,
        accepted,
        input: Vec::with_capacity(MIN_READ),
        input_charge: None,
        late_replies: LateReplies::default(),
        idle_deadline: Instant::now() + accepted.responder.settings.transport.tcp_idle_timeout,
        stop_deadline: None,
    };
    pipeline.read_queries().await?;

    if let Some(mut remaining) = pipeline.late_replies.take_remaining() {
        while let Some(reply) = remaining.recv().await {
            pipeline.send(&reply.bytes, 0).await?;
        }
    }

    if pipeline.stop_deadline.is_some() {
        timeout(STOP_PAUSE, pipeline.close_without_reset()).await??;
    }
    Ok(())
}

impl<S: AsyncRead + AsyncWrite + Unpin> Pipeline<'_, S> {
    /// Reads and answers until no more queries are to be read.
    async fn read_queries(&mut self) -> io::Result<()> {
        let accepted = self.accepted;
        let mut stopping = pin!(accepted.stopping.cancelled());
        let mut is_first_read = true;
        loop {
            let deadline = self.read_deadline();
            let has_ended = tokio::select! {
                biased;
                Some(reply) = self.late_replies.next() => {
                    self.send(&reply.bytes, 0).await?;
                    continue;
                }
                // An error is an end like any other: a TLS client may leave without saying so.
                read = self.stream.read_buf(&mut self.input) => matches!(read, Ok(0) | Err(_)),
                () = &mut stopping, if self.stop_deadline.is_none() => {
                    self.begin_to_stop();
                    continue;
                }
                // In a block of its own, the timer is made only if the read has to wait.
                () = async { sleep_until(deadline).await } => true,
            };
            self.answer_input().await?;

            // A client that always has more to read never lets the branch for `stopping` run.
            if self.stop_deadline.is_none() && accepted.stopping.is_cancelled() {
                self.begin_to_stop();
            }

            let now = Instant::now();
            let is_idle = self.idle_deadline <= now;
            let must_stop = self.stop_deadline.is_some_and(|deadline| deadline <= now);
            if is_idle {
                accepted.responder.metrics.tcp_timeouts.inc();
            }
            if has_ended || is_idle || must_stop {
                return Ok(());
            }

            // Most clients hang up after one reply. If the other tasks run first, the next read
            // often finds that out at once, and needs neither the poller nor a timer.
            if mem::take(&mut is_first_read) {
                yield_now().await;
            }
        }
    }

    /// When a read that begins now is given up.
    fn read_deadline(&self) -> Instant {
        match self.stop_deadline {
            Some(_) => self.idle_deadline.min(Instant::now() + STOP_PAUSE),
            None => self.idle_deadline,
        }
    }

    /// Reading goes on for a while, because a query may be on its way, as it is on a
    /// connection that was just accepted.
    fn begin_to_stop(&mut self) {
        self.stop_deadline = Some(Instant::now() + STOP_LINGER);
    }

    /// Answers each whole query in the input, and keeps the rest for the next read.
    async fn answer_input(&mut self) -> io::Result<()> {
        let was_full = self.input.len() == self.input.capacity();

        let mut answered_len = 0;
        while split_counted(&self.input[answered_len..]).is_some() {
            let mut unread = &self.input[answered_len..];
            let replies = answer_some(self.accepted, &mut unread, &mut self.late_replies);
            let queries_len = self.input.len() - unread.len() - answered_len;
            answered_len += queries_len;
            self.send(&replies, replies.capacity()).await?;

            let was_costly = replies.len() > LARGE_MESSAGE + COSTLY_REPLY_GROWTH * queries_len;
            drop(replies);
            if was_costly {
                // Only the wait matters, which lets other tasks go first, so the turn ends at
                // once. It is boxed, so that it is not part of every connection's task.
                Box::pin(self.accepted.responder.budget.turns.wait()).await;
            }
        }
        self.input.drain(..answered_len);

        // An idle connection stays small, and one that pipelines comes to read in bulk.
        if was_full {
            self.input.reserve(BULK_READ.min(2 * self.input.capacity()));
        } else if self.input.is_empty() {
            self.input.shrink_to(BULK_READ);
        }

        let growth = self.input.capacity().saturating_sub(MIN_READ);
        match &mut self.input_charge {
            Some(charge) => charge.set(growth),
            None if growth > 0 => self.input_charge = Some(self.accepted.charge(growth)),
            None => {}
        }
        Ok(())
    }

    /// Writes replies, and counts the connection as active. If the client makes the write
    /// wait, it is charged meanwhile for the `uncharged` bytes that this keeps in memory.
    async fn send(&mut self, replies: &[u8], uncharged: usize) -> io::Result<()> {
        let responder = &self.accepted.responder;
        self.idle_deadline = Instant::now() + responder.settings.transport.tcp_idle_timeout;
        self.accepted.slot.mark_active();

        let mut write = pin!(async {
            self.stream.write_all(replies).await?;
            self.stream.flush().await
        });
        // Most writes end at once, and need no timer. One that does not is polled again below,
        // with the task's own waker.
        if let Some(outcome) = write.as_mut().now_or_never() {
            return outcome;
        }
        let _charge = self.accepted.charge(uncharged);
        responder.wait_for_client(write).await?
    }

    /// Closing a socket with input unread resets the connection, and the client may then
    /// lose the last replies. So this discards the input until the client has closed too.
    async fn close_without_reset(&mut self) -> io::Result<()> {
        self.stream.shutdown().await?;
        // Boxed, so that the buffer of the copy is not part of every connection's task.
        Box::pin(tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await?;
        Ok(())
    }
}

/// Takes queries from the front of `unread`, until there is enough to write, and returns
/// the replies that are known at once.
fn answer_some(accepted: &Accepted, unread: &mut &[u8], late_replies: &mut LateReplies) -> Vec<u8> {
    let mut batch = accepted.responder.batch(accepted.listener);
    let likely_len = LIKELY_REPLY_GROWTH * unread.len();
    let mut replies = Vec::with_capacity(likely_len.min(BULK_WRITE));

    with_buffer(|buffer| {
        while replies.len() < BULK_WRITE
            && let Some((query, rest)) = split_counted(unread)
        {
            *unread = rest;
            match batch.respond(accepted.client, query, buffer) {
                Response::None => {}
                Response::Now(len) => push_counted(&mut replies, &buffer[..len]),
                Response::Later(deferred) => reply_later(accepted, deferred, late_replies.sender()),
                Response::Transfer(transfer) => {
                    start_transfer(accepted, transfer, late_replies.sender());
                }
            }
        }
    });
    replies
}

fn reply_later(accepted: &Accepted, deferred: Box<Deferred>, late_sender: LateSender) {
    let responder = Arc::clone(&accepted.responder);
    let connection = Arc::clone(&accepted.slot.state);
    let mut charge = accepted.charge(deferred.size());

    accepted.responder.spawn(async move {
        let work = pin!(async move {
            let Some(reply) = deferred.finish(&responder).await else {
                return;
            };
            let bytes = counted(&reply);
            charge.set(bytes.capacity());
            // This fails only if the connection has closed meanwhile.
            let _ = late_sender.send(Box::new(LateReply {
                bytes,
                _charge: Some(charge),
                _permit: None,
            }));
        });
        connection.until_evicted(work).await;
    });
}

/// Listing a large zone takes long, so it gets a thread of its own.
fn start_transfer(accepted: &Accepted, transfer: Box<Transfer>, late_sender: LateSender) {
    let runtime = accepted.responder.runtime.clone();
    let permits = Arc::new(Semaphore::new(QUEUED_TRANSFER_MESSAGES));
    let send = move |message: &[u8]| {
        let permit = runtime.block_on(Arc::clone(&permits).acquire_owned());
        let reply = Box::new(LateReply {
            bytes: counted(message),
            _charge: None,
            _permit: permit.ok(),
        });
        late_sender.send(reply).is_ok()
    };
    let runtime = &accepted.responder.runtime;
    runtime.spawn_blocking(move || transfer.run(send));
}

const MIN_READ: usize = 512;
const BULK_READ: usize = 8 << 10;
/// Bounds what is held for a client that sends queries and reads no replies.
const BULK_WRITE: usize = 32 << 10;
/// Most replies are less than this many times as long as their query.
const LIKELY_REPLY_GROWTH: usize = 3;
/// A connection whose replies are this many times as long as its queries has to take turns.
const COSTLY_REPLY_GROWTH: usize = 16;
const QUEUED_TRANSFER_MESSAGES: usize = 4;
/// While the server stops, a client that is silent for this long is taken to be done.
const STOP_PAUSE: Duration = Duration::from_millis(500);
/// While the server stops, even a busy client is read for no longer than this.
const STOP_LINGER: Duration = Duration::from_secs(2);
