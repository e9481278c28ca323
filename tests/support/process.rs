//! Child processes that end with their owner, and waiting on conditions.

use std::fmt::Debug;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let file = log.as_file();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap());
        let child = command.stderr(file.try_clone().unwrap()).spawn();
        let name = command.get_program().display().to_string();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    /// User and system time, of all threads.
    #[allow(dead_code, reason = "for benchmarks")]
    pub fn cpu_time(&self) -> Duration {
        cpu_time_of(self.id())
    }

    /// Now, and at the peak.
    #[allow(dead_code, reason = "for benchmarks")]
    pub fn resident_mib(&self) -> [f64; 2] {
        self.status_mib(["VmRSS:", "VmHWM:"])
    }

    /// Without the pages of the binary and its libraries, which the kernel can drop.
    #[allow(dead_code, reason = "for benchmarks")]
    pub fn private_mib(&self) -> f64 {
        self.status_mib(["RssAnon:"])[0]
    }

    fn status_mib<const N: usize>(&self, fields: [&str; N]) -> [f64; N] {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        fields.map(|field| {
            let value = status
                .split(field)
                .nth(1)
                .unwrap()
                .split_whitespace()
                .next();
            value.unwrap().parse::<f64>().unwrap() / 1024.0
        })
    }

    pub fn log(&self) -> String {
        let mut bytes = Vec::new();
        self.log.reopen().unwrap().read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for a whole line that holds `text`, and returns what follows it.
    #[track_caller]
    pub fn logged(&self, text: &str) -> String {
        wait_for(&format!("{text:?} in the log"), || {
            Some(
                self.log()
                    .split_once(text)?
                    .1
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        })
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        wait_for("the process to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- the log of {} ends:\n{tail}", self.name);
        }
    }
}

pub fn cpu_time_of(process: u32) -> Duration {
    let clock = nix::time::clock_getcpuclockid(Pid::from_raw(process as i32));
    clock.unwrap().now().unwrap().into()
}

/// A program from `KUBEBUILDER_ASSETS` or `PATH`.
pub fn tool(name: &str) -> Command {
    let variables = ["KUBEBUILDER_ASSETS", "PATH"].map(std::env::var_os);
    let folders = variables.iter().flatten().flat_map(std::env::split_paths);
    let path: Option<PathBuf> = folders.map(|f| f.join(name)).find(|path| path.is_file());
    Command::new(path.unwrap_or_else(|| panic!("{name} IS NOT INSTALLED; tests/run installs it")))
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    poll(|| attempt().ok_or_else(|| what.to_owned()))
}

#[track_caller]
pub fn wait_until_eq<T: PartialEq<U> + Debug, U: Debug>(mut get: impl FnMut() -> T, want: U) {
    poll(|| match get() {
        got if got == want => Ok(()),
        got => Err(format!("{want:?}; the last value was {got:?}")),
    });
}

#[track_caller]
fn poll<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(what) => assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
