//! Restarts from the state file, and an API server that is away or unwell.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::WEB;
use crate::support::control_plane::ControlPlane;
use crate::support::namespace::{drop_packets, isolate};
use crate::support::objects::{namespace, service, slice, spec};
use crate::support::process::{run, tool, wait_for, wait_until_eq};
use crate::support::server::Rollcall;

const DOOMED: &str = "doomed.shop.svc.cluster.local. A";
const WRITES: &str = r#"mirror_writes_total{mirror="state"}"#;

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_restart_with_no_api_server_serves_and_then_catches_up() {
    let mut plane = ControlPlane::start();
    let api = plane.api();
    api.create(&namespace("shop"));
    let web = api.create(&service("shop", "web", spec("None")));
    api.create(&slice(
        &web,
        "a",
        json!([]),
        json!([{"addresses": ["10.1.0.1"]}]),
    ));
    let state = plane.folder().join("state");
    let access = plane.kubeconfig_flag("admin");
    let flags = [
        &access,
        &format!("--state-dir={}", state.display())[..],
        "--state-interval=1h",
    ];
    let mut first = Rollcall::start(&flags);
    wait_until_eq(|| first.metric(WRITES), 1.0);
    let doomed = api.create(&service("shop", "doomed", spec("10.96.0.9")));
    first.wait_for_answer(DOOMED, "10.96.0.9");
    assert_eq!(first.metric(WRITES), 1.0);
    first.process.signal(Signal::SIGTERM);
    assert!(first.process.exit_status().success());
    api.delete(&doomed);
    plane.kill_api_server();

    let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    for name in ["state-2", "state"] {
        let file = fs::File::open(state.join(name)).unwrap();
        file.set_modified(an_hour_ago).unwrap();
    }
    let server = Rollcall::spawn(&mut Rollcall::command(&flags));
    assert_eq!(
        [WEB, DOOMED].map(|question| server.short(question)),
        ["10.1.0.1", "10.96.0.9"]
    );
    assert_eq!(server.short("gone.shop.svc.cluster.local. A"), "NXDOMAIN");
    server.wait_until_ready();
    assert!(server.metric("data_age_seconds") >= 3600.0);
    plane.start_api_server();
    wait_for("the deletion", || {
        assert_eq!(server.short(WEB), "10.1.0.1");
        (server.short(DOOMED) == "NXDOMAIN").then_some(())
    });
    wait_until_eq(|| server.metric("data_age_seconds"), 0.0);
}

/// A follower whose feeder has the names of a hosts file.
struct Pair {
    folder: tempfile::TempDir,
    feeder: Rollcall,
}

impl Pair {
    fn new(names: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let hosts = String::from_iter((0..names).map(|n| format!("10.0.0.1 n{n}.corp\n")));
        for (file, text) in [("secret", "one"), ("other", "two"), ("hosts", &hosts)] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        let flags = [
            "--hosts-source=hosts",
            "--feed-listen=127.0.0.1:0",
            "--feed-secret-file=secret",
        ];
        let feeder = Rollcall::spawn(Rollcall::command(&flags).current_dir(&folder));
        Self { folder, feeder }
    }

    fn follower(&self, state: &Path, secret: &str, has_feeder: bool) -> Rollcall {
        let address = self.feeder.process.logged("feeding followers on ");
        let mut command = Rollcall::command(&[
            "--zone=corp",
            "--state-interval=1ms",
            "--feed-secret-file",
            secret,
        ]);
        command.args([
            "--follow",
            if has_feeder { &address } else { "127.0.0.1:1" },
        ]);
        Rollcall::spawn(
            command
                .arg("--state-dir")
                .arg(state)
                .current_dir(&self.folder),
        )
    }
}

#[test]
fn a_kill_during_a_write_leaves_a_whole_file_and_a_bad_one_is_set_aside() {
    let pair = Pair::new(5000);
    let state = pair.folder.path().join("state");
    let file = state.join("state-2");
    let rollback_copy = state.join("state");
    let draft = state.join("state.new");
    let first = pair.follower(&state, "secret", true);
    wait_until_eq(|| file.exists() && rollback_copy.exists(), true);
    drop(first);
    for _ in 0..3 {
        // As a pipe that nobody empties, the draft holds the writer in the middle of its write.
        let _ = fs::remove_file(&draft);
        run(tool("mkfifo").arg(&draft));
        let writer = pair.follower(&state, "secret", true);
        let mut half_written = fs::File::open(&draft).unwrap();
        std::io::Read::read_exact(&mut half_written, &mut [0; 100]).unwrap();
        drop(writer);
        fs::remove_file(&draft).unwrap();
        fs::write(&draft, "rollcall state\n\x01half").unwrap();
        assert_eq!(
            pair.follower(&state, "secret", false)
                .short("n4999.corp. A"),
            "10.0.0.1"
        );
    }

    // The copy would stand in for a bad file.
    fs::remove_file(rollback_copy).unwrap();
    let good = fs::read(&file).unwrap();
    let later = [&good[..15], &[9], &good[16..]].concat();
    for (content, secret, why) in [
        (&good[..good.len() - 1], "secret", "it is damaged"),
        (&later, "secret", "a later release's"),
        (&good, "other", "from another cluster"),
    ] {
        fs::write(&file, content).unwrap();
        let server = pair.follower(&state, secret, false);
        server.process.logged(why);
        assert_eq!(server.short("n1.corp. A"), "SERVFAIL");
        assert_eq!(fs::read(state.join("state-2.set-aside")).unwrap(), content);
    }
}

#[test]
#[ignore = "needs a mount namespace: use tests/run"]
fn a_full_disk_stops_nothing() {
    isolate();
    let pair = Pair::new(2000);
    let disk = tempfile::tempdir().unwrap();
    let mount = |options: &str| {
        run(tool("mount")
            .args(["-t", "tmpfs", "-o", options, "disk"])
            .arg(disk.path()))
    };
    mount("size=4k");
    let server = pair.follower(disk.path(), "secret", true);
    server.process.logged("free some space");
    server.wait_until_ready();
    assert_eq!(server.short("n1.corp. A"), "10.0.0.1");
    mount("remount,size=1m");
    wait_until_eq(|| disk.path().join("state-2").exists(), true);
    run(tool("umount").arg("--lazy").arg(disk.path()));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and nftables: use tests/run"]
fn a_watch_that_is_silently_dropped_is_replaced() {
    let plane = ControlPlane::start();
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin")]);
    let own = format!("pid={},", server.process.id());
    plane.api().create(&namespace("shop"));
    server.wait_for_answer("shop.svc.cluster.local. A", "NODATA");
    // The open connections go dead, as when a load balancer forgets them. New ones work.
    let ports = wait_for("three watches", || {
        let listed = run(tool("ss").args(["-Htnp", "dport", "= :6443"]));
        let lines = listed.lines().filter(|line| line.contains(&own));
        let ports = Vec::from_iter(
            lines.filter_map(|line| line.split_whitespace().nth(3)?.rsplit(':').next()),
        );
        (ports.len() >= 3).then(|| ports.join(", "))
    });
    drop_packets(Some(&format!("tcp sport 6443 tcp dport {{ {ports} }}")));
    plane
        .api()
        .create(&service("shop", "web", spec("10.96.0.7")));
    wait_for("the Service", || {
        assert_eq!(server.get("/health").0, 200);
        (server.short(WEB) == "10.96.0.7").then_some(())
    });
    server.process.logged("cannot watch services");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn an_etcd_that_is_restored_to_the_past_is_noticed_at_once() {
    let mut plane = ControlPlane::start();
    plane.api().create(&namespace("shop"));
    let backup = plane.back_up();
    let api = plane.api();
    (0..100).for_each(|n| drop(api.create(&namespace(&format!("filler-{n}")))));
    api.create(&service("shop", "doomed", spec("10.96.0.9")));
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin")]);
    assert_eq!(server.short(DOOMED), "10.96.0.9");
    plane.restore(Some(&backup));
    server.wait_for_answer(DOOMED, "NXDOMAIN");
    server.process.logged("gone back in time");
    plane
        .api()
        .create(&service("shop", "web", spec("10.96.0.7")));
    server.wait_for_answer(WEB, "10.96.0.7");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn an_api_server_that_answers_429_is_asked_again() {
    let plane = ControlPlane::start();
    let api = plane.api();
    let version = "flowcontrol.apiserver.k8s.io/v1";
    api.grant(
        None,
        &["*"],
        &["namespaces", "services", "endpointslices"],
        &["list", "watch"],
    );
    let limits = json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    api.create(&json!({
        "apiVersion": version, "kind": "PriorityLevelConfiguration", "metadata": {"name": "none"},
        "spec": {"type": "Limited", "limited": limits},
    }));
    let everything =
        json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"], "clusterScope": true});
    let schema = api.create(&json!({
        "apiVersion": version, "kind": "FlowSchema", "metadata": {"name": "none"},
        "spec": {
            "priorityLevelConfiguration": {"name": "none"}, "matchingPrecedence": 2,
            "rules": [{"subjects": [{"kind": "User", "user": {"name": "rollcall"}}], "resourceRules": [everything]}],
        },
    }));
    let server = wait_for("a server that is throttled", || {
        let server = Rollcall::spawn(&mut Rollcall::command(
            &[&plane.kubeconfig_flag("rollcall")],
        ));
        let verdict = wait_for("a verdict", || {
            let text = server.get("/ready").1;
            (text == "OK\n" || text.contains(": ")).then_some(text)
        });
        verdict.contains("answered 429").then_some(server)
    });
    assert_eq!(
        (server.get("/health").0, server.short(WEB)),
        (200, "SERVFAIL".to_owned())
    );
    api.delete(&schema);
    server.wait_until_ready();
}
