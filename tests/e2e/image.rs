//! The image's binary: static, with a file capability, and with its code in order.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::namespace::isolate;
use crate::support::process::{Process, run, tool};
use crate::support::server::Rollcall;
use crate::support::sources::project_path;
use crate::support::static_binary::static_binary;
use crate::support::{client, dns};

/// A folder that any user can enter, with the binary as the Dockerfile leaves it.
struct Image(TempDir);

impl Image {
    fn new() -> Self {
        let image = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(&image.0, fs::Permissions::from_mode(0o755)).unwrap();
        run(Command::new(static_binary())
            .arg("copy-to")
            .arg(image.0.path()));

        let dockerfile = include_str!("../../Dockerfile");
        let (_, after_setcap) = dockerfile.split_once("&& setcap ").unwrap();
        let (capability, _) = after_setcap.split_once(' ').unwrap();
        run(tool("setcap").arg(capability).arg(image.binary()));
        image
    }

    fn binary(&self) -> PathBuf {
        self.0.path().join("rollcall")
    }

    /// Serves port 53 as the image's user, with no privilege escalation.
    fn serve(&self, capabilities: &str) -> Process {
        let mut container = tool("setpriv");
        container.args([
            "--reuid=65532",
            "--regid=65532",
            "--clear-groups",
            "--no-new-privs",
        ]);
        container.arg(format!("--bounding-set={capabilities}"));
        container.arg(self.binary());
        Process::spawn(container.args(["serve", "--zone=corp", "--listen=127.0.0.1:53"]))
    }
}

fn assert_serves(server: &Process) {
    server.logged("ready; try");
    let reply = client::udp("127.0.0.1:53".parse().unwrap(), &dns::query("corp. SOA"));
    assert_eq!(dns::rcode(&reply.unwrap()), "NOERROR");
}

#[test]
#[ignore = "needs namespaces and setcap: use tests/run"]
fn it_binds_port_53_with_the_capability_and_still_starts_without() {
    let image = Image::new();
    isolate();

    // As under kubeadm's Deployment of CoreDNS.
    assert_serves(&image.serve("-all,+net_bind_service"));

    let mut refused = image.serve("-all");
    refused.logged("grant NET_BIND_SERVICE");
    assert_eq!(refused.exit_status().code(), Some(1));

    // As in the chart's unprivileged pods.
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "53").unwrap();
    assert_serves(&image.serve("-all"));
}

#[test]
#[ignore = "needs namespaces and setcap: use tests/run"]
fn a_copy_runs_with_no_library_and_finds_hosts_whatever_nsswitch_says() {
    let image = Image::new();
    isolate();
    let root = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(root.path().join(name), text).unwrap();

    let copy = root.path().join("rollcall");
    run(Command::new(image.binary()).arg("copy-to").arg(&copy));
    assert_eq!(run(tool("getcap").arg(&copy)), "");

    fs::create_dir(root.path().join("etc")).unwrap();
    write(
        "etc/nsswitch.conf",
        "hosts: absent [UNAVAIL=return] files dns\n",
    );
    write("etc/hosts", "127.0.0.7 listed.test\n");
    write("etc/resolv.conf", "nameserver 127.0.0.1\n");
    write("secret", "hunter2");
    write("names", "127.0.0.8 resolved.test\n");
    let in_root = |name: &str| root.path().join(name).display().to_string();
    let _feeder = Rollcall::start(&[
        "--listen=127.0.0.1:53",
        "--feed-listen=:9154",
        &format!("--feed-secret-file={}", in_root("secret")),
        &format!("--hosts-source={}", in_root("names")),
    ]);

    // Every container has these two devices, and a static binary gets its randomness there.
    let mut check = tool("unshare");
    check
        .current_dir(root.path())
        .args(["--mount", "sh", "-ec"]);
    let findings = run(check.arg(
        "mkdir dev; for device in dev/random dev/urandom; do \
         touch $device; mount --bind /$device $device; done; \
         exec chroot . /rollcall check --feed-secret-file=/secret --follow=listed.test,resolved.test",
    ));
    for feeder in ["listed.test", "resolved.test"] {
        assert!(
            findings.contains(&format!("ok    the feeder {feeder}")),
            "{findings}"
        );
    }
}

#[test]
fn copy_to_replaces_a_copy_that_is_running_and_explains_a_missing_folder() {
    let folder = tempfile::tempdir().unwrap();
    let copy_to = |path: &Path| crate::rollcall(&["copy-to"]).arg(path).output().unwrap();
    let copy = folder.path().join("rollcall");

    assert!(copy_to(folder.path()).status.success());
    let _running = Rollcall::start_of(&copy, &["--zone=corp"]);
    assert!(copy_to(&copy).status.success());
    assert_eq!(
        fs::metadata(&copy).unwrap().permissions().mode() & 0o777,
        0o755
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let failure = copy_to(&folder.path().join("missing/rollcall"));
    assert_eq!(failure.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&failure.stderr).contains("mount a writable volume"));
}

/// Only the `dist` profile uses the script, and that takes too long to build here.
#[test]
fn the_order_of_the_code_is_taken_by_rusts_linker_and_by_the_systems() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("main.rs");
    let binary = folder.path().join("main");
    fs::write(&source, r#"fn main() { print!("linked") }"#).unwrap();
    let script = format!("-Clink-arg=-T{}", project_path("hot-code.ld").display());

    for linker in [None, Some("-Clink-arg=-fuse-ld=bfd")] {
        let mut rustc = Command::new("rustc");
        rustc.arg(&source).arg(&script).args(linker);
        run(rustc.arg("-o").arg(&binary));

        assert_eq!(run(&mut Command::new(&binary)), "linked");
        let sections = run(tool("size").arg("-A").arg(&binary));
        assert!(sections.contains(".text.hot"), "{sections}");
    }
}
