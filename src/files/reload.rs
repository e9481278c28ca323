//! Loads files, and loads them again when they change.
//!
//! It polls metadata, which sees the same for an edit in place, an editor's
//! rename, a ConfigMap's swapped symlink and a network file system.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tokio::sync::oneshot;

use crate::files::text::{self, FileError};
use crate::metrics::{Metrics, SourceMetrics};
use crate::sys::{self, FileVersion};

/// One kind of file.
pub trait Reloadable: Send {
    /// The endings of the files to read in a folder. If none, a folder is an error.
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether loading any of its files loads all.
    fn reads_all_at_once(&self) -> bool {
        false
    }

    /// Replaces what `path` held, and returns the faults of the parts that were
    /// skipped. After an error, the earlier contents stand.
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError>;

    /// `path` has left its folder.
    fn forget(&mut self, _path: &Path) {}

    /// Makes the loads since the last call take effect. They began at `started`.
    fn commit(&mut self, started: Instant);

    /// Files that this one names, to be followed along with it.
    fn dependent(&mut self) -> Option<&mut Followed> {
        None
    }
}

pub struct Followed {
    roots: Vec<PathBuf>,
    format: Box<dyn Reloadable>,
    metrics: SourceMetrics,
    has_loaded: bool,
    loaded: Scan,
    failing: BTreeSet<PathBuf>,
    /// A change that has been seen, and when the first of its run was.
    settling: Option<(Scan, Instant)>,
}

/// Each file, and each path that could not be looked at.
type Scan = BTreeMap<PathBuf, Result<FileVersion, io::ErrorKind>>;

/// Starts a thread that gives each its first load, if it needs one, and follows them.
/// Each of `requests` reloads all. The receiver yields if a first load fails.
pub fn start(
    mut sources: Vec<Followed>,
    requests: mpsc::Receiver<()>,
) -> io::Result<oneshot::Receiver<FileError>> {
    let (report, failure) = oneshot::channel();
    thread::Builder::new().name("files".into()).spawn(move || {
        match (sources.iter_mut().filter(|source| !source.has_loaded))
            .try_for_each(Followed::load_first)
        {
            Ok(()) => follow(sources, &requests),
            Err(error) => _ = report.send(error),
        }
    })?;
    Ok(failure)
}

fn follow(mut sources: Vec<Followed>, requests: &mpsc::Receiver<()>) {
    loop {
        let scan_time: Duration = sources.iter_mut().map(Followed::poll).sum();
        let pause = if sources.iter().any(|source| source.settling.is_some()) {
            SETTLE_TIME
        } else {
            // Thousands of files are polled less often, to keep an idle server idle.
            (scan_time * 1000).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
        };
        match requests.recv_timeout(pause) {
            Ok(()) => sources.iter_mut().for_each(Followed::expire),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Followed {
    /// Nothing if there are no `roots`.
    pub fn of(
        name: &'static str,
        roots: Vec<PathBuf>,
        format: impl Reloadable + 'static,
        metrics: &Metrics,
    ) -> Option<Self> {
        (!roots.is_empty()).then(|| Self::new(roots, Box::new(format), metrics.source(name)))
    }

    pub fn new(roots: Vec<PathBuf>, format: Box<dyn Reloadable>, metrics: SourceMetrics) -> Self {
        Self {
            roots,
            format,
            metrics,
            has_loaded: false,
            loaded: Scan::new(),
            failing: BTreeSet::new(),
            settling: None,
        }
    }

    /// Fails if a file cannot be used, since there is no good data to fall back on.
    pub fn load_first(&mut self) -> Result<(), FileError> {
        let started = Instant::now();
        self.loaded = self.scan();
        for (path, version) in &self.loaded {
            version.map_err(|kind| FileError::unreadable(path, &kind.into()))?;
            report_skipped(&self.metrics, self.format.load(path)?);
        }
        self.has_loaded = true;
        if self.loaded.is_empty() && !self.roots.is_empty() {
            let (folder, endings) = (&self.roots, self.format.extensions().join(", "));
            tracing::warn!("{folder:?} holds no file that ends in {endings}");
        }
        self.commit(started);
        Ok(())
    }

    /// Makes the next polls take each file for changed.
    fn expire(&mut self) {
        self.loaded
            .values_mut()
            .for_each(|version| *version = Err(io::ErrorKind::Interrupted));
        if let Some(dependent) = self.format.dependent() {
            dependent.expire();
        }
    }

    /// Reloads once the files have stopped changing, so that a write in
    /// progress is not read. Returns the time that looking took.
    fn poll(&mut self) -> Duration {
        let started = Instant::now();
        let scan = self.scan();
        let scan_time = started.elapsed();
        match self.settling.take() {
            _ if scan == self.loaded => {}
            None => self.settling = Some((scan, started)),
            Some((last, since)) if last != scan && since.elapsed() < MAX_SETTLE_TIME => {
                self.settling = Some((scan, since));
            }
            Some(_) => self.reload(scan, started),
        }
        scan_time + self.format.dependent().map_or(Duration::ZERO, Self::poll)
    }

    fn reload(&mut self, mut scan: Scan, started: Instant) {
        let loaded = std::mem::take(&mut self.loaded);
        for (path, version) in &loaded {
            let is_hidden_by_fault = |above: &Path| scan.get(above).is_some_and(Result::is_err);
            if scan.contains_key(path) {
                continue;
            } else if path.ancestors().any(is_hidden_by_fault) {
                self.loaded.insert(path.clone(), *version);
            } else {
                self.format.forget(path);
                self.failing.remove(path);
            }
        }
        for (path, version) in scan.iter().filter(|(p, v)| loaded.get(*p) != Some(v)) {
            let outcome = match version {
                Err(kind) => Err(FileError::unreadable(path, &(*kind).into())),
                // `kubectl get > file` leaves the file empty while it waits.
                Ok(_) if loaded.contains_key(path) && text::is_blank(path) => Err(FileError::new(
                    path,
                    "is now empty; if that is meant, leave a comment in it",
                )),
                Ok(_) => self.format.load(path),
            };
            match outcome {
                Ok(skipped) => {
                    tracing::info!("reloaded {}", path.display());
                    report_skipped(&self.metrics, skipped);
                    let is_all_mended = self.format.reads_all_at_once();
                    self.failing.retain(|other| other != path && !is_all_mended);
                }
                Err(error) => {
                    let is_retried = error.may_pass && version.is_ok();
                    if self.failing.insert(path.clone()) || !is_retried {
                        tracing::error!("{error} (the last good data keeps serving)");
                    }
                    self.metrics.fail(started, &error);
                    if is_retried {
                        // This differs from the file's version, so the next poll tries again.
                        self.loaded
                            .insert(path.clone(), Err(io::ErrorKind::Interrupted));
                    }
                }
            }
        }
        scan.append(&mut self.loaded);
        self.loaded = scan;
        self.commit(started);
        sys::release_free_memory();
    }

    fn commit(&mut self, started: Instant) {
        self.format.commit(started);
        if self.failing.is_empty() {
            self.metrics.recover();
        }
        self.metrics.listings.inc();
    }

    fn scan(&self) -> Scan {
        let (mut scan, mut visited) = (Scan::new(), BTreeSet::new());
        for root in &self.roots {
            let found = fs::metadata(root).and_then(|metadata| {
                if metadata.is_dir() && !self.format.extensions().is_empty() {
                    return self.scan_folder(root, &mut scan, &mut visited);
                }
                scan.insert(root.clone(), Ok(FileVersion::from(&metadata)));
                Ok(())
            });
            if let Err(error) = found {
                scan.insert(root.clone(), Err(error.kind()));
            }
        }
        scan
    }

    fn scan_folder(
        &self,
        folder: &Path,
        scan: &mut Scan,
        visited: &mut BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        // Links may lead in a circle.
        if !visited.insert(folder.canonicalize()?) {
            return Ok(());
        }
        for entry in fs::read_dir(folder)? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            // Editors' scraps, the inner folders of a ConfigMap mount, and a volume's own.
            if name.as_encoded_bytes().starts_with(b".") || name == "lost+found" {
                continue;
            }
            let extension = path.extension().unwrap_or_default();
            let is_wanted =
                (self.format.extensions().iter()).any(|e| extension.eq_ignore_ascii_case(e));
            match fs::metadata(&path) {
                Ok(metadata) if metadata.is_dir() => {
                    if let Err(error) = self.scan_folder(&path, scan, visited) {
                        scan.insert(path, Err(error.kind()));
                    }
                }
                Ok(metadata) if is_wanted && metadata.is_file() => {
                    scan.insert(path, Ok(FileVersion::from(&metadata)));
                }
                Err(error) if is_wanted && error.kind() != io::ErrorKind::NotFound => {
                    scan.insert(path, Err(error.kind()));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn report_skipped(metrics: &SourceMetrics, skipped: Vec<FileError>) {
    metrics.rejected.inc_by(skipped.len() as u64);
    for fault in skipped.iter().take(MAX_REPORTED) {
        tracing::error!("{fault}");
    }
    if skipped.len() > MAX_REPORTED {
        tracing::error!(
            "and {} more faults in that file",
            skipped.len() - MAX_REPORTED
        );
    }
}

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
const SETTLE_TIME: Duration = Duration::from_millis(100);
/// Files that never stop changing are still read this often.
const MAX_SETTLE_TIME: Duration = Duration::from_secs(5);
const MAX_REPORTED: usize = 20;

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails on its second load, as if file descriptors had run out.
    struct Flaky(usize);

    impl Reloadable for Flaky {
        fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
            self.0 += 1;
            match self.0 {
                2 => Err(FileError::unreadable(
                    path,
                    &io::Error::other("too many open files"),
                )),
                _ => Ok(Vec::new()),
            }
        }

        fn commit(&mut self, _: Instant) {}
    }

    #[test]
    fn a_passing_fault_is_retried_though_the_file_stays_the_same() {
        let (file, metrics) = (
            tempfile::NamedTempFile::new().unwrap(),
            SourceMetrics::default(),
        );
        let mut followed = Followed::new(
            vec![file.path().into()],
            Box::new(Flaky(0)),
            metrics.clone(),
        );
        followed.load_first().unwrap();
        fs::write(&file, "new").unwrap();
        let failing = [(); 6].map(|()| {
            followed.poll();
            u8::from(metrics.fault().is_some())
        });
        assert_eq!((failing, metrics.listings.get()), ([0, 1, 1, 0, 0, 0], 3));
    }
}
