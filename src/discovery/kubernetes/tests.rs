use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::index::{self, Index, Listing};
use super::kinds::{Key, Kind, Purpose, Table};
use super::tables::Object;
use crate::apiserver::{Encoded, shapes};
use crate::config::Config;
use crate::registry::Store;
use crate::testing::{Fixture, seeded, service, slice};

const WEB: &str = "web.shop.svc~ A";

#[test]
fn every_form_of_manifest_reads_alike() {
    let web = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "web", "namespace": "shop", "labels": null, "resourceVersion": 7},
        "spec": {"clusterIP": "10.96.0.7", "ports": null},
    });
    let mut kindless = web.clone();
    kindless.as_object_mut().unwrap().remove("kind");
    let other = json!({"kind": "Deployment", "spec": {"ports": 1}});
    let yaml = service("web", "clusterIP: 10.96.0.7");
    let kubectl = "apiVersion: v1\nitems:\n- kind: Service\n  metadata:\n    name: web\n    \
                   namespace: shop\n  spec:\n    clusterIPs:\n    - 10.96.0.7\nkind: List\n";
    let utf16 = format!("\u{FEFF}{}", kubectl.replace('\n', "\r\n"));
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        format!("{web:#}").into_bytes(),
        format!("{other}\n{web}").into(),
        json!([other, web]).to_string().into(),
        json!({"items": [other, web], "kind": "List"})
            .to_string()
            .into(),
        json!({"items": [kindless], "kind": "ServiceList"})
            .to_string()
            .into(),
        format!("# note\n---\n---\nitems: null\nkind: List\n{yaml}---\n").into(),
        yaml.replace("web", "Web")
            .replace("Service", "service")
            .into(),
        "{kind: Service, metadata: {name: web, namespace: shop}, spec: {clusterIP: 10.96.0.7}}"
            .into(),
        kubectl.into(),
        utf16,
    ] {
        let mut fixture = Fixture::new(&[]);
        let shown = String::from_utf8_lossy(&text);
        assert_eq!(fixture.load("a.yaml", &text), Ok(vec![]), "{shown}");
        assert_eq!(fixture.short(WEB), "10.96.0.7", "{shown}");
    }
}

#[test]
fn what_a_hand_written_manifest_leaves_out() {
    let manifest = "
kind: Service
metadata: {name: no}
spec: {clusterIP: 10.96.0.1}
---
kind: Service
metadata: {name: pending}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: knative}
spec: {clusterIP: 10.96.0.2}
---
kind: EndpointSlice
metadata: {name: a, labels: {kubernetes.io/service-name: no}}
addressType: FQDN
endpoints: [{addresses: [example.com]}]
---
kind: EndpointSlice
metadata: {name: b, labels: {kubernetes.io/service-name: no}}
endpoints: null
";
    let fixture = Fixture::cluster(&[], manifest);
    assert_eq!(fixture.short("no.default.svc~ A"), "10.96.0.1");
    assert_eq!(fixture.short("1-2-3-4.default.pod~ A"), "1.2.3.4");
    assert_eq!(fixture.short("pending.default.svc~ A"), "NXDOMAIN");
    assert_eq!(fixture.short("knative.default.svc~ A"), "NXDOMAIN");
}

#[test]
fn an_endpoints_object_counts_only_where_there_are_no_slices() {
    let endpoints = "---\nkind: Endpoints\nmetadata: {name: web, namespace: shop}\nsubsets:\n\
                     - addresses: [{ip: 10.0.0.1, hostname: a}]\n  \
                       notReadyAddresses: [{ip: 10.0.0.2}]\n  ports: [{port: 80}]\n";
    let mut fixture = Fixture::cluster(&[], &(service("web", "clusterIP: None") + endpoints));
    assert_eq!(fixture.short(WEB), "10.0.0.1");
    assert_eq!(
        fixture.short("web.shop.svc~ SRV"),
        "0 100 80 a.web.shop.svc.cluster.local."
    );
    fixture
        .load("b.yaml", slice("web-a", "", "{addresses: [10.0.0.3]}"))
        .unwrap();
    assert_eq!(fixture.short(WEB), "10.0.0.3");
}

#[test]
fn an_address_that_moves_between_slices_is_answered_once() {
    let mut fixture = Fixture::cluster(&[], &service("web", "clusterIP: None"));
    let (holding, empty) = ("{addresses: [10.0.0.1]}", "");
    for (name, endpoints) in [("web-a", holding), ("web-b", holding), ("web-a", empty)] {
        fixture
            .load(name, slice(name, "{port: 80}", endpoints))
            .unwrap();
        assert_eq!(fixture.short(WEB), "10.0.0.1");
        let name = "10-0-0-1.web.shop.svc.cluster.local.";
        assert_eq!(
            fixture.short("web.shop.svc~ SRV"),
            format!("0 100 80 {name}")
        );
        assert_eq!(fixture.short("1.0.0.10.in-addr.arpa. PTR"), name);
    }
}

#[test]
fn a_bad_object_is_named_and_costs_only_its_own_names() {
    for (object, want) in [
        (
            service("bad", "clusterIP: 10.96.0"),
            "Service \"shop/bad\": cluster IP \"10.96.0\" is not",
        ),
        (
            service("bad", "ports: [{port: http}]"),
            "\"shop/bad\": spec.ports[0].port: invalid type",
        ),
        (
            service("bad", "clusterIP: None, ports: [{port: 65536}]"),
            "not from 1 to 65535",
        ),
        (
            service("bad", "type: ExternalName, externalName: a b"),
            "spec.externalName \"a b\"",
        ),
        (
            service("\"a\\nb\"", "clusterIP: None"),
            "metadata.name \"a\\nb\" cannot be a DNS label",
        ),
        (
            slice("bad-a", "", "{hostname: a.b, addresses: [10.0.0.1]}"),
            "hostname \"a.b\"",
        ),
        (
            "---\nkind: Service.\n".to_owned(),
            "\"Service.\" cannot be a kind",
        ),
        (
            "---\nmetadata: {name: what}\n".to_owned(),
            "the object \"what\" has no `kind`",
        ),
    ] {
        let mut fixture = Fixture::new(&[]);
        let faults = fixture.load("a.yaml", object + &service("web", "clusterIP: 10.96.0.7"));
        let [fault] = &faults.unwrap()[..] else {
            panic!("not one fault for {want}");
        };
        assert!(
            fault.starts_with("a.yaml: ") && fault.contains(want),
            "{fault}"
        );
        assert_eq!(fixture.short(WEB), "10.96.0.7");
    }
}

#[test]
fn a_bad_reload_keeps_the_last_good_data() {
    let mut fixture = Fixture::cluster(&[], &service("web", "clusterIP: 10.96.0.7"));
    let bomb: String = (0..30)
        .map(|n| format!("a{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1))
        .collect();
    for (text, want) in [
        (
            "kind: Service\nmetadata:\n  name: [web\n".to_owned(),
            "cluster.yaml:3: not a valid YAML",
        ),
        (
            "{\n\"kind\": \"Service\",\n\"spec\": {".to_owned(),
            "cluster.yaml:3: not a valid JSON",
        ),
        ("error: You must be logged in".to_owned(), "has no `kind`"),
        (
            "apiVersion: v1\nitems:\n- kind: Service\n  metadata:".to_owned(),
            "does not end in its `kind`",
        ),
        (
            r#"{"kind": "Status", "message": "forbidden"}"#.to_owned(),
            "an error from the API server",
        ),
        (
            "No resources found".to_owned(),
            "a Kubernetes object or a list of them",
        ),
        (format!("a0: &a0 x\n{bomb}"), "not a valid YAML"),
        (
            format!("a: {}{}", "[".repeat(128), "]".repeat(128)),
            "not a valid YAML",
        ),
    ] {
        let error = fixture.load("cluster.yaml", &text).unwrap_err();
        assert!(error.contains(want), "{error}");
        assert_eq!(fixture.short(WEB), "10.96.0.7");
    }
    let typo = service("web", "clusterIP: 10.96.0.777") + &service("new", "clusterIP: 10.96.0.8");
    assert_eq!(fixture.load("cluster.yaml", typo).unwrap().len(), 1);
    assert_eq!(fixture.short(WEB), "10.96.0.7");
    assert_eq!(fixture.short("new.shop.svc~ A"), "10.96.0.8");
    let kindless = service("web", "clusterIP: 10.96.0.7").replace("kind: Service\n", "");
    fixture
        .load(
            "cluster.yaml",
            kindless + &service("new", "clusterIP: 10.96.0.9"),
        )
        .unwrap();
    assert_eq!(
        [fixture.short(WEB), fixture.short("new.shop.svc~ A")],
        ["10.96.0.7", "10.96.0.9"]
    );
}

#[test]
fn the_last_file_that_defines_an_object_counts() {
    let mut fixture = Fixture::new(&[]);
    fixture
        .load("b.yaml", service("web", "clusterIP: 10.96.0.2"))
        .unwrap();
    fixture
        .load("a.yaml", service("web", "clusterIP: 10.96.0.1"))
        .unwrap();
    assert_eq!(fixture.short(WEB), "10.96.0.2");
    fixture.load("b.yaml", service("web", "")).unwrap();
    assert_eq!(fixture.short(WEB), "NXDOMAIN");
    fixture.load("b.yaml", "# nothing").unwrap();
    assert_eq!(fixture.short(WEB), "10.96.0.1");
}

fn config(flag: &str) -> Arc<Config> {
    Arc::new(
        Config::from_flags(&[
            "--in-cluster",
            "--pods=verified",
            "--zone=corp",
            "--cluster-name=corp",
            flag,
        ])
        .unwrap(),
    )
}

fn reduce(config: &Config, table: Table, object: &Value) -> (Key, Option<Object>) {
    let object = Encoded::Json(object);
    let metadata = object.decode::<shapes::Bare>().unwrap().metadata;
    let reduced = index::reduce(config, table, &metadata, object).unwrap();
    (table.0.key(&metadata), reduced)
}

const SERVICES: Table = (Kind::Service, Purpose::ClusterDomain);

#[test]
fn a_relist_changes_nothing_until_it_is_complete() {
    let config = config("--ttl=5");
    let service = |name: &str, ip: &str| {
        let object = json!({"metadata": {"name": name}, "spec": {"clusterIP": ip}});
        let (key, object) = reduce(&config, SERVICES, &object);
        (key, object.unwrap())
    };
    let mut index = Index::new(Arc::clone(&config), &[]);
    for (key, object) in ["same", "moved", "gone"].map(|name| service(name, "10.0.0.1")) {
        index.set(SERVICES, key, Some(object));
    }
    index.take_changes();
    let mut listing = Listing::new(SERVICES);
    for (key, object) in [service("same", "10.0.0.1"), service("moved", "10.0.0.2")] {
        index.stage(&mut listing, key, object);
    }
    assert_eq!(index.take_changes(), []);
    assert_eq!(index.commit(listing), 2);
    let changes = index.take_changes().into_iter();
    let counts: BTreeMap<_, _> = changes
        .map(|change| (change.origin.to_string(), change.records.len()))
        .collect();
    let want = [("Service default/gone", 0), ("Service default/moved", 1)];
    assert_eq!(
        counts,
        want.map(|(origin, n)| (origin.to_owned(), n)).into()
    );

    // It holds a key for each unchanged object, and no second copy.
    let all = || (0..1000).map(|n| service(&format!("s{n}"), "10.0.0.1"));
    all().for_each(|(key, object)| index.set(SERVICES, key, Some(object)));
    let mut listing = Listing::new(SERVICES);
    let held = allocation_counter::measure(|| {
        all().for_each(|(key, object)| index.stage(&mut listing, key, object));
    });
    assert!(held.count_current < 10 && held.bytes_current < 64 << 10);
}

/// An object from a small world, in which most objects relate to others.
fn object() -> impl Strategy<Value = (Kind, Value)> {
    let kind = prop::sample::select(Kind::ALL[..9].to_vec());
    let ip = || prop::sample::select(vec!["10.0.0.1", "10.0.0.2", "10.0.0.3", "fd00::1"]);
    let endpoint = (ip(), "[ab]?", any::<bool>()).prop_map(|(ip, hostname, ready)| {
        json!({"ip": ip, "addresses": [ip], "hostname": hostname, "conditions": {"ready": ready}})
    });
    let endpoints = prop::collection::vec(endpoint, 0..4);
    let names = ("[ab]", "a|kube-system", "[ab]");
    (kind, names, ip(), any::<bool>(), endpoints, 1..3).prop_map(
        |(kind, (name, namespace, label), ip, is_headless, endpoints, port)| {
            let labels = json!({
                "kubernetes.io/service-name": label, "x": label,
                "discovery.kops.k8s.io/internal-name": label,
            });
            let annotations = json!({"dns.alpha.kubernetes.io/external": format!("{label}.corp")});
            let (ports, parent) = (json!([{"port": port}]), json!({"name": label}));
            let conditions = json!([{"type": "Accepted", "status": "True"}]);
            let object = json!({
                "metadata": {
                    "name": name, "namespace": namespace, "labels": labels,
                    "annotations": annotations,
                },
                "spec": {
                    "clusterIP": if is_headless { "None" } else { ip }, "ports": ports,
                    "type": "NodePort", "hostNetwork": true, "nodeName": label,
                    "listeners": [{"protocol": "HTTP", "hostname": format!("{name}.corp")}],
                    "parentRefs": [parent],
                },
                "status": {
                    "podIP": ip,
                    "addresses": [{"type": "ExternalIP", "address": ip}, {"value": ip}],
                    "parents": [{"parentRef": parent, "conditions": conditions}],
                },
                "subsets": [{"addresses": endpoints, "ports": ports}],
                "endpoints": endpoints,
                "ports": ports,
            });
            (kind, object)
        },
    )
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_run_of_events_equals_a_fresh_listing(
        events in prop::collection::vec((object(), prop::bool::weighted(0.7)), 1..40),
        flag in prop::sample::select(vec![
            "--namespace-selector=x=a", "--ignore-empty-services", "--flat-domain=cluster.local",
        ]),
    ) {
        let config = config(flag);
        let (mut index, mut store) = (Index::new(Arc::clone(&config), &[]), Store::default());
        let mut latest = BTreeMap::new();
        for ((kind, object), exists) in events {
            for table in kind.purposes(&config).into_iter().map(|purpose| (kind, purpose)) {
                let (key, object) = reduce(&config, table, &object);
                let object = object.filter(|_| exists);
                latest.insert((table, key.clone()), object.clone());
                index.set(table, key, object);
            }
            store.apply(index.take_changes());

            let (mut fresh, mut rebuilt) = (Index::new(Arc::clone(&config), &[]), Store::default());
            for ((table, key), object) in latest.clone().into_iter().rev() {
                fresh.set(table, key, object);
            }
            rebuilt.snapshot = store.snapshot.empty_twin();
            rebuilt.apply(fresh.take_changes());
            prop_assert_eq!(store.snapshot.contents(), rebuilt.snapshot.contents());
        }
    }
}
