//! Replaces a server again and again, under load, and counts what is lost.

use std::io::Write;
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use super::process::{PATIENCE, Process, wait_for};
use super::{client, dns};

/// Returns the UDP and the TCP queries that were answered. None is sent twice, and
/// it panics if one is lost or gets another answer than `want`.
pub fn run(
    server: SocketAddr,
    [question, want]: [&str; 2],
    (upgrades, queries_between): (u64, u64),
    start: impl Fn() -> Process,
) -> [u64; 2] {
    let (query, is_done, counts) = (
        dns::query(question),
        AtomicBool::new(false),
        <[AtomicU64; 2]>::default(),
    );
    let check = |reply: &hickory_proto::op::Message, count: &AtomicU64| {
        assert_eq!(dns::short(reply), want);
        count.fetch_add(1, Relaxed);
    };
    let over_udp = || {
        // Each has two queries in flight, as a pod does.
        let sockets = [(); 8].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let (packet, mut buffer) = (query.to_vec().unwrap(), [0; 512]);
        sockets
            .iter()
            .for_each(|socket| socket.set_read_timeout(Some(PATIENCE / 6)).unwrap());
        while !is_done.load(Relaxed) {
            for socket in sockets.iter().chain(&sockets) {
                socket.send_to(&packet, server).unwrap();
            }
            for socket in sockets.iter().chain(&sockets) {
                let len = socket.recv(&mut buffer).expect("a UDP query was lost");
                check(
                    &hickory_proto::op::Message::from_vec(&buffer[..len]).unwrap(),
                    &counts[0],
                );
            }
        }
    };
    let over_tcp = || {
        while !is_done.load(Relaxed) {
            // Several are open at once, so that some are accepted and not yet asked on.
            for mut stream in [(); 4].map(|()| client::connect(server)) {
                stream.write_all(&client::framed(&query).repeat(2)).unwrap();
                (0..2).for_each(|_| check(&client::read_reply(&mut stream), &counts[1]));
                // No port is left waiting, or they would run out.
                socket2::SockRef::from(&stream)
                    .set_linger(Some(std::time::Duration::ZERO))
                    .unwrap();
            }
        }
    };
    let mut running = start();
    running.logged("ready; try");
    thread::scope(|scope| {
        let clients = [scope.spawn(over_udp), scope.spawn(over_tcp)];
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for round in 1..=upgrades {
                wait_for("the load", || {
                    assert!(!clients.iter().any(|client| client.is_finished()));
                    (counts[0].load(Relaxed) >= round * queries_between).then_some(())
                });
                let mut old = std::mem::replace(&mut running, start());
                assert!(old.exit_status().success());
            }
        }));
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
    counts.map(AtomicU64::into_inner)
}
