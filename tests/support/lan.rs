//! Several machines on one bridge, each with its own network, mounts and host name.

use std::fs::{self, File};
use std::path::PathBuf;

use nix::sched::{CloneFlags, setns, unshare};
use tempfile::TempDir;

use super::namespace::{cover, ip, isolate};
use super::server::Rollcall;

/// The address of the calling thread's own machine, once it has called [`bridge`].
pub const HUB: &str = "10.9.0.1";

/// Call it from an isolated thread.
pub fn bridge() {
    ip("link add lan type bridge mcast_snooping 0");
    ip(&format!("address add {HUB}/16 dev lan"));
    ip("link set lan up");
}

pub struct Machine {
    pub address: String,
    number: u8,
    namespaces: Vec<File>,
    folder: TempDir,
}

impl Machine {
    /// It gets 10.9.0.`number` and fd09::`number`, and resolves through [`HUB`].
    pub fn new(name: &str, number: u8) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), format!("10.9.0.{number}"));
        let set_up = || {
            isolate();
            unshare(CloneFlags::CLONE_NEWUTS).unwrap();
            nix::unistd::sethostname(name).unwrap();
            for (file, content) in [
                ("hosts", format!("127.0.0.1 localhost\n{address} {name}\n")),
                ("resolv.conf", format!("nameserver {HUB}\n")),
                (
                    "nsswitch.conf",
                    "passwd: files\ngroup: files\nhosts: files dns\n".to_owned(),
                ),
            ] {
                fs::write(folder.path().join(file), content).unwrap();
                cover(&format!("/etc/{file}"), &folder.path().join(file));
            }
            // Hides the sockets of this machine's daemons.
            fs::create_dir(folder.path().join("run")).unwrap();
            cover("/var/run", &folder.path().join("run"));
            let open = |kind| File::open(format!("/proc/thread-self/ns/{kind}")).unwrap();
            ["net", "uts", "mnt"].map(open).into()
        };
        let namespaces = std::thread::scope(|scope| scope.spawn(set_up).join().unwrap());
        let machine = Self {
            address,
            number,
            namespaces,
            folder,
        };
        machine.plug_in();
        machine
    }

    pub fn plug_in(&self) {
        use std::os::fd::AsRawFd;
        let (number, address) = (self.number, &self.address);
        let own = format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            self.namespaces[0].as_raw_fd()
        );
        ip(&format!(
            "link add port{number} type veth peer name eth0 netns {own}"
        ));
        ip(&format!("link set port{number} master lan up"));
        self.enter(|| {
            // Without this, IPv6 addresses are unusable for their first second.
            let _ = fs::write("/proc/sys/net/ipv6/conf/eth0/accept_dad", "0");
            ip(&format!("address add {address}/16 dev eth0"));
            ip(&format!("address add fd09::{number}/64 dev eth0 nodad"));
            ip("link set eth0 up");
        });
    }

    /// Runs `work` on the machine. Processes that it starts stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let entered = || {
            unshare(CloneFlags::CLONE_FS).unwrap();
            for namespace in &self.namespaces {
                setns(namespace, CloneFlags::empty()).unwrap();
            }
            work()
        };
        let outcome = std::thread::scope(|scope| scope.spawn(entered).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Starts rollcall here, on free ports of this machine's address.
    pub fn spawn(&self, flags: &[&str]) -> Rollcall {
        let (mut command, any_port) = (Rollcall::command(flags), format!("{}:0", self.address));
        command
            .env("ROLLCALL_LISTEN", &any_port)
            .env("ROLLCALL_ADMIN_LISTEN", &any_port);
        self.enter(|| Rollcall::spawn(&mut command))
    }

    /// Returns once it is ready.
    pub fn serve(&self, flags: &[&str]) -> Rollcall {
        let server = self.spawn(flags);
        server.wait_until_ready();
        server
    }

    /// `hosts` and `resolv.conf` are the ones that it sees in /etc.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
