//! Keeps a block of the snapshot's names in a hosts file, and puts it back if another
//! program removes it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tokio_util::sync::CancellationToken;

use super::block::{MarkerPair, Markers};
use super::entries::Entries;
use super::report::Report;
use super::rewrite::{WriteError, set_block};
use super::view::HostsView;
use crate::metrics::Metrics;
use crate::record::Name;
use crate::sys::FileVersion;

/// The mirror that `--hosts-file` asks for.
pub struct HostsFile {
    path: PathBuf,
    view: HostsView,
    /// The least time between two writes.
    update_interval: Duration,
    writes_early: bool,
    /// The names that have been served while some source had yet to list.
    served_early: BTreeSet<Name>,
    report: Report,
}

impl HostsFile {
    /// With `writes_early`, the file does not wait for every source's first listing. A
    /// machine may need what mDNS or gossip finds in order to reach the API server at all.
    pub fn new(
        path: PathBuf,
        view: HostsView,
        update_interval: Duration,
        writes_early: bool,
        metrics: &Metrics,
    ) -> Self {
        let report = Report::new(path.display().to_string(), metrics.mirror("hosts-file"));
        Self {
            path,
            view,
            update_interval,
            writes_early,
            served_early: BTreeSet::new(),
            report,
        }
    }

    /// Keeps the file current until `stop`. It blocks, so it needs a thread of its own.
    pub fn run(mut self, stop: &CancellationToken) {
        let mut last_version = self.file_version();
        let mut write_from = Instant::now();
        // Whether the file may be wrong although the names are as they were.
        let mut is_file_in_doubt = true;
        while !stop.is_cancelled() {
            let version = self.file_version();
            if version != last_version {
                // Another writer may be half way through, so wait for the file to rest.
                last_version = version;
                is_file_in_doubt = true;
            } else if Instant::now() >= write_from {
                let outcome = self.update(is_file_in_doubt);
                is_file_in_doubt = outcome.is_err();
                if matches!(outcome, Ok(true) | Err(_)) {
                    write_from = Instant::now() + self.update_interval;
                }
                self.report.note(outcome);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Returns whether the file was written.
    fn update(&mut self, is_file_in_doubt: bool) -> Result<bool, WriteError> {
        let have_names_changed = self.view.refresh();
        if !have_names_changed && !is_file_in_doubt {
            return Ok(false);
        }

        if self.view.is_complete() {
            self.served_early.clear();
            let lines = self.view.entries().render();
            set_block(&self.path, &MARKERS, |_| Some(lines.clone()))
        } else if self.writes_early {
            self.write_early()
        } else {
            Ok(false)
        }
    }

    /// A line in the file may come from a source that has yet to list. So only the lines
    /// of names that this process has served are replaced or removed.
    fn write_early(&mut self) -> Result<bool, WriteError> {
        let known = self.view.entries();
        self.served_early.extend(known.names().cloned());
        set_block(&self.path, &MARKERS, |old_lines| {
            let old = Entries::parse(old_lines);
            let mut new = known.clone();
            new.inherit(&old, &self.served_early);
            if new == old { None } else { Some(new.render()) }
        })
    }

    fn file_version(&self) -> Option<FileVersion> {
        let metadata = fs::metadata(&self.path).ok()?;
        Some(FileVersion::from(&metadata))
    }
}

const MARKERS: Markers = Markers {
    own: MarkerPair {
        begin: "# Begin host entries managed by rollcall - do not edit",
        end: "# End host entries managed by rollcall",
    },
    inherited: Some(MarkerPair {
        begin: "# Begin host entries managed by kops",
        end: "# End host entries managed by kops",
    }),
    tagged_block_runs_on: false,
};
const POLL_INTERVAL: Duration = Duration::from_millis(250);
