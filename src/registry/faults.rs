//! The one current set of faults. The log, the metrics, `status`, `check` and
//! `explain` are all views of it.
//!
//! A fault is found in one of three places, and each replaces only its own: a
//! source sends some with an origin's records, reading a file meets others, and
//! merging a name finds who has lost it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::record::{Cause, Fault, Name, Origin, Severity, Source};
use crate::wire::NameRef;

/// Every fault that there is now.
#[derive(Default)]
pub(super) struct Faults {
    /// Those that came with an origin's records.
    sent: HashMap<Arc<Origin>, Sent>,
    /// The origins in `sent` that have a fault about each name.
    senders: HashMap<Name, BTreeSet<Arc<Origin>>>,
    /// Those met in reading a file. Two sources may read the same one.
    reading: BTreeMap<(Source, Arc<Origin>), Vec<Fault>>,
    /// Those of the origins that lost each name.
    losses: HashMap<Name, Vec<OriginFault>>,
    /// The warnings and errors that have appeared since [`Self::take_new`].
    new: Vec<OriginFault>,
}

/// A fault, with the origin that it belongs to and that origin's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OriginFault {
    pub source: Source,
    pub origin: Arc<Origin>,
    pub fault: Fault,
}

struct Sent {
    source: Source,
    faults: Arc<[Fault]>,
}

impl Faults {
    /// Every fault, notes included, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = OriginFault> {
        let sent = self
            .sent
            .iter()
            .flat_map(|(origin, sent)| attribute(sent.source, origin, &sent.faults));
        let reading = self
            .reading
            .iter()
            .flat_map(|((source, origin), faults)| attribute(*source, origin, faults));
        let losses = self.losses.values().flatten().cloned();
        sent.chain(reading).chain(losses)
    }

    /// The faults that concern `name`.
    pub fn about(&self, name: NameRef<'_>) -> Vec<OriginFault> {
        let mut found = self.losses.get(name.bytes()).cloned().unwrap_or_default();
        for origin in self.senders.get(name.bytes()).into_iter().flatten() {
            let Some(sent) = self.sent.get(origin) else {
                continue;
            };
            let is_about_name =
                |known: &OriginFault| known.fault.name.as_ref().map(Name::as_ref) == Some(name);
            found.extend(attribute(sent.source, origin, &sent.faults).filter(is_about_name));
        }
        found
    }

    /// The faults that came with the records of `origin`.
    pub fn sent_with(&self, origin: &Origin) -> Arc<[Fault]> {
        let sent = self.sent.get(origin);
        sent.map(|sent| Arc::clone(&sent.faults))
            .unwrap_or_default()
    }

    /// Whether any origin lost records when `name` was last merged.
    pub fn has_losses(&self, name: NameRef<'_>) -> bool {
        self.losses.contains_key(name.bytes())
    }

    pub fn set_sent(&mut self, source: Source, origin: &Arc<Origin>, faults: Arc<[Fault]>) {
        let old = self
            .sent
            .remove(origin)
            .map(|old| old.faults)
            .unwrap_or_default();
        for name in old.iter().filter_map(|fault| fault.name.as_ref()) {
            if let Some(senders) = self.senders.get_mut(name) {
                senders.remove(origin);
                if senders.is_empty() {
                    self.senders.remove(name);
                }
            }
        }
        if faults.is_empty() {
            return;
        }

        for name in faults.iter().filter_map(|fault| fault.name.clone()) {
            self.senders
                .entry(name)
                .or_default()
                .insert(Arc::clone(origin));
        }
        // A feeder logs its own faults. Each of its followers need not repeat them.
        if origin.via.hops == 0 {
            self.note_new(source, origin, &old, &faults);
        }
        self.sent
            .insert(Arc::clone(origin), Sent { source, faults });
    }

    pub fn set_reading(&mut self, source: Source, origin: Arc<Origin>, faults: Vec<Fault>) {
        let key = (source, Arc::clone(&origin));
        let old = self.reading.remove(&key).unwrap_or_default();
        if !faults.is_empty() {
            self.note_new(source, &origin, &old, &faults);
            self.reading.insert(key, faults);
        }
    }

    pub fn set_losses(&mut self, name: NameRef<'_>, losses: Vec<OriginFault>) {
        let old = self.losses.remove(name.bytes()).unwrap_or_default();
        if losses.is_empty() {
            return;
        }

        let known: HashSet<_> = old.iter().map(|loss| (&loss.origin, &loss.fault)).collect();
        for loss in &losses {
            let is_known = known.contains(&(&loss.origin, &loss.fault));
            if !is_known && loss.fault.severity() > Severity::Note {
                self.new.push(loss.clone());
            }
        }
        self.losses.insert(name.into(), losses);
    }

    pub fn take_new(&mut self) -> Vec<OriginFault> {
        std::mem::take(&mut self.new)
    }

    fn note_new(&mut self, source: Source, origin: &Arc<Origin>, old: &[Fault], now: &[Fault]) {
        let known: HashSet<Identity<'_>> = old.iter().map(Identity::of).collect();
        let is_new = |found: &OriginFault| {
            let is_known = known.contains(&Identity::of(&found.fault));
            !is_known && found.fault.severity() > Severity::Note
        };
        self.new
            .extend(attribute(source, origin, now).filter(is_new));
    }
}

/// What makes two faults of an origin the same one. The line is no part of that,
/// since an edit higher up in the file moves it.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'f> {
    cause: &'f Cause,
    name: Option<&'f Name>,
    file: Option<&'f Path>,
}

impl<'f> Identity<'f> {
    fn of(fault: &'f Fault) -> Self {
        Self {
            cause: &fault.cause,
            name: fault.name.as_ref(),
            file: fault.place.as_ref().map(|place| &*place.file),
        }
    }
}

fn attribute(
    source: Source,
    origin: &Arc<Origin>,
    faults: &[Fault],
) -> impl Iterator<Item = OriginFault> {
    faults.iter().map(move |fault| OriginFault {
        source,
        origin: Arc::clone(origin),
        fault: fault.clone(),
    })
}

/// Logs faults that have just appeared.
pub(super) fn log(faults: &[OriginFault]) {
    for (severity, line) in log_lines(faults) {
        if severity == Severity::Error {
            tracing::error!("{line}");
        } else {
            tracing::warn!("{line}");
        }
    }
}

/// A line for each of the first few faults of an origin, and one that counts the rest.
pub(super) fn log_lines(faults: &[OriginFault]) -> Vec<(Severity, String)> {
    let mut by_origin: BTreeMap<&Origin, Vec<&Fault>> = BTreeMap::new();
    for found in faults {
        by_origin
            .entry(&found.origin)
            .or_default()
            .push(&found.fault);
    }

    let mut lines = Vec::new();
    for (origin, faults) in by_origin {
        let (shown, rest) = faults.split_at(faults.len().min(MAX_LOGGED));
        for fault in shown {
            lines.push((fault.severity(), fault.describe(origin)));
        }
        if let Some(severity) = rest.iter().map(|fault| fault.severity()).max() {
            let count: usize = rest.iter().map(|fault| fault.count()).sum();
            lines.push((severity, format!("{origin}: and {count} more faults")));
        }
    }
    lines
}

/// Enough to show the pattern in one origin's faults, and few enough to read.
const MAX_LOGGED: usize = 20;
