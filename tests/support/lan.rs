//! Several machines on one bridge, each with its own network, mounts and host name.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::sched::{CloneFlags, setns, unshare};
use tempfile::TempDir;

use super::namespace::{cover, ip, isolate};
use super::server::Rollcall;

/// The address of the calling thread's own machine, once it has called [`bridge`].
pub const HUB: &str = "10.9.0.1";

/// Makes the bridge that machines plug into. Call it from an isolated thread.
pub fn bridge() {
    ip("link add lan type bridge mcast_snooping 0");
    ip(&format!("address add {HUB}/16 dev lan"));
    ip("link set lan up");
}

/// A machine on the bridge: a set of namespaces, which threads can enter.
pub struct Machine {
    pub address: String,
    number: u8,
    namespaces: Namespaces,
    folder: TempDir,
}

impl Machine {
    /// It gets 10.9.0.`number` and fd09::`number`, and resolves through [`HUB`].
    pub fn new(name: &str, number: u8) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = format!("10.9.0.{number}");

        // The thread that makes the namespaces ends, and the open files keep them.
        let set_up = || Namespaces::enter_new(name, &address, folder.path());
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

    /// Connects it to the bridge with a veth pair, and gives it its addresses.
    pub fn plug_in(&self) {
        let number = self.number;
        let address = &self.address;
        let own = format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            self.namespaces.network.as_raw_fd()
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
            let Namespaces {
                network,
                host_name,
                mounts,
            } = &self.namespaces;
            for namespace in [network, host_name, mounts] {
                setns(namespace, CloneFlags::empty()).unwrap();
            }
            work()
        };
        let outcome = std::thread::scope(|scope| scope.spawn(entered).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Starts rollcall here, on free ports of this machine's address.
    pub fn spawn(&self, flags: &[&str]) -> Rollcall {
        let any_port = format!("{}:0", self.address);
        let mut command = Rollcall::command(flags);
        command.env("ROLLCALL_LISTEN", &any_port);
        command.env("ROLLCALL_ADMIN_LISTEN", &any_port);
        self.enter(|| Rollcall::spawn(&mut command))
    }

    /// Returns once it is ready.
    pub fn serve(&self, flags: &[&str]) -> Rollcall {
        let server = self.spawn(flags);
        server.wait_until_ready();
        server
    }

    /// A file in its folder. `hosts` and `resolv.conf` are the ones that it sees in /etc.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

struct Namespaces {
    network: File,
    host_name: File,
    mounts: File,
}

impl Namespaces {
    /// Moves the calling thread into new ones, where /etc shows files of `folder`.
    fn enter_new(name: &str, address: &str, folder: &Path) -> Self {
        isolate();
        unshare(CloneFlags::CLONE_NEWUTS).unwrap();
        nix::unistd::sethostname(name).unwrap();

        let hosts = format!("127.0.0.1 localhost\n{address} {name}\n");
        let resolv_conf = format!("nameserver {HUB}\n");
        for (file, content) in [
            ("hosts", hosts.as_str()),
            ("resolv.conf", &resolv_conf),
            (
                "nsswitch.conf",
                "passwd: files\ngroup: files\nhosts: files dns\n",
            ),
        ] {
            fs::write(folder.join(file), content).unwrap();
            cover(&format!("/etc/{file}"), &folder.join(file));
        }

        // Hides the sockets of the real machine's daemons.
        fs::create_dir(folder.join("run")).unwrap();
        cover("/var/run", &folder.join("run"));

        let open = |kind| File::open(format!("/proc/thread-self/ns/{kind}")).unwrap();
        Self {
            network: open("net"),
            host_name: open("uts"),
            mounts: open("mnt"),
        }
    }
}
