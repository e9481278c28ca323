//! The reference cluster: 10,000 Services in 100 namespaces, one in five
//! headless with hostnames, each with one slice of 15 ready endpoints.

use std::fmt::Write;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::objects;

pub const SERVICES: u32 = 10_000;
pub const NAMESPACES: u32 = 100;
const ENDPOINTS: u32 = 15;

const FIRST_CLUSTER_IP: Ipv4Addr = Ipv4Addr::new(10, 100, 0, 0);
const FIRST_ENDPOINT_IP: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 0);
const FIRST_SMALL_SLICE_IP: Ipv4Addr = Ipv4Addr::new(10, 208, 0, 0);

/// A Service of the reference cluster, by its number.
#[derive(Clone, Copy)]
pub struct Service(pub u32);

impl Service {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SERVICES).map(Self)
    }

    /// `<service>.<namespace>`, as a pod in another namespace would write it.
    pub fn short_name(self) -> String {
        format!("{}.{}", self.name(), self.namespace())
    }

    /// The full name of its first endpoint, which only a headless Service has.
    pub fn first_endpoint_name(self) -> String {
        format!("{}-0.{}.svc.cluster.local.", self.name(), self.short_name())
    }

    /// The Service itself, as JSON.
    pub fn object(self) -> Value {
        let address = self
            .cluster_ip()
            .map_or("None".to_owned(), |ip| ip.to_string());
        let mut spec = objects::spec(&address);
        spec["selector"] = json!({"app": self.name()});
        objects::service(&self.namespace(), &self.name(), spec)
    }

    /// Its EndpointSlice, with the fields that a real controller writes.
    pub fn slice(self) -> Value {
        let endpoints = (0..ENDPOINTS).map(|index| {
            let serial = self.0 * ENDPOINTS + index;
            json!({
                "addresses": [self.endpoint_address(index)],
                "conditions": {"ready": true, "serving": true, "terminating": false},
                "hostname": self.hostname(index),
                "nodeName": format!("node-{}", serial % 5000),
                "zone": format!("zone-{}", serial % 3),
                "targetRef": {
                    "kind": "Pod",
                    "namespace": self.namespace(),
                    "name": format!("{}-7d4b9c6f58-{index:05}", self.name()),
                    "uid": format!("00000000-0000-4000-8000-{serial:012}"),
                },
            })
        });
        let ports = json!([{"name": "http", "port": 8080}]);
        objects::slice(&self.object(), "x7k2p", ports, endpoints.collect())
    }

    /// A second slice, whose one endpoint has an address of its own for each `serial`.
    pub fn small_slice(self, serial: u32) -> Value {
        let endpoints = json!([{"addresses": [nth(FIRST_SMALL_SLICE_IP, serial)]}]);
        objects::slice(&self.object(), "small", json!([]), endpoints)
    }

    fn name(self) -> String {
        format!("service-{}", self.0)
    }

    fn namespace(self) -> String {
        namespace(self.0 / (SERVICES / NAMESPACES))
    }

    fn cluster_ip(self) -> Option<Ipv4Addr> {
        (!self.0.is_multiple_of(5)).then(|| nth(FIRST_CLUSTER_IP, self.0))
    }

    fn endpoint_address(self, index: u32) -> Ipv4Addr {
        nth(FIRST_ENDPOINT_IP, self.0 * ENDPOINTS + index)
    }

    fn hostname(self, index: u32) -> Option<String> {
        self.cluster_ip()
            .is_none()
            .then(|| format!("{}-{index}", self.name()))
    }
}

/// The name of the namespace with this number.
pub fn namespace(index: u32) -> String {
    format!("team-{index}")
}

/// Puts the reference cluster into the API server.
pub fn create(plane: &ControlPlane) {
    const CLIENTS: usize = 4;
    let api = plane.api();
    for index in 0..NAMESPACES {
        api.create(&objects::namespace(&namespace(index)));
    }
    std::thread::scope(|scope| {
        for first in 0..CLIENTS {
            scope.spawn(move || {
                let api = plane.api();
                for service in Service::all().skip(first).step_by(CLIENTS) {
                    api.create(&service.object());
                    api.create(&service.slice());
                }
            });
        }
    });
}

/// The first `services` Services and their slices, as a file of JSON objects.
pub fn manifest(services: u32) -> String {
    (0..services)
        .map(Service)
        .map(|s| format!("{}\n{}\n", s.object(), s.slice()))
        .collect()
}

/// The addresses of Services and of hostnames, for the servers that read files.
/// Leaving out SRV, PTR and dashed names can only help them.
pub fn zone_file() -> String {
    let mut zone = "$ORIGIN cluster.local.\n$TTL 5\n@ SOA ns.dns hostmaster 1 7200 1800 86400 5\n\
                    @ NS ns.dns\nns.dns A 127.0.0.1\n"
        .to_owned();
    for service in Service::all() {
        let name = format!("{}.svc", service.short_name());
        if let Some(address) = service.cluster_ip() {
            writeln!(zone, "{name} A {address}").unwrap();
        }
        for index in 0..ENDPOINTS {
            if let Some(hostname) = service.hostname(index) {
                let address = service.endpoint_address(index);
                writeln!(zone, "{name} A {address}\n{hostname}.{name} A {address}").unwrap();
            }
        }
    }
    zone
}

fn nth(first: Ipv4Addr, offset: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(first.to_bits() + offset)
}
