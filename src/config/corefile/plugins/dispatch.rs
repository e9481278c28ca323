//! Sends each plugin to its importer, and imports those that need only a line or two.

use super::{cache, forward, hosts, kubernetes, rules};
use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::{Difference, NotCarried};
use crate::config::corefile::zone_names::plugin_zones;
use crate::config::values::socket_address;

/// Adds what `plugin` says to `imported`. `block_zones` are those of its server block.
pub fn import(imported: &mut Imported, plugin: &Directive, block_zones: &[String]) {
    match plugin.words().as_slice() {
        ["kubernetes", zones @ ..] => {
            kubernetes::import(imported, plugin, plugin_zones(zones, block_zones));
        }
        ["forward", from, upstreams @ ..] if !upstreams.is_empty() => {
            forward::import(imported, plugin, from, upstreams, block_zones);
        }
        ["cache", arguments @ ..] => cache::import(imported, plugin, arguments, block_zones),
        ["hosts", arguments @ ..] => hosts::import(imported, plugin, arguments),
        ["template", "ANY" | "IN", rtype, zones @ ..] => {
            rules::import_template(imported, plugin, rtype, plugin_zones(zones, block_zones));
        }
        ["rewrite", "stop" | "continue", rule @ ..] | ["rewrite", rule @ ..] => {
            rules::import_rewrite(imported, plugin, rule);
        }
        _ => import_small_plugin(imported, plugin, block_zones),
    }
}

/// An `import` line that is still there named no snippet and no file.
pub fn report_unresolved_import(imported: &mut Imported, directive: &Directive, target: &str) {
    // A pattern that matches nothing is no error to CoreDNS. k3s and AKS ship such lines.
    if target.contains('*') {
        imported.note(directive, Difference::NoFileMatches);
    } else {
        imported.refuse(directive, NotCarried::MissingImport);
    }
}

fn import_small_plugin(imported: &mut Imported, plugin: &Directive, block_zones: &[String]) {
    match plugin.words().as_slice() {
        // rollcall always does these.
        [
            "errors" | "loop" | "reload" | "any" | "cancel" | "multisocket",
            ..,
        ] => {}
        ["loadbalance"] | ["loadbalance", "round_robin"] => {}
        // The server block has read `bind`, and all that `transfer` says is in its options.
        ["bind", ..] | ["transfer"] => {}

        ["import", target] => report_unresolved_import(imported, plugin, target),
        ["log"] | ["log", "."] => imported.set(plugin, "log-queries", true),
        ["debug"] => imported.set(plugin, "log-level", "debug"),
        ["health", ..] => import_admin_address(imported, plugin, ":8080"),
        ["ready", ..] => import_admin_address(imported, plugin, ":8181"),
        ["prometheus", ..] => {
            import_admin_address(imported, plugin, "127.0.0.1:9153");
            imported.set(plugin, "coredns-metrics", true);
        }
        ["autopath", "@kubernetes"] => imported.set(plugin, "autopath", true),
        ["bufsize", size] => imported.set_number(plugin, "max-udp-size", size),
        ["tls", certificate, key] => {
            imported.set(plugin, "tls-cert", *certificate);
            imported.set(plugin, "tls-key", *key);
        }
        ["file", path, zones @ ..] => {
            for zone in plugin_zones(zones, block_zones) {
                imported.add(plugin, "zone-file", format!("{zone}={path}"));
            }
        }
        _ => return imported.refuse(plugin, NotCarried::Plugin),
    }

    for option in &plugin.block {
        import_option(imported, plugin.name(), option);
    }
}

fn import_option(imported: &mut Imported, plugin_name: &str, option: &Directive) {
    match (plugin_name, option.words().as_slice()) {
        ("errors", _) | ("file", ["reload", _]) => {}
        ("health", ["lameduck", time]) => imported.set(option, "shutdown-delay", *time),
        ("transfer", ["to", targets @ ..]) => {
            for target in targets {
                import_secondary(imported, option, target);
            }
        }
        _ => imported.refuse(option, NotCarried::Option),
    }
}

/// CoreDNS has a port for each of health, readiness and metrics. rollcall serves all three on each.
fn import_admin_address(imported: &mut Imported, plugin: &Directive, default: &str) {
    let address = plugin.words.get(1).map_or(default, String::as_str);
    let address = address.replace("localhost", "127.0.0.1");
    imported.add(plugin, "admin-listen", address);
}

fn import_secondary(imported: &mut Imported, option: &Directive, target: &str) {
    let Ok(secondary) = socket_address(target, 53) else {
        return imported.refuse(option, NotCarried::TransferTarget);
    };
    imported.add(option, "transfer-allow", secondary.ip().to_string());
    imported.add(option, "transfer-notify", secondary.to_string());
}
