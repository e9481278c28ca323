//! A small cluster with every kind of name, in two stages, and the files beside it.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::builds::Build;
use crate::support::control_plane::Api;
use crate::support::namespace::ip;
use crate::support::objects::{namespace, pod, running, service, slice, spec};
use crate::support::server::Rollcall;

/// The flags of a server that reads the cluster, but for where from.
pub const NAMING_FLAGS: [&str; 6] = [
    "--pods=verified",
    "--zone=corp.test",
    "--cluster-name=k8s.test",
    "--zone-file=static.zone",
    "--hosts-source=static.hosts",
    "--ttl=7",
];

/// The flags of every server that is asked, since a follower does not inherit them.
pub const ANSWERING_FLAGS: [&str; 9] = [
    "--flat-domain=flat.test",
    "--forward=./resolv.conf",
    "--autopath",
    "--autopath-search=.",
    // A cached record's TTL would depend on when it was asked for.
    "--cache-size=0",
    "--rewrite=old.example=web.shop.svc.cluster.local",
    "--rewrite-suffix=shop.test=shop.svc.cluster.local",
    "--block=blocked.example",
    "--block-type=TXT=www.example",
];

/// The addresses of the pods, which are public, so that only a known pod may forward from one.
pub const POD_ADDRESSES: [&str; 5] = [
    "198.51.100.1",
    "198.51.100.2",
    "198.51.100.3",
    "198.51.100.4",
    "198.51.100.5",
];

/// A name that a Service asks for in the first stage and cannot have, which leaves a note.
pub const REFUSED_NAME: &str = "web.elsewhere.test";

/// A question about the last object of each stage, whose answer tells the stages apart.
pub const MARK: &str = "web.corp.test. A";

/// Which objects the cluster has.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    First,
    /// Objects of each kind have come, changed and gone.
    Second,
}

impl Stage {
    /// Writes the objects to `cluster.json`.
    pub fn write_manifest(self, folder: &Path) {
        let list = json!({"kind": "List", "items": self.objects()});
        fs::write(folder.join("draft"), list.to_string()).unwrap();
        fs::rename(folder.join("draft"), folder.join("cluster.json")).unwrap();
    }

    /// Puts the objects into an API server that has those of the stage before.
    pub fn apply(self, api: &Api) {
        let before = match self {
            Self::First => Vec::new(),
            Self::Second => Self::First.objects(),
        };
        let after = self.objects();

        for object in before.iter().filter(|object| !after.contains(object)) {
            api.delete(object);
        }
        for object in after.iter().filter(|object| !before.contains(object)) {
            api.create(object);
            if let Some(status) = object.get("status") {
                api.patch(object, "/status", &json!({"status": status}));
            }
        }
    }

    /// The answer to [`MARK`].
    pub fn marked_address(self) -> &'static str {
        match self {
            Self::First => "10.96.0.7",
            Self::Second => "10.96.0.8",
        }
    }

    fn objects(self) -> Vec<Value> {
        let mut objects = lasting_objects();
        let database = service("shop", "db", spec("None"));
        match self {
            Self::First => objects.extend([
                namespace("leaving"),
                running_pod("leaving", "guest", POD_ADDRESSES[2]),
                running_pod("shop", "moving", POD_ADDRESSES[3]),
                service("shop", "gone", spec("10.96.0.20")),
                endpoints(&database, &["10.244.1.10", "10.244.2.10"]),
                web("10.96.0.7", &format!("web.corp.test,{REFUSED_NAME}")),
            ]),
            Self::Second => objects.extend([
                namespace("coming"),
                running_pod("coming", "guest", POD_ADDRESSES[3]),
                running_pod("shop", "moving", POD_ADDRESSES[4]),
                service("coming", "new", spec("10.96.0.21")),
                endpoints(&database, &["10.244.3.10"]),
                web("10.96.0.8", "web.corp.test,*.apps.corp.test"),
            ]),
        }
        objects
    }
}

/// Writes the files that the flags name, gives the pods' addresses to this
/// machine, and returns the upstream. Call it from an isolated thread.
pub fn set_up(folder: &Path, upstream_build: &Build) -> Rollcall {
    for (name, content) in [
        ("static.zone", STATIC_ZONE),
        ("static.hosts", "192.0.2.20 printer.static.test printer\n"),
        ("upstream.zone", UPSTREAM_ZONE),
        ("resolv.conf", "nameserver 127.0.0.53\n"),
        ("secret", "hunter2\n"),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
    for address in POD_ADDRESSES {
        ip(&format!("address add {address}/32 dev lo"));
    }

    let flags = ["--listen=127.0.0.53:53", "--zone-file=upstream.zone"];
    upstream_build.serve(folder, &flags)
}

fn lasting_objects() -> Vec<Value> {
    let mut labelled = service("kube-system", "api", spec("None"));
    labelled["metadata"]["labels"] = json!({"discovery.kops.k8s.io/internal-name": "api"});

    let mut unusual_pod = running_pod("shop", "unusual", POD_ADDRESSES[1]);
    unusual_pod["spec"]["dnsConfig"] = json!({"searches": ["more.test"]});

    let alias = json!({"type": "ExternalName", "externalName": "www.example"});
    let dual_stack = json!({
        "clusterIP": "10.96.0.9",
        "clusterIPs": ["10.96.0.9", "fd00:10:96::9"],
        "ipFamilyPolicy": "RequireDualStack",
        "ports": [{"name": "dns", "port": 53, "protocol": "UDP"}],
    });
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": "front", "namespace": "shop"},
        "spec": {"rules": [{"host": "front.corp.test"}]},
        "status": {"loadBalancer": {"ingress": [{"hostname": "www.example"}]}},
    });

    vec![
        namespace("shop"),
        running_pod("shop", "usual", POD_ADDRESSES[0]),
        unusual_pod,
        service("shop", "db", spec("None")),
        service("shop", "empty", spec("None")),
        service("shop", "alias", alias),
        service("shop", "dual", dual_stack),
        endpoints(&labelled, &["10.0.0.1"]),
        labelled,
        ingress,
    ]
}

fn web(address: &str, annotated_names: &str) -> Value {
    let mut web = service("shop", "web", spec(address));
    web["metadata"]["annotations"] =
        json!({"external-dns.alpha.kubernetes.io/internal-hostname": annotated_names});
    web
}

fn running_pod(namespace: &str, name: &str, address: &str) -> Value {
    let mut pod = pod(namespace, name, "app");
    pod["status"] = running(&[address], true)["status"].take();
    pod
}

/// A slice in which only the first endpoint has a hostname.
fn endpoints(service: &Value, addresses: &[&str]) -> Value {
    let endpoint = |address: &&str| json!({"addresses": [address]});
    let mut endpoints: Value = addresses.iter().map(endpoint).collect();
    endpoints[0]["hostname"] = json!("first");

    let ports = json!([{"name": "http", "port": 80}]);
    let mut slice = slice(service, "a", ports, endpoints);
    slice["metadata"]["annotations"] =
        json!({"endpoints.kubernetes.io/last-change-trigger-time": "2020-01-01T00:00:00Z"});
    slice
}

const STATIC_ZONE: &str = r#"$ORIGIN static.test.
$TTL 300
@        SOA   ns hostmaster 1 2h 30m 1d 60
@        NS    ns
@        MX    10 ns
ns       A     192.0.2.53
www      CNAME web.shop.svc.cluster.local.
text     TXT   "two" "strings"
*.wild   AAAA  2001:db8::1
child    NS    ns.child
ns.child A     192.0.2.54
"#;

const UPSTREAM_ZONE: &str = "$ORIGIN example.
$TTL 20
@       SOA ns hostmaster 1 2h 30m 1d 20
@       NS  ns
www     A   192.0.2.1
www     TXT hidden
blocked A   192.0.2.2
";
