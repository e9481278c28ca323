//! Keeps a block of the snapshot's names in a hosts file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tokio_util::sync::CancellationToken;

use super::entries::{Entries, View};
use super::{Markers, Report, set_block};
use crate::config::Config;
use crate::metrics::Metrics;
use crate::record::Name;
use crate::snapshot::Current;
use crate::sys::FileVersion;

pub struct HostsFile {
    path: PathBuf,
    view: View,
    report: Report,
    update_interval: Duration,
    /// A machine may need what mDNS or gossip finds in order to reach the API
    /// server at all, so then the file cannot wait for every source.
    writes_early: bool,
    /// Until then, only the lines of names that have been served here may go.
    seen_early: BTreeSet<Name>,
}

impl HostsFile {
    pub fn new(path: PathBuf, current: Current, config: &Arc<Config>, metrics: &Metrics) -> Self {
        Self {
            view: View::new(current, Arc::clone(config)),
            report: Report::new(path.display().to_string(), metrics.mirror("hosts-file")),
            update_interval: config.mirrors.update_interval,
            writes_early: config.mdns.mdns || config.gossip.listen().is_some(),
            seen_early: BTreeSet::new(),
            path,
        }
    }

    pub fn run(mut self, stop: &CancellationToken) {
        let (mut seen, mut is_due, mut not_before) = (self.version(), true, Instant::now());
        while !stop.is_cancelled() {
            let version = self.version();
            // Another writer may be half way through, so wait for the file to rest.
            let is_resting = std::mem::replace(&mut seen, version) == version;
            is_due |= !is_resting;
            if is_resting && Instant::now() >= not_before {
                let outcome = self.update(is_due);
                is_due = outcome.is_err();
                if outcome != Ok(false) {
                    not_before = Instant::now() + self.update_interval;
                }
                self.report.note(outcome);
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn update(&mut self, is_due: bool) -> Result<bool, String> {
        let has_changed = self.view.refresh();
        if !(is_due || has_changed) || !(self.view.is_complete || self.writes_early) {
            return Ok(false);
        }
        match self.view.is_complete {
            true => self.seen_early.clear(),
            false => self.seen_early.extend(self.view.entries.names().cloned()),
        }
        set_block(&self.path, &MARKERS, |old| {
            if self.view.is_complete {
                return Some(self.view.entries.render());
            }
            let (old, mut entries) = (Entries::parse(old), self.view.entries.clone());
            entries.inherit(&old, &self.seen_early);
            (entries != old).then(|| entries.render())
        })
    }

    fn version(&self) -> Option<FileVersion> {
        fs::metadata(&self.path)
            .ok()
            .as_ref()
            .map(FileVersion::from)
    }
}

const MARKERS: Markers = Markers {
    begin: "# Begin host entries managed by rollcall - do not edit",
    end: "# End host entries managed by rollcall",
    inherited: Some([
        "# Begin host entries managed by kops",
        "# End host entries managed by kops",
    ]),
    tagged_block_runs_on: false,
};
const POLL_INTERVAL: Duration = Duration::from_millis(250);
