//! Feeds announcements to the cache, with a clock that the test sets.

use std::time::{Duration, Instant};

use hickory_proto::op::Message;
use hickory_proto::rr::{DNSClass, Name, RData, Record, rdata};
use prometheus_client::metrics::counter::Counter;

use super::cache::{InstanceCache, MAX_ADDRESSES, MAX_INSTANCES};
use super::names::{AnnouncedNames, FAULT_PERIOD, NEW_FAULTS_IN_PERIOD};
use super::service::SERVICE;
use super::skipped::Skipped;
use crate::config::Settings;
use crate::record::{Cause, ChangeSet};
use crate::snapshot::Snapshot;

const GRACE: Duration = Duration::from_secs(300);

fn record(name: &Name, ttl: u32, data: RData) -> Record {
    let is_shared = matches!(data, RData::PTR(_));
    let mut record = Record::from_rdata(name.clone(), ttl, data);
    record.dns_class = DNSClass::from(if is_shared { 1 } else { 0x8001 });
    record
}

/// PTR, SRV and addresses, as they come off the wire, in the least helpful order.
fn announcement(instance: &str, host: &str, addresses: &[&str], ttl: u32) -> Message {
    let service = Name::from_ascii(SERVICE).unwrap();
    let instance = service.prepend_label(instance.as_bytes()).unwrap();
    let host = Name::from_ascii(host).unwrap();

    let mut message = Message::query().into_response();
    for address in addresses {
        let address: std::net::IpAddr = address.parse().unwrap();
        message.answers.push(record(&host, ttl, address.into()));
    }
    message.additionals = vec![
        record(&instance, ttl, RData::SRV(rdata::SRV::new(0, 0, 443, host))),
        record(&service, ttl, RData::PTR(rdata::PTR(instance))),
    ];
    Message::from_vec(&message.to_vec().unwrap()).unwrap()
}

/// A browser without sockets. Times are seconds since its start.
struct Listener {
    cache: InstanceCache,
    names: AnnouncedNames,
    start: Instant,
}

impl Listener {
    fn new(only_cluster: Option<&str>) -> Self {
        let settings = Settings::from_flags(&["--manifests=unused"]).unwrap();
        let start = Instant::now();
        Self {
            cache: InstanceCache::new(only_cluster.map(|name| name.parse().unwrap()), GRACE),
            names: AnnouncedNames::new(settings.startup.zones(), Counter::default(), start),
            start,
        }
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn hear(&mut self, second: u64, message: &Message) {
        self.cache.handle_response(message, 1, self.at(second));
    }

    fn served(&mut self, second: u64) -> Vec<String> {
        self.cache.expire(self.at(second));
        let candidates = self.cache.candidates(&mut Vec::new()).into_iter();
        candidates
            .map(|candidate| format!("{} {}", candidate.name, candidate.address))
            .collect()
    }

    fn skipped(&self) -> Vec<Skipped> {
        let mut skipped = Vec::new();
        self.cache.candidates(&mut skipped);
        skipped
    }

    fn changes(&mut self, second: u64) -> ChangeSet {
        let now = self.at(second);
        self.cache.expire(now);
        let mut skipped = Vec::new();
        let candidates = self.cache.candidates(&mut skipped);
        self.names
            .update(candidates, skipped, &Snapshot::default(), now)
    }
}

#[test]
fn renamed_machines_end_up_under_one_name() {
    for only_cluster in [None, Some("a.k8s")] {
        let mut listener = Listener::new(only_cluster);
        let mixed = ["10.0.0.1", "127.0.1.1", "fe80::1", "fd00::1"];
        for (instance, host, addresses) in [
            ("A.k8s", "one.local.", &mixed[..]),
            ("a.k8s #2", "two.local.", &["10.0.0.2"]),
            ("a.k8s #2 (3)", "three.local.", &["10.0.0.3"]),
            ("b", "four.local.", &["10.0.0.4"]),
        ] {
            listener.hear(0, &announcement(instance, host, addresses, 120));
        }
        assert_eq!(listener.skipped(), []);

        let odd = announcement("x\n1.1.1.1 y", "five.local.", &["10.0.0.5"], 120);
        listener.hear(0, &odd);
        assert_eq!(listener.skipped().is_empty(), only_cluster.is_some());

        let own = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "fd00::1"];
        let mut want = Vec::from(own.map(|ip| format!("api.internal.a.k8s. {ip}")));
        if only_cluster.is_none() {
            want.push("api.internal.b. 10.0.0.4".to_owned());
        }
        let mut served = listener.served(0);
        served.sort();
        assert_eq!(served, want);
    }
}

#[test]
fn silence_gets_a_grace_and_a_goodbye_or_a_flush_a_second() {
    let hello = |address: &str, ttl: u32| announcement("a", "one.local.", &[address], ttl);
    let mut listener = Listener::new(None);
    listener.hear(0, &hello("10.0.0.1", 100));
    assert_eq!(listener.cache.open_questions(listener.at(79)).len(), 0);
    assert_eq!(listener.cache.open_questions(listener.at(83)).len(), 4);
    assert_eq!(listener.served(399).len(), 1);
    assert_eq!(listener.served(400).len(), 0);

    listener.hear(500, &hello("10.0.0.1", 100));
    listener.hear(510, &hello("10.0.0.2", 100));
    listener.hear(510, &hello("10.0.0.3", 100));
    assert_eq!(listener.served(510).len(), 3);
    assert_eq!(
        listener.served(511),
        ["api.internal.a. 10.0.0.2", "api.internal.a. 10.0.0.3"]
    );

    listener.hear(520, &hello("10.0.0.2", 0));
    assert_eq!(listener.served(520).len(), 2);
    assert_eq!(listener.served(521).len(), 0);
}

#[test]
fn the_limits_hold_from_both_sides() {
    let addresses = Vec::from_iter((0..=MAX_ADDRESSES).map(|n| format!("10.0.0.{n}")));
    let addresses = Vec::from_iter(addresses.iter().map(String::as_str));
    let too_many_addresses = Skipped::TooManyAddresses {
        name: "api.internal.a".parse().unwrap(),
        limit: 32,
    };

    let mut listener = Listener::new(None);
    listener.hear(0, &announcement("a", "a.local.", &addresses[1..], 9));
    assert_eq!(listener.skipped(), []);
    listener.hear(0, &announcement("a", "a.local.", &addresses, 9));
    assert_eq!(
        listener.skipped(),
        std::slice::from_ref(&too_many_addresses)
    );

    for n in 1..=MAX_INSTANCES {
        let instance = format!("c{n}");
        listener.hear(0, &announcement(&instance, "c.local.", &["10.0.1.1"], 9));
        let is_full = listener
            .skipped()
            .contains(&Skipped::TooManyInstances { limit: 256 });
        assert_eq!(is_full, n == MAX_INSTANCES);
    }
    assert_eq!(listener.served(0).len(), 32 + 256 - 1);

    // Renamed instances share the limit on addresses.
    let mut listener = Listener::new(None);
    listener.hear(0, &announcement("a", "a.local.", &addresses[..31], 9));
    listener.hear(0, &announcement("a #2", "b.local.", &addresses[31..32], 9));
    assert_eq!(listener.served(0).len(), 32);
    assert_eq!(listener.skipped(), []);
    listener.hear(0, &announcement("a #3", "c.local.", &addresses[32..], 9));
    assert_eq!(listener.served(0).len(), 32);
    assert_eq!(listener.skipped(), [too_many_addresses]);
}

#[test]
fn what_is_skipped_is_a_fault_until_it_is_withdrawn() {
    for (instance, want) in [
        ("no name", "the instance \"no name\" is no cluster's name"),
        (
            "cluster.local",
            "api.internal.cluster.local. is in the cluster domain",
        ),
    ] {
        let hello = |ttl| announcement(instance, "one.local.", &["10.0.0.1"], ttl);
        let mut listener = Listener::new(None);
        listener.hear(0, &hello(100));
        let [faulty] = listener.changes(0).try_into().unwrap();
        assert_eq!(faulty.records, []);
        assert!(faulty.faults[0].to_string().contains(want), "{instance}");

        listener.hear(1, &hello(100));
        assert_eq!(listener.changes(1), []);

        listener.hear(2, &hello(0));
        let [mended] = listener.changes(3).try_into().unwrap();
        assert_eq!(mended.origin, faulty.origin);
        assert_eq!(mended.faults, []);
    }
}

#[test]
fn a_neighbour_cannot_raise_the_rate_of_new_faults() {
    let mut listener = Listener::new(None);
    for n in 0..=NEW_FAULTS_IN_PERIOD {
        let instance = format!("c{n}.cluster.local");
        listener.hear(0, &announcement(&instance, "c.local.", &["10.0.0.1"], 100));
    }
    assert_eq!(listener.changes(0).len(), NEW_FAULTS_IN_PERIOD);

    let period = FAULT_PERIOD.as_secs();
    assert_eq!(listener.changes(period - 1), []);
    let [late] = listener.changes(period).try_into().unwrap();
    assert_eq!(late.faults[0].cause, Cause::InClusterDomain);
}
