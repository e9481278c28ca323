//! Watching a real API server, through its faults.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::WEB;
use crate::support::control_plane::ControlPlane;
use crate::support::namespace::{cover, ip};
use crate::support::objects::{namespace, pod, running, service, slice, spec};
use crate::support::process::{Process, run, tool, wait_for, wait_until_eq};
use crate::support::server::Rollcall;

const API_NAME: &str = "kubernetes.default.svc.cluster.local. A";

#[test]
#[ignore = "needs etcd, kube-apiserver and dig: use tests/run"]
fn changes_are_served_as_they_happen() {
    let plane = ControlPlane::start();
    let api = plane.api();
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin"), "--listen=127.0.0.1:53"]);
    assert_eq!(server.short(API_NAME), "10.96.0.1");
    assert_eq!(server.short(WEB), "NXDOMAIN");
    api.create(&namespace("shop"));
    server.wait_for_answer("shop.svc.cluster.local. A", "NODATA");

    let web = api.create(&service("shop", "web", spec("10.96.0.7")));
    server.wait_for_answer(WEB, "10.96.0.7");
    let dig = run(tool("dig").args(["@127.0.0.1", "+short", "-x", "10.96.0.7"]));
    assert_eq!(dig, "web.shop.svc.cluster.local.\n");
    api.delete(&web);
    server.wait_for_answer(WEB, "NXDOMAIN");

    // The slice comes before its Service, and outlives it.
    let endpoints = json!([{"addresses": ["10.1.0.1"]}]);
    let early = api.create(&slice(&web, "a", json!([]), endpoints));
    api.create(&service("shop", "web", spec("None")));
    server.wait_for_answer(WEB, "10.1.0.1");
    api.patch(
        &early,
        "",
        &json!({"endpoints": [{"addresses": ["10.1.0.2"]}]}),
    );
    server.wait_for_answer(WEB, "10.1.0.2");
    api.delete(&web);
    server.wait_for_answer("2.0.1.10.in-addr.arpa. PTR", "REFUSED");
    assert!(!server.process.log().contains("WARN"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn until_all_is_listed_it_fails_and_names_the_rule_that_it_lacks() {
    let mut plane = ControlPlane::start();
    plane.kill_api_server();
    let server = Rollcall::spawn(&mut Rollcall::command(
        &[&plane.kubeconfig_flag("rollcall")],
    ));
    let waits_with = |text: &str| {
        let body = wait_for(text, || {
            Some(server.get("/ready").1).filter(|b| b.contains(text))
        });
        assert_eq!(
            (server.get("/ready").0, server.get("/health").0),
            (503, 200)
        );
        for question in [
            API_NAME,
            WEB,
            "cluster.local. SOA",
            "1.0.96.10.in-addr.arpa. PTR",
        ] {
            assert_eq!(server.short(question), "SERVFAIL", "{question}");
        }
        body
    };
    waits_with("waiting for the first list of services: cannot read from https://127.0.0.1:6443");
    plane.start_api_server();
    // Each rule that it asks for is granted, word for word.
    for resource in ["namespaces", "services", "endpointslices"] {
        let resources = format!("resources: [\"{resource}\"]");
        let body = waits_with(&resources);
        let line = body.lines().find(|line| line.contains(&resources)).unwrap();
        let rule: Value = serde_saphyr::from_str(&line[line.find('{').unwrap()..]).unwrap();
        plane.api().grant_rule(None, resource, rule);
    }
    server.wait_until_ready();
    assert_eq!(server.short(API_NAME), "10.96.0.1");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn no_name_vanishes_through_an_outage_and_a_relist() {
    let mut plane = ControlPlane::start();
    let api = plane.api();
    api.create(&namespace("shop"));
    // More than one page of each, with the watched name on the last.
    for n in (0..520).map(|n| format!("s{n}")).chain(["web".to_owned()]) {
        let created = api.create(&service("shop", &n, spec("None")));
        api.create(&slice(
            &created,
            "a",
            json!([]),
            json!([{"addresses": ["10.1.0.1"]}]),
        ));
    }
    let doomed = api.create(&service("shop", "doomed", spec("10.96.0.9")));
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin")]);
    let metric =
        |name: &str, source: &str| server.metric(&format!("{name}{{source=\"{source}\"}}"));

    plane.kill_api_server();
    wait_until_eq(|| metric("source_failing", "services"), 1.0);
    assert_eq!(
        (server.get("/ready").0, server.get("/health").0),
        (200, 200)
    );
    assert_eq!(
        server.short("doomed.shop.svc.cluster.local. A"),
        "10.96.0.9"
    );

    // It misses a deletion, and a second restart loses the history of that.
    server.process.signal(Signal::SIGSTOP);
    plane.start_api_server();
    plane.api().delete(&doomed);
    plane.kill_api_server();
    plane.start_api_server();
    server.process.signal(Signal::SIGCONT);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            server.wait_for_answer("doomed.shop.svc.cluster.local. A", "NXDOMAIN");
            for source in ["services", "endpointslices"] {
                wait_until_eq(|| metric("source_listings_total", source), 2.0);
                wait_until_eq(|| metric("source_failing", source), 0.0);
            }
        });
        while !waiter.is_finished() {
            assert_eq!(server.short(WEB), "10.1.0.1");
        }
    });
    assert_eq!(server.short(WEB), "10.1.0.1");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_slow_relist_puts_right_a_control_plane_that_was_rebuilt() {
    let mut plane = ControlPlane::start();
    let api = plane.api();
    api.create(&namespace("shop"));
    api.create(&service("shop", "web", spec("10.96.0.7")));
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin"), "--relist-interval=30s"]);
    assert_eq!(server.short(WEB), "10.96.0.7");
    server.process.signal(Signal::SIGSTOP);
    plane.restore(None);
    // The new etcd passes the version that the watch resumes from, so nothing looks amiss.
    let api = plane.api();
    (0..100).for_each(|n| drop(api.create(&namespace(&format!("filler-{n}")))));
    server.process.signal(Signal::SIGCONT);
    server.wait_for_answer(WEB, "NXDOMAIN");
    let log = server.process.log();
    assert!(
        !log.contains("services have gone back") && !log.contains("listing services again"),
        "{log}"
    );
    assert_eq!(
        server.metric(r#"source_corrections_total{source="services"}"#),
        1.0
    );
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn in_a_pod_it_uses_the_mounted_token_and_a_rotated_certificate() {
    let mut plane = ControlPlane::start();
    let root = plane.folder().join("run");
    let account = root.join("secrets/kubernetes.io/serviceaccount");
    fs::create_dir_all(&account).unwrap();
    fs::copy(plane.folder().join("apiserver.crt"), account.join("ca.crt")).unwrap();
    fs::write(account.join("namespace"), "kube-system").unwrap();
    fs::write(account.join("token"), "stale").unwrap();
    cover("/var/run", &root);
    let mut command = Rollcall::command(&["--in-cluster"]);
    ip("address add 10.96.0.1/32 dev lo");
    command.env("KUBERNETES_SERVICE_HOST", "10.96.0.1");
    let server = Rollcall::spawn(command.env("KUBERNETES_SERVICE_PORT", "6443"));
    server.process.logged("rejected the credentials");
    fs::write(account.join("token"), "admin").unwrap();
    server.wait_until_ready();
    assert_eq!(server.short(API_NAME), "10.96.0.1");

    plane.kill_api_server();
    for file in ["apiserver.crt", "apiserver.key"] {
        fs::remove_file(plane.folder().join(file)).unwrap();
    }
    plane.start_api_server();
    plane.api().create(&namespace("shop"));
    server.process.logged("invalid peer certificate");
    fs::copy(plane.folder().join("apiserver.crt"), account.join("ca.crt")).unwrap();
    server.wait_for_answer("shop.svc.cluster.local. A", "NODATA");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn kubeconfigs_that_kubectl_takes_work_here_too() {
    let plane = ControlPlane::start();
    let clean: Value = fs::read_to_string(plane.kubeconfig("admin"))
        .unwrap()
        .parse()
        .unwrap();
    fs::write(plane.folder().join("token"), "admin\n").unwrap();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "admin"}});
    let plugin = json!({"apiVersion": version, "command": "/bin/echo", "args": [credential.to_string()], "interactiveMode": "Never"});
    for user in [
        json!({"token": "admin\n"}),
        json!({"tokenFile": "token"}),
        json!({"exec": plugin}),
    ] {
        let mut config = clean.clone();
        let path = plane.folder().join("other");
        config["users"][0]["user"] = user;
        fs::write(&path, config.to_string()).unwrap();
        let mut command = Rollcall::command(&["--kubeconfig", path.to_str().unwrap()]);
        let server = Rollcall::spawn(command.env("HTTPS_PROXY", "http://127.0.0.1:1"));
        server.wait_for_answer(API_NAME, "10.96.0.1");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kube-controller-manager: use tests/run"]
fn slices_from_the_real_controller_follow_readiness() {
    let plane = ControlPlane::start();
    let api = plane.api();
    let kubeconfig = plane.kubeconfig_flag("admin");
    let flags = "--controllers=endpointslice --leader-elect=false --secure-port=0";
    let _controller = Process::spawn(
        tool("kube-controller-manager")
            .arg(&kubeconfig)
            .args(flags.split(' ')),
    );
    let server = Rollcall::start(&[&kubeconfig, "--pods=verified"]);
    api.create(&namespace("shop"));
    api.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}));
    for (name, publishes_unready) in [("db", false), ("peers", true)] {
        let spec = json!({
            "clusterIP": "None", "selector": {"app": "db"}, "ipFamilyPolicy": "RequireDualStack",
            "ports": [{"name": "sql", "port": 1, "targetPort": 5432}],
            "publishNotReadyAddresses": publishes_unready,
        });
        api.create(&service("shop", name, spec));
    }
    let addresses = [["10.1.0.1", "fd01::1"], ["10.1.0.2", "fd01::2"]];
    let pods = [0, 1].map(|n| {
        let mut member = pod("shop", &format!("db-{n}"), "db");
        member["spec"]["hostname"] = format!("db-{n}").into();
        member["spec"]["subdomain"] = "db".into();
        member["spec"]["nodeName"] = "node".into();
        member["spec"]["terminationGracePeriodSeconds"] = 0.into();
        api.create(&member);
        api.patch(&member, "/status", &running(&addresses[n], n == 0));
        member
    });
    let expect = |question: &str, want: &str| {
        let domain = ".shop.svc.cluster.local.";
        server.wait_for_answer(&question.replace('~', domain), &want.replace('~', domain));
    };
    expect("peers~ A", "10.1.0.1 10.1.0.2");
    expect("db~ A", "10.1.0.1");
    expect("db-0.db~ AAAA", "fd01::1");
    expect("_sql._tcp.db~ SRV", "0 100 5432 db-0.db~");
    expect("1.0.1.10.in-addr.arpa. PTR", "db-0.db~");
    expect("2.0.1.10.in-addr.arpa. PTR", "10-1-0-2.peers~");
    expect("fd01--2.shop.pod.cluster.local. AAAA", "fd01::2");

    let programmed = r#"programming_duration_seconds_count{service_kind="headless_with_selector"}"#;
    assert!(server.metric(programmed) > 0.0);

    api.patch(&pods[1], "/status", &running(&addresses[1], true));
    expect("db~ SRV", "0 50 5432 db-0.db~ 0 50 5432 db-1.db~");
    api.delete(&pods[0]);
    expect("db~ A", "10.1.0.2");
    expect("10-1-0-1.shop.pod.cluster.local. A", "NXDOMAIN");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl: use tests/run"]
fn what_kubectl_writes_serves_as_the_cluster_does() {
    let plane = ControlPlane::start();
    let questions = crate::differential::world::create(&plane.api(), 2);
    let kubeconfig = plane.kubeconfig_flag("admin");
    let live = Rollcall::start(&[&kubeconfig, "--pods=verified"]);
    for format in ["yaml", "json"] {
        let kinds = "namespaces,services,endpointslices,pods,serviceaccounts";
        let mut kubectl = tool("kubectl");
        kubectl
            .arg(&kubeconfig)
            .arg("--cache-dir")
            .arg(plane.folder());
        let path = plane.folder().join(format!("dump.{format}"));
        fs::write(&path, run(kubectl.args(["get", kinds, "-A", "-o", format]))).unwrap();
        let saved = Rollcall::start(&["--pods=verified", "--manifests", path.to_str().unwrap()]);
        let [want, got] = [&live, &saved].map(|s| crate::differential::ask_all(s.dns, &questions));
        for ((question, want), got) in questions.iter().zip(want).zip(got) {
            assert_eq!(got, want, "{format}: {question}");
        }
    }
}
