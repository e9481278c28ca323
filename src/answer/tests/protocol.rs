//! Flags, EDNS, truncation and odd queries.

use std::collections::BTreeSet;

use hickory_proto::op::{Message, OpCode};
use hickory_proto::rr::DNSClass;
use hickory_proto::rr::rdata::opt::EdnsOption;
use proptest::prelude::*;

use crate::answer::answer;
use crate::testing::dns::{extended_error, query, rcode, short, with_edns};
use crate::testing::{Fixture, seeded, service, slice};
use crate::wire::Transport::{Tcp, Udp};
use crate::wire::{MAX_MESSAGE, Query};

const BIG: &str = "big.shop.svc.cluster.local.";

fn headless(endpoints: usize) -> Fixture {
    let endpoints =
        (0..endpoints).map(|n| format!("{{addresses: [10.0.{}.{}]}}", n / 256, n % 256));
    let endpoints = endpoints.collect::<Vec<_>>().join(",");
    let slice = slice("big-a", "{name: http, port: 80}", &endpoints);
    Fixture::cluster(&[], &(service("big", "clusterIP: None") + &slice))
}

#[test]
fn the_question_comes_back_byte_for_byte() {
    let packet = query("_HTTP._tcP.BiG.shop.SVC.Cluster.LOCAL. SRV")
        .to_vec()
        .unwrap();
    let reply = headless(1).exchange(&packet, Udp, 0).unwrap();
    assert_eq!(reply[..2], packet[..2]);
    assert_eq!(reply[12..packet.len()], packet[12..]);
    let reply = Message::from_vec(&reply).unwrap();
    assert_eq!(short(&reply), format!("0 100 80 10-0-0-0.{BIG}"));
}

/// A query for the zone's apex, written by hand so that it can have any flag or option.
#[derive(Clone, Copy)]
struct RawQuery {
    flags: u16,
    qtype: u16,
    /// The TTL of its OPT record, if it has one. That field holds the high bits of the code,
    /// the version, and the EDNS flags.
    opt_ttl: Option<u32>,
    options: &'static [u8],
}

/// What RFC 8906 checks in a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
struct RawReply {
    flags: u16,
    answers: u8,
    opt_ttl: Option<u32>,
}

impl RawQuery {
    fn packet(self) -> Vec<u8> {
        let header = [7, self.flags, 1, 0, 0, self.opt_ttl.is_some().into()];
        let mut packet = header.map(u16::to_be_bytes).concat();
        packet.extend(b"\x07cluster\x05local\0");
        packet.extend(self.qtype.to_be_bytes());
        packet.extend([0, 1]);
        if let Some(ttl) = self.opt_ttl {
            // The root, the type OPT, and a UDP size of 512.
            packet.extend([0, 0, 41, 2, 0]);
            packet.extend(ttl.to_be_bytes());
            packet.extend([0, self.options.len() as u8]);
            packet.extend(self.options);
        }
        packet
    }
}

impl RawReply {
    fn read(reply: &[u8]) -> Self {
        // An OPT with no options is the last 11 bytes.
        let opt_ttl = match *reply.last_chunk().unwrap() {
            [0, 0, 41, _, _, a, b, c, d, 0, 0] => Some(u32::from_be_bytes([a, b, c, d])),
            _ => None,
        };
        let additionals = reply[11];
        assert_eq!(additionals, u8::from(opt_ttl.is_some()));
        Self {
            flags: u16::from_be_bytes([reply[2], reply[3]]),
            answers: reply[7],
            opt_ttl,
        }
    }
}

#[test]
fn the_checks_of_rfc_8906_section_8() {
    const QR: u16 = 0x8000;
    const AA: u16 = 0x400;
    const RD: u16 = 0x100;
    const Z: u16 = 0x40;
    const AD: u16 = 0x20;
    const CD: u16 = 0x10;
    const BADVERS: u32 = 1 << 24;
    const VERSION_1: u32 = 1 << 16;
    const DO: u32 = 0x8000;
    const UNKNOWN_FLAG: u32 = 0x40;
    const UNKNOWN_OPTION: &[u8] = &[0, 100, 0, 0];
    // NSID, a client subnet, EXPIRE and a cookie.
    const KNOWN_OPTIONS: &[u8] = b"\0\x03\0\0\0\x08\0\x04\0\0\0\0\0\x09\0\0\0\x0a\0\x08cookie42";

    let soa = RawQuery {
        flags: 0,
        qtype: 6,
        opt_ttl: None,
        options: &[],
    };
    let flagged = |flags: u16| RawQuery { flags, ..soa };
    let edns = |ttl: u32, options: &'static [u8]| RawQuery {
        opt_ttl: Some(ttl),
        options,
        ..soa
    };
    let unknown_type = RawQuery { qtype: 1000, ..soa };
    let dnskey = RawQuery {
        qtype: 48,
        ..edns(DO, &[])
    };

    let answered = |flags: u16, opt_ttl: Option<u32>| RawReply {
        flags: QR | AA | flags,
        answers: 1,
        opt_ttl,
    };
    let empty = |opt_ttl: Option<u32>| RawReply {
        flags: QR | AA,
        answers: 0,
        opt_ttl,
    };
    let bad_version = |edns_flags: u32| RawReply {
        flags: QR,
        answers: 0,
        opt_ttl: Some(BADVERS | edns_flags),
    };

    for (section, sent, want) in [
        ("1.1", soa, answered(0, None)),
        ("1.2", unknown_type, empty(None)),
        ("1.3.1", flagged(CD), answered(CD, None)),
        ("1.3.2", flagged(AD), answered(0, None)),
        ("1.3.3", flagged(Z), answered(0, None)),
        ("1.3.4", flagged(RD), answered(RD, None)),
        ("2.1", edns(0, &[]), answered(0, Some(0))),
        ("2.2", edns(VERSION_1, &[]), bad_version(0)),
        ("2.3", edns(0, UNKNOWN_OPTION), answered(0, Some(0))),
        ("2.4", edns(UNKNOWN_FLAG, &[]), answered(0, Some(0))),
        ("2.5", edns(VERSION_1 | UNKNOWN_FLAG, &[]), bad_version(0)),
        ("2.6", edns(VERSION_1, UNKNOWN_OPTION), bad_version(0)),
        ("2.7", dnskey, empty(Some(DO))),
        ("2.8", edns(DO, &[]), answered(0, Some(DO))),
        ("2.9", edns(VERSION_1 | DO, &[]), bad_version(DO)),
        ("2.10", edns(0, KNOWN_OPTIONS), answered(0, Some(0))),
    ] {
        for transport in [Udp, Tcp] {
            let reply = headless(1).exchange(&sent.packet(), transport, 0).unwrap();
            assert_eq!(RawReply::read(&reply), want, "8.{section}");
        }
    }

    let unknown_opcode = [0, 7, 0x78, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let not_implemented = [0, 7, 0xF8, 4, 0, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(
        headless(1).exchange(&unknown_opcode, Udp, 0).unwrap(),
        not_implemented
    );
}

#[test]
fn only_rd_and_cd_are_copied() {
    let mut packet = query(&format!("{BIG} A")).to_vec().unwrap();
    for (sent, want) in [(0x0000u16, 0x8400u16), (0x07FF, 0x8510)] {
        packet[2..4].copy_from_slice(&sent.to_be_bytes());
        let reply = headless(1).exchange(&packet, Udp, 0).unwrap();
        assert_eq!(reply[2..4], want.to_be_bytes());
    }
}

#[test]
fn every_address_gets_to_come_first() {
    let same_name = "{hostname: x, addresses: [10.0.0.1, 10.0.0.2, 10.0.0.3, '::1', '::2', '::3']}";
    let manifest = service("big", "clusterIP: None") + &slice("big-a", "", same_name);
    let cluster = Fixture::cluster(&[], &manifest);
    for question in ["@ A", "@ AAAA", "x.@ A", "x.@ AAAA"] {
        let packet = query(&question.replace('@', BIG)).to_vec().unwrap();
        let firsts = [0, u32::MAX / 2, u32::MAX].map(|rotation| {
            let reply = cluster.exchange(&packet, Udp, rotation).unwrap();
            let reply = Message::from_vec(&reply).unwrap();
            assert_eq!(short(&reply), cluster.short(&question.replace('@', BIG)));
            reply.answers[0].data.to_string()
        });
        assert_eq!(BTreeSet::from(firsts).len(), 3, "{question}");
    }
}

#[test]
fn an_answer_is_cut_to_whole_records_at_every_size() {
    // The header and question take 44 bytes, an OPT 11, and each address 16.
    for (endpoints, edns, transport, answers) in [
        (29, None, Udp, 29),
        (30, None, Udp, 29),
        (100, Some(100), Udp, 28),
        (100, Some(998), Udp, 58),
        (100, Some(999), Udp, 59),
        (73, Some(4096), Udp, 73),
        (74, Some(4096), Udp, 73),
        (4093, None, Tcp, 4093),
        (4094, None, Tcp, 4093),
        (4094, Some(512), Tcp, 4092),
    ] {
        let mut packet = query(&format!("{BIG} A")).to_vec().unwrap();
        if let Some(size) = edns {
            packet[11] = 1;
            packet.extend([&[0, 0, 41], &u16::to_be_bytes(size)[..], &[0; 6]].concat());
        }
        let reply = headless(endpoints).exchange(&packet, transport, 0).unwrap();
        let reply = Message::from_vec(&reply).unwrap();
        let got = (
            reply.answers.len(),
            reply.metadata.truncation,
            reply.edns.is_some(),
        );
        let want = (answers, answers < endpoints, edns.is_some());
        assert_eq!(
            got, want,
            "{endpoints} endpoints, EDNS {edns:?}, {transport:?}"
        );
    }
}

#[test]
fn glue_is_dropped_whole_before_tc_is_set() {
    for (endpoints, transport, want) in [
        (6, Udp, (6, 6, false)),
        (7, Udp, (7, 0, false)),
        (8, Udp, (8, 0, false)),
        (9, Udp, (8, 0, true)),
        (600, Tcp, (600, 600, false)),
        (1000, Tcp, (1000, 0, false)),
    ] {
        let reply = headless(endpoints).send(&query(&format!("{BIG} SRV")), transport);
        let got = (
            reply.answers.len(),
            reply.additionals.len(),
            reply.metadata.truncation,
        );
        assert_eq!(got, want, "{endpoints} endpoints");
        let weight = format!("0 {} 80 ", (100 / endpoints).max(1));
        for (srv, glue) in reply.answers.iter().zip(&reply.additionals) {
            assert_eq!(srv.data.to_string(), format!("{weight}{}", glue.name));
        }
    }
}

#[test]
fn edns_copies_do_and_nothing_else() {
    let cluster = headless(1);
    let mut message = with_edns(query(&format!("{BIG} A")), 4096);
    let edns = message.edns.as_mut().unwrap();
    edns.set_dnssec_ok(true).flags_mut().z = 0x40;
    edns.options_mut().insert(EdnsOption::Unknown(100, vec![1]));
    let reply = cluster.send(&message, Udp);
    let edns = reply.edns.as_ref().unwrap();
    assert_eq!((edns.max_payload(), edns.version()), (1232, 0));
    assert_eq!((edns.flags().dnssec_ok, edns.flags().z), (true, 0));
    assert!(edns.options().as_ref().is_empty());
    assert_eq!(short(&reply), "10.0.0.0");

    message.edns.as_mut().unwrap().set_version(1);
    let reply = cluster.send(&message, Udp);
    assert_eq!((short(&reply).as_str(), reply.version()), ("BADVERS", 0));
    assert_eq!(reply.queries, message.queries);
}

#[test]
fn odd_questions_get_the_right_error_and_its_reason() {
    let cluster = headless(1);
    let ask = |question: &str, edit: fn(&mut Message)| {
        let mut message = with_edns(query(&question.replace('@', BIG)), 1232);
        edit(&mut message);
        let reply = cluster.send(&message, Udp);
        assert!(reply.edns.is_some() && !reply.metadata.authoritative);
        assert_eq!(reply.metadata.op_code, message.metadata.op_code);
        (rcode(&reply), extended_error(&reply))
    };
    assert_eq!(ask("example.com. A", |_| {}), ("REFUSED", Some(20)));
    assert_eq!(ask("@ AXFR", |_| {}), ("REFUSED", Some(18)));
    assert_eq!(ask("@ TYPE251", |_| {}), ("REFUSED", Some(18)));
    assert_eq!(ask("@ TYPE254", |_| {}), ("NOTIMP", None));
    assert_eq!(ask("@ TYPE41", |_| {}), ("FORMERR", None));
    let chaos = |m: &mut Message| m.queries[0].query_class = DNSClass::CH;
    assert_eq!(ask("@ TXT", chaos), ("REFUSED", Some(21)));
    let status = |m: &mut Message| m.metadata.op_code = OpCode::Status;
    assert_eq!(ask("@ A", status), ("NOTIMP", None));
    assert_eq!(ask("@ A", |m| m.queries.clear()), ("FORMERR", None));
    let twice = |m: &mut Message| m.queries.push(m.queries[0].clone());
    assert_eq!(ask("@ A", twice), ("FORMERR", None));
}

#[test]
fn broken_packets_get_formerr_or_silence() {
    let cluster = headless(1);
    let header =
        |flags: u8, additionals: u8| vec![0, 7, flags, 0, 0, 1, 0, 0, 0, 0, 0, additionals];
    let question = b"\x01a\0\0\x01\0\x01".to_vec();
    let opt = vec![0, 0, 41, 4, 0, 0, 0, 0, 0, 0, 0];
    let long_name = [
        [&[63][..], &[b'a'; 63]].concat().repeat(4),
        vec![0, 0, 1, 0, 1],
    ]
    .concat();
    let formerr = Some("FORMERR");
    for (case, parts, want) in [
        ("empty", vec![], None),
        ("short", vec![header(0, 0)[..11].to_vec()], None),
        ("a reply", vec![header(0x80, 0), question.clone()], None),
        ("no question", vec![header(0, 0)], formerr),
        ("unknown opcode", vec![header(0x78, 0)], Some("NOTIMP")),
        (
            "cut question",
            vec![header(0, 0), question[..5].to_vec()],
            formerr,
        ),
        (
            "pointer loop",
            vec![header(0, 0), vec![0xC0, 12, 0, 1, 0, 1]],
            formerr,
        ),
        ("long name", vec![header(0, 0), long_name], formerr),
        (
            "missing record",
            vec![header(0, 1), question.clone()],
            formerr,
        ),
        (
            "two OPTs",
            vec![header(0, 2), question.clone(), opt.clone(), opt.clone()],
            formerr,
        ),
        (
            "named OPT",
            vec![header(0, 1), question.clone(), vec![1, b'a'], opt.clone()],
            formerr,
        ),
        (
            "cut option",
            vec![
                header(0, 1),
                question.clone(),
                opt[..10].to_vec(),
                vec![1, 0],
            ],
            formerr,
        ),
        (
            "sound",
            vec![header(0, 1), question.clone(), opt.clone()],
            Some("REFUSED"),
        ),
    ] {
        let reply = cluster.exchange(&parts.concat(), Udp, 0);
        let got = reply.map(|reply| rcode(&Message::from_vec(&reply).unwrap()));
        assert_eq!(got, want, "{case}");
    }
}

#[test]
fn any_gets_one_record_set() {
    let cluster = headless(1);
    for (name, want) in [
        (BIG, "10.0.0.0"),
        ("10-0-0-0.big.shop.svc~", "10.0.0.0"),
        ("fd00--1.shop.pod~", "fd00::1"),
        ("cluster.local.", "ns.dns.cluster.local."),
        (
            "_http._tcp.big.shop.svc~",
            "0 100 80 10-0-0-0.big.shop.svc.cluster.local.",
        ),
        (
            "0.0.0.10.in-addr.arpa.",
            "10-0-0-0.big.shop.svc.cluster.local.",
        ),
        ("shop.svc~", "NODATA"),
    ] {
        assert_eq!(cluster.short(&format!("{name} ANY")), want, "{name}");
    }
}

#[test]
fn nothing_is_denied_while_a_source_is_listing() {
    let mut fixture = Fixture::new(&[]);
    fixture
        .load("hosts", "10.0.0.1 static.cluster.local")
        .unwrap();
    let domains = ["cluster.local", "in-addr.arpa"].map(|name| name.parse().unwrap());
    fixture.store.snapshot.set_incomplete(domains.into());
    for question in [
        "web.shop.svc~ A",
        "static~ TXT",
        "cluster.local. SOA",
        "9.0.0.10.in-addr.arpa. PTR",
    ] {
        assert_eq!(fixture.short(question), "SERVFAIL", "{question}");
    }
    let reply = fixture.send(&with_edns(query(&format!("{BIG} A")), 1232), Udp);
    assert_eq!(extended_error(&reply), Some(14));
    assert_eq!(fixture.short("static~ A"), "10.0.0.1");
    assert_eq!(fixture.short("example.com. A"), "REFUSED");
}

const SAMPLES: [&str; 8] = [
    "big.shop.svc.cluster.local. A",
    "big.shop.svc.cluster.local. SRV",
    "_http._tcp.big.shop.svc.cluster.local. SRV",
    "10-0-0-1.big.shop.svc.cluster.local. AAAA",
    "fd00--1.shop.pod.cluster.local. AAAA",
    "1.0.0.10.in-addr.arpa. PTR",
    "cluster.local. NS",
    "big.shop.other.svc.cluster.local. A",
];

#[test]
fn answering_allocates_nothing() {
    let cluster = headless(5);
    let mut buffer = vec![0; MAX_MESSAGE];
    let context = cluster.context(Udp, 7);
    for question in SAMPLES {
        let packet = with_edns(query(question), 1232).to_vec().unwrap();
        let allocations = allocation_counter::measure(|| {
            let query = Query::parse(&packet).unwrap();
            answer(&cluster.store.snapshot, &query, context, None, &mut buffer).unwrap();
        });
        assert_eq!(allocations.count_total, 0, "{question}");
    }
}

#[test]
fn damaged_queries_get_replies_that_parse_and_fit() {
    let cluster = headless(40);
    let edits = prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4);
    proptest!(seeded(5000), |(sample in 0..SAMPLES.len(), edits in edits, cut in 0..400usize)| {
        let mut packet = with_edns(query(SAMPLES[sample]), 600).to_vec().unwrap();
        for (at, byte) in edits {
            *at.get_mut(&mut packet) = byte;
        }
        packet.truncate(cut);
        if let Some(reply) = cluster.exchange(&packet, Udp, 0) {
            let limit = Query::parse(&packet).unwrap().udp_size().min(1232);
            prop_assert!(reply.len() <= limit.into());
            prop_assert_eq!(&reply[..2], &packet[..2]);
            Message::from_vec(&reply).unwrap();
        }
    });
}
