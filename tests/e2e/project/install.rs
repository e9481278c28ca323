//! The manual's `cargo install` line works.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::process::run;
use crate::support::revision::{build_folder, cargo};
use crate::support::sources::{project_path, read_project_file};

#[test]
#[ignore = "needs git, and compiles rollcall again: use tests/run"]
fn the_manuals_line_installs_from_a_git_url() {
    let manual = read_project_file("docs/guides/installing.md");
    let line = manual
        .lines()
        .find(|line| line.starts_with("cargo install") && line.contains("--git URL"))
        .expect("the manual has no such line");

    // One path for every run, since Cargo keeps a clone for each URL.
    let repository = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install.git");
    commit_working_tree(&repository);
    let url = format!("file://{}", repository.display());

    // An optimized build would take many minutes, and show nothing more.
    assert!(line.contains("--profile dist"), "{line}");
    assert!(read_project_file("Cargo.toml").contains("\n[profile.dist]\n"));
    let line = line.replace("--profile dist", "--debug");
    let (line, _comment) = line.split_once('#').unwrap_or((&line, ""));
    let arguments = line.split_whitespace().skip(1);

    let root = tempfile::tempdir().unwrap();
    let mut install = cargo();
    install.args(arguments.map(|word| word.replace("URL", &url)));
    install
        .current_dir(&root)
        .env("CARGO_INSTALL_ROOT", root.path());

    // Compiled dependencies are shared. A profile of its own keeps this build
    // of rollcall from overwriting the one that is being tested.
    install.env("CARGO_BUILD_BUILD_DIR", build_folder());
    install.env("CARGO_TARGET_DIR", root.path().join("target"));
    install.args(["--config", "profile.dev.package.rollcall.codegen-units=254"]);
    install.args(["--config", "profile.dev.package.rollcall.incremental=false"]);
    run(&mut install);

    let version = run(Command::new(root.path().join("bin/rollcall")).arg("--version"));
    assert_eq!(version, format!("rollcall {}\n", env!("CARGO_PKG_VERSION")));
}

/// Makes a repository whose one commit holds the project's files as they are now.
fn commit_working_tree(repository: &Path) {
    if repository.exists() {
        fs::remove_dir_all(repository).unwrap();
    }
    run(Command::new("git").args(["init", "--bare"]).arg(repository));

    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.env("GIT_DIR", repository);
        command.env("GIT_WORK_TREE", project_path(""));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        run(command.args(arguments));
    };
    git(&["add", "--all"]);
    git(&["commit", "--message", "Everything"]);
}
