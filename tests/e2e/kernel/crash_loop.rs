//! A pod that asks without a pause, while the server is killed and replaced.

use std::net::UdpSocket;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use hickory_proto::op::Message;
use nix::sys::signal::Signal;

use super::{IPV4, Node, ON, end, wait_until_listed};
use crate::WEB;
use crate::support::dns;
use crate::support::process::{PATIENCE, wait_for};

/// What `getaddrinfo("web.shop")` asks in a pod of the namespace `shop`.
const LOOKUP: [(&str, &str); 4] = [
    ("web.shop.shop.svc.cluster.local. A", "NXDOMAIN"),
    ("web.shop.shop.svc.cluster.local. AAAA", "NXDOMAIN"),
    (WEB, "10.96.0.7"),
    ("web.shop.svc.cluster.local. AAAA", "NODATA"),
];

#[test]
#[ignore = "needs root: use tests/run"]
fn no_query_is_lost_through_kills_restarts_and_upgrades() {
    let node = Node::new();
    let lookups = AtomicU64::new(0);
    let is_done = AtomicBool::new(false);
    let mut server = node.serve(ON);

    thread::scope(|scope| {
        let pod = scope.spawn(|| node.pod.enter(|| look_up_until(&is_done, &lookups)));
        let let_the_pod_ask = || {
            let enough = lookups.load(Relaxed) + 200;
            wait_for("the pod's lookups", || {
                assert!(!pod.is_finished());
                (lookups.load(Relaxed) >= enough).then_some(())
            });
        };

        // The pod must be stopped after a panic too, or the scope would never end.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for _ in 0..3 {
                let_the_pod_ask();
                wait_until_listed(&server);
                end(server, Signal::SIGKILL);
                let_the_pod_ask();

                let mut restarted = node.serve(ON);
                let_the_pod_ask();
                server = node.serve(ON);
                assert!(restarted.process.exit_status().success());
            }
            let_the_pod_ask();
        }));
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
}

/// Sends no query twice.
fn look_up_until(is_done: &AtomicBool, lookups: &AtomicU64) {
    let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE / 6)).unwrap();
    socket.connect(IPV4).unwrap();
    let mut buffer = [0; 512];

    while !is_done.load(Relaxed) {
        for (question, answer) in LOOKUP {
            socket
                .send(&dns::query(question).to_vec().unwrap())
                .unwrap();
            let len = socket.recv(&mut buffer).expect("a query was lost");
            let reply = Message::from_vec(&buffer[..len]).unwrap();
            assert_eq!(dns::short(&reply), answer, "{question}");
        }
        lookups.fetch_add(1, Relaxed);
    }
}
