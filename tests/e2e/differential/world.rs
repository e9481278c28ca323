//! Varied and seeded random objects, and the questions to ask about them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::control_plane::Api;
use crate::support::objects::{namespace, pod, running, service, slice, spec};

/// Each name is asked for with these, in this order.
pub const TYPES: [&str; 9] = ["A", "AAAA", "SRV", "PTR", "TXT", "CNAME", "MX", "NS", "SOA"];

pub fn create(api: &Api, seed: u64) -> Vec<String> {
    let mut world = World {
        api,
        random: Rng::with_seed(seed),
        names: BTreeSet::new(),
    };
    for name in ["red", "blue", "bare"] {
        api.create(&namespace(name));
    }
    for space in ["red", "blue", "bare", "gone"] {
        world.ask(
            &[
                "",
                "svc.",
                "pod.",
                "dns-version.",
                "dns.",
                "ns.dns.",
                "other.",
            ],
            "",
        );
        world.ask(&["", "gone.", "*.", "any."], &format!("{space}.svc."));
        let pods = [
            "",
            "10-9-0-1.",
            "10-9-0-2.",
            "10-9-0-3.",
            "fd09--1.",
            "1-2-3.",
            "web.",
        ];
        world.ask(&pods, &format!("{space}.pod."));
    }
    world.add_pods();
    world.add_special_services();
    for index in 0..80 {
        world.add_random_service(index);
    }
    world
        .names
        .extend(["example.com.", "9.9.9.10.in-addr.arpa."].map(String::from));
    let questions = |name: &String| TYPES.map(|qtype| format!("{name} {qtype}"));
    world.names.iter().flat_map(questions).collect()
}

struct World<'a> {
    api: &'a Api,
    random: Rng,
    names: BTreeSet<String>,
}

impl World<'_> {
    fn ask(&mut self, prefixes: &[&str], suffix: &str) {
        let name = |prefix: &&str| format!("{prefix}{suffix}cluster.local.");
        self.names.extend(prefixes.iter().map(name));
    }

    fn ask_reverse(&mut self, address: &str) {
        if let Ok(address) = address.parse::<IpAddr>() {
            self.names
                .insert(hickory_proto::rr::Name::from(address).to_string());
        }
    }

    fn add_pods(&self) {
        for (space, addresses) in [
            ("red", &["10.9.0.1", "fd09::1"][..]),
            ("blue", &["10.9.0.2"]),
        ] {
            let created = self.api.create(&pod(space, "one", "none"));
            self.api
                .patch(&created, "/status", &running(addresses, true));
        }
    }

    fn add_special_services(&mut self) {
        self.add(&service("red", "web", spec("10.96.0.7")), &[]);
        for (name, target) in [
            ("outside", "www.example.com"),
            ("inside", "web.red.svc.cluster.local"),
            ("missing", "gone.red.svc.cluster.local"),
            ("ping", "pong.red.svc.cluster.local"),
            ("pong", "ping.red.svc.cluster.local"),
            ("number", "192.0.2.9"),
        ] {
            let spec = json!({"type": "ExternalName", "externalName": target});
            self.add(&service("red", name, spec), &[]);
        }
        let odd = service("red", "odd", spec("None"));
        let mut named = slice(
            &odd,
            "a",
            json!([]),
            json!([{"addresses": ["www.example.com"]}]),
        );
        named["addressType"] = "FQDN".into();
        self.add(&odd, &[named, slice(&odd, "b", Value::Null, Value::Null)]);
        let dash = service("red", "dash", spec("None"));
        let ports = json!([{"name": "http", "port": 80}]);
        self.add(
            &dash,
            &[slice(
                &dash,
                "a",
                ports,
                json!([{"addresses": ["fd01:1::"]}]),
            )],
        );
    }

    fn add_random_service(&mut self, index: usize) {
        let random = &mut self.random;
        let space = random.choice(["red", "blue"]).unwrap();
        let is_headless = random.bool();
        let families = [&["IPv4"][..], &["IPv4"], &["IPv6"], &["IPv4", "IPv6"]];
        let families = random.choice(families).unwrap();
        let mut spec = json!({
            "ports": random_ports(random, is_headless),
            "ipFamilies": families,
            "ipFamilyPolicy": if families.len() == 2 { "RequireDualStack" } else { "SingleStack" },
            "type": if !is_headless && random.bool() { "NodePort" } else { "ClusterIP" },
        });
        if is_headless {
            spec["clusterIP"] = "None".into();
        }
        let object = service(space, &format!("s{index}"), spec);
        let slices = (0..random.usize(..4)).map(|number| {
            let is_v6 = random.choice(families) == Some(&"IPv6");
            let endpoints = (0..random.usize(1..4)).map(|_| random_endpoint(random, is_v6));
            let endpoints: Value = endpoints.collect();
            slice(
                &object,
                &number.to_string(),
                random_ports(random, true),
                endpoints,
            )
        });
        let slices: Vec<Value> = slices.collect();
        self.add(&object, &slices);
    }

    fn add(&mut self, service: &Value, slices: &[Value]) {
        let created = self.api.create(service);
        let [name, space] = ["name", "namespace"].map(|f| created["metadata"][f].as_str().unwrap());
        let suffix = format!("{name}.{space}.svc.");
        let prefixes = [
            "",
            "_tcp.",
            "_udp.",
            "_http._tcp.",
            "_http._udp.",
            "_dns._udp.",
            "_sig._sctp.",
            "http.tcp.",
            "a.",
            "b.",
            "x.a.",
        ];
        self.ask(&prefixes, &suffix);
        for address in created["spec"]["clusterIPs"]
            .as_array()
            .into_iter()
            .flatten()
        {
            self.ask_reverse(address.as_str().unwrap());
        }
        for slice in slices {
            self.api.create(slice);
            for endpoint in slice["endpoints"].as_array().into_iter().flatten() {
                let address = endpoint["addresses"][0].as_str().unwrap();
                let label = address.replace(['.', ':'], "-");
                let zero = if label.ends_with('-') { "0" } else { "" };
                let pod = endpoint["targetRef"]["name"].as_str().unwrap_or("none");
                self.ask(&[&format!("{label}{zero}."), &format!("{pod}.")], &suffix);
                self.ask_reverse(address);
            }
        }
    }
}

fn random_ports(random: &mut Rng, may_be_empty: bool) -> Value {
    let all = [
        json!({"name": "http", "port": random.u16(80..82)}),
        json!({"name": "dns", "port": 53, "protocol": "UDP"}),
        json!({"name": "dns-tcp", "port": 53}),
        json!({"name": "sig", "port": 9, "protocol": "SCTP"}),
    ];
    match random.usize(usize::from(!may_be_empty)..6) {
        5 => json!([{"port": 443}]),
        count => random.choose_multiple(all, count).into(),
    }
}

/// Few addresses, so that Services and slices share some.
fn random_endpoint(random: &mut Rng, is_v6: bool) -> Value {
    let number = random.u8(1..90);
    let address = if is_v6 {
        format!("fd01::{number}")
    } else {
        format!("10.1.0.{number}")
    };
    json!({
        "addresses": [address],
        "hostname": random.choice([None, None, Some("a"), Some("b")]).unwrap(),
        "conditions": {"ready": random.choice([None, Some(true), Some(true), Some(false)]).unwrap()},
        "targetRef": {"kind": "Pod", "name": format!("pod-{number}")},
    })
}
