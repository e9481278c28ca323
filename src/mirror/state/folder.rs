//! The files in the state folder, and how one is replaced so that a crash leaves it whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

/// The state file of this release.
pub const CURRENT_FILE: &str = "state-2";
/// The state file of the first release, and this release's copy for a rollback to it.
pub const ROLLBACK_FILE: &str = "state";
/// A draft has a fixed name, so that crashes leave one at most.
const DRAFT_FILE: &str = "state.new";

/// Replaces the file `name` in one step, and dates it `as_of`.
pub fn replace(folder: &Path, name: &str, bytes: &[u8], as_of: SystemTime) -> io::Result<()> {
    // Two processes share the folder during an upgrade.
    let locked_folder = File::open(folder)?;
    locked_folder.lock()?;

    let draft = folder.join(DRAFT_FILE);
    let outcome = write(&draft, bytes, as_of).and_then(|()| fs::rename(&draft, folder.join(name)));
    if outcome.is_err() {
        let _ = fs::remove_file(&draft);
    }
    outcome?;
    locked_folder.sync_all()
}

/// Says that the names in the file `name` were still right at `as_of`.
pub fn redate(folder: &Path, name: &str, as_of: SystemTime) -> io::Result<()> {
    File::open(folder.join(name))?.set_modified(as_of)
}

fn write(path: &Path, bytes: &[u8], as_of: SystemTime) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(bytes)?;
    file.set_modified(as_of)?;
    file.sync_all()
}
