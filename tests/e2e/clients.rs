//! The table of clients, as it reaches followers.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::replace_file;
use crate::support::objects::{pod, running, service, spec};
use crate::support::server::Rollcall;

/// A feeder of one namespace, and a follower whose feed is counted.
struct CountedFeed {
    folder: TempDir,
    follower: Rollcall,
    bytes: Arc<AtomicUsize>,
    _feeder: Rollcall,
    /// Autopath needs an upstream, which is never asked.
    _upstream: UdpSocket,
}

impl CountedFeed {
    /// The namespace has `size` pods, and as many Services.
    fn start(size: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut objects = Vec::new();
        for number in 0..size {
            let name = format!("web-{number}");
            objects.push(running_pod(
                &name,
                Ipv4Addr::from_bits(0x0A01_0000 + number),
            ));
            let cluster_ip = Ipv4Addr::from_bits(0x0A60_0000 + number).to_string();
            objects.push(service("shop", &name, spec(&cluster_ip)));
        }
        fs::write(folder.path().join("all.json"), json!(objects).to_string()).unwrap();
        fs::write(folder.path().join("secret"), "hunter2").unwrap();

        let upstream = UdpSocket::bind("127.0.0.1:0").unwrap();
        let secret = format!("--feed-secret-file={}/secret", folder.path().display());
        let feeder = Rollcall::start(&[
            &format!("--manifests={}", folder.path().display()),
            "--pods=verified",
            &format!("--forward={}", upstream.local_addr().unwrap()),
            "--autopath",
            "--autopath-search=.",
            "--feed-listen=127.0.0.1:0",
            &secret,
        ]);

        let feed = feeder.process.logged("feeding followers on ");
        let bytes = Arc::new(AtomicUsize::new(0));
        let relay = relay_to(feed.parse().unwrap(), Arc::clone(&bytes));
        Self {
            follower: Rollcall::start(&[&format!("--follow={relay}"), &secret]),
            folder,
            bytes,
            _feeder: feeder,
            _upstream: upstream,
        }
    }

    /// The bytes that the follower is sent from the writing of `object` until `name` has
    /// `address`.
    fn cost_of(&self, object: &Value, name: &str, address: Ipv4Addr) -> usize {
        let before = self.bytes.load(Ordering::SeqCst);
        let file = format!("{}.json", object["kind"].as_str().unwrap());
        replace_file(self.folder.path(), &file, &object.to_string());

        let question = format!("{name}.cluster.local. A");
        self.follower
            .wait_for_answer(&question, &address.to_string());
        self.bytes.load(Ordering::SeqCst) - before
    }

    fn cost_of_a_pods_change(&self) -> usize {
        least_of_several(|round| {
            let address = Ipv4Addr::new(10, 2, 0, round);
            let name = format!("10-2-0-{round}.shop.pod");
            self.cost_of(&running_pod("moving", address), &name, address)
        })
    }

    fn cost_of_a_new_service(&self) -> usize {
        least_of_several(|round| {
            let address = Ipv4Addr::new(10, 97, 0, round);
            let name = format!("new-{round}");
            let object = service("shop", &name, spec(&address.to_string()));
            self.cost_of(&object, &format!("{name}.shop.svc"), address)
        })
    }
}

/// A heartbeat or a new serial may fall into any one measurement.
fn least_of_several(measure: impl FnMut(u8) -> usize) -> usize {
    (1..=4).map(measure).min().unwrap()
}

fn running_pod(name: &str, address: Ipv4Addr) -> Value {
    let mut object = pod("shop", name, "web");
    object["status"] = running(&[&address.to_string()], true)["status"].take();
    object
}

/// Passes connections on to `feeder`, and adds what it sends back to `bytes`.
fn relay_to(feeder: SocketAddr, bytes: Arc<AtomicUsize>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for follower in listener.incoming().flatten() {
            let Ok(feeder) = TcpStream::connect(feeder) else {
                return;
            };
            let mut requests = follower.try_clone().unwrap();
            let mut to_feeder = feeder.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut requests, &mut to_feeder));
            let bytes = Arc::clone(&bytes);
            thread::spawn(move || copy_counting(feeder, follower, &bytes));
        }
    });
    address
}

fn copy_counting(mut from: TcpStream, mut to: TcpStream, bytes: &AtomicUsize) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    loop {
        let len = from.read(&mut buffer)?;
        if len == 0 {
            return Ok(());
        }
        bytes.fetch_add(len, Ordering::SeqCst);
        to.write_all(&buffer[..len])?;
    }
}

#[test]
fn a_change_costs_a_follower_as_much_in_a_large_namespace_as_in_a_small_one() {
    let small = CountedFeed::start(10);
    let large = CountedFeed::start(5000);
    let last_pod = "10-1-19-135.shop.pod.cluster.local. A";
    assert_eq!(large.follower.short(last_pod), "10.1.19.135");

    for (change, measure) in [
        (
            "a pod's change",
            CountedFeed::cost_of_a_pods_change as fn(&_) -> _,
        ),
        ("a new Service", CountedFeed::cost_of_a_new_service),
    ] {
        let among_few = measure(&small);
        let among_many = measure(&large);
        println!("{change}: {among_few} bytes among 10, and {among_many} among 5,000");
        // Twice leaves room for a new serial, which is shorter than any change.
        assert!(among_many < 2 * among_few, "{change}");
    }
}
