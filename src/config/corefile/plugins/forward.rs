//! Imports the `forward` plugin.

use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::{Difference, NotCarried};
use crate::config::corefile::zone_names::{ROOT, zone_name};

// NodeLocal DNSCache fills these two in when it starts.
const CLUSTER_DNS_PLACEHOLDER: &str = "__PILLAR__CLUSTER__DNS__";
const NODE_UPSTREAMS_PLACEHOLDER: &str = "__PILLAR__UPSTREAM__SERVERS__";

/// `forward FROM UPSTREAMS... { OPTIONS }`.
pub fn import(
    imported: &mut Imported,
    plugin: &Directive,
    from: &str,
    upstreams: &[&str],
    block_zones: &[String],
) {
    let options = import_options(imported, plugin);
    let zones = if from == ROOT {
        block_zones.to_vec()
    } else {
        vec![zone_name(from)]
    };

    for zone in &zones {
        for upstream in upstreams {
            let upstream = upstream.strip_prefix("dns://").unwrap_or(upstream);
            if upstream == CLUSTER_DNS_PLACEHOLDER {
                serve_from_cluster(imported, plugin, zone);
                continue;
            }

            let upstream = upstream_text(imported, plugin, upstream, &options);
            if zone == ROOT {
                imported.add(plugin, "forward", upstream);
            } else {
                imported.add(plugin, "stub-domain", format!("{zone}={upstream}"));
            }
        }
    }
}

/// The options that rollcall writes into each upstream's address.
#[derive(Default)]
struct AddressOptions<'d> {
    forces_tcp: bool,
    tls_name: Option<&'d str>,
}

/// Imports the options that are settings, and returns the rest.
fn import_options<'d>(imported: &mut Imported, plugin: &'d Directive) -> AddressOptions<'d> {
    let mut options = AddressOptions::default();
    for option in &plugin.block {
        match option.words()[..] {
            ["force_tcp"] => options.forces_tcp = true,
            ["tls_servername", name] => options.tls_name = Some(name),
            ["prefer_udp"] => imported.set(option, "forward-protocol", "prefer-udp"),
            ["max_concurrent", count] => {
                imported.set_number(option, "forward-max-in-flight", count);
            }
            ["policy", "round_robin"] => imported.note(option, Difference::RandomUpstreams),
            ["policy", policy] => imported.set(option, "forward-policy", policy),
            ["tls", authority] => imported.set(option, "forward-tls-ca", authority),
            // This asks for the system's authorities, which is the default.
            ["tls"] => {}
            ["expire" | "health_check" | "max_fails", ..] => {
                imported.note(option, Difference::FixedTimes);
            }
            _ => imported.refuse(option, NotCarried::Option),
        }
    }
    options
}

/// One upstream, as rollcall's settings write it.
fn upstream_text(
    imported: &mut Imported,
    plugin: &Directive,
    upstream: &str,
    options: &AddressOptions<'_>,
) -> String {
    if upstream == NODE_UPSTREAMS_PLACEHOLDER {
        return "/etc/resolv.conf".to_owned();
    }
    if upstream.starts_with("tls://") {
        return match options.tls_name {
            Some(name) => format!("{upstream}#{name}"),
            None => upstream.to_owned(),
        };
    }
    if !options.forces_tcp {
        return upstream.to_owned();
    }

    // The servers in a resolv.conf cannot be given a scheme, so the whole server is set to TCP.
    let is_path = upstream.contains('/');
    if is_path {
        imported.set(plugin, "forward-protocol", "force-tcp");
        return upstream.to_owned();
    }
    format!("tcp://{upstream}")
}

/// Where NodeLocal DNSCache asks the cluster's DNS, rollcall watches the cluster itself.
fn serve_from_cluster(imported: &mut Imported, plugin: &Directive, zone: &str) {
    if zone.ends_with(".arpa") {
        return;
    }
    imported.add(plugin, "cluster-domain", zone);
    imported.set(plugin, "in-cluster", true);
    imported.note(plugin, Difference::AnswersClusterNames);
}
