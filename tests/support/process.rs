//! Child processes that end with their owner, and waiting on conditions.

use std::fmt::Debug;
use std::io::Read;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// A child process, whose output goes to a file. It is killed when this is dropped.
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let file = log.as_file();
        command.stdin(Stdio::null());
        command.stdout(file.try_clone().unwrap());
        command.stderr(file.try_clone().unwrap());

        let child = command.spawn();
        let name = command.get_program().display().to_string();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// After SIGSTOP, it returns once all the threads have stopped.
    pub fn signal(&self, signal: Signal) {
        let id = Pid::from_raw(self.id() as i32);
        kill(id, signal).unwrap();
        if signal == Signal::SIGSTOP {
            waitpid(id, Some(WaitPidFlag::WUNTRACED)).unwrap();
        }
    }

    /// User and system time, of all threads.
    #[allow(dead_code, reason = "for benchmarks")]
    pub fn cpu_time(&self) -> Duration {
        cpu_time_of(self.id())
    }

    #[allow(dead_code, reason = "for benchmarks")]
    pub fn memory(&self) -> Memory {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let mib = |field: &str| {
            let (_, rest) = status.split_once(field).unwrap();
            let kib = rest.split_whitespace().next().unwrap();
            kib.parse::<f64>().unwrap() / 1024.0
        };
        Memory {
            resident_mib: mib("VmRSS:"),
            peak_mib: mib("VmHWM:"),
            private_mib: mib("RssAnon:"),
        }
    }

    /// All that it has written to stdout and stderr.
    pub fn log(&self) -> String {
        let mut bytes = Vec::new();
        self.log.reopen().unwrap().read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for a whole line that holds `text`, and returns what follows it.
    #[track_caller]
    pub fn logged(&self, text: &str) -> String {
        wait_for(&format!("{text:?} in the log"), || {
            let log = self.log();
            let (_, after) = log.split_once(text)?;
            let (rest_of_line, _) = after.split_once('\n')?;
            Some(rest_of_line.to_owned())
        })
    }

    /// Waits for it to exit.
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

/// How much memory a process holds.
#[allow(dead_code, reason = "for benchmarks")]
pub struct Memory {
    pub resident_mib: f64,
    /// The most that has been resident.
    pub peak_mib: f64,
    /// Without the pages of the binary and its libraries, which the kernel can drop.
    pub private_mib: f64,
}

/// The user and system time of any process.
pub fn cpu_time_of(process: u32) -> Duration {
    let clock = nix::time::clock_getcpuclockid(Pid::from_raw(process as i32));
    clock.unwrap().now().unwrap().into()
}

/// A program from `KUBEBUILDER_ASSETS` or `PATH`.
pub fn tool(name: &str) -> Command {
    let variables = ["KUBEBUILDER_ASSETS", "PATH"].map(std::env::var_os);
    let folders = variables.iter().flatten().flat_map(std::env::split_paths);
    let mut candidates = folders.map(|folder| folder.join(name));
    let Some(path) = candidates.find(|path| path.is_file()) else {
        panic!("{name} IS NOT INSTALLED; tests/run installs it");
    };
    Command::new(path)
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Tries again and again until `attempt` gives a value. `what` names it in a failure.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    poll(|| attempt().ok_or_else(|| what.to_owned()))
}

/// Calls `get` again and again until it gives `want`.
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
