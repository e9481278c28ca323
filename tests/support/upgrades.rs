//! Replaces a server again and again, under load, and counts what is lost.

use std::io::Write;
use std::net::{SocketAddr, UdpSocket};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use hickory_proto::op::Message;

use super::process::{PATIENCE, Process, wait_for};
use super::{client, dns};

/// A series of upgrades, and the load that runs through it.
pub struct Upgrades<'a> {
    pub server: SocketAddr,
    /// `NAME TYPE`.
    pub question: &'a str,
    /// As [`dns::short`] shows it.
    pub answer: &'a str,
    pub count: u64,
    /// How many UDP queries are answered between two upgrades.
    pub queries_between: u64,
}

/// How many queries were answered over each transport.
pub struct Answered {
    pub udp: u64,
    pub tcp: u64,
}

/// What the clients and the upgrading thread share.
#[derive(Default)]
struct Progress {
    udp: AtomicU64,
    tcp: AtomicU64,
    is_done: AtomicBool,
}

impl Upgrades<'_> {
    /// Calls `start` for the first server and for each successor.
    ///
    /// # Panics
    ///
    /// If a query is lost or gets another answer. None is sent twice.
    pub fn run(&self, mut start: impl FnMut() -> Process) -> Answered {
        let progress = Progress::default();
        let mut running = start();
        running.logged("ready; try");

        thread::scope(|scope| {
            let clients = [
                scope.spawn(|| self.ask_over_udp(&progress)),
                scope.spawn(|| self.ask_over_tcp(&progress)),
            ];
            // The clients must be stopped after a panic too, or the scope would never end.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                for round in 1..=self.count {
                    wait_for("the load", || {
                        assert!(!clients.iter().any(|client| client.is_finished()));
                        (progress.udp.load(Relaxed) >= round * self.queries_between).then_some(())
                    });
                    let mut old = std::mem::replace(&mut running, start());
                    assert!(old.exit_status().success());
                }
            }));
            progress.is_done.store(true, Relaxed);
            outcome.unwrap();
        });

        Answered {
            udp: progress.udp.into_inner(),
            tcp: progress.tcp.into_inner(),
        }
    }

    fn ask_over_udp(&self, progress: &Progress) {
        let packet = dns::query(self.question).to_vec().unwrap();
        let mut buffer = [0; 512];
        let sockets = [(); 8].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        for socket in &sockets {
            socket.set_read_timeout(Some(PATIENCE / 6)).unwrap();
        }

        // Each socket has two queries in flight, as a pod does.
        let each_twice = || sockets.iter().chain(&sockets);
        while !progress.is_done.load(Relaxed) {
            for socket in each_twice() {
                socket.send_to(&packet, self.server).unwrap();
            }
            for socket in each_twice() {
                let len = socket.recv(&mut buffer).expect("a UDP query was lost");
                let reply = Message::from_vec(&buffer[..len]).unwrap();
                assert_eq!(dns::short(&reply), self.answer);
                progress.udp.fetch_add(1, Relaxed);
            }
        }
    }

    fn ask_over_tcp(&self, progress: &Progress) {
        let two_queries = client::framed(&dns::query(self.question)).repeat(2);

        while !progress.is_done.load(Relaxed) {
            // Several are open at once, so that some are accepted and not yet asked on.
            for mut stream in [(); 4].map(|()| client::connect(self.server)) {
                stream.write_all(&two_queries).unwrap();
                for _ in 0..2 {
                    assert_eq!(dns::short(&client::read_reply(&mut stream)), self.answer);
                    progress.tcp.fetch_add(1, Relaxed);
                }

                // Closing with a reset leaves no port in TIME_WAIT, where they would run out.
                let socket = socket2::SockRef::from(&stream);
                socket.set_linger(Some(Duration::ZERO)).unwrap();
            }
        }
    }
}
