//! One turn of a server under load, in answers for each second of its CPU time.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::cores::{Core, on_core};
use crate::load::Load;
use crate::servers::Server;
use crate::support::process::{run, tool};

/// How many turns a server takes in a round.
pub const TURNS: usize = 6;
pub const TURN_TIME: Duration = Duration::from_millis(500);

/// What one turn has measured.
pub struct Turn {
    /// Thousands of answers for each second of the server's CPU time.
    pub rate: f64,
    /// How much of its core the server used.
    pub busy_percent: f64,
}

/// Warms the server up, and loads it for one turn while `alongside` runs too.
pub fn under_load(server: &Server, load: &Load, alongside: impl FnOnce() + Send) -> Turn {
    on_core(Core::Clients, || {
        load.run(server.address, TURN_TIME / 10);
        std::thread::scope(|scope| {
            scope.spawn(alongside);
            measure(server, load)
        })
    })
}

fn measure(server: &Server, load: &Load) -> Turn {
    let started = Instant::now();
    let cpu_before = server.cpu_time();
    let tally = load.run(server.address, TURN_TIME);
    let cpu = server.cpu_time() - cpu_before;
    let busy_percent = 100.0 * cpu.div_duration_f64(started.elapsed());

    let name = server.name();
    let may_be_wrong = server.contender.kind.is_echo();
    assert!(tally.wrong == 0 || may_be_wrong, "{name} answered wrongly");
    if tally.lost > 0 {
        eprintln!("  {name} lost {} queries", tally.lost);
    }

    Turn {
        rate: rate(tally.answers, cpu),
        busy_percent,
    }
}

/// The same rate with dnsperf as the load, as a check on the benchmark's own.
pub fn dnsperf(server: &Server, flags: &str, questions: &Path) -> f64 {
    let flags = format!("-s 127.0.0.1 -p {} {flags} -l 3 -d", server.address.port());
    let cpu_before = server.cpu_time();
    let report = on_core(Core::Clients, || {
        run(tool("dnsperf").args(flags.split(' ')).arg(questions))
    });
    let cpu = server.cpu_time() - cpu_before;

    let (_, rest) = report.split_once("Queries completed:").unwrap();
    let answers = rest.split_whitespace().next().unwrap();
    rate(answers.parse().unwrap(), cpu)
}

/// Thousands of answers for each second of CPU time.
pub fn rate(answers: u64, cpu: Duration) -> f64 {
    answers as f64 / cpu.as_secs_f64() / 1000.0
}
