//! One upstream and its health. Failed queries only raise suspicion, since one
//! name may be slow; probes decide.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::time::{sleep_until, timeout};

use super::key::{Bits, Key};
use super::link::Link;
use crate::metrics::UpstreamMetrics;
use crate::record::Name;
use crate::wire::{Message, NameRef, Rcode, Type};

pub struct Upstream {
    pub link: Link,
    probes_over_tcp: bool,
    suffix: Name,
    /// A name that only this upstream is ever asked for.
    loop_probe: Name,
    failed_probes: AtomicU32,
    is_probing: AtomicBool,
    probe_came_back: AtomicBool,
    is_looping: AtomicBool,
    metrics: UpstreamMetrics,
}

/// HINFO, as CoreDNS's `loop` uses.
pub const LOOP_PROBE_TYPE: Type = Type(13);

impl Upstream {
    /// `suffix` is the domain that it serves.
    pub fn new(link: Link, suffix: &Name, probes_over_tcp: bool, metrics: UpstreamMetrics) -> Self {
        let label = format!("loop-{:016x}", rand::random::<u64>());
        Self {
            link,
            probes_over_tcp,
            suffix: suffix.clone(),
            loop_probe: suffix
                .prefixed(&[&label])
                .unwrap_or_else(|_| suffix.clone()),
            failed_probes: AtomicU32::new(0),
            is_probing: AtomicBool::new(false),
            probe_came_back: AtomicBool::new(false),
            is_looping: AtomicBool::new(false),
            metrics,
        }
    }

    pub fn is_looping(&self) -> bool {
        self.is_looping.load(Relaxed)
    }

    pub fn is_healthy(&self) -> bool {
        self.failed_probes.load(Relaxed) < FAILURES_UNTIL_DOWN && !self.is_looping()
    }

    pub async fn ask(&self, key: &Key, wants_tcp: bool) -> io::Result<Message> {
        let started = Instant::now();
        let message = timeout(REPLY_TIME, self.link.exchange(key, wants_tcp)).await??;
        self.metrics.observe(message.rcode(), started.elapsed());
        self.mark_answering();
        Ok(message)
    }

    /// Starts probing, which goes on until the upstream is found healthy.
    pub fn check(self: &Arc<Self>) {
        if !self.is_probing.swap(true, Relaxed) {
            tokio::spawn(probe(Arc::downgrade(self)));
        }
    }

    /// Notes a loop, and returns true, if a client asked for this one's probe.
    pub fn recognises(&self, name: NameRef<'_>) -> bool {
        if name != self.loop_probe.as_ref() {
            return false;
        }
        self.probe_came_back.store(true, Relaxed);
        if !self.is_looping.swap(true, Relaxed) {
            tracing::error!(
                "forwarding loop: {} sends queries back to this server, so it is set aside; \
                 forward to a resolver that does not use rollcall{}",
                self.link.address,
                self.hint()
            );
        }
        true
    }

    /// A reply to either probe shows life, whatever its code. From here a loop
    /// looks like silence, so one probe is a name to recognise if it comes back.
    async fn probe_once(&self) {
        self.probe_came_back.store(false, Relaxed);
        let for_loop = self.send_probe(self.loop_probe.as_ref(), LOOP_PROBE_TYPE);
        let (for_loop, for_life) =
            tokio::join!(for_loop, self.send_probe(self.suffix.as_ref(), Type::NS));
        // A cache inside the loop may repeat the failure that the probe got here.
        let is_through = for_loop
            .as_ref()
            .is_ok_and(|reply| reply.rcode() != Rcode::SERVFAIL);
        if is_through && !self.probe_came_back.load(Relaxed) && self.is_looping.swap(false, Relaxed)
        {
            tracing::info!("{} no longer loops", self.link.address);
        }
        let Err(error) = for_loop.or(for_life) else {
            return self.mark_answering();
        };
        self.metrics.failed_probes.inc();
        if self.failed_probes.fetch_add(1, Relaxed) + 1 == FAILURES_UNTIL_DOWN {
            tracing::warn!(
                "upstream {} is down: {error}{}",
                self.link.address,
                self.hint()
            );
        }
    }

    /// Whether it gives an answer of its own now.
    pub async fn try_once(&self) -> Result<(), String> {
        let reply = self.send_probe(self.suffix.as_ref(), Type::NS).await;
        match reply
            .map_err(|error| format!("{error}; check the address and the firewall{}", self.hint()))?
            .rcode()
        {
            Rcode::REFUSED => {
                Err("it refuses this machine; allow that there, or choose another".to_owned())
            }
            _ => Ok(()),
        }
    }

    async fn send_probe(&self, name: NameRef<'_>, qtype: Type) -> io::Result<Message> {
        let key = Key::new(name, qtype, Bits::default());
        let reply = timeout(PROBE_TIME, self.link.exchange(&key, self.probes_over_tcp)).await;
        reply.map_err(|_| io::Error::other("it does not reply"))?
    }

    fn mark_answering(&self) {
        if self.failed_probes.load(Relaxed) > 0
            && self.failed_probes.swap(0, Relaxed) >= FAILURES_UNTIL_DOWN
        {
            tracing::info!("upstream {} is up again", self.link.address);
        }
    }

    fn hint(&self) -> &'static str {
        let address = self.link.address.socket;
        if address.ip().is_loopback() && address.port() == 53 {
            "; if this is the node's systemd-resolved, use --forward \
             /run/systemd/resolve/resolv.conf, or give the kubelet that file as resolvConf"
        } else {
            ""
        }
    }
}

/// Ends too when the upstream has left its resolv.conf.
async fn probe(upstream: Weak<Upstream>) {
    while let Some(upstream) = upstream.upgrade() {
        let started = tokio::time::Instant::now();
        upstream.probe_once().await;
        if upstream.failed_probes.load(Relaxed) == 0 && !upstream.is_looping() {
            // A stream of slow names must not become a stream of probes.
            sleep_until(started + PROBE_INTERVAL).await;
            return upstream.is_probing.store(false, Relaxed);
        }
        let pause = if upstream.is_looping() {
            LOOP_INTERVAL
        } else {
            PROBE_INTERVAL
        };
        drop(upstream);
        sleep_until(started + pause).await;
    }
}

const REPLY_TIME: Duration = Duration::from_secs(2);
/// Long enough for a TLS handshake across an ocean.
const PROBE_TIME: Duration = Duration::from_secs(1);
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const LOOP_INTERVAL: Duration = Duration::from_secs(5);
const FAILURES_UNTIL_DOWN: u32 = 2;
