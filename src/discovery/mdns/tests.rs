use std::time::{Duration, Instant};

use hickory_proto::op::Message;
use hickory_proto::rr::{DNSClass, Name, RData, Record, rdata};

use super::cache::{Cache, MAX_ADDRESSES, MAX_INSTANCES};

const GRACE: Duration = Duration::from_secs(300);

fn record(name: &Name, ttl: u32, data: RData) -> Record {
    let is_shared = matches!(data, RData::PTR(_));
    let mut record = Record::from_rdata(name.clone(), ttl, data);
    record.dns_class = DNSClass::from(if is_shared { 1 } else { 0x8001 });
    record
}

/// PTR, SRV and addresses, as they come off the wire, in the least helpful order.
fn announcement(instance: &str, host: &str, addresses: &[&str], ttl: u32) -> Message {
    let service = Name::from_ascii(super::SERVICE).unwrap();
    let instance = service.prepend_label(instance.as_bytes()).unwrap();
    let (host, mut message) = (
        Name::from_ascii(host).unwrap(),
        Message::query().into_response(),
    );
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

struct Browser(Cache, Instant);

impl Browser {
    fn new(only: Option<&str>) -> Self {
        Self(
            Cache::new(only.map(|name| name.parse().unwrap()), GRACE),
            Instant::now(),
        )
    }

    fn hear(&mut self, second: u64, message: &Message) -> Result<(), String> {
        self.0
            .handle_response(message, 1, self.1 + Duration::from_secs(second))
    }

    fn served(&mut self, second: u64) -> Vec<String> {
        self.0.expire(self.1 + Duration::from_secs(second));
        let candidates = self.0.candidates(|_| ()).into_iter();
        candidates
            .map(|(name, address, _)| format!("{name} {address}"))
            .collect()
    }
}

#[test]
fn renamed_machines_end_up_under_one_name() {
    for only in [None, Some("a.k8s")] {
        let mut browser = Browser::new(only);
        for (instance, host, addresses) in [
            (
                "A.k8s",
                "one.local.",
                &["10.0.0.1", "127.0.1.1", "fe80::1", "fd00::1"][..],
            ),
            ("a.k8s #2", "two.local.", &["10.0.0.2"]),
            ("a.k8s #2 (3)", "three.local.", &["10.0.0.3"]),
            ("b", "four.local.", &["10.0.0.4"]),
        ] {
            browser
                .hear(0, &announcement(instance, host, addresses, 120))
                .unwrap();
        }
        let outcome = browser.hear(
            0,
            &announcement("x\n1.1.1.1 y", "five.local.", &["10.0.0.5"], 120),
        );
        assert_eq!(outcome.is_ok(), only.is_some());
        let ours = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "fd00::1"]
            .map(|ip| format!("api.internal.a.k8s. {ip}"));
        let other = only
            .is_none()
            .then(|| "api.internal.b. 10.0.0.4".to_owned());
        let mut served = browser.served(0);
        served.sort();
        assert_eq!(served, Vec::from_iter(ours.into_iter().chain(other)));
    }
}

#[test]
fn silence_gets_a_grace_and_a_goodbye_or_a_flush_a_second() {
    let hello = |address: &str, ttl: u32| announcement("a", "one.local.", &[address], ttl);
    let mut browser = Browser::new(None);
    browser.hear(0, &hello("10.0.0.1", 100)).unwrap();
    let asked = |second| {
        browser
            .0
            .open_questions(browser.1 + Duration::from_secs(second))
            .len()
    };
    assert_eq!([asked(79), asked(83)], [0, 4]);
    assert_eq!(browser.served(399).len(), 1);
    assert_eq!(browser.served(400).len(), 0);

    browser.hear(500, &hello("10.0.0.1", 100)).unwrap();
    browser.hear(510, &hello("10.0.0.2", 100)).unwrap();
    browser.hear(510, &hello("10.0.0.3", 100)).unwrap();
    assert_eq!(browser.served(510).len(), 3);
    assert_eq!(
        browser.served(511),
        ["api.internal.a. 10.0.0.2", "api.internal.a. 10.0.0.3"]
    );
    browser.hear(520, &hello("10.0.0.2", 0)).unwrap();
    assert_eq!(browser.served(520).len(), 2);
    assert_eq!(browser.served(521).len(), 0);
}

#[test]
fn the_limits_hold_from_both_sides() {
    let mut browser = Browser::new(None);
    let addresses = Vec::from_iter((0..=MAX_ADDRESSES).map(|n| format!("10.0.0.{n}")));
    let addresses = Vec::from_iter(addresses.iter().map(String::as_str));
    assert!(
        browser
            .hear(0, &announcement("a", "a.local.", &addresses[1..], 9))
            .is_ok()
    );
    assert!(
        browser
            .hear(0, &announcement("a", "a.local.", &addresses, 9))
            .is_err()
    );
    for n in 1..=MAX_INSTANCES {
        let outcome = browser.hear(
            0,
            &announcement(&format!("c{n}"), "c.local.", &["10.0.1.1"], 9),
        );
        assert_eq!(outcome.is_ok(), n < MAX_INSTANCES);
    }
    assert_eq!(browser.served(0).len(), 32 + 256 - 1);

    let cuts = std::cell::Cell::new(0);
    let mut browser = Browser::new(None);
    for (instance, host, addresses, want) in [
        ("a", "a.local.", &addresses[..31], 0),
        ("a #2", "b.local.", &addresses[31..32], 0),
        ("a #3", "c.local.", &addresses[32..], 1),
    ] {
        browser
            .hear(0, &announcement(instance, host, addresses, 9))
            .unwrap();
        assert!(browser.0.candidates(|_| cuts.set(cuts.get() + 1)).len() <= 32);
        assert_eq!(cuts.get(), want);
    }
}
