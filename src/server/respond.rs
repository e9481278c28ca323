//! From a packet to what its transport must do, with the counting and logging.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::Guard;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::transfer::{Transfer, Transfers};
use crate::answer::{Answered, Context, answer};
use crate::config::Config;
use crate::forward::{Live, Session, Settings, View};
use crate::metrics::{Dropped, Metrics, QueryCell};
use crate::snapshot::{Current, Snapshot};
use crate::wire::{MAX_MESSAGE, Query, Transport};

pub struct Responder {
    pub current: Current,
    pub metrics: Arc<Metrics>,
    /// As it was at the start.
    pub config: Arc<Config>,
    pub live: Live,
    pub transfers: Transfers,
    pub runtime: Handle,
    /// Connections and waiting queries, which a shutdown lets finish.
    pub tasks: TaskTracker,
}

pub(super) enum Response {
    None,
    /// The reply is in the buffer, and this long.
    Now(usize),
    Later(Box<Deferred>),
    Transfer(Box<Transfer>),
}

impl Responder {
    /// Pins the current snapshot for a run of queries. Do not block while holding it.
    pub(super) fn batch(&self, transport: Transport) -> Batch<'_> {
        self.batch_under(self.live.load(), transport)
    }

    fn batch_under(&self, settings: Guard<Arc<Settings>>, transport: Transport) -> Batch<'_> {
        Batch {
            responder: self,
            settings,
            snapshot: self.current.load(),
            counters: self.metrics.queries.local(),
            random: fastrand::Rng::new(),
            started: Instant::now(),
            transport,
        }
    }

    /// For transports that give each query a task of its own.
    pub(super) async fn reply_to(
        &self,
        transport: Transport,
        client: SocketAddr,
        packet: &[u8],
    ) -> Option<Vec<u8>> {
        let mut reply = None;
        let deferred =
            with_buffer(
                |buffer| match self.batch(transport).respond(client, packet, buffer) {
                    Response::Now(len) => {
                        reply = Some(buffer[..len].to_vec());
                        None
                    }
                    Response::Later(deferred) => Some(deferred),
                    Response::None | Response::Transfer(_) => None,
                },
            );
        match deferred {
            Some(deferred) => deferred.finish(self).await,
            None => reply,
        }
    }

    /// Gives a client the idle timeout to do its part, and counts it if it does not.
    pub(super) async fn wait_for_client<T>(&self, part: impl Future<Output = T>) -> io::Result<T> {
        let outcome = tokio::time::timeout(self.config.tcp_idle_timeout, part).await;
        Ok(outcome.inspect_err(|_| _ = self.metrics.tcp_timeouts.inc())?)
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(task, &self.runtime);
    }
}

pub(super) struct Batch<'a> {
    responder: &'a Responder,
    settings: Guard<Arc<Settings>>,
    snapshot: Guard<Arc<Snapshot>>,
    pub counters: &'a QueryCell,
    /// A counter would not do: with A and AAAA in turn, a pair of addresses
    /// would always come in one order.
    random: fastrand::Rng,
    started: Instant,
    transport: Transport,
}

impl Batch<'_> {
    #[inline]
    pub fn respond(&mut self, client: SocketAddr, packet: &[u8], buffer: &mut [u8]) -> Response {
        let Some(query) = Query::parse(packet) else {
            self.counters.count_dropped(Dropped::NotAQuery, 1);
            return Response::None;
        };
        let asked = Asked {
            client: SocketAddr::new(client.ip().to_canonical(), client.port()),
            len: packet.len(),
            at: self.started,
        };
        let qtype = query.question.map(|question| question.qtype);
        (self.counters).count_request(self.transport, asked.client.ip(), qtype);
        if query.is_for_primary() {
            let (context, transfers) = (self.context(asked), &self.responder.transfers);
            let (answered, transfer) =
                transfers.respond(&self.snapshot, packet, &query, context, buffer);
            self.count(&query, asked, answered);
            return transfer.map_or(Response::Now(answered.len), Response::Transfer);
        }
        let forwarder = self.settings.forwarder.as_ref();
        let forwarder = forwarder.filter(|f| f.allows(asked.client.ip(), &self.snapshot));
        let mut session =
            forwarder.map(|forwarder| Session::new(forwarder, &query, self.transport));
        match (
            self.attempt(&query, asked, session.as_mut(), buffer),
            session,
        ) {
            (Some(len), _) => Response::Now(len),
            (None, None) => Response::None,
            (None, Some(session)) => Response::Later(Box::new(Deferred {
                packet: packet.into(),
                settings: Arc::clone(&self.settings),
                transport: self.transport,
                asked,
                session,
            })),
        }
    }

    /// Returns nothing if `session` has to wait first.
    #[inline]
    fn attempt(
        &mut self,
        query: &Query<'_>,
        asked: Asked,
        session: Option<&mut Session>,
        buffer: &mut [u8],
    ) -> Option<usize> {
        let mut view = session
            .zip(self.settings.forwarder.as_ref())
            .map(|(session, forwarder)| View {
                session,
                forwarder,
                counters: self.counters,
                now: self.started,
            });
        let context = Context {
            rotation: self.random.u32(..),
            ..self.context(asked)
        };
        let outside = view.as_mut().map(|view| view as _);
        let answered = answer(&self.snapshot, query, context, outside, buffer)?;
        self.count(query, asked, answered);
        Some(answered.len)
    }

    fn context(&self, asked: Asked) -> Context<'_> {
        Context {
            config: &self.settings.config,
            transport: self.transport,
            client: asked.client.ip(),
            rotation: 0,
        }
    }

    #[inline]
    fn count(&self, query: &Query<'_>, asked: Asked, answered: Answered) {
        let (config, transport) = (&self.settings.config, self.transport);
        (self.counters).count_response(transport, answered.rcode, answered.truncated);
        if answered.has_long_chain {
            self.responder.metrics.long_chains.inc();
        }
        if config.coredns_metrics {
            let (qtype, sizes) = (query.question.map(|q| q.qtype), [asked.len, answered.len]);
            (self.counters.histograms).observe(transport, qtype, asked.at.elapsed(), sizes);
        }
        if config.log_queries {
            log_query(transport, asked.client, query, answered);
        }
    }
}

#[derive(Clone, Copy)]
struct Asked {
    client: SocketAddr,
    len: usize,
    at: Instant,
}

/// A query that waits for upstreams.
pub(super) struct Deferred {
    packet: Box<[u8]>,
    settings: Arc<Settings>,
    transport: Transport,
    asked: Asked,
    session: Session,
}

impl Deferred {
    /// Asks the whole query again each time that an upstream has answered.
    pub async fn finish(mut self: Box<Self>, responder: &Responder) -> Option<Vec<u8>> {
        let (query, forwarder) = (
            Query::parse(&self.packet)?,
            self.settings.forwarder.as_ref()?,
        );
        loop {
            self.session.wait(forwarder).await;
            let reply = with_buffer(|buffer| {
                let mut batch =
                    responder.batch_under(Arc::clone(&self.settings).into(), self.transport);
                let len = batch.attempt(&query, self.asked, Some(&mut self.session), buffer)?;
                Some(buffer[..len].to_vec())
            });
            if reply.is_some() {
                return reply;
            }
        }
    }
}

/// Lends this thread's buffer for the largest reply. Calls must not nest.
pub(super) fn with_buffer<T>(write: impl FnOnce(&mut [u8]) -> T) -> T {
    thread_local! {
        static BUFFER: std::cell::RefCell<Vec<u8>> = std::cell::RefCell::new(vec![0; MAX_MESSAGE]);
    }
    BUFFER.with_borrow_mut(|buffer| write(buffer))
}

#[cold]
fn log_query(transport: Transport, client: SocketAddr, query: &Query<'_>, answered: Answered) {
    tracing::info!(
        target: QUERY_LOG_TARGET,
        client = %client,
        proto = %transport.name(),
        name = query.question.map(|question| display(question.name)),
        "type" = query.question.map(|question| display(question.qtype)),
        rcode = %answered.rcode.name(),
        bytes = answered.len,
        truncated = answered.truncated,
        "query"
    );
}

pub const QUERY_LOG_TARGET: &str = "query";
