//! Finds API servers by mDNS, and serves each as `api.internal.<instance>`.

mod announce;
mod cache;
mod links;
#[cfg(test)]
mod tests;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};

use crate::config::Config;
use crate::metrics::{Metrics, Refusals};
use crate::record::{Change, Name, Origin, Rank, RecordsBuilder, Source, Subject};
use crate::registry::{Declaration, Publisher, RegistryBuilder};
use crate::snapshot::{Current, Snapshot};
use crate::wire::NameBuf;
pub use announce::Announcer;
use cache::{Cache, Question};
use links::Links;
use verify::Verifier;

pub struct Browser {
    config: Arc<Config>,
    current: Current,
    publisher: Publisher,
    cache: Cache,
    links: Links,
    verifier: Option<Verifier>,
    browse: Schedule,
    open: BTreeMap<Question, Schedule>,
    /// Absent until the first listing.
    served: Option<BTreeMap<Name, BTreeSet<IpAddr>>>,
    refusals: Refusals,
}

/// When to ask, with pauses that double.
struct Schedule {
    due: Instant,
    pause: Duration,
}

impl Browser {
    pub fn new(
        registry: &mut RegistryBuilder,
        config: &Arc<Config>,
        metrics: &Metrics,
    ) -> Result<Self, String> {
        let flags = &config.mdns;
        let trust =
            (flags.mdns_ca.as_deref()).map(|path| crate::net::tls::client_config(Some(path)));
        // Which names will come is not known, but mirrors must still wait for them.
        let awaited = match &flags.cluster_id {
            Some(cluster) => cluster.prefixed(&["api", "internal"]),
            None => SERVICE.parse(),
        };
        Ok(Self {
            config: Arc::clone(config),
            current: registry.current(),
            publisher: registry.add_source(Declaration::new(
                Source::named("mdns"),
                &[Rank::Mdns],
                Vec::from_iter(awaited),
            )),
            cache: Cache::new(flags.cluster_id.clone(), flags.mdns_grace),
            links: Links::default(),
            verifier: trust.transpose()?.map(Verifier::new),
            browse: Schedule::new(Instant::now()),
            open: BTreeMap::new(),
            served: None,
            refusals: Refusals::new(metrics.source("mdns").rejected),
        })
    }

    pub async fn run(mut self) {
        let (started, mut buffer) = (Instant::now(), vec![0; MAX_PACKET_LEN]);
        let mut rescan_at = started;
        loop {
            let now = Instant::now();
            if now >= rescan_at {
                rescan_at = now + RESCAN_INTERVAL;
                if self
                    .links
                    .rescan(&self.config.mdns.mdns_interface, &self.refusals)
                {
                    self.browse = Schedule::new(now);
                    self.open.clear();
                }
            }
            self.cache.expire(now);
            self.ask(now).await;
            self.publish(now, now - started >= FIRST_LISTING_TIME);
            let listen = async {
                loop {
                    let (len, interface) = self.links.receive(&mut buffer).await;
                    self.handle_packet(&buffer[..len], interface);
                }
            };
            let _ = tokio::time::timeout(TICK, listen).await;
        }
    }

    fn handle_packet(&mut self, packet: &[u8], interface: u32) {
        if let Ok(message) = Message::from_vec(packet)
            && message.metadata.message_type == MessageType::Response
            && (message.metadata.op_code, message.metadata.response_code)
                == (OpCode::Query, ResponseCode::NoError)
            && let Err(fault) = self
                .cache
                .handle_response(&message, interface, Instant::now())
        {
            self.refusals.note(format_args!("mDNS: {fault}"));
        }
    }

    async fn ask(&mut self, now: Instant) {
        let open = self.cache.open_questions(now);
        self.open.retain(|question, _| open.contains(question));
        let mut due = BTreeSet::from_iter(
            self.browse
                .take_turn(now)
                .then(|| self.cache.browse_question()),
        );
        for question in open {
            if self
                .open
                .entry(question.clone())
                .or_insert(Schedule::new(now))
                .take_turn(now)
            {
                due.insert(question);
            }
        }
        for questions in Vec::from_iter(due).chunks(QUESTIONS_IN_PACKET) {
            let mut query = Message::new(0, MessageType::Query, OpCode::Query);
            query.add_queries(
                questions
                    .iter()
                    .map(|(name, rtype)| Query::query(name.clone(), *rtype)),
            );
            if questions.contains(&self.cache.browse_question()) {
                query.add_answers(self.cache.known_answers(now).take(KNOWN_ANSWERS_IN_PACKET));
            }
            if let Ok(packet) = query.to_vec() {
                self.links.send(&packet).await;
            }
        }
    }

    fn publish(&mut self, now: Instant, may_be_first: bool) {
        let mut candidates = self.cache.candidates(|name| {
            (self.refusals).note(format_args!(
                "mDNS: {name} has more than 32 addresses; the rest are skipped"
            ));
        });
        if let Some(verifier) = &mut self.verifier {
            verifier.filter(&mut candidates, &self.refusals, now);
        }
        let mut names: BTreeMap<Name, BTreeSet<IpAddr>> = BTreeMap::new();
        for (name, address, _) in candidates {
            names.entry(name).or_default().insert(address);
        }
        let snapshot = self.current.load();
        names.retain(|name, _| {
            let is_free = !self.config.is_in_cluster_domain(name.as_ref())
                && !is_below_wildcard(&snapshot, name);
            if !is_free {
                (self.refusals).note(format_args!(
                    "mDNS: {name} would displace other names, so it is not served"
                ));
            }
            is_free
        });
        if self.served.as_ref() == Some(&names) || self.served.is_none() && !may_be_first {
            return;
        }
        let old = self.served.take().unwrap_or_default();
        let gone = old.keys().filter(|name| !names.contains_key(*name));
        let change = |name: &Name| {
            let records = names.get(name).map(|addresses| {
                let mut records = RecordsBuilder::default();
                addresses
                    .iter()
                    .for_each(|ip| _ = records.add_address(self.config.ttl, *ip));
                records.build(name.as_ref())
            });
            Change::new(
                Origin::new(Subject::Mdns(name.clone())),
                Vec::from_iter(records),
            )
        };
        self.publisher
            .publish(gone.chain(names.keys()).map(change).collect(), now);
        self.served = Some(names);
    }
}

/// A new name takes itself, and the names beside its parents, away from a wildcard.
fn is_below_wildcard(snapshot: &Snapshot, name: &Name) -> bool {
    let mut wildcards = name
        .as_ref()
        .suffixes()
        .skip(1)
        .filter_map(|parent| NameBuf::child(b"*", parent));
    wildcards.any(|wildcard| snapshot.get(wildcard.as_ref()).is_some())
}

impl Schedule {
    fn new(now: Instant) -> Self {
        Self {
            due: now,
            pause: Duration::from_secs(1),
        }
    }

    fn take_turn(&mut self, now: Instant) -> bool {
        let is_due = now >= self.due;
        if is_due {
            self.due = now + self.pause.mul_f64(1.0 + fastrand::f64() / 10.0);
            self.pause = (self.pause * 2).min(MAX_PAUSE);
        }
        is_due
    }
}

const SERVICE: &str = "_kubernetes._tcp.local.";
const TICK: Duration = Duration::from_millis(200);
const RESCAN_INTERVAL: Duration = Duration::from_secs(2);
/// Long enough for a question to be asked twice.
const FIRST_LISTING_TIME: Duration = Duration::from_millis(1500);
/// The RFC allows an hour, but a machine whose announcement was lost would wait that long.
const MAX_PAUSE: Duration = Duration::from_secs(60);
const MAX_PACKET_LEN: usize = 9000;
/// Together these fit an Ethernet frame.
const QUESTIONS_IN_PACKET: usize = 4;
const KNOWN_ANSWERS_IN_PACKET: usize = 8;
