//! Starting, stopping, logs and the admin port.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::support::process::{Process, run, tool, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

#[test]
fn the_demo_serves_all_three_of_its_files() {
    let server = Rollcall::start(&[DEMO]);
    assert_eq!(server.short(WEB), "10.96.0.7");
    assert_eq!(server.short("printer.corp.example. A"), "192.0.2.20");
    let chain = server.short("payments.shop.svc.cluster.local. A");
    assert_eq!(chain, "192.0.2.10 pay.corp.example.");
    assert_eq!(server.get("/health"), (200, "OK\n".to_owned()));
    assert_eq!(server.get("/other").0, 404);
    let log = server.process.log();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}

#[test]
#[ignore = "needs dig: use tests/run"]
fn the_printed_dig_command_works() {
    let server = Rollcall::start(&[DEMO]);
    let arguments = server.process.logged("ready; try: dig ");
    let output = run(tool("dig").args(arguments.split(' ')).arg("+short"));
    assert_eq!(output, "10.96.0.7\n");
}

#[test]
fn a_named_zone_has_an_soa_whose_serial_is_a_recent_time() {
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let before = now();
    let server = Rollcall::start(&["--zone=corp.test"]);
    let soa = server.short("corp.test. SOA");
    let serial: u64 = soa.split(' ').nth(2).unwrap().parse().unwrap();
    assert!((before..=now()).contains(&serial), "{soa}");
    assert_eq!(server.short("ns.dns.corp.test. A"), "127.0.0.1");
    assert_eq!(server.short("x.corp.test. A"), "NXDOMAIN");
    assert_eq!(server.short(WEB), "REFUSED");
}

#[test]
fn metrics_add_up_the_workers() {
    let server = Rollcall::start(&[DEMO, "--workers=3"]);
    for _ in 0..30 {
        server.short(WEB);
    }
    client::tcp(
        &mut client::connect(server.dns),
        &dns::query("example.com. TYPE999"),
    );
    for (series, want) in [
        (
            r#"dns_requests_total{proto="udp",family="ipv4",type="A"}"#,
            30.0,
        ),
        (
            r#"dns_requests_total{proto="tcp",family="ipv4",type="other"}"#,
            1.0,
        ),
        (r#"dns_responses_total{proto="udp",rcode="NOERROR"}"#, 30.0),
        (r#"dns_responses_total{proto="tcp",rcode="REFUSED"}"#, 1.0),
        (r#"source_listings_total{source="manifests"}"#, 1.0),
        ("ready", 1.0),
    ] {
        wait_until_eq(|| server.metric(series), want);
    }
}

#[test]
fn the_query_log_keeps_a_name_as_text() {
    let question = "a\nb\"\x1B.cluster.local. A";
    let escaped = r"a\010b\034\027.cluster.local.";
    let text = Rollcall::start(&[DEMO, "--log-queries"]);
    text.short(question);
    let fields = text.process.logged(" proto=udp ");
    assert!(
        fields.starts_with(&format!("name={escaped} type=A rcode=NXDOMAIN")),
        "{fields}"
    );

    let json = Rollcall::start(&[DEMO, "--log-queries", "--log-format=json"]);
    json.short(question);
    json.process.logged("NXDOMAIN");
    let log = json.process.log();
    let lines: Vec<serde_json::Value> = log.lines().map(|l| l.parse().unwrap()).collect();
    let query = lines
        .iter()
        .find(|line| line["message"] == "query")
        .unwrap();
    assert_eq!([&query["name"], &query["type"]], [escaped, "A"]);
}

#[test]
fn a_log_that_nobody_reads_stops_no_answers() {
    let mut command = Rollcall::command(&[DEMO, "--log-queries"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        let mut after = |text: &str| {
            let rest = |line: String| Some(line.split_once(text)?.1.to_owned());
            lines.find_map(|line| rest(line.unwrap())).unwrap()
        };
        let address = after("TCP on ");
        let admin = after("http://");
        after("ready");
        for _ in 0..6000 {
            client::udp(address.parse().unwrap(), &dns::query(WEB)).unwrap();
        }
        client::http_get(admin.parse().unwrap(), "/metrics")
            .unwrap()
            .1
    }));
    child.kill().unwrap();
    child.wait().unwrap();
    let metrics = outcome.unwrap();
    let lost = metrics
        .lines()
        .find_map(|l| l.strip_prefix("rollcall_lost_log_lines_total "));
    assert!(lost.unwrap().parse::<u32>().unwrap() > 0);
}

#[test]
fn sigterm_exits_cleanly_past_idle_clients_and_a_reload() {
    let folder = tempfile::tempdir().unwrap();
    let hosts = folder.path().join("hosts");
    let pipe = folder.path().join("pipe");
    std::fs::write(&hosts, "10.0.0.1 a.corp\n").unwrap();
    let source = format!("--hosts-source={}", hosts.display());
    let mut server = Rollcall::start(&[DEMO, "--tcp-idle-timeout=1h", &source]);
    let mut idle = client::connect(server.dns);
    client::tcp(&mut idle, &dns::query(WEB));
    // Opening a pipe returns once the reload is reading it, and holds the reload there.
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    std::fs::rename(&pipe, &hosts).unwrap();
    let _held = std::fs::File::options().write(true).open(&hosts).unwrap();
    server.process.signal(Signal::SIGTERM);
    assert_eq!(server.process.exit_status().code(), Some(0));
    let log = server.process.log();
    assert!(
        log.contains("shutting down\n") && !log.contains("ERROR") && !log.contains("panic"),
        "{log}"
    );
}

#[test]
fn during_the_shutdown_delay_it_is_unready_but_answers() {
    let mut server = Rollcall::start(&[DEMO, "--shutdown-delay=1h"]);
    server.process.signal(Signal::SIGTERM);
    wait_until_eq(|| server.get("/ready"), (503, "shutting down\n".to_owned()));
    assert_eq!(
        (server.short(WEB).as_str(), server.get("/health").0),
        ("10.96.0.7", 200)
    );
    server.process.signal(Signal::SIGINT);
    assert_eq!(server.process.exit_status().code(), Some(0));
}

#[test]
fn a_failure_to_start_gives_its_fix_and_exit_code() {
    let running = Rollcall::start(&[DEMO]);
    let taken = format!("--listen={}", running.dns);
    for (flags, code, want) in [
        (&[][..], 2, "nothing to serve; give --kubeconfig"),
        (&["--tll=5"], 2, "a similar argument exists: '--ttl'"),
        (&["--config=/missing"], 2, "/missing: cannot be read"),
        (
            &["--manifests=/miss\ning"],
            2,
            "/miss\\ning: cannot be read",
        ),
        (&["--zone-file=/"], 2, "name a file"),
        (&["--kubeconfig=/missing"], 2, "check it with `kubectl"),
        (&["--in-cluster"], 2, "outside a pod, use --kubeconfig"),
        (&[DEMO, &taken], 1, "`ss -lntup` shows who has the port"),
    ] {
        let mut process = Process::spawn(&mut Rollcall::command(flags));
        assert_eq!(process.exit_status().code(), Some(code), "{flags:?}");
        assert!(process.log().contains(want), "{flags:?}: {}", process.log());
    }
}
