//! Imports one server block: its listeners here, and then each of its plugins.

use std::net::IpAddr;

use super::directive::Directive;
use super::imported::Imported;
use super::plugins;
use super::remark::NotCarried;
use super::zone_names::zone_name;

/// Adds what `block` says to `imported`.
pub fn import(imported: &mut Imported, block: &Directive) {
    if let ["import", target] = block.words()[..] {
        return plugins::report_unresolved_import(imported, block, target);
    }
    if block.block.is_empty() {
        return imported.refuse(block, NotCarried::EmptyBlock);
    }

    let hosts = bound_hosts(block);
    let mut zones = Vec::new();
    for text in key_texts(block) {
        let Some(key) = ServerKey::parse(text) else {
            return imported.refuse(block, NotCarried::Transport);
        };
        for address in listen_addresses(&hosts, key.port) {
            imported.add(block, key.listen_setting, address);
        }
        zones.push(zone_name(key.zone));
    }
    import_node_addresses(imported, block, &hosts);

    for plugin in &block.block {
        plugins::import(imported, plugin, &zones);
    }
}

/// One of the `[SCHEME://]ZONE[:PORT]` that stand before a server block.
struct ServerKey<'t> {
    /// The setting that listens with this key's transport.
    listen_setting: &'static str,
    zone: &'t str,
    port: &'t str,
}

impl<'t> ServerKey<'t> {
    /// Gives nothing for a transport that rollcall lacks.
    fn parse(text: &'t str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("dns", text));
        let (listen_setting, default_port) = match scheme {
            "dns" => ("listen", "53"),
            "tls" => ("tls-listen", "853"),
            "https" => ("https-listen", "443"),
            "quic" => ("quic-listen", "853"),
            _ => return None,
        };
        let (zone, port) = rest.rsplit_once(':').unwrap_or((rest, default_port));
        Some(Self {
            listen_setting,
            zone,
            port,
        })
    }
}

/// Keys are separated by spaces, commas or both.
fn key_texts(block: &Directive) -> impl Iterator<Item = &str> {
    let parts = block.words.iter().flat_map(|word| word.split(','));
    parts.filter(|key| !key.is_empty())
}

/// The arguments of the block's `bind` lines.
fn bound_hosts(block: &Directive) -> Vec<&str> {
    let binds = block.block.iter().filter(|plugin| plugin.name() == "bind");
    binds
        .flat_map(|bind| &bind.words[1..])
        .map(String::as_str)
        .collect()
}

fn listen_addresses(hosts: &[&str], port: &str) -> Vec<String> {
    if hosts.is_empty() {
        return vec![format!(":{port}")];
    }
    let address = |host: &&str| {
        if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    };
    hosts.iter().map(address).collect()
}

/// A link-local address shows that this is NodeLocal DNSCache, whose own flags put the block's
/// addresses on the node. rollcall does that for each `node-address`.
fn import_node_addresses(imported: &mut Imported, block: &Directive, hosts: &[&str]) {
    let is_node_local = hosts.iter().any(|host| host.starts_with("169.254."));
    if !is_node_local {
        return;
    }
    for &host in hosts {
        if host.parse::<IpAddr>().is_ok() {
            imported.add(block, "node-address", host);
        }
    }
}
