//! What happens to a follower's node when a part of the cluster fails.

use std::time::Instant;

use crate::cluster::Cluster;
use crate::release::{self, UPGRADE};

/// In the same-node layout, queries stay on their node unless its follower is away.
pub fn queries_leave_a_node_only_without_its_follower(cluster: &Cluster) {
    let rule = "oifname eth0 ct original ip daddr 10.96.0.10 counter";
    let chain = format!("chain out {{ type filter hook forward priority 0; {rule}; }}");
    cluster.on("node-2", &format!("nft 'table ip count {{ {chain}; }}'"));
    let has_left = || {
        let counter = cluster.on("node-2", "nft list table ip count");
        !counter.contains("packets 0 ")
    };

    release::assert_gets_queries(cluster, "node");
    assert!(!has_left());

    remove_the_follower_of_node_2(cluster);
    release::assert_settles_with_no_loss(cluster, "a node without its follower");
    assert!(has_left());
}

/// Cuts a follower off from its feeder in silence. The feeder stays ready, and in its Services.
pub fn a_follower_leaves_a_silent_feeder(cluster: &Cluster) {
    let follower = release::follower_on(cluster, "node-2");
    let connection = format!(
        "conntrack -L -p tcp --dport 9154 --state ESTABLISHED -s {} 2>/dev/null",
        follower.address
    );
    let feeder = cluster.wait_for(&format!(
        "found=$(cluster on node-2 {connection}); [[ $(wc -l <<<$found) == 1 ]]; \
         grep -o 'src=[0-9.]*' <<<$found | sed -n '2s/src=//p'"
    ));

    let rule =
        format!("ip daddr {feeder} tcp dport 9154 drop; ip saddr {feeder} tcp sport 9154 drop");
    let chains = ["prerouting", "postrouting"]
        .map(|hook| format!("chain {hook} {{ type filter hook {hook} priority 0; {rule}; }};"));
    cluster.on(
        "node-2",
        &format!("nft 'table ip fault {{ {} }}'", chains.concat()),
    );

    let began = Instant::now();
    release::assert_new_service_resolves(cluster, "node-2", "after-failover");
    println!("a new Service resolved after {:.1?}", began.elapsed());

    cluster.on("node-2", "nft delete table ip fault");
    cluster.assert_no_lookup_lost("a silent feeder");
}

/// In the node layout. It leaves kube-proxy on node-2 in nftables mode.
pub fn a_follower_starts_before_kube_proxy(cluster: &Cluster) {
    cluster.harness(&["proxy", "node-2", "off"]);

    // As after a reboot, the state file names the feeders, so new names arrive.
    let old = release::follower_on(cluster, "node-2").name;
    cluster.sh(&format!("kubectl -n kube-system delete pod {old}"));
    release::assert_new_service_resolves(cluster, "node-2", "before-proxy");
    cluster.assert_no_lookup_lost("a follower's start without kube-proxy");

    // A new node has no state, and needs kube-proxy only for the cluster's names.
    remove_the_follower_of_node_2(cluster);
    release::wait_until_settled(cluster);
    cluster.on("node-2", "rm -r /var/lib/rollcall");
    cluster.sh("helm rollback rollcall -n kube-system");
    cluster.wait_for(
        "cluster on node-2 dig +short +time=1 @169.254.20.10 a.outside.test | grep 203.0.113.1",
    );

    cluster.harness(&["proxy", "node-2", "nftables"]);
    cluster.sh("kubectl -n kube-system rollout status ds/rollcall-node --timeout 3m");
    release::wait_for_answer(cluster, "node-2", "kubernetes", "10.96.0.1");

    // Its client had neither a follower nor kube-proxy for a while.
    assert!(!cluster.lost_lookups().is_empty());
}

/// In the node layout, with kube-proxy in iptables mode on one node and nftables mode on the other.
pub fn the_kernel_answers_through_a_rollout(cluster: &Cluster) {
    for value in ["node.kernelAnswers=true", "node.podLabels.rollout=second"] {
        cluster.sh(&format!("{UPGRADE} --wait --set {value}"));
        release::wait_until_settled(cluster);
        for node in ["node-1", "node-2"] {
            let metrics = format!("cluster on {node} busybox wget -qO- 127.0.0.1:9253/metrics");
            cluster.wait_for(&format!(
                "{metrics} | grep '^rollcall_kernel_answers_total [0-9][0-9]'"
            ));
            cluster.on(node, "ls /sys/fs/bpf/rollcall-*/*");
        }
        cluster.assert_no_lookup_lost(value);
    }
    release::assert_new_service_resolves(cluster, "node-1", "in-the-kernel");
}

/// After the second kill, the kubelet leaves the follower dead for 10 s.
pub fn the_kernel_answers_through_a_crash_loop(cluster: &Cluster) {
    cluster.add("link-local-client");
    let follower = release::follower_on(cluster, "node-2").name;
    let status = format!(
        "kubectl -n kube-system get pod {follower} -o json | jq -er '.status.containerStatuses[0]"
    );
    let container_after = |restarts: u32| {
        let id = cluster.wait_for(&format!(
            "{status} | select(.restartCount == {restarts} and .ready) | .containerID'"
        ));
        id.replace("containerd://", "")
    };

    for restarts in 0..2 {
        let container = container_after(restarts);
        wait_until_the_kernel_is_settled(cluster, "node-2");
        cluster.on(
            "node-2",
            &format!("ctr --namespace k8s.io task kill --signal KILL {container}"),
        );
    }
    container_after(2);
    let dead_seconds = cluster.sh(&format!(
        "{status} | (.state.running.startedAt | fromdate) - (.lastState.terminated.finishedAt | fromdate)'"
    ));
    assert!(dead_seconds.parse::<u32>().unwrap() >= 5, "{dead_seconds}");

    let now = cluster.sh("date +%s%3N");
    for library in ["glibc", "musl"] {
        let log = format!("kubectl logs deployment/link-local-client -c {library}");
        cluster.wait_for(&format!(
            r#"{log} | awk '$1 == "total" && $3 >= {now}' | grep ."#
        ));
        assert_eq!(
            cluster.sh(&format!("{log} | sed -n /^lost/p")),
            "",
            "{library}"
        );
    }
    cluster.sh("kubectl delete deployment link-local-client --cascade=foreground");

    // The other clients also ask for outside names, which a dying process may take with it.
    let mut lost = cluster.lost_lookups();
    lost.retain(|line| !line.contains(".test. "));
    assert_eq!(lost, [""; 0]);
}

/// Until every pod has the program, and the follower has caught up with its feeder. A kill in
/// the midst of that change would leave the table closed.
fn wait_until_the_kernel_is_settled(cluster: &Cluster, node: &str) {
    cluster.wait_for(&format!(
        "pods=$(cluster on {node} ip -o link | grep -c ': veth'); \
         metrics=$(cluster on {node} busybox wget -qO- 127.0.0.1:9253/metrics); \
         grep -x \"rollcall_kernel_interfaces $pods\" <<<$metrics; \
         grep -Ex 'rollcall_data_age_seconds 0(.0)?' <<<$metrics"
    ));
}

/// After an uninstall.
pub fn nothing_is_left_in_the_kernel(cluster: &Cluster) {
    cluster.wait_for("[[ -z $(cluster on node-1 find /sys/fs/bpf -mindepth 2) ]]");
}

fn remove_the_follower_of_node_2(cluster: &Cluster) {
    let selector = r#"node.nodeSelector={"kubernetes.io/hostname": "node-1"}"#;
    cluster.sh(&format!("{UPGRADE} --wait --set-json '{selector}'"));
}
