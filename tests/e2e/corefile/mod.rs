//! Servers that take their settings from a Corefile. `differential` compares them with CoreDNS.

mod blocks;
mod cluster;
mod process;
mod reloads;

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::namespace::isolate;
use crate::support::server::Rollcall;
use crate::support::upstream::NumberedUpstream;
use crate::{replace_file, rollcall};

/// A network of the test's own, with two upstreams and a folder.
struct Site {
    folder: TempDir,
    a: NumberedUpstream,
    b: NumberedUpstream,
}

/// The lines that forward to the two upstreams, and the addresses that those answer with.
/// The server under test has port 53 of every address.
const A: &str = "forward . 127.0.0.11:5300";
const B: &str = "forward . 127.0.0.12:5300";
const FROM_A: &str = "198.51.100.11";
const FROM_B: &str = "198.51.100.12";

/// Takes the place of the API server.
const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/demo/cluster.yaml");

impl Site {
    fn new() -> Self {
        isolate();
        Self {
            folder: tempfile::tempdir().unwrap(),
            a: NumberedUpstream::start(11, 5300),
            b: NumberedUpstream::start(12, 5300),
        }
    }

    /// In `text`, a semicolon stands for a new line. The file is replaced in one step.
    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        replace_file(self.folder.path(), name, &text.replace(';', "\n"));
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = rollcall(arguments);
        command.current_dir(self.path());
        command
    }

    /// Runs `rollcall` with these arguments, and returns once it is ready. It is asked on port 53.
    fn start(&self, arguments: &[&str]) -> Rollcall {
        let mut command = self.command(arguments);
        let mut server = Rollcall::spawn(command.env("ROLLCALL_MANIFESTS", MANIFESTS));
        server.dns = ([127, 0, 0, 1], 53).into();
        server.admin.set_ip([127, 0, 0, 1].into());
        server.wait_until_ready();
        server
    }

    fn serve(&self, corefile: &str) -> Rollcall {
        self.write("Corefile", corefile);
        self.start(&["serve", "--corefile=Corefile"])
    }
}

const ZONE: &str = "@ 60 SOA ns admin 1 60 60 60 60;@ 60 NS ns;ns 60 A 192.0.2.53;";
