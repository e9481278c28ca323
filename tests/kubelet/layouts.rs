//! The runbook's way into each layout and back, and what each layout promises in between.

use crate::cluster::Cluster;
use crate::release;
use crate::runbook::Runbook;
use crate::{followers, mistakes};

pub fn same_node(cluster: &Cluster) {
    let section = "To the same-node layout";
    let runbook = Runbook::check_and_compare(cluster);
    let address = "kubectl -n kube-system get service rollcall -o jsonpath={.spec.clusterIP}";
    let address_for_corefiles = cluster.sh(address);

    runbook.run(&[section, "Canary"]);
    assert_eq!(cluster.sh(address), address_for_corefiles);
    assert_eq!(release::pods(cluster, "node").len(), 1);
    release::assert_gets_queries(cluster, "node");

    runbook.run(&[section, "Switch"]);
    release::assert_settles_with_no_loss(cluster, "the end of CoreDNS");
    runbook.run(&["Watch"]);
    release::assert_can_be_asked(cluster, "ds/rollcall-node");

    // The API server warns of each running pod that this level would refuse.
    cluster.sh(
        "kubectl label namespace kube-system --dry-run=server --warnings-as-errors \
                pod-security.kubernetes.io/enforce=restricted",
    );

    mistakes::an_upgrade_that_forgets_its_values_is_refused(cluster, "same-node");
    mistakes::a_mistyped_upstream_stops_at_the_first_pod(cluster, "node");
    followers::a_follower_leaves_a_silent_feeder(cluster);
    followers::queries_leave_a_node_only_without_its_follower(cluster);

    runbook.run(&[section, "Go back"]);
}

pub fn kube_dns(cluster: &Cluster) {
    let section = "To the kube-dns layout";
    let runbook = Runbook::check_and_compare(cluster);
    runbook.run(&[section, "Canary"]);
    release::assert_gets_queries(cluster, "server");

    runbook.run(&[section, "Switch"]);
    release::assert_settles_with_no_loss(cluster, "the end of CoreDNS");
    runbook.run(&["Watch"]);

    mistakes::an_upgrade_that_forgets_its_values_is_refused(cluster, "kube-dns");
    mistakes::a_mistyped_upstream_stops_at_the_first_pod(cluster, "server");

    runbook.run(&[section, "Go back"]);
}

pub fn node(cluster: &Cluster) {
    let section = "To the node layout";
    let runbook = Runbook::check_and_compare(cluster);
    runbook.run(&[section, "Canary"]);
    assert_eq!(release::pods(cluster, "node").len(), 1);
    release::assert_gets_queries(cluster, "node");

    runbook.run(&[section, "Switch"]);
    runbook.run(&["Watch"]);
    release::assert_can_be_asked(cluster, "ds/rollcall-node");

    mistakes::an_upgrade_that_forgets_its_values_is_refused(cluster, "node");
    mistakes::an_upgrade_that_drops_an_address_is_refused(cluster);
    mistakes::a_mistyped_upstream_stops_at_the_first_pod(cluster, "node");
    followers::a_follower_starts_before_kube_proxy(cluster);
    if cfg!(feature = "kernel") {
        followers::the_kernel_answers_through_a_rollout(cluster);
        followers::the_kernel_answers_through_a_crash_loop(cluster);
    }

    runbook.run(&[section, "Go back"]);
    followers::nothing_is_left_in_the_kernel(cluster);
}

pub fn behind_coredns(cluster: &Cluster) {
    let section = "To the behind-coredns layout";
    let runbook = Runbook::check_and_compare(cluster);
    runbook.run(&[section, "Canary"]);
    release::assert_gets_queries(cluster, "server");

    runbook.run(&[section, "Switch"]);
    runbook.run(&["Watch"]);

    // Outside `default`, so that the canary's block would not do.
    cluster.sh(
        "kubectl -n kube-public create service externalname alias --external-name www.outside.test",
    );
    release::wait_for_answer(cluster, "node-1", "alias.kube-public", "203.0.113.1");

    runbook.run(&[section, "Go back"]);
}

/// The clients use the cache's own address, so no Service stands in for either server.
pub fn from_node_local_dns(cluster: &Cluster) {
    let section = "From NodeLocal DNSCache";
    cluster.add("node-local-dns");
    move_the_pods(cluster, "169.254.20.10");

    let runbook = Runbook::check_and_compare(cluster);
    runbook.run(&[section, "Install beside the cache"]);
    move_the_pods(cluster, "169.254.20.11");
    release::assert_gets_queries(cluster, "node");

    runbook.run(&[section, "Switch"]);
    for node in ["node-1", "node-2"] {
        let answer = cluster.on(node, "dig +short @169.254.20.10 db.corp.test");
        assert_eq!(answer, "203.0.113.2");
    }

    runbook.run(&[section, "Go back"]);
    move_the_pods(cluster, "169.254.20.10");
    runbook.run(&["To the node layout", "Go back"]);
}

/// The step that the runbook leaves to the cluster's own way of managing nodes.
fn move_the_pods(cluster: &Cluster, address: &str) {
    for node in ["node-1", "node-2"] {
        cluster.harness(&["kubelet", node, address]);
    }
    cluster.assert_no_lookup_lost("a restart of the kubelets");

    cluster.sh("kubectl delete daemonset client --cascade=foreground");
    cluster.add("clients");
    let resolv_conf = cluster.sh("kubectl exec ds/client -c musl -- cat /etc/resolv.conf");
    assert!(resolv_conf.contains(address), "{resolv_conf}");
}
