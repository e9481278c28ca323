//! Imports the `kubernetes` plugin.

use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::NotCarried;
use crate::config::corefile::zone_names::zone_name;

/// `kubernetes [ZONES...] { OPTIONS }`.
pub fn import(imported: &mut Imported, plugin: &Directive, zones: Vec<String>) {
    for zone in zones {
        // rollcall serves the cluster's reverse names without being told to.
        if !is_reverse_zone(&zone) {
            imported.add(plugin, "cluster-domain", zone);
        }
    }

    // This is CoreDNS's default, and not rollcall's, so it is always written out.
    let mut pod_mode = "disabled";
    let mut has_kubeconfig = false;
    for option in &plugin.block {
        match option.words()[..] {
            ["pods", mode] => pod_mode = mode,
            ["kubeconfig", path] => {
                imported.set(option, "kubeconfig", path);
                has_kubeconfig = true;
            }
            _ => import_option(imported, option),
        }
    }

    imported.set(plugin, "pods", pod_mode);
    if !has_kubeconfig {
        imported.set(plugin, "in-cluster", true);
    }
}

fn import_option(imported: &mut Imported, option: &Directive) {
    match option.words().as_slice() {
        ["ttl", seconds] => imported.set_number(option, "ttl", seconds),
        ["namespaces", names @ ..] => {
            for name in names {
                imported.add(option, "namespace", *name);
            }
        }
        ["labels", terms @ ..] => imported.set(option, "service-selector", terms.join(" ")),
        ["namespace_labels", terms @ ..] => {
            imported.set(option, "namespace-selector", terms.join(" "));
        }
        ["endpoint_pod_names"] => imported.set(option, "endpoint-pod-names", true),
        ["ignore", "empty_service"] => imported.set(option, "ignore-empty-services", true),
        ["fallthrough", zones @ ..] => {
            // An unknown reverse name goes upstream in rollcall too. No zones means all of them.
            let is_only_reverse =
                !zones.is_empty() && zones.iter().all(|zone| is_reverse_zone(&zone_name(zone)));
            if !is_only_reverse {
                imported.refuse(option, NotCarried::ClusterFallthrough);
            }
        }
        // CoreDNS itself has long ignored these two.
        ["upstream" | "resyncperiod", ..] => {}
        _ => imported.refuse(option, NotCarried::Option),
    }
}

/// CoreDNS also takes a range, such as `10.0.0.0/8`, for its reverse zone.
fn is_reverse_zone(zone: &str) -> bool {
    zone.ends_with(".arpa") || zone.contains('/')
}
