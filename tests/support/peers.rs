//! Real upstreams and secondaries: Unbound and Knot.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use tempfile::TempDir;

use super::process::{Process, run, tool, wait_for};
use super::{client, dns};

/// Another DNS server, running in a folder of its own.
pub struct Peer {
    pub process: Process,
    pub address: SocketAddr,
    _folder: TempDir,
}

impl Peer {
    /// Unbound, on port 53 of `ip`, serving `records` as the root zone and
    /// logging each query. `more` continues its `server:` clause.
    pub fn unbound(ip: &str, records: &str, more: &str) -> Self {
        let config = format!(
            "{UNBOUND_BASICS}interface: {ip}\nlog-queries: yes\n{more}\n\
             auth-zone:\nname: .\nzonefile: zone\n"
        );
        let zone = format!("$TTL 300\n. SOA ns. admin. 1 1 1 1 300\n. NS ns.\n{records}\n");
        Self::start("unbound", &["-d", "-c", "config"], ip, &config, &zone)
    }

    /// Knot, on port 53 of `ip`. `config` may refer to the file `zone`.
    pub fn knot(ip: &str, config: &str, zone: &str) -> Self {
        let config = format!(
            "server:\n  listen: {ip}@53\n  rundir: FOLDER\n  udp-workers: 1\n  tcp-workers: 1\n\
             log:\n  - target: stderr\n    any: info\ndatabase:\n  storage: FOLDER\n\
             template:\n  - id: default\n    storage: FOLDER\n{config}"
        );
        Self::start("knotd", &["-c", "config"], ip, &config, zone)
    }

    /// How often Unbound was asked `question`.
    pub fn times_asked(&self, question: &str) -> usize {
        self.process
            .log()
            .matches(&format!(" {question} IN"))
            .count()
    }

    fn start(program: &str, arguments: &[&str], ip: &str, config: &str, zone: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = config.replace("FOLDER", folder.path().to_str().unwrap());
        fs::write(folder.path().join("config"), config).unwrap();
        fs::write(folder.path().join("zone"), zone).unwrap();

        let process = Process::spawn(tool(program).args(arguments).current_dir(&folder));
        let address = SocketAddr::new(ip.parse().unwrap(), 53);
        wait_for(program, || client::udp(address, &dns::query(". SOA")).ok());
        Self {
            process,
            address,
            _folder: folder,
        }
    }
}

/// The start of a config that runs Unbound in place, as the caller, with no validation.
pub const UNBOUND_BASICS: &str = "server:\nusername: \"\"\nchroot: \"\"\ndirectory: \"\"\npidfile: \"\"\n\
    use-syslog: no\naccess-control: 0.0.0.0/0 allow\nmodule-config: iterator\n\
    do-not-query-localhost: no\nunblock-lan-zones: yes\n";

/// Writes `cert.pem` and `key.pem`, signed by themselves, for `name`.
pub fn make_certificate(folder: &Path, name: &str) {
    let flags = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=DNS:{name} -addext basicConstraints=critical,CA:FALSE \
         -keyout key.pem -out cert.pem"
    );
    run(tool("openssl")
        .args(flags.split_whitespace())
        .current_dir(folder));
}
