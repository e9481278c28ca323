//! What mDNS has said about `_kubernetes._tcp.local.`, and what to ask next.
//! It does no I/O, and is told the time.
//!
//! A PTR record names an instance, the instance's SRV records name hosts, and the hosts
//! have addresses. A record is kept only if the one that leads to it is known.
//!
//! mdns-sd cannot do this part: it keeps one host for an instance, has no bound
//! on its cache, and reports a goodbye and a lapse alike.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use hickory_proto::op::Message;
use hickory_proto::rr::{self, RData, Record, RecordType};

use super::lifetime::{ExpiringSet, Lifetime};
use super::service::{SERVICE, api_name, cluster_of};
use super::skipped::Skipped;
use crate::record::Name;

/// The instances that have been heard of, with their hosts and addresses.
pub struct InstanceCache {
    service: rr::Name,
    /// The one cluster of interest. Without it, all are.
    only_cluster: Option<Name>,
    grace: Duration,
    instances: BTreeMap<rr::Name, Instance>,
    /// The addresses of each host that an instance points to.
    hosts: BTreeMap<rr::Name, ExpiringSet<HostAddress>>,
    /// A few of the instances that could not be taken in, kept only to be reported.
    rejected: BTreeMap<rr::Name, RejectedInstance>,
}

/// An address that may be served under a name, and the port that was announced with it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub name: Name,
    pub address: IpAddr,
    pub port: u16,
}

/// Something to ask the network.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MdnsQuestion {
    pub name: rr::Name,
    pub rtype: RecordType,
}

struct Instance {
    /// `api.internal.<cluster>`
    name: Name,
    lifetime: Lifetime,
    targets: ExpiringSet<Target>,
}

struct RejectedInstance {
    reason: Skipped,
    lifetime: Lifetime,
}

/// The data of an SRV record.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    host: rr::Name,
    port: u16,
}

/// An address as heard on one interface. A flush on another interface does not touch it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HostAddress {
    address: IpAddr,
    interface: u32,
}

/// Taking records in, and letting them go.
impl InstanceCache {
    /// Records outlive their TTL by `grace`.
    pub fn new(only_cluster: Option<Name>, grace: Duration) -> Self {
        Self {
            service: rr::Name::from_ascii(SERVICE).unwrap_or_default(),
            only_cluster,
            grace,
            instances: BTreeMap::new(),
            hosts: BTreeMap::new(),
            rejected: BTreeMap::new(),
        }
    }

    /// Takes in a response that came on the interface with the index `interface`.
    pub fn handle_response(&mut self, message: &Message, interface: u32, now: Instant) {
        let records = message.answers.iter().chain(&message.additionals);
        let mut records: Vec<&Record> = records.filter(|record| is_class_in(record)).collect();
        // Each of these is kept only if the one before it is known.
        records.sort_by_key(|record| match record.record_type() {
            RecordType::PTR => 0,
            RecordType::SRV => 1,
            _ => 2,
        });

        for record in records {
            let lifetime = Lifetime::new(record.ttl, self.grace, now);
            match &record.data {
                RData::PTR(pointer) if record.name == self.service => {
                    self.handle_pointer(&pointer.0, lifetime);
                }
                RData::SRV(srv) => self.handle_srv(record, srv, lifetime),
                _ => self.handle_address(record, interface, lifetime),
            }
        }
    }

    fn handle_pointer(&mut self, instance: &rr::Name, lifetime: Lifetime) {
        if let Some(known) = self.instances.get_mut(instance) {
            known.lifetime = lifetime;
            return;
        }
        self.rejected.remove(instance);
        if lifetime.is_goodbye() {
            return;
        }

        match self.admit(instance) {
            Ok(Some(name)) => {
                let new = Instance {
                    name,
                    lifetime,
                    targets: ExpiringSet::with_limit(MAX_HOSTS),
                };
                self.instances.insert(instance.clone(), new);
            }
            Err(reason) if self.rejected.len() < MAX_REJECTED => {
                let rejected = RejectedInstance { reason, lifetime };
                self.rejected.insert(instance.clone(), rejected);
            }
            Ok(None) | Err(_) => {}
        }
    }

    /// The name under which a new instance is served, or nothing if it is of no interest.
    fn admit(&self, instance: &rr::Name) -> Result<Option<Name>, Skipped> {
        let Some(label) = instance.iter().next() else {
            return Ok(None);
        };
        let label = String::from_utf8_lossy(label);
        let cluster = cluster_of(&label);
        let is_wanted = match &self.only_cluster {
            Some(only) => cluster.as_ref() == Ok(only),
            None => true,
        };
        if !is_wanted || instance.base_name() != self.service {
            return Ok(None);
        }

        let name = cluster.and_then(|cluster| api_name(&cluster));
        let name = name.map_err(|cause| Skipped::BadInstance {
            instance: label.into_owned(),
            cause,
        })?;
        if self.instances.len() >= MAX_INSTANCES {
            return Err(Skipped::TooManyInstances {
                limit: MAX_INSTANCES,
            });
        }
        Ok(Some(name))
    }

    fn handle_srv(&mut self, record: &Record, srv: &rr::rdata::SRV, lifetime: Lifetime) {
        let Some(Instance { targets, .. }) = self.instances.get_mut(&record.name) else {
            return;
        };
        if flushes_cache(record) {
            targets.flush(&lifetime, |_| true);
        }
        let target = Target {
            host: srv.target.clone(),
            port: srv.port,
        };
        targets.insert(target, lifetime);

        if targets.keys().any(|target| target.host == srv.target) {
            let host = self.hosts.entry(srv.target.clone());
            host.or_insert_with(|| ExpiringSet::with_limit(MAX_ADDRESSES));
        }
    }

    fn handle_address(&mut self, record: &Record, interface: u32, lifetime: Lifetime) {
        let Some(address) = record.data.ip_addr().filter(is_usable) else {
            return;
        };
        let Some(addresses) = self.hosts.get_mut(&record.name) else {
            return;
        };
        if flushes_cache(record) {
            addresses.flush(&lifetime, |old| {
                old.interface == interface && old.address.is_ipv6() == address.is_ipv6()
            });
        }
        addresses.insert(HostAddress { address, interface }, lifetime);
    }

    /// Forgets the records whose time is up, and the hosts that nothing points to.
    pub fn expire(&mut self, now: Instant) {
        self.instances
            .retain(|_, instance| !instance.lifetime.has_ended(now));
        self.rejected
            .retain(|_, instance| !instance.lifetime.has_ended(now));

        let mut wanted_hosts = BTreeSet::new();
        for instance in self.instances.values_mut() {
            instance.targets.expire(now);
            wanted_hosts.extend(instance.targets.keys().map(|target| target.host.clone()));
        }
        self.hosts.retain(|host, _| wanted_hosts.contains(host));
        for addresses in self.hosts.values_mut() {
            addresses.expire(now);
        }
    }
}

/// Reading.
impl InstanceCache {
    /// Every address that could be served now. What is left out is added to `skipped`.
    pub fn candidates(&self, skipped: &mut Vec<Skipped>) -> BTreeSet<Candidate> {
        skipped.extend(
            self.rejected
                .values()
                .map(|instance| instance.reason.clone()),
        );

        // Renamed instances share a name, and its limit.
        let mut by_name: BTreeMap<&Name, Vec<&Instance>> = BTreeMap::new();
        for instance in self.instances.values() {
            by_name.entry(&instance.name).or_default().push(instance);
        }
        by_name
            .into_iter()
            .flat_map(|(name, instances)| self.candidates_for(name, &instances, skipped))
            .collect()
    }

    fn candidates_for(
        &self,
        name: &Name,
        instances: &[&Instance],
        skipped: &mut Vec<Skipped>,
    ) -> Vec<Candidate> {
        let mut candidates = BTreeSet::new();
        let mut has_overfull_host = false;
        for target in instances
            .iter()
            .flat_map(|instance| instance.targets.keys())
        {
            let Some(addresses) = self.hosts.get(&target.host) else {
                continue;
            };
            has_overfull_host |= addresses.has_overflowed();
            candidates.extend(addresses.keys().map(|heard| Candidate {
                name: name.clone(),
                address: heard.address,
                port: target.port,
            }));
        }

        if instances
            .iter()
            .any(|instance| instance.targets.has_overflowed())
        {
            skipped.push(Skipped::TooManyHosts {
                name: name.clone(),
                limit: MAX_HOSTS,
            });
        }
        if has_overfull_host || candidates.len() > MAX_ADDRESSES {
            skipped.push(Skipped::TooManyAddresses {
                name: name.clone(),
                limit: MAX_ADDRESSES,
            });
        }
        candidates.into_iter().take(MAX_ADDRESSES).collect()
    }

    /// The question that asks for all instances.
    pub fn browse_question(&self) -> MdnsQuestion {
        MdnsQuestion::new(&self.service, RecordType::PTR)
    }

    /// The questions for the records that are missing, or near the end of their TTL.
    pub fn open_questions(&self, now: Instant) -> BTreeSet<MdnsQuestion> {
        let mut questions = BTreeSet::new();
        for (name, instance) in &self.instances {
            if instance.lifetime.needs_refresh(now) {
                questions.insert(self.browse_question());
            }
            if instance.targets.needs_refresh(now) {
                questions.insert(MdnsQuestion::new(name, RecordType::SRV));
            }
        }
        for (host, addresses) in &self.hosts {
            if addresses.needs_refresh(now) {
                questions.insert(MdnsQuestion::new(host, RecordType::A));
                questions.insert(MdnsQuestion::new(host, RecordType::AAAA));
            }
        }
        questions
    }

    /// The PTR records of the instances that need not answer a browse (section 7.1).
    pub fn known_answers(&self, now: Instant) -> impl Iterator<Item = Record> {
        self.instances.iter().filter_map(move |(name, instance)| {
            let ttl = instance.lifetime.known_answer_ttl(now)?.as_secs() as u32;
            let data = RData::PTR(rr::rdata::PTR(name.clone()));
            Some(Record::from_rdata(self.service.clone(), ttl, data))
        })
    }
}

impl MdnsQuestion {
    fn new(name: &rr::Name, rtype: RecordType) -> Self {
        Self {
            name: name.clone(),
            rtype,
        }
    }
}

fn is_class_in(record: &Record) -> bool {
    u16::from(record.dns_class) & !CACHE_FLUSH == CLASS_IN
}

/// Whether the record replaces the others of its name and type. A goodbye replaces none.
fn flushes_cache(record: &Record) -> bool {
    let has_flush_bit = u16::from(record.dns_class) & CACHE_FLUSH != 0;
    has_flush_bit && record.ttl > 0
}

/// Whether a client on another machine could connect to `address`. A link-local IPv6
/// address needs an interface beside it, which an AAAA record cannot give.
fn is_usable(address: &IpAddr) -> bool {
    let needs_interface = matches!(address, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let address = address.to_canonical();
    !(needs_interface
        || address.is_loopback()
        || address.is_unspecified()
        || address.is_multicast())
}

const CLASS_IN: u16 = 1;
/// mDNS takes the top bit of the class for this (section 10.2).
const CACHE_FLUSH: u16 = 0x8000;

// Anyone on the link can announce, so all that is kept has a limit.
pub const MAX_INSTANCES: usize = 256;
/// For each host, and also for each name.
pub const MAX_ADDRESSES: usize = 32;
/// For each instance.
const MAX_HOSTS: usize = 32;
const MAX_REJECTED: usize = 8;
