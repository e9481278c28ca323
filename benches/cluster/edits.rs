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
use hickory_proto::op::Message;
use serde_json::{Value, json};

use crate::cores::{Core, on_core};
use crate::etcd::Etcd;
use crate::reference::{SERVICES, Service};
use crate::support::control_plane::Api;
use crate::support::lan::Machine;
use crate::support::{client, dns};

const PROBE_INTERVAL: Duration = Duration::from_micros(100);
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 0);
const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";

/// A series of changes, and the time between two of them.
pub struct Edits {
    edits: Vec<Edit>,
    interval: Duration,
}

/// A slice whose first endpoint has a new address.
struct Edit {
    slice: Value,
    address: Ipv4Addr,
}

/// Who asks whether a change is served yet.
#[derive(Clone, Copy)]
pub enum Prober<'m> {
    /// It asks for the endpoint's own name.
    Local,
    /// It asks for the Service's name, since the kernel does not answer for an endpoint's.
    Pod(&'m Machine),
}

impl Edit {
    /// A query whose answer the edit changes.
    fn query(&self, prober: Prober<'_>) -> Message {
        let metadata = &self.slice["metadata"];
        let labels = [
            &self.slice["endpoints"][0]["hostname"],
            &metadata["labels"]["kubernetes.io/service-name"],
            &metadata["namespace"],
        ];
        let labels = labels.map(|label| label.as_str().unwrap());
        let name = match prober {
            Prober::Local => labels.join("."),
            Prober::Pod(_) => labels[1..].join("."),
        };
        dns::query(&format!("{name}.svc.cluster.local. A"))
    }
}

/// An event on the benchmark's own watch.
struct Event {
    arrived: Instant,
    bytes: Vec<u8>,
}

impl Event {
    /// The address that an edit has put into the slice, which protobuf holds as text.
    fn new_address(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        let start = text.find("10.200.").unwrap();
        let characters = text[start..].chars();
        characters
            .take_while(|c| *c == '.' || c.is_ascii_digit())
            .collect()
    }
}

impl Edits {
    /// 100 a second, each in another headless Service.
    pub fn across_the_cluster(duration: Duration) -> Self {
        Self::of(duration, Duration::from_millis(10), |n| {
            Service(n * 35 % SERVICES).slice()
        })
    }

    /// Changes `slice(n)` at each interval. No address comes twice in one process.
    pub fn of(duration: Duration, interval: Duration, slice: impl Fn(u32) -> Value) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let count = duration.div_duration_f64(interval) as u32;
        let first = MADE.fetch_add(count, Ordering::Relaxed);
        let edit = |n: u32| {
            let address = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + n);
            let mut slice = slice(n);
            slice["endpoints"][0]["addresses"][0] = json!(address);
            Edit { slice, address }
        };
        let edits = (first..first + count).map(edit).collect();
        Self { edits, interval }
    }

    /// Writes the changes to etcd, each at its time.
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
    pub fn time(&self, api: &Api, server: SocketAddr, prober: Prober<'_>) -> Vec<Duration> {
        let queries: BTreeMap<String, Message> = self
            .edits
            .iter()
            .map(|edit| (edit.address.to_string(), edit.query(prober)))
            .collect();
        let is_served = |address: &str| {
            let answer = dns::short(&client::udp(server, &queries[address]).unwrap());
            match prober {
                Prober::Local => answer == address,
                Prober::Pod(_) => answer.split(' ').any(|one| one == address),
            }
        };
        let delay = |event: Event| {
            let address = event.new_address();
            while !is_served(&address) {
                let waited = event.arrived.elapsed();
                assert!(waited.as_secs() < 60, "{address} is never served");
                thread::sleep(PROBE_INTERVAL);
            }
            event.arrived.elapsed()
        };

        let request = watch_request(api);
        let (sender, events) = mpsc::channel();
        thread::scope(|scope| {
            let probe = || events.into_iter().map(delay).collect();
            let prober = scope.spawn(move || match prober {
                Prober::Local => probe(),
                Prober::Pod(pod) => pod.enter(probe),
            });
            api.runtime.block_on(async move {
                let mut stream = pin!(api.client.request_stream(request).await.unwrap());
                scope.spawn(|| on_core(Core::Clients, || self.make()));

                for _ in &self.edits {
                    let mut len = [0; 4];
                    stream.read_exact(&mut len).await.unwrap();
                    let arrived = Instant::now();
                    let mut bytes = vec![0; u32::from_be_bytes(len) as usize];
                    stream.read_exact(&mut bytes).await.unwrap();
                    sender.send(Event { arrived, bytes }).unwrap();
                }
            });
            prober.join().unwrap()
        })
    }
}

/// A watch of all slices, from now on.
fn watch_request(api: &Api) -> http::Request<Vec<u8>> {
    let list = api.send("GET", &format!("{SLICES}?limit=1"), &Value::Null);
    let list: Value = list.unwrap().parse().unwrap();
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();

    // The servers' own encoding, so that all watches get an event together.
    http::Request::get(format!("{SLICES}?watch=1&resourceVersion={version}"))
        .header("accept", "application/vnd.kubernetes.protobuf")
        .body(Vec::new())
        .unwrap()
}
