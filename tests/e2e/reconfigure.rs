//! A config that changes, and a server that is unwell.

use std::fs;

use nix::sys::signal::Signal;
use nix::sys::{ptrace, wait};
use nix::unistd::Pid;

use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

#[test]
fn what_can_be_reloaded_is_and_a_bad_config_changes_nothing() {
    let upstream = Rollcall::start(&[DEMO]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rollcall.toml");
    let write = |text: &str| fs::write(&path, format!("zone = 'own.test'\n{text}\n")).unwrap();
    write("");
    let server = Rollcall::start(&[&format!("--config={}", path.display())]);
    assert_eq!(server.short(WEB), "REFUSED");

    let forward = format!("forward = 'tcp://{}'", upstream.dns);
    write(&format!(
        "{forward}\nttl = 9\nlog-queries = true\nblock = 'printer.corp.example'"
    ));
    server.wait_for_answer(WEB, "10.96.0.7");
    assert_eq!(server.short("printer.corp.example. A"), "NXDOMAIN");
    assert_eq!(
        upstream.metric(r#"dns_requests_total{proto="tcp",family="ipv4",type="A"}"#),
        1.0
    );
    assert_eq!(
        server.process.logged("these changes need a restart: "),
        "ttl"
    );
    assert_eq!(server.metric("config_restart_needed"), 1.0);
    server.process.logged("name=printer.corp.example.");
    assert_eq!(server.ask("own.test. SOA").answers[0].ttl, 5);

    for (text, fault) in [
        (
            "blok = 'web.shop.svc.cluster.local'",
            "rollcall.toml:2: unknown key",
        ),
        (
            "forward = './missing.conf'\nblock = 'cluster.local'",
            "missing.conf: cannot be read",
        ),
    ] {
        write(text);
        server.process.logged(fault);
        assert_eq!(server.short(WEB), "10.96.0.7");
        assert_eq!(server.short("printer.corp.example. A"), "NXDOMAIN");
    }

    // The file that was missing is no longer, and the config itself has not changed.
    fs::write(
        folder.path().join("missing.conf"),
        format!("nameserver {}", upstream.dns),
    )
    .unwrap();
    server.process.signal(Signal::SIGHUP);
    server.wait_for_answer("printer.corp.example. A", "192.0.2.20");
    assert_eq!(server.short(WEB), "NXDOMAIN");
    wait_until_eq(|| server.metric("config_restart_needed"), 0.0);
}

#[test]
#[ignore = "needs ptrace: use tests/run"]
fn a_worker_that_stalls_fails_the_health_probe() {
    let server = Rollcall::start(&[DEMO, "--workers=1"]);
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id()))
        .unwrap()
        .flatten();
    let mut workers =
        threads.filter(|thread| fs::read_to_string(thread.path().join("comm")).unwrap() == "udp\n");
    let worker = Pid::from_raw(
        workers
            .next()
            .unwrap()
            .file_name()
            .to_str()
            .unwrap()
            .parse()
            .unwrap(),
    );
    ptrace::seize(worker, ptrace::Options::empty()).unwrap();
    ptrace::interrupt(worker).unwrap();
    wait::waitpid(worker, Some(wait::WaitPidFlag::__WALL)).unwrap();
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .send_to(&dns::query(WEB).to_vec().unwrap(), server.dns)
        .unwrap();
    let stalled = (503, format!("a UDP worker on {} has stalled\n", server.dns));
    let outcome = std::panic::catch_unwind(|| {
        wait_until_eq(
            || client::http_get(server.admin, "/health").unwrap(),
            stalled,
        )
    });
    ptrace::detach(worker, None).unwrap();
    outcome.unwrap();
    wait_until_eq(|| server.get("/health").0, 200);
}
