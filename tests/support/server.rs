//! Runs rollcall, and CoreDNS.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use super::process::{Process, tool, wait_for, wait_until_eq};
use super::{client, dns};

pub struct Rollcall {
    pub process: Process,
    pub dns: SocketAddr,
    pub admin: SocketAddr,
}

impl Rollcall {
    /// `rollcall serve`, on free loopback ports unless the flags say otherwise.
    pub fn command(flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollcall"));
        command.arg("serve").args(flags).env_clear();
        command.env("ROLLCALL_LISTEN", "127.0.0.1:0");
        command.env("ROLLCALL_ADMIN_LISTEN", "127.0.0.1:0");
        command
    }

    /// Returns once it listens.
    pub fn spawn(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        let address = |line: String| line.trim_end_matches(['"', '}']).parse().unwrap();
        Self {
            dns: address(process.logged("UDP and TCP on ")),
            admin: address(process.logged("/metrics on http://")),
            process,
        }
    }

    /// Returns once it is ready.
    pub fn start(flags: &[&str]) -> Self {
        let server = Self::spawn(&mut Self::command(flags));
        server.wait_until_ready();
        server
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until_eq(|| self.get("/ready"), (200, "OK\n".to_owned()));
    }

    pub fn ask(&self, question: &str) -> hickory_proto::op::Message {
        client::udp(self.dns, &dns::with_edns(dns::query(question), 1232)).unwrap()
    }

    pub fn short(&self, question: &str) -> String {
        dns::short(&client::udp(self.dns, &dns::query(question)).unwrap())
    }

    #[track_caller]
    pub fn wait_for_answer(&self, question: &str, want: &str) {
        wait_until_eq(|| self.short(question), want);
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        client::http_get(self.admin, path).unwrap()
    }

    /// The value of one series, given without the `rollcall_` prefix.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.get("/metrics").1, format!("rollcall_{series} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        let value = value.unwrap_or_else(|| panic!("no {start}in\n{text}"));
        value.parse().unwrap()
    }
}

/// Starts CoreDNS with these plugins, and returns once it has bound `address`.
pub fn coredns(folder: &Path, address: SocketAddr, plugins: &str) -> Process {
    let process = Process::spawn(&mut coredns_command(folder, address, plugins));
    wait_for("CoreDNS", || client::udp(address, &dns::query(". NS")).ok());
    process
}

pub fn coredns_command(folder: &Path, address: SocketAddr, plugins: &str) -> Command {
    let (ip, port) = (address.ip(), address.port());
    let path = folder.join(format!("Corefile-{port}"));
    std::fs::write(&path, format!(".:{port} {{\nbind {ip}\n{plugins}\n}}\n")).unwrap();
    let mut command = tool("coredns");
    command.arg("-conf").arg(path);
    command
}
