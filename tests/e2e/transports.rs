//! UDP and TCP, on both families.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream, UdpSocket};

use crate::support::namespace::{ip, isolate};
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

fn is_closed(stream: &mut TcpStream) -> bool {
    match stream.read(&mut [0]) {
        Ok(len) => len == 0,
        Err(error) => error.kind() == std::io::ErrorKind::ConnectionReset,
    }
}

#[test]
fn clients_that_ask_for_both_families_still_see_rotation() {
    let server = Rollcall::start(&[DEMO, "--workers=1"]);
    let first = |qtype: &str| {
        let query = dns::query(&format!("postgres.shop.svc.cluster.local. {qtype}"));
        let reply = client::udp(server.dns, &query).unwrap();
        reply.answers.first().map(|record| record.data.to_string())
    };
    let firsts: BTreeSet<_> = (0..64).map(|_| (first("A"), first("AAAA"))).collect();
    assert_eq!(firsts.len(), 2);
}

#[test]
fn junk_in_a_batch_costs_only_itself() {
    let server = Rollcall::start(&[DEMO, "--workers=1"]);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .set_read_timeout(Some(crate::support::process::PATIENCE))
        .unwrap();
    socket.connect(server.dns).unwrap();
    let mut query = dns::query(WEB);
    for id in 0..40 {
        query.metadata.id = id;
        socket.send(&vec![0xFF; usize::from(id) * 50]).unwrap();
        socket.send(&query.to_vec().unwrap()).unwrap();
    }
    let ids = (0..40).map(|_| {
        let mut reply = [0; 512];
        socket.recv(&mut reply).unwrap();
        u16::from_be_bytes([reply[0], reply[1]])
    });
    assert_eq!(ids.collect::<BTreeSet<_>>(), (0..40).collect());
    wait_until_eq(
        || server.metric(r#"dns_dropped_total{reason="not_a_query"}"#),
        40.0,
    );
}

#[test]
fn tcp_queries_may_be_split_or_joined_and_the_client_may_half_close() {
    let server = Rollcall::start(&[DEMO]);
    let mut stream = client::connect(server.dns);
    let mut query = dns::query(WEB);
    // Each reply shows that the server has read the first part of the next query.
    let whole = client::framed(&query);
    stream.write_all(&whole).unwrap();
    for cut in 1..whole.len() {
        assert_eq!(dns::short(&client::read_reply(&mut stream)), "10.96.0.7");
        stream
            .write_all(&[&whole[..], &whole[..cut]].concat())
            .unwrap();
        client::read_reply(&mut stream);
        stream.write_all(&whole[cut..]).unwrap();
    }
    client::read_reply(&mut stream);

    let mut joined = vec![0, 0, 0, 1, 7];
    for id in 0..1000 {
        query.metadata.id = id;
        joined.extend(client::framed(&query));
    }
    // The longest message that there can be.
    query.metadata.id = 1000;
    let mut padded = query.to_vec().unwrap();
    padded.resize(65535, 0);
    joined.extend([&[0xFF, 0xFF], &padded[..]].concat());
    stream.write_all(&joined).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    for id in 0..=1000 {
        assert_eq!(client::read_reply(&mut stream).metadata.id, id);
    }
    assert!(is_closed(&mut stream));
}

#[test]
fn an_unfinished_query_does_not_hold_a_connection() {
    let server = Rollcall::start(&[DEMO, "--tcp-idle-timeout=100ms"]);
    let mut stream = client::connect(server.dns);
    stream.write_all(&[0, 40, 1]).unwrap();
    assert!(is_closed(&mut stream));
}

#[test]
fn the_longest_idle_connection_makes_room() {
    let server = Rollcall::start(&[DEMO, "--tcp-max-connections=3", "--tcp-idle-timeout=1h"]);
    let ask = |stream: &mut TcpStream| dns::short(&client::tcp(stream, &dns::query(WEB)));
    let mut streams = [(); 3].map(|()| client::connect(server.dns));
    for index in [2, 1, 0, 2] {
        ask(&mut streams[index]);
    }
    assert_eq!(server.metric("tcp_evictions_total"), 0.0);
    assert_eq!(ask(&mut client::connect(server.dns)), "10.96.0.7");
    assert!(is_closed(&mut streams[1]));
    assert_eq!(
        [ask(&mut streams[0]), ask(&mut streams[2])],
        ["10.96.0.7"; 2]
    );
    assert_eq!(server.metric("tcp_evictions_total"), 1.0);
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn a_wildcard_bind_replies_from_the_address_that_was_asked() {
    isolate();
    ip("address add 192.0.2.53/32 dev lo");
    ip("address add 2001:db8::53/128 dev lo nodad");
    for listen in [
        "--listen=:53",
        "--listen=[::]:53",
        "--listen=0.0.0.0:53,[::]:53",
    ] {
        let _server = Rollcall::start(&[DEMO, listen]);
        for address in [
            "127.0.0.2:53",
            "192.0.2.53:53",
            "[::1]:53",
            "[2001:db8::53]:53",
        ] {
            let address = address.parse().unwrap();
            let over_udp = client::udp(address, &dns::query(WEB)).unwrap();
            let over_tcp = client::tcp(&mut client::connect(address), &dns::query(WEB));
            assert_eq!([&over_udp, &over_tcp].map(dns::short), ["10.96.0.7"; 2]);
        }
        let servers = client::udp(
            "127.0.0.1:53".parse().unwrap(),
            &dns::query("cluster.local. NS"),
        );
        let glue = servers
            .unwrap()
            .additionals
            .into_iter()
            .map(|r| r.data.to_string());
        assert_eq!(
            glue.collect::<Vec<_>>(),
            ["192.0.2.53", "2001:db8::53"],
            "{listen}"
        );
    }
}

#[test]
#[ignore = "needs network namespaces: use tests/run"]
fn replies_in_pairs_cross_a_link_whole_and_a_cut_one_is_counted() {
    use crate::support::lan::{self, Machine};
    isolate();
    lan::bridge();
    let machine = Machine::new("pod", 11);
    let folder = tempfile::tempdir().unwrap();
    let names = String::from_iter((0..40).map(|n| format!("10.0.0.{n} many.test\n")));
    std::fs::write(folder.path().join("hosts"), names).unwrap();
    for listen in ["--listen=:53", "--listen=[::]:53", "--listen=10.9.0.1:53"] {
        let mut command = Rollcall::command(&[DEMO, "--hosts-source=hosts", "--udp-pairs", listen]);
        let server = Rollcall::spawn(command.current_dir(&folder));
        server.wait_until_ready();
        let socket = machine.enter(|| std::net::UdpSocket::bind("0.0.0.0:0").unwrap());
        socket.connect((lan::HUB, 53)).unwrap();
        socket
            .set_read_timeout(Some(crate::support::process::PATIENCE))
            .unwrap();
        let questions = [
            WEB,
            "web.shop.svc.cluster.local. AAAA",
            "many.test. A",
            "gone.cluster.local. A",
        ];
        socket.send(&dns::query(WEB).to_vec().unwrap()).unwrap();
        socket.recv(&mut [0; 512]).unwrap();
        // While it is stopped, they gather into one batch.
        server.process.signal(nix::sys::signal::Signal::SIGSTOP);
        for (question, id) in questions.into_iter().zip(0..) {
            let mut query = dns::query(question);
            query.metadata.id = id;
            socket.send(&query.to_vec().unwrap()).unwrap();
        }
        server.process.signal(nix::sys::signal::Signal::SIGCONT);
        let mut replies = questions.map(|_| {
            let mut buffer = [0; 2048];
            let len = socket.recv(&mut buffer).unwrap();
            let reply = hickory_proto::op::Message::from_vec(&buffer[..len]).unwrap();
            assert_eq!(reply.to_vec().unwrap().len(), len);
            (
                reply.metadata.id,
                reply.answers.len(),
                reply.metadata.truncation,
            )
        });
        replies.sort();
        assert_eq!(
            replies,
            [(0, 1, false), (1, 1, false), (2, 30, true), (3, 0, false)]
        );
        assert_eq!(server.metric(r#"dns_truncated_total{proto="udp"}"#), 1.0);
    }
}
