//! What mDNS has said about `_kubernetes._tcp.local.`, and what to ask next
//! (RFC 6762, sections 5.2 and 10). It does no I/O, and is told the time.
//!
//! mdns-sd cannot do this part: it keeps one host for an instance, has no bound
//! on its cache, and reports a goodbye and a lapse alike.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use hickory_proto::op::Message;
use hickory_proto::rr::{self, RData, Record, RecordType};

use crate::record::Name;

pub struct Cache {
    service: rr::Name,
    only: Option<Name>,
    grace: Duration,
    instances: BTreeMap<rr::Name, Instance>,
    /// Only hosts that an instance points to. Each address is kept by interface.
    hosts: BTreeMap<rr::Name, BTreeMap<(IpAddr, u32), Life>>,
}

struct Instance {
    /// `api.internal.<cluster>`
    name: Name,
    life: Life,
    targets: BTreeMap<(rr::Name, u16), Life>,
}

#[derive(Clone, Copy)]
struct Life {
    heard: Instant,
    ttl: Duration,
    refresh_at: Instant,
    ends: Instant,
}

/// A name, one of its addresses, and the port that was announced with it.
pub type Candidate = (Name, IpAddr, u16);
pub type Question = (rr::Name, RecordType);

impl Cache {
    pub fn new(only: Option<Name>, grace: Duration) -> Self {
        Self {
            service: rr::Name::from_ascii(super::SERVICE).unwrap_or_default(),
            only,
            grace,
            instances: BTreeMap::new(),
            hosts: BTreeMap::new(),
        }
    }

    /// Returns why anything was left out.
    pub fn handle_response(
        &mut self,
        message: &Message,
        interface: u32,
        now: Instant,
    ) -> Result<(), String> {
        let records = message.answers.iter().chain(&message.additionals);
        let mut records: Vec<&Record> = records
            .filter(|r| u16::from(r.dns_class) & !FLUSH == 1)
            .collect();
        // Each of these is kept only if the one before it is known.
        records.sort_by_key(|record| match record.record_type() {
            RecordType::PTR => 0,
            RecordType::SRV => 1,
            _ => 2,
        });
        let outcomes = records
            .into_iter()
            .map(|record| self.handle_record(record, interface, now));
        outcomes.fold(Ok(()), Result::and)
    }

    fn handle_record(
        &mut self,
        record: &Record,
        interface: u32,
        now: Instant,
    ) -> Result<(), String> {
        let (life, flushes) = (
            Life::new(record.ttl, self.grace, now),
            u16::from(record.dns_class) & FLUSH != 0,
        );
        match &record.data {
            RData::PTR(pointer) if record.name == self.service => {
                self.handle_pointer(&pointer.0, life)
            }
            RData::SRV(srv) => {
                let Some(instance) = self.instances.get_mut(&record.name) else {
                    return Ok(());
                };
                let key = (srv.target.clone(), srv.port);
                renew(&mut instance.targets, key, life, |_| flushes, MAX_TARGETS)?;
                self.hosts.entry(srv.target.clone()).or_default();
                Ok(())
            }
            data => match (
                data.ip_addr().filter(is_usable),
                self.hosts.get_mut(&record.name),
            ) {
                (Some(address), Some(addresses)) => {
                    let is_rival = |(other, at): &(IpAddr, u32)| {
                        flushes && *at == interface && other.is_ipv6() == address.is_ipv6()
                    };
                    renew(
                        addresses,
                        (address, interface),
                        life,
                        is_rival,
                        MAX_ADDRESSES,
                    )
                }
                _ => Ok(()),
            },
        }
    }

    fn handle_pointer(&mut self, target: &rr::Name, life: Life) -> Result<(), String> {
        if let Some(known) = self.instances.get_mut(target) {
            known.life = life;
            return Ok(());
        }
        let label = target
            .iter()
            .next()
            .filter(|_| target.base_name() == self.service);
        let Some(label) = label
            .map(String::from_utf8_lossy)
            .filter(|_| !life.is_goodbye())
        else {
            return Ok(());
        };
        let cluster = without_number(&label).parse::<Name>();
        if self.only.is_some() && self.only.as_ref() != cluster.as_ref().ok() {
            return Ok(());
        }
        let name = cluster.and_then(|cluster| cluster.prefixed(&["api", "internal"]));
        let name =
            name.map_err(|error| format!("the instance {label:?} is no cluster's name: {error}"))?;
        if self.instances.len() >= MAX_INSTANCES {
            return Err(format!(
                "there are more than {MAX_INSTANCES} instances; give --cluster-id"
            ));
        }
        let targets = BTreeMap::new();
        self.instances.insert(
            target.clone(),
            Instance {
                name,
                life,
                targets,
            },
        );
        Ok(())
    }

    pub fn expire(&mut self, now: Instant) {
        self.instances
            .retain(|_, instance| now < instance.life.ends);
        let mut wanted = BTreeSet::new();
        for instance in self.instances.values_mut() {
            instance.targets.retain(|_, life| now < life.ends);
            wanted.extend(instance.targets.keys().map(|(host, _)| host.clone()));
        }
        self.hosts.retain(|host, addresses| {
            addresses.retain(|_, life| now < life.ends);
            wanted.contains(host)
        });
    }

    pub fn candidates(&self, report_cut: impl Fn(&Name)) -> BTreeSet<Candidate> {
        // Renamed instances share a name, and its limit.
        let mut by_name: BTreeMap<&Name, BTreeSet<(IpAddr, u16)>> = BTreeMap::new();
        for instance in self.instances.values() {
            for (host, port) in instance.targets.keys() {
                let addresses = self.hosts.get(host).into_iter().flat_map(BTreeMap::keys);
                let places = addresses.map(|(address, _)| (*address, *port));
                by_name.entry(&instance.name).or_default().extend(places);
            }
        }
        let within_limit = by_name.into_iter().flat_map(|(name, places)| {
            if places.len() > MAX_ADDRESSES {
                report_cut(name);
            }
            let places = places.into_iter().take(MAX_ADDRESSES);
            places.map(move |(address, port)| (name.clone(), address, port))
        });
        within_limit.collect()
    }

    pub fn browse_question(&self) -> Question {
        (self.service.clone(), RecordType::PTR)
    }

    /// The records that are missing, or near the end of their TTL or past it.
    pub fn open_questions(&self, now: Instant) -> BTreeSet<Question> {
        fn is_open<K>(lives: &BTreeMap<K, Life>, now: Instant) -> bool {
            lives.is_empty() || lives.values().any(|life| now >= life.refresh_at)
        }
        let mut questions = BTreeSet::new();
        for (name, instance) in &self.instances {
            questions.extend((now >= instance.life.refresh_at).then(|| self.browse_question()));
            questions
                .extend(is_open(&instance.targets, now).then(|| (name.clone(), RecordType::SRV)));
        }
        for (host, _) in self
            .hosts
            .iter()
            .filter(|(_, addresses)| is_open(addresses, now))
        {
            questions.extend([RecordType::A, RecordType::AAAA].map(|rtype| (host.clone(), rtype)));
        }
        questions
    }

    /// The instances that need not answer a browse (section 7.1).
    pub fn known_answers(&self, now: Instant) -> impl Iterator<Item = Record> {
        self.instances
            .iter()
            .filter_map(move |(name, Instance { life, .. })| {
                let left = life
                    .ttl
                    .checked_sub(now - life.heard)
                    .filter(|left| *left > life.ttl / 2)?;
                let data = RData::PTR(rr::rdata::PTR(name.clone()));
                Some(Record::from_rdata(
                    self.service.clone(),
                    left.as_secs() as u32,
                    data,
                ))
            })
    }
}

impl Life {
    fn new(ttl: u32, grace: Duration, now: Instant) -> Self {
        let ttl = Duration::from_secs(ttl.into()).min(MAX_TTL);
        let ends = now
            + if ttl.is_zero() {
                LAST_SECOND
            } else {
                ttl + grace
            };
        Self {
            heard: now,
            ttl,
            refresh_at: if ttl.is_zero() {
                ends
            } else {
                now + ttl.mul_f64(0.8 + fastrand::f64() / 50.0)
            },
            ends,
        }
    }

    fn is_goodbye(&self) -> bool {
        self.ttl.is_zero()
    }
}

/// Records that came within a second belong together, so a flush spares them.
fn renew<K: Ord>(
    lives: &mut BTreeMap<K, Life>,
    key: K,
    new: Life,
    is_flushed: impl Fn(&K) -> bool,
    limit: usize,
) -> Result<(), String> {
    for (_, old) in lives
        .iter_mut()
        .filter(|(other, _)| is_flushed(other) && !new.is_goodbye())
    {
        if new.heard - old.heard > LAST_SECOND {
            old.ends = old.ends.min(new.heard + LAST_SECOND);
        }
    }
    let is_known = lives.contains_key(&key);
    if !is_known && lives.len() >= limit {
        return Err(format!(
            "an instance has more than {limit} hosts or addresses"
        ));
    }
    if is_known || !new.is_goodbye() {
        lives.insert(key, new);
    }
    Ok(())
}

/// A second machine with one instance name is renamed to `name #2` or `name (2)`.
fn without_number(instance: &str) -> &str {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    match instance.rsplit_once(' ') {
        Some((name, mark)) if mark.strip_prefix('#').is_some_and(is_number) => without_number(name),
        Some((name, mark))
            if mark
                .strip_prefix('(')
                .and_then(|m| m.strip_suffix(')'))
                .is_some_and(is_number) =>
        {
            without_number(name)
        }
        _ => instance,
    }
}

fn is_usable(address: &IpAddr) -> bool {
    let (is_scoped, address) = (
        matches!(address, IpAddr::V6(ip) if ip.is_unicast_link_local()),
        address.to_canonical(),
    );
    !(is_scoped || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

const FLUSH: u16 = 0x8000;
const LAST_SECOND: Duration = Duration::from_secs(1);
/// The longest that the RFC recommends.
const MAX_TTL: Duration = Duration::from_mins(75);
pub(super) const MAX_INSTANCES: usize = 256;
pub(super) const MAX_ADDRESSES: usize = 32;
const MAX_TARGETS: usize = 32;
