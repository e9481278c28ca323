//! Keeps the cluster's names on disk, for a restart while the API server is away.
//!
//! The file's modification time is when its names were last known to be right.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::{Mutex, watch};

use super::report::Report;
use super::rewrite::WriteError;
use crate::encoding::encode;
use crate::encoding::state::{self, Header, Sections};
use crate::health::freshness::Freshness;
use crate::metrics::Metrics;
use crate::record::Source;
use crate::registry::{Inspector, Listing, RegistryBuilder, Store, StoredChange};

pub struct Saved {
    pub header: Header,
    pub sections: Sections,
    pub age: Duration,
}

/// Nothing if there is no file that may be used. `identities` are those that
/// count as this cluster.
pub fn load(folder: &Path, identities: &[u64]) -> Option<Saved> {
    let path = folder.join(FILE);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        outcome => outcome.map_err(|error| format!("it cannot be read: {error}")),
    };
    let fault = match bytes.and_then(|bytes| state::read(&bytes).map_err(|error| error.to_string()))
    {
        Ok((header, sections)) if identities.contains(&header.identity) => {
            let modified = fs::metadata(&path).and_then(|metadata| metadata.modified());
            let age = modified
                .ok()
                .and_then(|time| time.elapsed().ok())
                .unwrap_or_default();
            return Some(Saved {
                header,
                sections,
                age,
            });
        }
        Ok(_) => "it is from another cluster, or another cluster domain".to_owned(),
        Err(fault) => fault,
    };
    let aside = path.with_extension("set-aside");
    match fs::rename(&path, &aside) {
        Ok(()) => tracing::warn!(
            "{} is set aside as {}: {fault}",
            path.display(),
            aside.display()
        ),
        Err(error) => tracing::warn!(
            "{} is not used: {fault}; it cannot be moved: {error}",
            path.display()
        ),
    }
    None
}

pub struct StateFile {
    folder: PathBuf,
    identity: Box<dyn Fn() -> u64 + Send + Sync>,
    inspector: Inspector,
    freshness: Freshness,
    /// The sources whose names are in. It is touched at each change to those.
    present: Mutex<(watch::Receiver<Vec<Source>>, Report)>,
}

impl StateFile {
    pub fn new(
        folder: PathBuf,
        identity: impl Fn() -> u64 + Send + Sync + 'static,
        registry: &mut RegistryBuilder,
        freshness: &Freshness,
        metrics: &Metrics,
    ) -> Arc<Self> {
        let (sender, present) = watch::channel(Vec::new());
        registry.observe(move |delta| {
            let now: Vec<Source> = delta
                .sources
                .iter()
                .filter(|state| state.is_saved && state.listing != Listing::Missing)
                .map(|state| state.source)
                .collect();
            let has_news = delta
                .changes
                .iter()
                .any(|change| now.contains(&change.source));
            sender.send_if_modified(|known| std::mem::replace(known, now) != *known || has_news);
        });
        let report = Report::new(
            folder.join(FILE).display().to_string(),
            metrics.mirror("state"),
        );
        Arc::new(Self {
            folder,
            identity: Box::new(identity),
            inspector: registry.inspector(),
            freshness: freshness.clone(),
            present: Mutex::new((present, report)),
        })
    }

    pub async fn keep(&self, interval: Duration) {
        let mut changes = self.present.lock().await.0.clone();
        loop {
            changes.mark_unchanged();
            self.save().await;
            tokio::time::sleep(interval).await;
            let _ = tokio::time::timeout(interval, changes.changed()).await;
        }
    }

    /// Writes the file if anything has changed, and else only its time.
    pub async fn save(&self) {
        let (present, report) = &mut *self.present.lock().await;
        let has_changed = present.has_changed().unwrap_or(false);
        let (sources, folder) = (present.borrow().clone(), self.folder.clone());
        if sources.is_empty() {
            return;
        }
        let as_of = SystemTime::now()
            .checked_sub(self.freshness.age())
            .unwrap_or(SystemTime::UNIX_EPOCH);
        if !has_changed
            && File::open(folder.join(FILE))
                .and_then(|file| file.set_modified(as_of))
                .is_ok()
        {
            return;
        }
        let mut seen = present.clone();
        seen.mark_unchanged();
        let (identity, freshness) = ((self.identity)(), self.freshness.clone());
        let copy = move |store: &Store| {
            let (serial, progress) = (store.snapshot.serial(), freshness.progress());
            (
                Header {
                    identity,
                    serial,
                    progress,
                },
                Vec::from_iter(store.all()),
            )
        };
        let Some((header, all)) = self.inspector.inspect(copy).await else {
            return;
        };
        let write = move || {
            let section = |source: Source| {
                (
                    source,
                    encode(
                        all.iter()
                            .filter(|held| held.source == source)
                            .map(StoredChange::borrowed),
                    ),
                )
            };
            let outcome = replace(
                &folder,
                &state::write(&header, sources.into_iter().map(section)),
                as_of,
            );
            crate::sys::release_free_memory();
            outcome
        };
        let outcome = tokio::task::spawn_blocking(write)
            .await
            .unwrap_or_else(|panic| Err(panic.into()));
        if outcome.is_ok() {
            *present = seen;
        }
        report.note(outcome.map(|()| true).map_err(WriteError::Io));
    }
}

/// The draft has a fixed name, so that a crash leaves one at most.
fn replace(folder: &Path, bytes: &[u8], as_of: SystemTime) -> io::Result<()> {
    let (lock, draft) = (File::open(folder)?, folder.join(FILE).with_extension("new"));
    // Two processes share the folder during an upgrade.
    lock.lock()?;
    let write = || {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(bytes)?;
        file.set_modified(as_of)?;
        file.sync_all()?;
        fs::rename(&draft, folder.join(FILE))?;
        lock.sync_all()
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))
}

const FILE: &str = "state";
