//! Sends packets through the real program, and compares each reply with the socket path's.

mod stages;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use arc_swap::ArcSwap;
use aya::programs::{TestRun, TestRunOptions};
use hickory_proto::op::Message;

use crate::forward::LiveSettings;
use crate::kernel::parts::Parts;
use crate::kernel::program::Program;
use crate::kernel::table::Table;
use crate::metrics::Metrics;
use crate::policy::{Policy, Reports};
use crate::testing::{Fixture, dns, pod, service, slice};
use crate::wire::Transport;

const SERVERS: [&str; 2] = ["169.254.20.10:53", "[fd00::53]:53"];
const PASSED_ON: u32 = u32::MAX;
const REDIRECTED: u32 = 7;

/// A server, and the program beside it.
struct Twins {
    fixture: Fixture,
    program: Program,
    table: Table,
    parts: Parts,
}

impl Twins {
    fn new(config: &str, max_names: u32) -> Self {
        let mut fixture = Fixture::configured(config, &[]);
        fixture.load("cluster.yaml", cluster()).unwrap();
        let settings = fixture.settings.clone();
        let metrics = Metrics::new(None);
        let reports = Reports::compile(&settings.startup, &settings.reloadable, &metrics);
        let live = LiveSettings {
            policy: Policy::compile(
                &settings.reloadable,
                settings.startup.cluster_names.autopath,
            ),
            reloadable: settings.reloadable,
            reports,
            forwarder: None,
        };
        let parts = Parts {
            startup: Arc::new(settings.startup),
            addresses: SERVERS.map(|text| text.parse().unwrap()).into(),
            current: Arc::new(ArcSwap::from_pointee(fixture.store.snapshot.clone())),
            live: Arc::new(ArcSwap::from_pointee(live)),
            metrics,
            counter: Arc::default(),
            tail: Arc::default(),
        };
        let (program, maps, _) = Program::load(max_names).unwrap();
        Self {
            table: Table::new(maps, parts.clone()),
            fixture,
            program,
            parts,
        }
    }

    fn load(&mut self, file: &str, content: &str) {
        self.fixture.load(file, content).unwrap();
        self.parts
            .current
            .store(Arc::new(self.fixture.store.snapshot.clone()));
        self.table.catch_up();
    }

    /// The frame that the program sends back. Nothing if it has passed `frame` on.
    fn run(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        let mut output = vec![0; 1024];
        let options = TestRunOptions {
            data_in: Some(frame),
            data_out: Some(&mut output),
            ..TestRunOptions::new()
        };
        let result = self
            .program
            .classifier()
            .unwrap()
            .test_run(options)
            .unwrap();
        output.truncate(result.data_size_out as usize);
        if result.return_value == PASSED_ON {
            assert_eq!(output, frame);
            return None;
        }
        assert_eq!(result.return_value, REDIRECTED);
        Some(output)
    }

    /// The program's reply, which has been checked against the socket path's.
    fn exchange(&mut self, client: &str, query: &[u8]) -> Option<Message> {
        let client = SocketAddr::new(client.parse().unwrap(), 40_000);
        let server = SERVERS[usize::from(client.is_ipv6())].parse().unwrap();
        let output = self.run(&frame(client, server, query))?;

        let reply = &output[frame(server, client, &[]).len()..];
        assert!(reply.len() <= 512);
        assert_eq!(output, frame(server, client, reply));

        self.fixture.client = client.ip();
        self.fixture.listener = server;
        let want = self.fixture.exchange(query, Transport::Udp, 0).unwrap();
        let [got, want] = [reply, &want].map(|bytes| {
            let mut message = Message::from_vec(bytes).unwrap();
            message.answers.sort_by_key(ToString::to_string);
            (format!("{message:?}"), message)
        });
        assert_eq!(got.0, want.0, "{query:?}");
        Some(got.1)
    }

    /// As [`dns::short`] shows it, or `socket`.
    fn ask(&mut self, question: &str) -> String {
        let query = dns::query(&question.replace('~', ".cluster.local."));
        let reply = self.exchange("10.1.0.1", &query.to_vec().unwrap());
        reply.map_or("socket".to_owned(), |reply| dns::short(&reply))
    }
}

fn headless(name: &str, size: u8) -> String {
    let endpoint = |number| {
        format!("{{addresses: [10.2.0.{number}], hostname: db-{number}, zone: z{number}}}")
    };
    let endpoints = Vec::from_iter((0..size).map(endpoint)).join(", ");
    service(name, "clusterIP: None, trafficDistribution: PreferClose")
        + &slice(&format!("{name}-a"), "{name: sql, port: 1}", &endpoints)
}

fn cluster() -> String {
    let long = "l".repeat(63);
    let objects = [
        service("web", "clusterIPs: [10.96.0.7, 'fd96::7']"),
        service("old", "clusterIP: 10.96.0.8"),
        service(
            "alias",
            "type: ExternalName, externalName: web.shop.svc.cluster.local",
        ),
        service(&long, "clusterIP: 10.96.0.9").replace("shop", "quite-a-long-namespace"),
        headless("db", 3),
        headless("most", 22),
        headless("large", 23),
        pod("shop", "app", "nodeName: n1", "podIP: 10.1.0.1"),
        "---\nkind: Node\nmetadata: {name: n1, labels: {topology.kubernetes.io/zone: z1}}\n"
            .to_owned(),
    ];
    objects.concat()
}

/// A whole Ethernet frame, with both checksums.
fn frame(from: SocketAddr, to: SocketAddr, payload: &[u8]) -> Vec<u8> {
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let addresses = [octets(from), octets(to)].concat();
    let len = 8 + payload.len() as u16;
    let words = |words: &[u16]| Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));

    let udp = |sum: u16| [&words(&[from.port(), to.port(), len, sum]), payload].concat();
    let udp_sum = checksum(&[addresses.clone(), words(&[17, len]), udp(0)].concat());
    let ipv4 = |sum: u16| {
        [
            words(&[0x4500, 20 + len, 0, 0x4000, 0x4011, sum]),
            addresses.clone(),
        ]
        .concat()
    };
    let ip = if from.is_ipv4() {
        [words(&[0x0800]), ipv4(checksum(&ipv4(0)))].concat()
    } else {
        [words(&[0x86DD, 0x6000, 0, len, 0x1140]), addresses.clone()].concat()
    };
    let macs = words(&[0x0200, 0, to.port(), 0x0200, 0, from.port()]);
    [macs, ip, udp(if udp_sum == 0 { 0xFFFF } else { udp_sum })].concat()
}

fn checksum(bytes: &[u8]) -> u16 {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
    let sum: u32 = bytes.chunks(2).map(word).sum();
    let sum = (sum & 0xFFFF) + (sum >> 16);
    !(sum + (sum >> 16)) as u16
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn it_answers_services_and_certain_denials_and_leaves_the_rest() {
    let mut twins = Twins::new("", 100);
    let long = format!("{}.quite-a-long-namespace.svc~ A", "l".repeat(63));
    for (question, want) in [
        ("WEB.shop.svc~ A", "10.96.0.7"),
        ("web.shop.svc~ AAAA", "fd96::7"),
        ("old.shop.svc~ AAAA", "NODATA"),
        ("db.shop.svc~ A", "10.2.0.0 10.2.0.1 10.2.0.2"),
        ("large.shop.svc~ AAAA", "NODATA"),
        ("web.shop.shop.svc~ A", "NXDOMAIN"),
        ("www.example.svc~ A", "NXDOMAIN"),
        ("www.example~ AAAA", "NXDOMAIN"),
        ("large.shop.svc~ A", "socket"),
        ("alias.shop.svc~ A", "socket"),
        ("db-0.db.shop.svc~ A", "socket"),
        ("10-1-0-1.shop.pod~ A", "socket"),
        ("web.shop.svc~ SRV", "socket"),
        ("www.example. A", "socket"),
        (&long, "socket"),
    ] {
        assert_eq!(twins.ask(question), want, "{question}");
    }
    assert_eq!(twins.ask("most.shop.svc~ A").split(' ').count(), 22);

    let query = dns::query("db.shop.svc.cluster.local. A").to_vec().unwrap();
    let query = frame(
        "10.1.0.1:9".parse().unwrap(),
        SERVERS[0].parse().unwrap(),
        &query,
    );
    let orders = std::collections::BTreeSet::from_iter((0..200).map(|_| twins.run(&query)));
    assert_eq!(orders.len(), 3);

    twins.table.close();
    assert_eq!(twins.ask("web.shop.svc~ A"), "socket");
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn a_rule_on_a_name_too_long_for_the_table_is_left_to_the_socket() {
    let long = format!(
        "{}.a-namespace-with-no-names.svc.cluster.local",
        "l".repeat(63)
    );
    let mut twins = Twins::new(
        &format!("rewrite = '{long}=web.shop.svc.cluster.local'"),
        100,
    );
    assert_eq!(twins.ask(&format!("{long}. A")), "socket");
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn a_full_table_denies_nothing_until_it_has_room() {
    let mut twins = Twins::new("", 16);
    let names = Vec::from_iter((0..20).map(|number| format!("s{number}")));
    let many = names
        .iter()
        .map(|name| service(name, "clusterIP: 10.96.1.1"));
    twins.load("many.yaml", &String::from_iter(many));

    let answers = Vec::from_iter(
        names
            .iter()
            .map(|name| twins.ask(&format!("{name}.shop.svc~ A"))),
    );
    assert!(answers.contains(&"socket".to_owned()));
    assert_eq!(twins.ask("gone.shop.svc~ A"), "socket");

    twins.load("many.yaml", &service("s19", "clusterIP: 10.96.1.1"));
    assert_eq!(twins.ask("gone.shop.svc~ A"), "NXDOMAIN");
    assert_eq!(twins.ask("s19.shop.svc~ A"), "10.96.1.1");
}

/// Each is in force for one run. The first number is how many in a hundred it must answer at least.
const CONFIGS: [(usize, &str); 10] = [
    (15, ""),
    (10, "forward = '::1'\nmax-udp-size = 600\nttl = 77"),
    (
        5,
        "rewrite = 'old.shop.svc.cluster.local=web.shop.svc.cluster.local'\nrewrite-suffix = 'x.svc.cluster.local=shop.svc.cluster.local'",
    ),
    (
        5,
        "block = 'x.db.shop.svc.cluster.local'\nblock-type = 'AAAA=web.shop.svc.cluster.local'",
    ),
    (
        1,
        "forward = '::1'\ncluster-domain = ['cluster.local', 'x.cluster.test']\npods = 'verified'\nautopath = true\nautopath-search = '.'",
    ),
    (
        5,
        "identify-clients = true\nnearby-endpoints = true\nzonal-names = true",
    ),
    (
        5,
        "[[route]]\nsuffix = 'x.shop.svc.cluster.local'\nblock = 'x.shop.svc.cluster.local'",
    ),
    (
        0,
        "[[route]]\nsuffix = 'svc.cluster.local'\naccess = [{action = 'block', clients = '10.1.0.1'}]",
    ),
    (0, "block-type = 'AAAA=.'"),
    (
        0,
        "identify-clients = true\n[[policy]]\nisolate-by = 'tenant'",
    ),
];

/// Each replaces the one before it.
const CHANGES: [(&str, &str); 8] = [
    (
        "a.yaml",
        "kind: Service\nmetadata: {name: x, namespace: x}\nspec: {clusterIP: 10.96.2.1}",
    ),
    ("a.zone", "*.shop.svc.cluster.local. 9 A 192.0.2.1"),
    ("a.zone", "x.svc.cluster.local. 9 NS ns.example."),
    (
        "a.yaml",
        "kind: Service\nmetadata: {name: x, namespace: shop}\nspec: {clusterIP: 'fd96::2'}",
    ),
    (
        "a.zone",
        "shop.svc.cluster.local. 9 DNAME x.svc.cluster.local.",
    ),
    (
        "a.zone",
        "x.x.x.shop.svc.cluster.local. 9 TXT a\nweb.shop.svc.cluster.local. 9 A 192.0.2.2",
    ),
    (
        "a.zone",
        "x.cluster.local. 9 A 192.0.2.3\n*.cluster.local. 9 TXT a",
    ),
    ("a.zone", "other.test. 9 A 192.0.2.4"),
];

fn random_query(random: &mut fastrand::Rng) -> Vec<u8> {
    let first = [
        "",
        "web.",
        "WeB.",
        "old.",
        "db.",
        "most.",
        "alias.",
        "x.",
        "db-1.db.",
        "x.db.",
        "x.x.",
        "_tcp.db.",
        "localhost.",
    ];
    let middle = [
        "shop.svc.",
        "shop.svc.",
        "SHOP.svc.",
        "x.svc.",
        "svc.",
        "shop.pod.",
        "x.",
        "",
    ];
    let qtype = ["A", "A", "AAAA", "AAAA", "TXT"];
    let [first, middle, qtype] =
        [&first[..], &middle, &qtype].map(|all| *random.choice(all).unwrap());

    let mut query = dns::query(&format!("{first}{middle}cluster.local. {qtype}"))
        .to_vec()
        .unwrap();
    query[..2].copy_from_slice(&random.u16(..).to_be_bytes());
    // RD, and then AD and CD.
    query[2] = random.u8(..2);
    query[3] = random.u8(..4) << 4;
    if random.bool() {
        query[11] = 1;
        let cookie: &[u8] = if random.bool() {
            b"\0\x0A\0\x08cookie.."
        } else {
            b""
        };
        query.extend([
            0,
            0,
            41,
            random.u8(..8),
            0,
            0,
            0,
            random.u8(..2) << 7,
            0,
            0,
            cookie.len() as u8,
        ]);
        query.extend(cookie);
    }

    let place = random.usize(..query.len());
    match random.u8(..12) {
        0 => query[place] = random.u8(..),
        1 => query[place] ^= 1 << random.u8(..8),
        2 => query.truncate(place),
        3 => query.push(random.u8(..)),
        _ => {}
    }
    query
}

/// Compares seeded queries through all of [`CHANGES`]. Returns how many in a hundred were answered.
fn compare_at_random(config: &str, random: &mut fastrand::Rng) -> usize {
    const QUERIES: usize = 600;
    let clients = [
        "10.1.0.1",
        "10.1.0.1",
        "fd01::1",
        "172.31.0.1",
        "172.32.0.1",
        "100.127.0.1",
        "2001:db8::1",
    ];
    let mut twins = Twins::new(config, 100);
    let mut answered = 0;
    for (file, content) in CHANGES {
        twins.load(file, content);
        for _ in 0..QUERIES {
            let client = random.choice(clients).unwrap();
            let reply = twins.exchange(client, &random_query(random));
            answered += usize::from(reply.is_some());
        }
    }
    100 * answered / (QUERIES * CHANGES.len())
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn each_query_is_passed_on_unchanged_or_answered_as_the_socket_would() {
    let mut random = fastrand::Rng::with_seed(1);
    for (least_percent, config) in CONFIGS {
        let percent = compare_at_random(config, &mut random);
        assert!(percent >= least_percent, "{percent}% with {config}");
    }
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn odd_packets_go_on() {
    let mut twins = Twins::new("", 100);
    let query = dns::query("web.shop.svc.cluster.local. A")
        .to_vec()
        .unwrap();
    let between = |from: &str, to: &str| frame(from.parse().unwrap(), to.parse().unwrap(), &query);

    for (from, to) in [
        ("10.1.0.1:9", "169.254.20.11:53"),
        ("10.1.0.1:9", "169.254.20.10:54"),
        ("10.1.0.1:0", SERVERS[0]),
        ("0.0.0.0:9", SERVERS[0]),
        ("127.0.0.1:9", SERVERS[0]),
        ("224.0.0.251:9", SERVERS[0]),
        ("[ff02::1]:9", SERVERS[1]),
        ("[fd01::1]:9", "[::ffff:169.254.20.10]:53"),
    ] {
        assert_eq!(twins.run(&between(from, to)), None, "{from} {to}");
    }

    // IPv4's checksum covers its whole header. In IPv6 these are the version, the length and the protocol.
    let v4 = between("10.1.0.1:9", SERVERS[0]);
    let v6 = between("[fd01::1]:9", SERVERS[1]);
    for (good, places) in [
        (&v4, Vec::from_iter(12..34)),
        (&v6, vec![14, 18, 19, 20, 58, 59]),
    ] {
        assert!(twins.run(good).is_some());
        assert_eq!(twins.run(&[good, &[0][..]].concat()), None);
        for place in places {
            let mut bad = good.clone();
            bad[place] ^= 0x10;
            assert_eq!(twins.run(&bad), None, "{place}");
        }
    }

    let mut fragment = v4.clone();
    fragment[20] = 0x20;
    fragment[24..26].fill(0);
    let sum = checksum(&fragment[14..34]);
    fragment[24..26].copy_from_slice(&sum.to_be_bytes());
    assert_eq!(twins.run(&fragment), None);
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn names_that_a_route_logs_are_left_to_the_socket() {
    for (suffix, own_name, search_step) in [
        ("corp", "10.96.0.7", "NXDOMAIN"),
        ("web.shop.svc.cluster.local", "socket", "NXDOMAIN"),
        ("shop.svc.cluster.local", "socket", "socket"),
        ("svc.cluster.local", "socket", "socket"),
        ("cluster.local", "socket", "socket"),
        (".", "socket", "socket"),
    ] {
        let config = format!("[[route]]\nsuffix = '{suffix}'\n[[route.log]]");
        let mut twins = Twins::new(&config, 100);
        assert_eq!(twins.ask("web.shop.svc~ A"), own_name, "{suffix}");
        assert_eq!(twins.ask("web.shop.shop.svc~ A"), search_step, "{suffix}");
    }
}
