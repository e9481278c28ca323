//! Imports the `cache` plugin.

use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::{Difference, NotCarried};
use crate::config::corefile::zone_names::{ROOT, zone_name};

/// `cache [TTL] [ZONES...] { OPTIONS }`.
pub fn import(
    imported: &mut Imported,
    plugin: &Directive,
    arguments: &[&str],
    block_zones: &[String],
) {
    // rollcall has one cache, so only the block for all other names sets it.
    let is_root_block = block_zones.iter().any(|zone| zone == ROOT);

    if let Some(seconds) = arguments.first()
        && seconds.parse::<u32>().is_ok()
        && is_root_block
    {
        imported.set(plugin, "cache-max-ttl", format!("{seconds}s"));
    }

    for option in &plugin.block {
        match option.words().as_slice() {
            // rollcall always does these.
            ["prefetch", ..] | ["serve_stale"] => {}
            ["serve_stale", time, ..] if is_root_block => {
                imported.set(option, "cache-stale", *time);
            }
            // The cluster's own names are never cached.
            ["disable", _, zones @ ..] if are_cluster_domains(imported, zones) => {}
            ["success" | "denial" | "serve_stale" | "servfail", ..] => {
                imported.note(option, Difference::OneCache);
            }
            _ => imported.refuse(option, NotCarried::Option),
        }
    }
}

fn are_cluster_domains(imported: &Imported, zones: &[&str]) -> bool {
    let is_cluster_domain = |zone: &&str| {
        *zone == "cluster.local" || imported.has_item("cluster-domain", &zone_name(zone))
    };
    !zones.is_empty() && zones.iter().all(is_cluster_domain)
}
