//! The builds of rollcall that are measured: the current code, and a baseline.
//!
//! `BASELINE` names a binary or a git revision. It is the last release if
//! unset, and there is no baseline if it is empty.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{Advice, fadvise};

use crate::support::revision::{LAST_RELEASE, Revision};
use crate::support::server::CURRENT_BINARY;

/// Which binary a rollcall server is run from.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Current,
    Baseline,
}

impl Build {
    /// The current code, and then the baseline if there is one.
    pub fn all() -> Vec<Self> {
        match *BASELINE {
            Some(_) => vec![Self::Current, Self::Baseline],
            None => vec![Self::Current],
        }
    }

    pub fn binary(self) -> &'static Path {
        match self {
            Self::Current => Path::new(CURRENT_BINARY),
            Self::Baseline => BASELINE.as_deref().expect("there is no baseline"),
        }
    }

    /// What a table calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Current => "rollcall",
            Self::Baseline => "baseline",
        }
    }
}

/// Builds the baseline if need be, and has each binary be read from the disk.
///
/// A file that was just written is mapped in larger pieces, which adds up to
/// 3 MiB to resident memory.
pub fn prepare() {
    for build in Build::all() {
        let binary = File::open(build.binary()).unwrap();
        binary.sync_all().unwrap();
        fadvise(&binary, 0, None, Advice::DontNeed).unwrap();
    }
}

static BASELINE: LazyLock<Option<PathBuf>> = LazyLock::new(find_baseline);

fn find_baseline() -> Option<PathBuf> {
    let name = std::env::var("BASELINE").unwrap_or(LAST_RELEASE.to_owned());
    if name.is_empty() {
        return None;
    }
    println!("The baseline is {name}.");

    // Servers run in another folder, where a relative path would lead nowhere.
    if Path::new(&name).is_file() {
        return Some(std::path::absolute(name).unwrap());
    }

    let Some(revision) = Revision::find(&name) else {
        panic!("{name} is no file, and is not in the git history; set BASELINE, or leave it empty");
    };
    eprintln!("building {name}, unless an earlier run has");
    Some(revision.optimized_binary())
}
