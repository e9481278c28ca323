//! Imports whole Corefiles, with the directives that each distribution ships.

use std::fs;

use super::import;
use crate::config::Settings;

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The settings, as a command line.
    flags: String,
    /// The line and the words of each directive that did not carry over.
    gaps: Vec<String>,
}

/// Imports `corefile`, beside which lies a `corp.server`. Checks that a clean result can be loaded.
fn imported(corefile: &str) -> Result<Outcome, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    };
    write("corp.server", "corp.example {\n forward . 10.0.0.2\n}");
    let imported = import(&write("Corefile", corefile)).map_err(|error| error.to_string())?;

    if imported.not_carried.is_empty() {
        let config = write("rollcall.toml", &imported.as_toml().join("\n"));
        Settings::from_flags(&["--config", config.to_str().unwrap()]).unwrap();
    }

    let gaps = imported.not_carried.iter();
    Ok(Outcome {
        flags: imported.as_flags().join(" "),
        gaps: gaps
            .map(|gap| format!("{} {}", gap.line, gap.directive))
            .collect(),
    })
}

/// In `corefile`, a semicolon stands for a new line.
#[track_caller]
fn assert_clean(corefile: &str, flags: &str) {
    let flags: Vec<&str> = flags.split_whitespace().collect();
    let want = Outcome {
        flags: flags.join(" "),
        gaps: Vec::new(),
    };
    assert_eq!(imported(&corefile.replace(';', "\n")), Ok(want));
}

#[test]
fn kubeadm() {
    assert_clean(
        ".:53 {; errors; health {; lameduck 5s; }; ready
         kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure; fallthrough in-addr.arpa ip6.arpa; ttl 30; }
         prometheus :9153; forward . /etc/resolv.conf {; max_concurrent 1000; }
         cache 30 {; disable success cluster.local; disable denial cluster.local; }
         loop; reload; loadbalance; }",
        "--admin-listen=:8080 --admin-listen=:8181 --admin-listen=:9153 --cache-max-ttl=30s
         --cluster-domain=cluster.local --coredns-metrics=true --forward=/etc/resolv.conf
         --forward-max-in-flight=1000 --in-cluster=true --listen=:53 --pods=insecure
         --shutdown-delay=5s --ttl=30",
    );
}

#[test]
fn kops() {
    assert_clean(
        ".:53 {; errors; health {; lameduck 10s; }; ready
         kubernetes cluster.local. in-addr.arpa ip6.arpa {
            pods insecure; fallthrough in-addr.arpa ip6.arpa; ttl 30; }
         hosts /rootfs/etc/hosts prod.k8s.local {; ttl 30; fallthrough; }
         prometheus :9153; forward . /etc/resolv.conf {; max_concurrent 1000; }
         cache 30; loop; reload; loadbalance; }",
        "--admin-listen=:8080 --admin-listen=:8181 --admin-listen=:9153 --cache-max-ttl=30s
         --cluster-domain=cluster.local --coredns-metrics=true --forward=/etc/resolv.conf
         --forward-max-in-flight=1000 --hosts-source=/rootfs/etc/hosts --in-cluster=true
         --listen=:53 --pods=insecure --shutdown-delay=10s --ttl=30",
    );
}

#[test]
fn k3s() {
    assert_clean(
        ".:53 {; errors; health; ready
         kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure; fallthrough in-addr.arpa ip6.arpa; }
         hosts /etc/coredns/NodeHosts {; ttl 60; reload 15s; fallthrough; }
         prometheus :9153; cache 30; loop; reload; loadbalance
         import custom/*.override; forward . /etc/resolv.conf; }
         import *.server",
        "--admin-listen=:8080 --admin-listen=:8181 --admin-listen=:9153 --cache-max-ttl=30s
         --cluster-domain=cluster.local --coredns-metrics=true --forward=/etc/resolv.conf
         --hosts-source=/etc/coredns/NodeHosts --in-cluster=true --listen=:53 --pods=insecure
         --stub-domain=corp.example=10.0.0.2",
    );
}

#[test]
fn eks() {
    assert_clean(
        ".:53 {; errors; health {; lameduck 5s; }; ready
         kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure; fallthrough in-addr.arpa ip6.arpa; }
         prometheus :9153; forward . /etc/resolv.conf; cache 30; loop; reload; loadbalance; }",
        "--admin-listen=:8080 --admin-listen=:8181 --admin-listen=:9153 --cache-max-ttl=30s
         --cluster-domain=cluster.local --coredns-metrics=true --forward=/etc/resolv.conf
         --in-cluster=true --listen=:53 --pods=insecure --shutdown-delay=5s",
    );
}

#[test]
fn node_local_dns_cache() {
    let common = "errors; reload; loop; bind 169.254.20.10 10.96.0.10; prometheus :9253";
    let to_cluster = "forward . __PILLAR__CLUSTER__DNS__ {; force_tcp; }";
    let corefile = format!(
        "cluster.local:53 {{; {common}; {to_cluster}; health 169.254.20.10:8080
            cache {{; success 9984 30; denial 9984 5; }}; }}
         in-addr.arpa:53 {{; {common}; {to_cluster}; cache 30; }}
         ip6.arpa:53 {{; {common}; {to_cluster}; cache 30; }}
         .:53 {{; {common}; cache 30; forward . __PILLAR__UPSTREAM__SERVERS__; }}"
    );
    let admin = "--admin-listen=:9253 --admin-listen=169.254.20.10:8080 --cache-max-ttl=30s";
    let node = "--listen=169.254.20.10:53 --listen=10.96.0.10:53 \
                --node-address=169.254.20.10 --node-address=10.96.0.10";
    let forward = "--coredns-metrics=true --forward=/etc/resolv.conf";
    assert_clean(
        &corefile,
        &format!("{admin} --cluster-domain=cluster.local {forward} --in-cluster=true {node}"),
    );
    let stubs = ["cluster.local", "in-addr.arpa", "ip6.arpa"]
        .map(|zone| format!("--stub-domain={zone}=tcp://10.96.0.99"));
    assert_clean(
        &corefile.replace("__PILLAR__CLUSTER__DNS__", "10.96.0.99"),
        &format!("{admin} {forward} {node} {}", stubs.join(" ")),
    );
}

#[test]
fn common_edits() {
    assert_clean(
        "(mine) {; template ANY AAAA {; rcode NOERROR; }; rewrite stop name suffix .a.test .b.test answer auto; }
         a.example,
         b.example:54 { # two zones
            forward . tls://9.9.9.9 {; tls_servername \"dns.example\"; }; import mine
            rewrite name x.test y.test; template IN ANY ads.example {; rcode NXDOMAIN; }; }",
        "--block=ads.example --block-type=AAAA=a.example --block-type=AAAA=b.example
         --listen=:53 --listen=:54 --rewrite=x.test=y.test --rewrite-suffix=.a.test=.b.test
         --stub-domain=a.example=tls://9.9.9.9#dns.example
         --stub-domain=b.example=tls://9.9.9.9#dns.example",
    );
}

#[test]
fn what_does_not_carry_over_is_listed_by_line() {
    let corefile = ".\nforward . 10.0.0.1 {$OTHER} {\nexcept a.test\n}\netcd\nhosts {\n10.0.0.1 a\n}\n\
                    rewrite name regex a b\nbufsize 9000\nimport missing\n";
    let want = [
        "3 except a.test",
        "2 forward . 10.0.0.1 {$OTHER}",
        "5 etcd",
        "7 10.0.0.1 a",
        "9 rewrite name regex a b",
        "10 bufsize 9000",
        "11 import missing",
    ];
    assert_eq!(imported(corefile).unwrap().gaps, want);
    for (broken, fault) in [
        (". {\nerrors\n", ":1: this `{` is never closed"),
        (". {\n}\n}", ":3: this `}` closes nothing"),
        (". {\nlog \"a\n}", ":2: this quote"),
        ("import Corefile", "in a circle"),
        ("apiVersion: v1\n", "is a ConfigMap"),
        ("# nothing\n", "no server block"),
    ] {
        assert!(imported(broken).unwrap_err().contains(fault), "{broken}");
    }
}

#[test]
fn a_control_character_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Corefile");

    for control in ('\0'..='\u{9F}').filter(|c| c.is_control() && *c != '\r') {
        let upstream = format!("/a{control}b");
        let corefile = format!(". {{\n odd\x07 \"a\nttl = 1\"\n forward . \"{upstream}\"\n}}");
        fs::write(&path, corefile).unwrap();

        let lines = import(&path).unwrap().as_toml();
        assert!(!lines.concat().contains(char::is_control), "{lines:?}");

        let toml = lines.join("\n");
        assert!(toml.contains("`odd\\u{7} a\\nttl = 1`"), "{toml}");
        let table: toml::Table = toml.parse().unwrap();
        assert_eq!(table.get("ttl"), None);
        assert_eq!(table["forward"][0].as_str(), Some(upstream.as_str()));
    }
}
