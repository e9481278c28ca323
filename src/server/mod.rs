//! The DNS transports. Each hands its packets to one [`Responder`].

mod bind;
mod connections;
pub mod tcp;
pub mod udp;

use std::net::SocketAddr;
use std::sync::Arc;

use crate::answer::{Answered, Context, answer};
use crate::config::Config;
use crate::metrics::{Dropped, Metrics, QueryCell};
use crate::snapshot::{Current, Snapshot};
use crate::wire::{Query, Transport};
pub use bind::{Bound, bind, bind_admin};

pub struct Responder {
    pub current: Current,
    pub metrics: Arc<Metrics>,
    pub config: Arc<Config>,
}

impl Responder {
    /// Pins the current snapshot for a run of queries. Do not block while holding it.
    fn batch(&self, transport: Transport) -> Batch<'_> {
        Batch {
            snapshot: self.current.load(),
            counters: self.metrics.queries.local(),
            random: fastrand::Rng::new(),
            config: &self.config,
            transport,
        }
    }
}

struct Batch<'a> {
    snapshot: arc_swap::Guard<Arc<Snapshot>>,
    counters: &'a QueryCell,
    /// A counter would not do: with A and AAAA in turn, a pair of addresses
    /// would always come in one order.
    random: fastrand::Rng,
    config: &'a Config,
    transport: Transport,
}

impl Batch<'_> {
    /// Writes the reply to `buffer`, and returns its length if there is one.
    #[inline]
    fn respond(&mut self, client: SocketAddr, packet: &[u8], buffer: &mut [u8]) -> Option<usize> {
        let transport = self.transport;
        let Some(query) = Query::parse(packet) else {
            self.counters.count_dropped(Dropped::NotAQuery, 1);
            return None;
        };
        let context = Context {
            transport,
            max_udp_size: self.config.max_udp_size,
            rotation: self.random.u32(..),
        };
        let answered = answer(&self.snapshot, &query, context, buffer);
        let qtype = query.question.map(|question| question.qtype);
        self.counters.count_request(transport, client, qtype);
        (self.counters).count_response(transport, answered.rcode, answered.truncated);
        if self.config.log_queries {
            log_query(transport, client, &query, answered);
        }
        Some(answered.len)
    }
}

#[cold]
fn log_query(transport: Transport, client: SocketAddr, query: &Query<'_>, answered: Answered) {
    tracing::info!(
        target: QUERY_LOG_TARGET,
        client = %SocketAddr::new(client.ip().to_canonical(), client.port()),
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
