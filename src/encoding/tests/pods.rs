//! Pods and the table of clients, through version 1 and back.

use std::collections::BTreeMap;
use std::net::IpAddr;

use proptest::prelude::*;

use crate::encoding::v1::{self, ByNamespace};
use crate::record::{Change, ChangeSet, Origin};
use crate::registry::Store;
use crate::testing::{Fixture, pod, seeded, service};

const FLAGS: [&str; 5] = [
    "--pods=verified",
    "--cluster-domain=cluster.local,second.test",
    "--forward=::1",
    "--autopath",
    "--autopath-search=.",
];
const ADDRESSES: [&str; 3] = ["10.1.0.1", "10.1.0.2", "fd00::1"];

/// A server, and a follower that hears from it in version 1.
struct Pair {
    feeder: Fixture,
    follower: Fixture,
    by_namespace: ByNamespace,
    sent: BTreeMap<Origin, Change>,
}

impl Pair {
    fn new() -> Self {
        let server = || {
            let mut fixture = Fixture::new(&FLAGS);
            fixture.upstream = vec![("www.web. A", "NOERROR\nwww.web. 9 A 192.0.2.1")];
            fixture
        };
        Self {
            feeder: server(),
            follower: server(),
            by_namespace: ByNamespace::default(),
            sent: BTreeMap::new(),
        }
    }

    /// Loads a file at the feeder, and passes on the origins that changed. Returns them
    /// as the follower read them.
    fn load(&mut self, file: &str, manifest: &str) -> ChangeSet {
        self.feeder.load(file, manifest).unwrap();
        let now = origins(&self.feeder.store);
        let mut changes = ChangeSet::new();
        for (origin, change) in &now {
            if self.sent.remove(origin).as_ref() != Some(change) {
                changes.push(change.clone());
            }
        }
        let gone = std::mem::replace(&mut self.sent, now);
        changes.extend(gone.into_keys().map(Change::withdrawal));

        let received = through_version_1(&mut self.by_namespace, &changes);
        self.follower.store.apply(received.clone());
        received
    }
}

fn origins(store: &Store) -> BTreeMap<Origin, Change> {
    let changes = store.all().map(|stored| stored.borrowed().to_change());
    changes
        .map(|change| (change.origin.clone(), change))
        .collect()
}

fn through_version_1(by_namespace: &mut ByNamespace, changes: &[Change]) -> ChangeSet {
    let gathered = by_namespace.gather(changes.iter().map(Change::borrowed));
    v1::changes::decode(&v1::changes::encode(gathered.iter().map(Change::borrowed))).unwrap()
}

/// Everything that depends on the pods: their names, autopath, and who is known.
fn answers(server: &mut Fixture) -> Vec<String> {
    let mut answers = Vec::new();
    for text in ADDRESSES {
        let address: IpAddr = text.parse().unwrap();
        server.client = address;
        answers.push(server.store.snapshot.clients().has(address).to_string());
        let dashed = text.replace(['.', ':'], "-");
        for namespace in ["shop", "bank"] {
            for domain in ["cluster.local", "second.test"] {
                answers.push(server.short(&format!("{dashed}.{namespace}.pod.{domain}. ANY")));
                answers.push(server.short(&format!("www.web.{namespace}.svc.{domain}. A")));
            }
        }
    }
    answers
}

#[test]
fn a_namespace_lists_every_address_the_certain_ones_and_every_service() {
    let mut pair = Pair::new();
    let manifest = [
        pod("shop", "alone", "", "podIP: 10.1.0.1"),
        pod("shop", "old", "", "podIP: 10.1.0.2"),
        pod("shop", "new", "", "podIP: 10.1.0.2"),
        pod("shop", "odd", "dnsPolicy: Default", "podIP: 10.1.0.3"),
        service("idle", "clusterIP: None"),
    ];
    pair.load("a.yaml", &manifest.concat());

    let received = pair.load("b.yaml", &service("web", "clusterIP: 10.96.0.7"));
    let [_, namespace] = &received[..] else {
        panic!("not a Service and its namespace: {received:?}");
    };
    let clients: Vec<String> = namespace
        .clients
        .iter()
        .map(|client| format!("{:?} {}", client.addresses(), client.has_usual_search()))
        .collect();
    let want = ["[10.1.0.1] true", "[10.1.0.2] false", "[10.1.0.3] false"];
    assert_eq!(clients, want);

    let rule = namespace.records.iter().find_map(|records| records.pods());
    let search = rule.unwrap().search.as_ref().unwrap();
    assert_eq!(*search.nameless_services, ["idle".into(), "web".into()]);
}

/// The name of a file, and what it now holds.
fn edit() -> impl Strategy<Value = (String, String)> {
    let pod_edit = (
        "shop|bank",
        "[ab]",
        "|hostNetwork: true|dnsPolicy: Default",
        prop::sample::subsequence(&ADDRESSES[..], 0..3),
    );
    let pod_edit = pod_edit.prop_map(|(namespace, name, spec, addresses)| {
        let ips: Vec<String> = addresses
            .iter()
            .map(|ip| format!("{{ip: '{ip}'}}"))
            .collect();
        let status = format!("podIPs: [{}]", ips.join(", "));
        let file = format!("{namespace}-{name}.yaml");
        (file, pod(&namespace, &name, &spec, &status))
    });
    let service_edit = "clusterIP: None|clusterIP: 10\\.96\\.0\\.7|"
        .prop_map(|spec| ("web.yaml".to_owned(), service("web", &spec)));
    prop_oneof![3 => pod_edit, 1 => service_edit]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_follower_of_version_1_answers_as_its_feeder(edits in prop::collection::vec(edit(), 1..16)) {
        let mut pair = Pair::new();
        for (file, manifest) in edits {
            pair.load(&file, &manifest);
            prop_assert_eq!(answers(&mut pair.follower), answers(&mut pair.feeder));
        }

        // A follower that starts now gets the same, also from the follower.
        for store in [&pair.feeder.store, &pair.follower.store] {
            let all: ChangeSet = origins(store).into_values().collect();
            let mut late = Store::default();
            late.apply(through_version_1(&mut ByNamespace::default(), &all));
            prop_assert_eq!(origins(&late), origins(&pair.follower.store));
        }
    }
}
