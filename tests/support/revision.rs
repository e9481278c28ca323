//! Reads and builds an earlier revision of rollcall, from the git history.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::run;

/// The commit of the last release.
pub const LAST_RELEASE: &str = "f4d6322";

/// A commit of this repository, with its files unpacked under the target folder.
pub struct Revision {
    folder: PathBuf,
}

impl Revision {
    /// Unpacks the commit that `name` stands for, unless an earlier run has.
    ///
    /// Returns nothing if the history lacks it, as in a package or a shallow clone.
    pub fn find(name: &str) -> Option<Self> {
        let commit = commit_of(name)?;
        let revision = Self {
            folder: build_folder().join("tmp/revisions").join(&commit),
        };

        let _lock = revision.lock();
        if !revision.source().exists() {
            revision.unpack(&commit);
        }
        Some(revision)
    }

    /// The folder that holds the revision's `Cargo.toml`.
    pub fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    /// Builds an unoptimized binary, reusing the dependencies that the tests have compiled.
    pub fn debug_binary(&self) -> PathBuf {
        let mut cargo = self.cargo_build();
        cargo.env("CARGO_BUILD_BUILD_DIR", build_folder());

        // Cargo names an artifact after its package and profile, and not after
        // its folder. Without a profile of its own, this build would overwrite
        // the current code's artifacts in the shared folder.
        cargo.args(["--config", "profile.dev.package.rollcall.codegen-units=255"]);
        cargo.args(["--config", "profile.dev.package.rollcall.incremental=false"]);

        // Asking for examples, of which there are none, gives the dependencies
        // the features that they have in a build of the tests.
        cargo.args(["--bins", "--examples"]);

        self.build_once(cargo, "debug")
    }

    /// Builds the binary as the revision's own image does, with fat LTO.
    #[allow(dead_code, reason = "for benchmarks")]
    pub fn optimized_binary(&self) -> PathBuf {
        let manifest = fs::read_to_string(self.source().join("Cargo.toml")).unwrap();
        let has_dist_profile = manifest.lines().any(|line| line == "[profile.dist]");
        let profile = if has_dist_profile { "dist" } else { "release" };

        let mut cargo = self.cargo_build();
        cargo.env("CARGO_BUILD_BUILD_DIR", self.target());
        cargo.args(["--profile", profile]);
        self.build_once(cargo, profile)
    }

    fn unpack(&self, commit: &str) {
        let archive = self.folder.join("source.tar");
        run(git().args(["archive", commit, "--output"]).arg(&archive));

        // `-m` dates the files now. With the commit's date, Cargo would take
        // the artifacts of a revision that was built before for up to date.
        let draft = self.folder.join("source.new");
        fs::create_dir_all(&draft).unwrap();
        run(Command::new("tar")
            .arg("-xmf")
            .arg(&archive)
            .current_dir(&draft));

        fs::rename(draft, self.source()).unwrap();
        fs::remove_file(archive).unwrap();
    }

    fn cargo_build(&self) -> Command {
        let mut command = cargo();
        command.args(["build", "--locked", "--quiet"]);
        command.current_dir(self.source());
        command.env("CARGO_TARGET_DIR", self.target());
        command
    }

    fn build_once(&self, mut cargo: Command, profile_folder: &str) -> PathBuf {
        let _lock = self.lock();
        let binary = self.target().join(profile_folder).join("rollcall");
        if !binary.exists() {
            run(&mut cargo);
        }
        binary
    }

    fn target(&self) -> PathBuf {
        self.folder.join("target")
    }

    /// Keeps other test processes out of the folder until the file is dropped.
    fn lock(&self) -> File {
        fs::create_dir_all(&self.folder).unwrap();
        let file = File::create(self.folder.join("lock")).unwrap();
        file.lock().unwrap();
        file
    }
}

/// The Cargo that built this program, without the variables that describe this package.
///
/// The build script of `ring` watches those, so with them a nested build would
/// compile it again, and all that depends on it.
pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

fn commit_of(name: &str) -> Option<String> {
    let output = git()
        .args(["rev-parse", "--verify", &format!("{name}^{{commit}}")])
        .output()
        .ok()?;
    let commit = String::from_utf8(output.stdout).unwrap();
    output.status.success().then(|| commit.trim().to_owned())
}

/// Git, for this package's own history and not that of a repository around it.
fn git() -> Command {
    let mut command = Command::new("git");
    command.arg(concat!("--git-dir=", env!("CARGO_MANIFEST_DIR"), "/.git"));
    command
}

/// Where Cargo keeps what it has compiled for this program.
pub fn build_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}
