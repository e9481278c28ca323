//! Runs rollcall, and CoreDNS.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use hickory_proto::op::Message;

use super::process::{Process, tool, wait_for, wait_until_eq};
use super::{client, dns};

/// The binary that Cargo built from the current source.
pub const CURRENT_BINARY: &str = env!("CARGO_BIN_EXE_rollcall");

/// A running `rollcall serve`, and the first addresses that it listens on.
pub struct Rollcall {
    pub process: Process,
    pub dns: SocketAddr,
    pub admin: SocketAddr,
}

impl Rollcall {
    /// `rollcall serve`, on free loopback ports unless the flags say otherwise.
    pub fn command(flags: &[&str]) -> Command {
        Self::command_of(Path::new(CURRENT_BINARY), flags)
    }

    /// The same as [`Self::command`], for any build of rollcall.
    pub fn command_of(binary: &Path, flags: &[&str]) -> Command {
        let mut command = Command::new(binary);
        command.arg("serve").args(flags).env_clear();
        command.env("ROLLCALL_LISTEN", "127.0.0.1:0");
        command.env("ROLLCALL_ADMIN_LISTEN", "127.0.0.1:0");
        command
    }

    /// Starts a server, and returns once it listens.
    pub fn spawn(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        Self {
            dns: logged_address(&process, "UDP and TCP on "),
            admin: logged_address(&process, "/metrics on http://"),
            process,
        }
    }

    /// Starts a server, and returns once it is ready.
    pub fn start(flags: &[&str]) -> Self {
        Self::start_of(Path::new(CURRENT_BINARY), flags)
    }

    /// The same as [`Self::start`], for any build of rollcall.
    pub fn start_of(binary: &Path, flags: &[&str]) -> Self {
        let server = Self::spawn(&mut Self::command_of(binary, flags));
        server.wait_until_ready();
        server
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until_eq(|| self.get("/ready"), (200, "OK\n".to_owned()));
    }

    /// Asks `NAME TYPE` over UDP, with EDNS.
    pub fn ask(&self, question: &str) -> Message {
        let query = dns::with_edns(dns::query(question), 1232);
        client::udp(self.dns, &query).unwrap()
    }

    /// Asks `NAME TYPE` over UDP, and shows the reply as [`dns::short`] does.
    pub fn short(&self, question: &str) -> String {
        let reply = client::udp(self.dns, &dns::query(question)).unwrap();
        dns::short(&reply)
    }

    #[track_caller]
    pub fn wait_for_answer(&self, question: &str, want: &str) {
        wait_until_eq(|| self.short(question), want);
    }

    /// The status and the body of an admin route.
    pub fn get(&self, path: &str) -> (u16, String) {
        client::http_get(self.admin, path).unwrap()
    }

    /// The value of one series, given without the `rollcall_` prefix.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (_, text) = self.get("/metrics");
        let start = format!("rollcall_{series} ");
        let Some(value) = text.lines().find_map(|line| line.strip_prefix(&start)) else {
            panic!("no {start}in\n{text}");
        };
        value.parse().unwrap()
    }
}

/// The address that follows `text` in the log, which may be in JSON.
fn logged_address(process: &Process, text: &str) -> SocketAddr {
    let rest = process.logged(text);
    rest.trim_end_matches(['"', '}']).parse().unwrap()
}

/// Starts CoreDNS with these plugins, and returns once it has bound `address`.
pub fn coredns(folder: &Path, address: SocketAddr, plugins: &str) -> Process {
    let process = Process::spawn(&mut coredns_command(folder, address, plugins));
    wait_for("CoreDNS", || client::udp(address, &dns::query(". NS")).ok());
    process
}

/// Writes a Corefile with one server block into `folder`, and returns the command that serves it.
pub fn coredns_command(folder: &Path, address: SocketAddr, plugins: &str) -> Command {
    let ip = address.ip();
    let port = address.port();
    let path = folder.join(format!("Corefile-{port}"));
    std::fs::write(&path, format!(".:{port} {{\nbind {ip}\n{plugins}\n}}\n")).unwrap();

    let mut command = tool("coredns");
    command.arg("-conf").arg(path);
    command
}
