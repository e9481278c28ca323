//! One turn of a server under load, in answers for each second of its CPU time.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::load::Load;
use crate::servers::{Core, Server, on_core};
use crate::support::process::{run, tool};

pub const TURNS: usize = 6;
pub const TURN_TIME: Duration = Duration::from_millis(500);

/// Returns thousand answers per CPU-second, and the percentage of the core used.
pub fn under_load(server: &Server, load: &Load, alongside: impl FnOnce() + Send) -> [f64; 2] {
    on_core(Core::Clients, || {
        load.run(server.address, TURN_TIME / 10);
        std::thread::scope(|scope| {
            scope.spawn(alongside);
            let (started, cpu_before) = (Instant::now(), server.cpu_time());
            let tally = load.run(server.address, TURN_TIME);
            let cpu = (server.cpu_time() - cpu_before).as_secs_f64();
            let busy = 100.0 * cpu / started.elapsed().as_secs_f64();
            let name = server.kind.name();
            assert!(
                tally.wrong == 0 || server.kind.is_echo(),
                "{name} answered wrongly"
            );
            if tally.lost > 0 {
                eprintln!("  {name} lost {} queries", tally.lost);
            }
            [tally.answers as f64 / cpu / 1000.0, busy]
        })
    })
}

pub fn dnsperf(server: &Server, flags: &str, questions: &Path) -> f64 {
    let flags = format!("-s 127.0.0.1 -p {} {flags} -l 3 -d", server.address.port());
    let cpu_before = server.cpu_time();
    let report = on_core(Core::Clients, || {
        run(tool("dnsperf").args(flags.split(' ')).arg(questions))
    });
    let cpu = server.cpu_time() - cpu_before;
    let completed = report.split("Queries completed:").nth(1).unwrap();
    let answers: f64 = completed
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    answers / cpu.as_secs_f64() / 1000.0
}
