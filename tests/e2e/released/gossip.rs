//! Members of both builds in one gossip group.

use std::fs;
use std::path::Path;

use super::builds::{Build, Builds};
use super::state::stop;
use crate::support::namespace::isolate;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;

const API: &str = "api.internal.k8s.test. A";
const LATE: &str = "late.internal.k8s.test. A";

#[test]
#[ignore = "builds the last release, and needs namespaces: use tests/run"]
fn names_spread_change_and_go_in_a_mixed_group() {
    let Some(builds) = Builds::get() else { return };
    isolate();

    for [outer, inner] in builds.both_orders() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        for number in 1..=3 {
            share(
                folder,
                number,
                &format!("10.0.0.{number} api.internal.k8s.test"),
            );
        }

        // Each joins through the one before it, so every join crosses builds.
        let members = [
            join(outer, folder, 1),
            join(inner, folder, 2),
            join(outer, folder, 3),
        ];
        for member in &members {
            member.wait_for_answer(API, "10.0.0.1 10.0.0.2 10.0.0.3");
            wait_until_eq(|| member.metric("gossip_members"), 3.0);
        }
        let (_, explanation) = members[0].get("/explain?name=api.internal.k8s.test");
        assert!(explanation.contains("member-2"), "{explanation}");

        share(folder, 1, "# none");
        share(folder, 2, "10.0.0.22 late.internal.k8s.test");
        for member in &members {
            member.wait_for_answer(API, "10.0.0.3");
            member.wait_for_answer(LATE, "10.0.0.22");
            assert_eq!(
                member.metric(r#"peers_refused_total{protocol="gossip"}"#),
                0.0
            );
        }

        // With the others gone, the other build has their names from the state alone.
        let [first, second, third] = members;
        stop(first);
        drop(second);
        drop(third);
        let restarted = join(inner, folder, 1);
        restarted.wait_for_answer(API, "10.0.0.3");
        restarted.wait_for_answer(LATE, "10.0.0.22");
    }
}

fn share(folder: &Path, number: u8, hosts: &str) {
    fs::write(folder.join(format!("names-{number}")), hosts).unwrap();
}

fn join(build: &Build, folder: &Path, number: u8) -> Rollcall {
    let seed = number.max(2) - 1;
    let flags = [
        "--cluster-name=k8s.test",
        "--gossip-secret=hunter2",
        &format!("--gossip-name=member-{number}"),
        &format!("--gossip-listen=127.0.1.{number}:3998"),
        &format!("--gossip-seed=127.0.1.{seed}"),
        &format!("--hosts-source=names-{number}"),
        &format!("--state-dir=state-{number}"),
    ];
    build.serve(folder, &flags)
}
