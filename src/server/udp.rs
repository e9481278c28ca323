//! Plain UDP: a thread for each socket, which receives, answers and sends in batches.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::respond::{Deferred, Responder, Response};
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Dropped;
use crate::sys::{self, Inbox, Outbox, Route};
use crate::wire::Transport;

pub struct Worker {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

struct Shared {
    socket: UdpSocket,
    stopping: AtomicBool,
    batches: AtomicU64,
}

impl Worker {
    pub fn spawn(
        socket: UdpSocket,
        responder: Arc<Responder>,
        lifecycle: &Lifecycle,
    ) -> io::Result<Self> {
        let part = format!("a UDP worker on {}", socket.local_addr()?);
        let (stopping, batches) = Default::default();
        let shared = Arc::new(Shared {
            socket,
            stopping,
            batches,
        });
        let (own, watched) = (Arc::clone(&shared), Arc::downgrade(&shared));
        let progress = move || {
            let shared = watched
                .upgrade()
                .filter(|shared| !shared.stopping.load(Ordering::Relaxed))?;
            sys::has_waiting(&shared.socket).then(|| shared.batches.load(Ordering::Relaxed))
        };
        responder.runtime.spawn(
            lifecycle
                .clone()
                .watch_for_stall(part, STALL_TIME, progress),
        );
        let thread = thread::Builder::new()
            .name("udp".into())
            .spawn(move || serve(&own, &responder))?;
        Ok(Self { shared, thread })
    }

    /// Returns once the batch in hand has been answered.
    pub fn stop(self) {
        self.shared.stopping.store(true, Ordering::Release);
        // A signal that comes just before the wait begins is lost, so repeat it.
        for _ in (0..STOP_ATTEMPTS).take_while(|_| !self.thread.is_finished()) {
            sys::interrupt(&self.thread);
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn serve(shared: &Arc<Shared>, responder: &Arc<Responder>) {
    let mut inbox = Inbox::new(BATCH_SIZE, MAX_QUERY_SIZE);
    let mut outbox = Outbox::new(BATCH_SIZE, responder.config.max_udp_size.into());
    if responder.config.udp_pairs {
        outbox.send_pairs(&shared.socket);
    }
    sys::prefer_quick_turns();
    while !shared.stopping.load(Ordering::Acquire) {
        match inbox.receive(&shared.socket) {
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => {
                // The pause also limits the rate of this line.
                tracing::warn!("cannot receive over UDP: {error}");
                thread::sleep(Duration::from_millis(100));
                continue;
            }
        }
        let mut batch = responder.batch(Transport::Udp);
        for (packet, route) in inbox.datagrams() {
            match batch.respond(route.remote, packet, outbox.buffer()) {
                Response::Now(len) => outbox.push(len, &route),
                Response::Later(deferred) => {
                    responder.spawn(reply_later(
                        deferred,
                        route,
                        Arc::clone(shared),
                        Arc::clone(responder),
                    ));
                }
                Response::None | Response::Transfer(_) => {}
            }
        }
        (shared.batches).store(
            shared.batches.load(Ordering::Relaxed) + 1,
            Ordering::Relaxed,
        );
        let failed = outbox.flush(&shared.socket);
        batch.counters.count_dropped(Dropped::SendFailed, failed);
    }
}

async fn reply_later(
    deferred: Box<Deferred>,
    route: Route,
    shared: Arc<Shared>,
    responder: Arc<Responder>,
) {
    if let Some(reply) = deferred.finish(&responder).await {
        let mut outbox = Outbox::new(1, reply.len());
        outbox.buffer().copy_from_slice(&reply);
        outbox.push(reply.len(), &route);
        let failed = outbox.flush(&shared.socket);
        (responder.metrics.queries.local()).count_dropped(Dropped::SendFailed, failed);
    }
}

/// Past this, a system call is a negligible share of a query's cost, and the
/// first reply of a batch only waits longer.
const BATCH_SIZE: usize = 32;
/// An Ethernet frame, and more than the size that replies advertise.
const MAX_QUERY_SIZE: usize = 1500;
/// Clients have given up by then.
const STALL_TIME: Duration = Duration::from_secs(5);
const STOP_ATTEMPTS: usize = 1000;
