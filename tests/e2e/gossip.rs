//! Real members on a bridge, through loss, partitions and restarts.

use std::fs;
use std::net::UdpSocket;

use serde_json::json;

use crate::support::control_plane::ControlPlane;
use crate::support::lan::{self, HUB, Machine};
use crate::support::namespace::{drop_packets, isolate};
use crate::support::objects::{service, slice, spec};
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;

const API: &str = "api.internal.k8s.local. A";
const REFUSED: &str = r#"peers_refused_total{protocol="gossip"}"#;

struct Member {
    machine: Machine,
    server: Rollcall,
}

impl Member {
    /// It says that it is an API server, and knows member 11 as `seed`.
    fn new(number: u8, secrets: &str, flags: &[&str]) -> Self {
        let machine = Machine::new(&format!("member-{number}"), number);
        fs::write(
            machine.file("hosts"),
            "127.0.0.1 localhost\n10.9.0.11 seed\n",
        )
        .unwrap();
        fs::write(machine.file("secret"), secrets).unwrap();
        fs::write(
            machine.file("names"),
            format!("10.9.0.{number} api.internal.k8s.local\n"),
        )
        .unwrap();
        let server = Self::serve(&machine, flags);
        Self { machine, server }
    }

    fn serve(machine: &Machine, flags: &[&str]) -> Rollcall {
        let secret = format!("--gossip-secret-file={}", machine.file("secret").display());
        let names = format!("--hosts-source={}", machine.file("names").display());
        let common = [
            &secret,
            &names,
            "--gossip-seed=seed",
            "--cluster-name=k8s.local",
            "--hosts-file=/etc/hosts",
        ];
        machine.serve(&[&common, flags].concat())
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.machine.file(file), text).unwrap();
    }

    fn hosts(&self) -> String {
        fs::read_to_string(self.machine.file("hosts")).unwrap()
    }
}

#[track_caller]
fn all_answer<'m>(members: impl IntoIterator<Item = &'m Member>, question: &str, want: &str) {
    for member in members {
        member.server.wait_for_answer(question, want);
    }
}

#[test]
#[ignore = "needs nftables and namespaces: use tests/run"]
fn names_spread_through_loss_and_a_restart_and_stay_deleted() {
    isolate();
    lan::bridge();
    // The seed comes last, so the others have to keep trying.
    let [mut third, second, first] = [13, 12, 11].map(|number| Member::new(number, "hunter2", &[]));
    for member in [&first, &second, &third] {
        let loss = "meta l4proto { tcp, udp } th dport 3998 numgen random mod 100 < 15";
        member.machine.enter(|| drop_packets(Some(loss)));
    }
    all_answer(
        [&first, &second, &third],
        API,
        "10.9.0.11 10.9.0.12 10.9.0.13",
    );

    third.write("names", "10.0.0.1 old.internal.k8s.local far.example a.cluster.local\n127.0.1.1 me.internal.k8s.local\n");
    all_answer([&first, &second], "old.internal.k8s.local. A", "10.0.0.1");
    assert_eq!(first.server.short(API), "10.9.0.11 10.9.0.12");
    assert_eq!(first.server.short("me.internal.k8s.local. A"), "NXDOMAIN");
    assert_eq!(first.server.short("far.example. A"), "REFUSED");
    assert_eq!(first.server.short("a.cluster.local. A"), "REFUSED");
    wait_until_eq(
        || first.hosts().contains("10.0.0.1\told.internal.k8s.local\n"),
        true,
    );

    // It starts again with a lower version than the others hold, and other names.
    drop(third.server);
    fs::write(
        third.machine.file("names"),
        "10.0.0.2 new.internal.k8s.local\n",
    )
    .unwrap();
    third.server = Member::serve(&third.machine, &[]);
    let newcomer = Member::new(14, "hunter2", &[]);
    let all = [&first, &second, &third, &newcomer];
    all_answer(all, "new.internal.k8s.local. A", "10.0.0.2");
    for member in all {
        assert_eq!(member.server.short("old.internal.k8s.local. A"), "NXDOMAIN");
        wait_until_eq(|| member.server.metric("gossip_members"), 4.0);
    }

    let rejected = || {
        newcomer
            .server
            .metric(r#"source_rejected_total{source="gossip"}"#)
    };
    let before = rejected();
    for (count, address) in [(1000, "10.0.1.1"), (1001, "10.0.1.2")] {
        let lines = (0..count).map(|n| format!("{address} n{n:04}.internal.k8s.local\n"));
        newcomer.write("names", &String::from_iter(lines));
        all_answer([&first], "n0999.internal.k8s.local. A", address);
        assert_eq!(rejected() > before, count > 1000);
    }
    assert_eq!(
        first.server.short("n1000.internal.k8s.local. A"),
        "NXDOMAIN"
    );
}

#[test]
#[ignore = "needs nftables and namespaces: use tests/run"]
fn a_member_that_has_missed_the_news_of_a_join_finds_out_and_serves_the_names() {
    isolate();
    lan::bridge();
    let [_seed, second] = [11, 12].map(|n| Member::new(n, "s", &["--gossip-grace=1s"]));
    wait_until_eq(|| second.server.metric("gossip_members"), 2.0);

    // In a group of three, only the newcomer itself spreads that news.
    let news = "ip saddr { 10.9.0.13, 10.9.0.14 } udp dport 3998";
    second.machine.enter(|| drop_packets(Some(news)));
    let third = Member::new(13, "s", &["--gossip-name=third"]);
    wait_until_eq(|| second.server.metric("gossip_members"), 3.0);
    all_answer([&second], API, "10.9.0.11 10.9.0.12 10.9.0.13");

    // The same goes for a member that is known as dead, and comes back at another address.
    drop(third.server);
    wait_until_eq(|| second.server.metric("gossip_members"), 2.0);
    let _moved = Member::new(14, "s", &["--gossip-name=third"]);
    wait_until_eq(|| second.server.metric("gossip_members"), 3.0);
    all_answer([&second], API, "10.9.0.11 10.9.0.12 10.9.0.14");
}

#[test]
#[ignore = "needs nftables and namespaces: use tests/run"]
fn a_partition_keeps_names_for_the_grace_and_heals() {
    isolate();
    lan::bridge();
    let hasty = ["--gossip-grace=1s"];
    let members = [(11, &[][..]), (12, &hasty), (13, &hasty), (14, &hasty)]
        .map(|(n, flags)| Member::new(n, "s", flags));
    let [patient, second, third, fourth] = &members;
    let everyone = "10.9.0.11 10.9.0.12 10.9.0.13 10.9.0.14";
    all_answer(&members, API, everyone);
    for member in &members {
        wait_until_eq(|| member.server.metric("gossip_members"), 4.0);
    }
    for member in [third, fourth] {
        member
            .machine
            .enter(|| drop_packets(Some("ip saddr { 10.9.0.11, 10.9.0.12 }")));
    }
    all_answer([second], API, "10.9.0.11 10.9.0.12");
    all_answer([third, fourth], API, "10.9.0.13 10.9.0.14");
    wait_until_eq(|| second.hosts().contains("10.9.0.13"), false);
    wait_until_eq(|| patient.server.metric("gossip_members"), 2.0);
    assert_eq!(patient.server.short(API), everyone);

    fourth.write("names", "# none\n");
    all_answer([third], API, "10.9.0.13");
    for member in [third, fourth] {
        member.machine.enter(|| drop_packets(None));
    }
    all_answer(&members, API, "10.9.0.11 10.9.0.12 10.9.0.13");
    for member in &members {
        wait_until_eq(|| member.server.metric("gossip_members"), 4.0);
    }
}

#[test]
#[ignore = "needs nftables and namespaces: use tests/run"]
fn two_members_with_no_seed_find_each_other_again_and_saved_names_get_the_grace() {
    isolate();
    lan::bridge();
    let state = tempfile::tempdir().unwrap();
    let saving = [
        &format!("--state-dir={}", state.path().display())[..],
        "--state-interval=1ms",
    ];
    let [seed, second, mut third] =
        [(11, &[][..]), (12, &[]), (13, &saving)].map(|(n, flags)| Member::new(n, "s", flags));
    all_answer([&second, &third], API, "10.9.0.11 10.9.0.12 10.9.0.13");
    wait_until_eq(|| second.server.metric("gossip_members"), 3.0);
    drop(seed.server);
    third
        .machine
        .enter(|| drop_packets(Some("ip saddr 10.9.0.12")));
    for count in [1.0, 2.0] {
        for member in [&second, &third] {
            wait_until_eq(|| member.server.metric("gossip_members"), count);
        }
        third.machine.enter(|| drop_packets(None));
    }

    // After a power cut, a new seed knows nothing of the member that is still down.
    drop((second, third.server));
    let fresh = Member::serve(&seed.machine, &[]);
    fs::write(
        seed.machine.file("names"),
        "10.0.0.1 new.internal.k8s.local\n",
    )
    .unwrap();
    fresh.wait_for_answer("new.internal.k8s.local. A", "10.0.0.1");
    third.server = Member::serve(&third.machine, &saving);
    third
        .server
        .wait_for_answer("new.internal.k8s.local. A", "10.0.0.1");
    assert_eq!(third.server.short(API), "10.9.0.12 10.9.0.13");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn labelled_names_are_still_shared_after_a_restart_from_the_state_file() {
    let plane = ControlPlane::start();
    let api = plane.api();
    let mut labelled = service("kube-system", "api", spec("None"));
    labelled["metadata"]["labels"] = json!({"discovery.kops.k8s.io/internal-name": "api"});
    api.create(&slice(
        &api.create(&labelled),
        "a",
        json!([]),
        json!([{"addresses": ["10.0.0.1"]}]),
    ));
    let member = |name: &str, address: &str, more: &[&str]| {
        let flags = [
            "--cluster-name=k8s.local",
            "--gossip-secret=s",
            "--gossip-seed=127.0.0.2",
        ];
        Rollcall::start(
            &[
                &flags,
                &["--gossip-name", name, "--gossip-listen", address][..],
                more,
            ]
            .concat(),
        )
    };
    let access = plane.kubeconfig_flag("admin");
    let state = plane.folder().join("state");
    let watcher = || {
        member(
            "watcher",
            "127.0.0.3:3998",
            &[
                &access,
                "--listen=127.0.0.3:53",
                "--state-dir",
                state.to_str().unwrap(),
            ],
        )
    };
    let other = member("other", "127.0.0.2:3998", &[]);
    let mut old = watcher();
    other.wait_for_answer(API, "10.0.0.1");
    let _new = watcher();
    assert!(old.process.exit_status().success());
    labelled["metadata"] = json!({"name": "b", "namespace": "kube-system", "labels": {"discovery.kops.k8s.io/internal-name": "b"}});
    api.create(&slice(
        &api.create(&labelled),
        "a",
        json!([]),
        json!([{"addresses": ["10.0.0.2"]}]),
    ));
    other.wait_for_answer("b.internal.k8s.local. A", "10.0.0.2");
    assert_eq!(other.short(API), "10.0.0.1");
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn secrets_rotate_and_wrong_or_old_packets_change_nothing() {
    isolate();
    lan::bridge();
    let members =
        [(11, "old\nnew"), (12, "new\nold")].map(|(n, secrets)| Member::new(n, secrets, &[]));
    let [first, second] = &members;
    all_answer(&members, API, "10.9.0.11 10.9.0.12");
    let stranger = Member::new(13, "other", &[]);
    stranger.server.process.logged("it has the wrong secret");
    first.server.process.logged("it has the wrong secret");
    assert_eq!(stranger.server.short(API), "10.9.0.13");
    drop(stranger);

    // A member that is reached at the test's own port gives it real datagrams to play again.
    let recorder = UdpSocket::bind((HUB, 3998)).unwrap();
    recorder
        .set_read_timeout(Some(crate::support::process::PATIENCE))
        .unwrap();
    let decoy = Member::new(14, "new", &[&format!("--gossip-advertise={HUB}")]);
    let mut buffer = [0; 1500];
    let recorded = [(); 4].map(|()| {
        recorder
            .recv(&mut buffer)
            .map(|len| buffer[..len].to_vec())
            .unwrap()
    });
    assert!(!recorded.concat().windows(6).any(|text| text == b"member"));
    second.write("names", "# none\n");
    all_answer(&members, API, "10.9.0.11 10.9.0.14");
    drop(decoy);
    let refused = first.server.metric(REFUSED);
    for packet in recorded.iter().map(Vec::as_slice).chain([&b"\x01junk"[..]]) {
        recorder.send_to(packet, "10.9.0.11:3998").unwrap();
    }
    wait_until_eq(|| first.server.metric(REFUSED), refused + 1.0);
    assert_eq!(first.server.short(API), "10.9.0.11 10.9.0.14");

    for member in &members {
        member.write("secret", "new\n");
        member.server.process.logged("/secret");
    }
    first.write("names", "10.0.0.1 after.internal.k8s.local\n");
    all_answer([second], "after.internal.k8s.local. A", "10.0.0.1");
    let late = Member::new(15, "old", &[]);
    late.server.process.logged("it has the wrong secret");

    // Another cluster's machine gets a member's address, and is called there.
    let [first, second] = members;
    drop(second.server);
    fs::write(second.machine.file("secret"), "other").unwrap();
    fs::write(
        second.machine.file("names"),
        "10.0.0.2 theirs.internal.k8s.local\n",
    )
    .unwrap();
    let other = Member::serve(&second.machine, &[]);
    wait_until_eq(|| other.metric(REFUSED) > 0.0, true);
    other.wait_for_answer("after.internal.k8s.local. A", "NXDOMAIN");
    assert_eq!(
        first.server.short("theirs.internal.k8s.local. A"),
        "NXDOMAIN"
    );
}
