//! Imports the `hosts` plugin.

use std::net::IpAddr;

use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::{Difference, NotCarried};

/// `hosts [FILE [ZONES...]] { INLINE ENTRIES AND OPTIONS }`.
pub fn import(imported: &mut Imported, plugin: &Directive, arguments: &[&str]) {
    let has_inline_entries = plugin.block.iter().any(is_inline_entry);
    match arguments.first() {
        Some(path) => imported.add(plugin, "hosts-source", *path),
        None if has_inline_entries => {}
        None => imported.add(plugin, "hosts-source", "/etc/hosts"),
    }

    let names_zones = arguments.len() > 1;
    if names_zones {
        imported.note(plugin, Difference::WholeHostsFile);
    }
    let falls_through = plugin.block.iter().any(|line| line.name() == "fallthrough");
    if !falls_through {
        imported.note(plugin, Difference::MissingHostsNotDenied);
    }

    for line in &plugin.block {
        match line.words()[..] {
            ["fallthrough" | "reload", ..] => {}
            ["ttl", _] => imported.note(line, Difference::ServerTtl),
            _ if is_inline_entry(line) => imported.refuse(line, NotCarried::InlineHosts),
            _ => imported.refuse(line, NotCarried::Option),
        }
    }
}

fn is_inline_entry(line: &Directive) -> bool {
    line.name().parse::<IpAddr>().is_ok()
}
