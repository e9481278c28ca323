//! DNS over UDP: a thread for each socket, which receives, answers and sends in batches.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::respond::{Deferred, Listener, Responder, Response};
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Dropped;
use crate::sys::{self, Flow, Inbox, Outbox};
use crate::wire::Transport;

/// The thread that serves one UDP socket.
pub struct UdpWorker {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

/// What the thread shares with its handle, its watchdog and its waiting queries.
struct Shared {
    socket: Arc<UdpSocket>,
    listener: Listener,
    responder: Arc<Responder>,
    is_stopping: AtomicBool,
    /// How many batches the thread has answered.
    batches: AtomicU64,
}

impl UdpWorker {
    /// Starts to serve a blocking socket. If the thread stalls, `lifecycle` fails.
    pub fn spawn(
        socket: UdpSocket,
        responder: Arc<Responder>,
        lifecycle: &Lifecycle,
    ) -> io::Result<Self> {
        let address = socket.local_addr()?;
        let socket = Arc::new(socket);
        responder.metrics.socket_drops.watch(&socket);
        let shared = Arc::new(Shared {
            socket,
            listener: Listener {
                transport: Transport::Udp,
                address,
            },
            responder,
            is_stopping: AtomicBool::new(false),
            batches: AtomicU64::new(0),
        });

        // The watchdog must not keep the socket open once the worker has stopped.
        let watched = Arc::downgrade(&shared);
        let watchdog = lifecycle.clone().watch_for_stall(
            format!("a UDP worker on {address}"),
            STALL_TIME,
            move || progress(&watched),
        );
        shared.responder.runtime.spawn(watchdog);

        let for_thread = Arc::clone(&shared);
        let thread = thread::Builder::new()
            .name("udp".into())
            .spawn(move || serve(&for_thread))?;
        Ok(Self { shared, thread })
    }

    /// Returns once the batch in hand has been answered.
    pub fn stop(self) {
        self.shared.is_stopping.store(true, Ordering::Release);

        // A signal that comes just before the thread begins to wait is lost, so repeat it.
        for _ in 0..STOP_ATTEMPTS {
            if self.thread.is_finished() {
                return;
            }
            sys::interrupt(&self.thread);
            thread::sleep(STOP_PAUSE);
        }
    }
}

/// A number that must keep changing, or nothing while the worker has no work.
fn progress(shared: &Weak<Shared>) -> Option<u64> {
    let shared = shared.upgrade()?;
    let is_stopping = shared.is_stopping.load(Ordering::Relaxed);
    let has_work = !is_stopping && sys::has_waiting(&shared.socket);
    has_work.then(|| shared.batches.load(Ordering::Relaxed))
}

fn serve(shared: &Arc<Shared>) {
    let settings = shared.responder.settings.transport;
    let mut inbox = Inbox::new(BATCH_SIZE, MAX_QUERY_SIZE);
    let mut outbox = Outbox::new(BATCH_SIZE, settings.max_udp_size.into());
    if settings.udp_pairs {
        outbox.send_pairs(&shared.socket);
    }
    sys::prefer_quick_turns();

    while !shared.is_stopping.load(Ordering::Acquire) {
        match inbox.receive(&shared.socket) {
            Ok(_) => answer_batch(shared, &inbox, &mut outbox),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                tracing::warn!("cannot receive over UDP: {error}");
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }
}

#[inline]
fn answer_batch(shared: &Arc<Shared>, inbox: &Inbox, outbox: &mut Outbox) {
    let responder = &*shared.responder;
    let mut batch = responder.batch(shared.listener);
    for (packet, flow) in inbox.datagrams() {
        match batch.respond(flow.remote, packet, outbox.buffer()) {
            Response::Now(len) => outbox.push(len, &flow),
            Response::Later(deferred) => {
                responder.spawn(reply_later(Arc::clone(shared), deferred, flow));
            }
            Response::None | Response::Transfer(_) => {}
        }
    }

    // Only this thread writes the count, so it needs no atomic addition.
    let batches = shared.batches.load(Ordering::Relaxed);
    shared.batches.store(batches + 1, Ordering::Relaxed);

    let failed = outbox.flush(&shared.socket);
    batch.counters.count_dropped(Dropped::SendFailed, failed);
}

/// Sends the reply to a forwarded query, from a task of the runtime.
async fn reply_later(shared: Arc<Shared>, deferred: Box<Deferred>, flow: Flow) {
    let Some(reply) = deferred.finish(&shared.responder).await else {
        return;
    };

    let mut outbox = Outbox::new(1, reply.len());
    outbox.buffer().copy_from_slice(&reply);
    outbox.push(reply.len(), &flow);
    let failed = outbox.flush(&shared.socket);

    let counters = shared.responder.metrics.queries.local();
    counters.count_dropped(Dropped::SendFailed, failed);
}

/// Past this, a system call is a negligible share of a query's cost, and the
/// first reply of a batch only waits longer.
const BATCH_SIZE: usize = 32;
/// An Ethernet frame, and more than the size that replies advertise.
const MAX_QUERY_SIZE: usize = 1500;
/// Clients have given up by then.
const STALL_TIME: Duration = Duration::from_secs(5);
/// Keeps a broken socket from filling the log and a core.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const STOP_ATTEMPTS: usize = 1000;
const STOP_PAUSE: Duration = Duration::from_millis(1);
