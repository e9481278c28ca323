//! What the program answers under a route with stages.

use super::{SERVERS, Twins, compare_at_random};

/// For an address, for NODATA and for NXDOMAIN. Here and below, `~` stands for the cluster domain.
const QUESTIONS: [&str; 3] = ["old.shop.svc~ A", "old.shop.svc~ AAAA", "gone.shop.svc~ A"];

/// Keys for the route of the root, and what the program then says to [`QUESTIONS`].
const STAGES: [(&str, Replies); 27] = [
    ("log = [{classes = 'error'}]", ALL),
    ("log = [{classes = ['error', 'denial']}]", NONE),
    ("log = [{}]", NONE),
    (
        "max-udp-size = 700\nminimal = true\nbuiltin = ['any', 'localhost']",
        ALL,
    ),
    ("builtin = 'localhost-prefix'", NO_NXDOMAIN),
    ("cache = {ttl = '1-3', denial-ttl = '1-2'}", ALL),
    ("cache = {denial-ttl = '9-20', zones = 'local'}", ALL),
    (
        "cache = {denial-ttl = '1-2', zones = 'x.svc~'}",
        NO_NXDOMAIN,
    ),
    (
        "hosts = {lines = '192.0.2.1 node-1', fallthrough = '.'}",
        ALL,
    ),
    (
        "hosts = {lines = '192.0.2.1 x.x.svc~', fallthrough = '.'}",
        NO_NXDOMAIN,
    ),
    (
        "hosts = {lines = '192.0.2.1 *.x.svc~', fallthrough = '.'}",
        NO_NXDOMAIN,
    ),
    (
        "hosts = {lines = '192.0.2.1 node-1', zones = 'x.svc~'}",
        NO_NXDOMAIN,
    ),
    ("hosts = {lines = '192.0.2.1 node-1'}", NONE),
    (
        "template = [{zones = 'example', match = '^x', rcode = 'REFUSED'}]",
        ALL,
    ),
    (
        "template = [{zones = 'x.svc~', rcode = 'REFUSED'}]",
        NO_NXDOMAIN,
    ),
    (
        "template = [{match = '^x', rcode = 'REFUSED', fallthrough = '.'}]",
        NO_NXDOMAIN,
    ),
    (
        "rule = [{exact = 'shop.example', to = 'web.shop.svc~'}]",
        ALL,
    ),
    ("rule = [{suffix = '.example', to = '.svc~'}]", ALL),
    (
        "rule = [{exact = 'x.x.svc~', to = 'web.shop.svc~'}]",
        NO_NXDOMAIN,
    ),
    (
        "rule = [{suffix = '.x.svc~', to = '.shop.svc~'}]",
        NO_NXDOMAIN,
    ),
    ("rule = [{regex = '^x', ttl = '1'}]", NO_NXDOMAIN),
    (
        "serve = [{from = 'cluster', zones = ['cluster.local', 'ip6.arpa'], fallthrough = 'ip6.arpa'}]",
        ALL,
    ),
    (
        "serve = [{from = 'cluster', zones = 'cluster.local', fallthrough = 'x.svc~'}]",
        NO_NXDOMAIN,
    ),
    (
        "serve = [{from = 'cluster', zones = 'cluster.local', fallthrough = '.'}]",
        NO_NXDOMAIN,
    ),
    (
        "access = [{action = 'block', zones = 'example', clients = '10.1.0.1'}]",
        ALL,
    ),
    (
        "access = [{action = 'block', zones = 'x.svc~', clients = '10.1.0.1'}]",
        NONE,
    ),
    ("access = [{action = 'block', clients = '10.1.0.1'}]", NONE),
];

type Replies = [&'static str; 3];
const ALL: Replies = ["10.96.0.8", "NODATA", "NXDOMAIN"];
const NO_NXDOMAIN: Replies = ["10.96.0.8", "NODATA", "socket"];
const NONE: Replies = ["socket"; 3];

fn root_route(keys: &str) -> String {
    let keys = keys.replace('~', ".cluster.local");
    format!("[[route]]\nsuffix = '.'\n{keys}")
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn stages_leave_to_the_socket_only_what_they_may_touch() {
    for (keys, want) in STAGES {
        let mut twins = Twins::new(&root_route(keys), 100);
        assert_eq!(
            QUESTIONS.map(|question| twins.ask(question)),
            want,
            "{keys}"
        );
    }

    let mut twins = Twins::new(&root_route("rotate = false"), 100);
    assert_eq!(QUESTIONS.map(|question| twins.ask(question)), ALL);
    assert_eq!(twins.ask("db.shop.svc~ A"), "socket");
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn the_stages_of_one_listener_count_for_all() {
    for listener in SERVERS {
        for (keys, want) in [
            ("max-udp-size = 700", NONE),
            ("access = [{action = 'drop', clients = '10.9.9.9'}]", NONE),
            ("builtin = 'localhost-prefix'", NO_NXDOMAIN),
            (
                "cache = {denial-ttl = '1-2'}",
                ["10.96.0.8", "socket", "socket"],
            ),
        ] {
            let route = root_route(&format!("listen = '{listener}'\n{keys}"));
            let mut twins = Twins::new(&format!("listen = {SERVERS:?}\n{route}"), 100);
            assert_eq!(
                QUESTIONS.map(|question| twins.ask(question)),
                want,
                "{route}"
            );
        }
    }
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn under_stages_it_answers_as_the_socket_would() {
    let mut random = fastrand::Rng::with_seed(1);
    for (keys, _) in STAGES.into_iter().filter(|(_, want)| *want != NONE) {
        let percent = compare_at_random(&root_route(keys), &mut random);
        assert!(percent >= 3, "{percent}% with {keys}");
    }
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn a_narrower_route_does_not_get_the_stages_of_the_domains() {
    let narrower = "[[route]]\nsuffix = 'svc.cluster.local'\nblock = 'x.shop.svc.cluster.local'";
    for keys in ["max-udp-size = 700", "cache = {denial-ttl = '1-2'}"] {
        let config = format!("{}\n{narrower}", root_route(keys));
        let percent = compare_at_random(&config, &mut fastrand::Rng::with_seed(1));
        assert!(percent >= 1, "{percent}% with {keys}");
    }
}

#[test]
#[ignore = "needs the right to load BPF programs: use tests/run"]
fn a_zone_that_comes_above_the_domain_takes_the_names_that_the_route_gives_it() {
    let zones = "{from = 'file', zones = 'local'}, {from = 'cluster', zones = 'cluster.local'}";
    let mut twins = Twins::new(&root_route(&format!("serve = [{zones}]")), 100);
    assert_eq!(QUESTIONS.map(|question| twins.ask(question)), ALL);

    twins.load(
        "a.zone",
        "local. 9 SOA ns.example. hostmaster.example. 1 9 9 9 9\nlocal. 9 NS ns.example.",
    );
    assert_eq!(QUESTIONS.map(|question| twins.ask(question)), NONE);
}
