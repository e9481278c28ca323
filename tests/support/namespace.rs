//! Gives the calling thread, and all that it starts, a machine of its own.

use std::path::Path;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::process::{run, tool};

/// Moves to a new network that has only loopback, and to private mounts.
pub fn isolate() {
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)
        .expect("CANNOT MAKE A NETWORK NAMESPACE; tests/run gets the right to");
    let flags = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, flags, None::<&str>).unwrap();
    ip("link set lo up");
}

/// Runs `ip` with these arguments, which have one space between them.
pub fn ip(arguments: &str) {
    run(tool("ip").args(arguments.split(' ')));
}

/// Shows `source` in place of `target`. Call [`isolate`] first.
pub fn cover(target: &str, source: &Path) {
    let namespace = |of: &str| std::fs::read_link(format!("/proc/{of}/ns/mnt")).unwrap();
    assert_ne!(namespace("thread-self"), namespace("self"), "not isolated");
    mount(
        Some(source),
        target,
        None::<&str>,
        MsFlags::MS_BIND,
        None::<&str>,
    )
    .unwrap();
}

/// Makes the C library resolve by DNS alone, with this resolv.conf.
pub fn use_resolv_conf(folder: &Path, resolv_conf: &str) {
    for (name, content) in [
        ("resolv.conf", resolv_conf),
        ("nsswitch.conf", "hosts: dns\n"),
    ] {
        let own = folder.join(name);
        std::fs::write(&own, content).unwrap();
        cover(&format!("/etc/{name}"), &own);
    }
    // Hides any name service daemon of the machine.
    cover("/var/run", folder);
}

/// Silently drops the packets that an nftables expression matches, until the next call.
pub fn drop_packets(matching: Option<&str>) {
    let rule = matching.map_or(String::new(), |matching| format!("{matching} drop;"));
    let chain = format!("chain input {{ type filter hook input priority 0; {rule} }}");
    run(tool("nft").arg(format!("flush ruleset; table inet faults {{ {chain}; }}")));
}
