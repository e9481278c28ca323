//! Changes one endpoint's address at a steady rate, and times each change
//! from its watch event to the first answer that shows it.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use futures::AsyncReadExt;
use serde_json::{Value, json};

use crate::etcd::Etcd;
use crate::reference::{SERVICES, Service};
use crate::servers::{Core, on_core};
use crate::support::control_plane::Api;
use crate::support::{client, dns};

const PROBE_INTERVAL: Duration = Duration::from_micros(100);
const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";

pub struct Edits {
    edits: Vec<Edit>,
    interval: Duration,
}

/// A slice whose first endpoint has a new address.
struct Edit {
    slice: Value,
    address: Ipv4Addr,
}

impl Edits {
    /// 100 a second, each in another headless Service.
    pub fn across_the_cluster(duration: Duration) -> Self {
        Self::of(duration, Duration::from_millis(10), |n| {
            Service(n * 35 % SERVICES).slice()
        })
    }

    pub fn of(duration: Duration, interval: Duration, slice: impl Fn(u32) -> Value) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let count = duration.div_duration_f64(interval) as u32;
        let first = MADE.fetch_add(count, Ordering::Relaxed);
        let edit = |n: u32| {
            let (mut slice, address) = (slice(n), Ipv4Addr::from_bits(0x0AC8_0000 + n));
            slice["endpoints"][0]["addresses"][0] = json!(address);
            Edit { slice, address }
        };
        let edits = (first..first + count).map(edit).collect();
        Self { edits, interval }
    }

    pub fn make(&self) {
        let mut etcd = Etcd::connect();
        let started = Instant::now();
        for (edit, index) in self.edits.iter().zip(0..) {
            thread::sleep((self.interval * index).saturating_sub(started.elapsed()));
            etcd.put("endpointslices", &edit.slice);
        }
        let rate = self.edits.len() as f64 / started.elapsed().as_secs_f64();
        if rate * self.interval.as_secs_f64() < 0.95 {
            eprintln!("  etcd kept up with only {rate:.0} changes a second");
        }
    }

    /// Makes the changes, and returns the delay of each at `server`. It
    /// includes one query, and up to one interval between probes.
    pub fn time(&self, api: &Api, server: SocketAddr) -> Vec<Duration> {
        let question = |Edit { slice, address }: &Edit| {
            let labels = [
                &slice["endpoints"][0]["hostname"],
                &slice["metadata"]["labels"]["kubernetes.io/service-name"],
                &slice["metadata"]["namespace"],
            ];
            let name = labels.map(|label| label.as_str().unwrap()).join(".");
            (
                address.to_string(),
                dns::query(&format!("{name}.svc.cluster.local. A")),
            )
        };
        let questions: BTreeMap<String, _> = self.edits.iter().map(question).collect();
        let delay = |(arrived, event): (Instant, Vec<u8>)| {
            let text = String::from_utf8_lossy(&event);
            let digits = &text[text.find("10.200.").unwrap()..];
            let address = digits
                .split(|c: char| c != '.' && !c.is_ascii_digit())
                .next()
                .unwrap();
            while dns::short(&client::udp(server, &questions[address]).unwrap()) != address {
                assert!(
                    arrived.elapsed().as_secs() < 60,
                    "{address} is never served"
                );
                thread::sleep(PROBE_INTERVAL);
            }
            arrived.elapsed()
        };
        let list = api.send("GET", &format!("{SLICES}?limit=1"), &Value::Null);
        let list: Value = list.unwrap().parse().unwrap();
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        // The servers' own encoding, so that all watches get an event together.
        let watch = http::Request::get(format!("{SLICES}?watch=1&resourceVersion={version}"))
            .header("accept", "application/vnd.kubernetes.protobuf");
        let (events, arrivals) = mpsc::channel();
        thread::scope(|scope| {
            let prober = scope.spawn(|| arrivals.into_iter().map(delay).collect());
            api.runtime.block_on(async move {
                let stream = api.client.request_stream(watch.body(Vec::new()).unwrap());
                let mut stream = pin!(stream.await.unwrap());
                scope.spawn(|| on_core(Core::Clients, || self.make()));
                for _ in &self.edits {
                    let mut len = [0; 4];
                    stream.read_exact(&mut len).await.unwrap();
                    let arrived = Instant::now();
                    let mut event = vec![0; u32::from_be_bytes(len) as usize];
                    stream.read_exact(&mut event).await.unwrap();
                    events.send((arrived, event)).unwrap();
                }
            });
            prober.join().unwrap()
        })
    }
}
