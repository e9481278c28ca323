//! The two binaries that these tests run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::revision::{LAST_RELEASE, Revision};
use crate::support::server::{CURRENT_BINARY, Rollcall};

/// The last release, and the current code.
pub struct Builds {
    pub released: Build,
    pub current: Build,
    /// The folder of the release's source.
    pub released_source: PathBuf,
}

impl Builds {
    /// Builds the release if need be. Call it before leaving the machine's
    /// network, since Cargo may have to fetch the release's dependencies.
    ///
    /// Without the git history it says so and returns nothing, or fails under CI.
    pub fn get() -> Option<&'static Self> {
        static BUILDS: LazyLock<Option<Builds>> = LazyLock::new(Builds::make);

        if BUILDS.is_none() {
            let thread = std::thread::current();
            let test = thread.name().unwrap_or("a test");
            let notice = format!(
                "{test} DID NOT RUN: it needs git, and a history that holds {LAST_RELEASE}"
            );

            let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
            assert!(!is_ci, "{notice}; fetch the whole history");

            // The harness would hide `eprintln!` in a test that passes.
            let mut stderr = std::io::stderr();
            writeln!(stderr, "\n{notice}").unwrap();
        }
        BUILDS.as_ref()
    }

    fn make() -> Option<Self> {
        let revision = Revision::find(LAST_RELEASE)?;
        let binary = match std::env::var_os("RELEASED_BINARY") {
            Some(path) => std::path::absolute(path).unwrap(),
            None => revision.debug_binary(),
        };

        Some(Self {
            released: Build {
                name: "released",
                binary,
            },
            current: Build {
                name: "current",
                binary: CURRENT_BINARY.into(),
            },
            released_source: revision.source(),
        })
    }

    pub fn both(&self) -> [&Build; 2] {
        [&self.released, &self.current]
    }

    /// The order of an upgrade, and that of a rollback.
    pub fn both_orders(&self) -> [[&Build; 2]; 2] {
        [
            [&self.released, &self.current],
            [&self.current, &self.released],
        ]
    }
}

/// One binary of rollcall.
pub struct Build {
    /// A word for messages and for the names of files.
    pub name: &'static str,
    pub binary: PathBuf,
}

impl Build {
    /// The binary, to be run in `folder` with no variables.
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.current_dir(folder).env_clear();
        command
    }

    /// Starts a server in `folder`, and returns once it listens.
    pub fn spawn(&self, folder: &Path, flags: &[&str]) -> Rollcall {
        Rollcall::spawn(Rollcall::command_of(&self.binary, flags).current_dir(folder))
    }

    /// Starts a server in `folder`, and returns once it is ready.
    pub fn serve(&self, folder: &Path, flags: &[&str]) -> Rollcall {
        let server = self.spawn(folder, flags);
        server.wait_until_ready();
        server
    }
}
