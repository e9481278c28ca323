//! `[[route]]` tables in a running server. The upstreams are other rollcall processes, or the
//! test itself.

use std::fs;
use std::io::Write;
use std::net::{SocketAddr, UdpSocket};
use std::path::Path;

use hickory_proto::op::Message;

use crate::support::namespace::isolate;
use crate::support::process::{PATIENCE, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};

/// A server that gives `www.corp` and `www.lab` this address.
fn upstream(folder: &Path, address: &str) -> Rollcall {
    let path = folder.join(address);
    fs::write(&path, format!("{address} www.corp www.lab\n")).unwrap();
    Rollcall::start(&["--hosts-source", path.to_str().unwrap()])
}

fn over_udp_and_tcp(server: &str, question: &str) -> [String; 2] {
    let server: SocketAddr = server.parse().unwrap();
    let query = dns::query(question);
    let over_udp = client::udp(server, &query).unwrap();
    let over_tcp = client::tcp(&mut client::connect(server), &query);
    [dns::short(&over_udp), dns::short(&over_tcp)]
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn listeners_keep_their_own_answers_through_the_cache_and_a_reload() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    let first = upstream(folder.path(), "192.0.2.1");
    let second = upstream(folder.path(), "192.0.2.2");
    let path = folder.path().join("rollcall.toml");
    let write_config = |rule: &str| {
        let text = format!(
            "forward = '{}'\n[[route]]\nsuffix = '.'\nlisten = ':5353'\nforward = '{}'\n{rule}",
            first.dns, second.dns
        );
        fs::write(&path, text).unwrap();
    };
    write_config("");
    let config = path.to_str().unwrap();
    let server = Rollcall::start(&["--config", config, "--listen=127.0.0.1:53,:5353"]);

    assert_eq!(
        over_udp_and_tcp("127.0.0.1:53", "www.corp. A"),
        ["192.0.2.1"; 2]
    );
    assert_eq!(
        over_udp_and_tcp("127.0.0.1:5353", "www.corp. A"),
        ["192.0.2.2"; 2]
    );
    let cached = r#"cache_entries{type="success"}"#;
    assert_eq!(server.metric(cached), 2.0);

    write_config("block = 'corp'");
    let on_5353 = || over_udp_and_tcp("127.0.0.1:5353", "www.corp. A");
    wait_until_eq(on_5353, ["NXDOMAIN"; 2].map(str::to_owned));
    assert_eq!(server.metric(cached), 2.0);
    assert_eq!(
        over_udp_and_tcp("127.0.0.1:53", "www.corp. A"),
        ["192.0.2.1"; 2]
    );
}

#[test]
fn routes_that_name_one_upstream_share_its_health() {
    let folder = tempfile::tempdir().unwrap();
    let shared = upstream(folder.path(), "192.0.2.1");
    let address = shared.dns;
    let path = folder.path().join("rollcall.toml");
    let stubs = (0..10_000).map(|n| format!("'s{n}.test={address}'"));
    let stubs = Vec::from_iter(stubs).join(",");
    let table = format!("[[route]]\nsuffix = ['corp', 'lab']\nforward = '{address}'");
    fs::write(&path, format!("stub-domain = [{stubs}]\n{table}")).unwrap();
    let server = Rollcall::start(&["--config", path.to_str().unwrap()]);

    assert_eq!(server.short("www.corp. A"), "192.0.2.1");
    assert_eq!(
        server
            .get("/status")
            .1
            .matches(&address.to_string())
            .count(),
        1
    );

    // The trouble of one route takes the upstream down for all, and is logged once.
    drop(shared);
    assert_eq!(server.short("www.lab. A"), "SERVFAIL");
    let health = format!("upstream_healthy{{to=\"{address}\"}}");
    wait_until_eq(|| server.metric(&health), 0.0);
    server.process.logged("is down");
    assert_eq!(server.process.log().matches("is down").count(), 1);
}

#[test]
fn a_loop_for_one_suffix_leaves_the_upstream_to_the_others() {
    let upstream = UdpSocket::bind("127.0.0.1:0").unwrap();
    upstream.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = upstream.local_addr().unwrap();
    let server = Rollcall::start(&[
        &format!("--stub-domain=corp={address}"),
        &format!("--stub-domain=lab={address}"),
        "--forward-protocol=prefer-udp",
    ]);
    let next_query = |is_wanted: fn(&str) -> bool| loop {
        let mut buffer = [0; 512];
        let (len, source) = upstream.recv_from(&mut buffer).unwrap();
        let query = Message::from_vec(&buffer[..len]).unwrap();
        if is_wanted(&query.queries[0].name.to_string()) {
            return (query, source);
        }
    };

    let (probe, _) = next_query(|name| name.starts_with("loop-") && name.ends_with(".lab."));
    client::udp(server.dns, &probe).unwrap();
    server.process.logged("forwarding loop");
    assert_eq!(server.short("www.lab. A"), "SERVFAIL");

    let mut connection = client::connect(server.dns);
    let question = client::framed(&dns::query("www.corp. A"));
    connection.write_all(&question).unwrap();
    let (query, source) = next_query(|name| name.starts_with("www."));
    assert_eq!(query.queries[0].name.to_string(), "www.corp.");
    let reply = dns::reply(&query, "NOERROR\nwww.corp. 9 A 192.0.2.1");
    upstream.send_to(&reply.to_vec().unwrap(), source).unwrap();
    assert_eq!(
        dns::short(&client::read_reply(&mut connection)),
        "192.0.2.1"
    );
}

#[test]
fn a_silent_upstream_gets_one_round_of_probes_at_a_time() {
    const ROUTES: usize = 200;
    let upstream = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = upstream.local_addr().unwrap();
    let stubs = Vec::from_iter((0..ROUTES).map(|n| format!("--stub-domain=s{n}.test={address}")));
    let server = Rollcall::start(&Vec::from_iter(stubs.iter().map(String::as_str)));
    server.process.logged("is down");
    drop(server);

    upstream.set_nonblocking(true).unwrap();
    let probes = std::iter::from_fn(|| upstream.recv(&mut [0; 512]).ok()).count();
    assert!((4..ROUTES / 2).contains(&probes), "{probes}");
}
