//! Changes one endpoint's address 100 times a second, and times each change
//! from its watch event to the first answer that shows it.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures::{AsyncReadExt, StreamExt, stream::FuturesUnordered};
use serde_json::Value;

use crate::reference::Service;
use crate::support::control_plane::{Api, request};
use crate::support::{client, dns};

const INTERVAL: Duration = Duration::from_millis(10);
const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";

/// Returns the delay of each change at `server`, or nothing if there is none.
pub fn run(api: &Api, server: Option<SocketAddr>, duration: Duration) -> Vec<Duration> {
    static NEXT_ADDRESS: AtomicU32 = AtomicU32::new(0x0AC8_0000);
    let mut random = fastrand::Rng::with_seed(NEXT_ADDRESS.load(Ordering::Relaxed).into());
    let mut services = std::collections::BTreeSet::new();
    let count = duration.div_duration_f64(INTERVAL) as usize;
    // Each Service changes once, so that no change hides another.
    while services.len() < count {
        services.insert(Service::random_headless(&mut random).0);
    }
    let mut awaited = BTreeMap::new();
    let mut patches = Vec::new();
    for service in services.into_iter().map(Service) {
        let address = Ipv4Addr::from_bits(NEXT_ADDRESS.fetch_add(1, Ordering::Relaxed)).to_string();
        let mut slice = service.slice();
        slice["endpoints"][0]["addresses"][0] = address.clone().into();
        patches.push(request(
            "PATCH",
            &crate::support::control_plane::path(&slice),
            &slice,
        ));
        let question = dns::query(&format!("{} A", service.first_endpoint_name()));
        awaited.insert(address, question);
    }
    let list: Value = api
        .send("GET", &format!("{SLICES}?limit=1"), &Value::Null)
        .unwrap()
        .parse()
        .unwrap();
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    // The same encoding as the servers' watches, so that all get an event together.
    let watch = http::Request::get(format!("{SLICES}?watch=1&resourceVersion={version}"))
        .header("accept", "application/vnd.kubernetes.protobuf");

    // Probing blocks, so it has a thread of its own, and events are timed on arrival.
    let (events, arrivals) = std::sync::mpsc::channel::<(Instant, Vec<u8>)>();
    let prober = std::thread::spawn(move || {
        let delay = |(arrived, event): (Instant, Vec<u8>)| {
            let (server, text) = (server?, String::from_utf8_lossy(&event));
            let digits = &text[text.find("10.200.").unwrap()..];
            let address = digits
                .split(|c: char| c != '.' && !c.is_ascii_digit())
                .next();
            let (address, question) = awaited.get_key_value(address.unwrap()).unwrap();
            while dns::short(&client::udp(server, question).unwrap()) != *address {
                assert!(
                    arrived.elapsed() < Duration::from_secs(60),
                    "{address} is never served"
                );
            }
            Some(arrived.elapsed())
        };
        arrivals.into_iter().filter_map(delay).collect()
    });
    api.runtime.block_on(async move {
        let stream = api
            .client
            .request_stream(watch.body(Vec::new()).unwrap())
            .await;
        let mut stream = pin!(stream.unwrap());
        let started = tokio::time::Instant::now();
        let send = |(patch, index): (http::Request<Vec<u8>>, u32)| async move {
            tokio::time::sleep_until(started + INTERVAL * index).await;
            api.client.request_text(patch).await.unwrap();
        };
        let sends: FuturesUnordered<_> = patches.into_iter().zip(0..).map(send).collect();
        let receive = async {
            for _ in 0..count {
                let mut len = [0; 4];
                stream.read_exact(&mut len).await.unwrap();
                let arrived = Instant::now();
                let mut event = vec![0; u32::from_be_bytes(len) as usize];
                stream.read_exact(&mut event).await.unwrap();
                events.send((arrived, event)).unwrap();
            }
        };
        futures::join!(sends.count(), receive);
        let rate = count as f64 / started.elapsed().as_secs_f64();
        if rate < 95.0 {
            eprintln!("  the API server kept up with only {rate:.0} changes a second");
        }
    });
    prober.join().unwrap()
}
