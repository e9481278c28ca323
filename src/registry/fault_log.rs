//! Writes faults to the log when they appear. No other code logs a fault.

use std::collections::BTreeMap;

use super::faults::OriginFault;
use crate::record::{Fault, Origin, Severity};

/// One line of the log.
#[derive(PartialEq)]
pub(super) struct Line {
    pub severity: Severity,
    pub text: String,
}

/// Logs faults that have just appeared.
pub(super) fn log(faults: &[OriginFault]) {
    for Line { severity, text } in lines(faults) {
        if severity == Severity::Error {
            tracing::error!("{text}");
        } else {
            tracing::warn!("{text}");
        }
    }
}

pub(super) fn lines(faults: &[OriginFault]) -> Vec<Line> {
    let mut by_origin: BTreeMap<&Origin, Vec<&Fault>> = BTreeMap::new();
    for found in faults {
        by_origin
            .entry(&found.origin)
            .or_default()
            .push(&found.fault);
    }
    by_origin
        .into_iter()
        .flat_map(|(origin, faults)| lines_of(origin, &faults))
        .collect()
}

/// A line for each of the first few faults, and one that counts the rest.
fn lines_of(origin: &Origin, faults: &[&Fault]) -> Vec<Line> {
    let (shown, rest) = faults.split_at(faults.len().min(MAX_LINES));

    let mut lines = Vec::new();
    for fault in shown {
        let line = Line {
            severity: fault.severity(),
            text: fault.describe(origin),
        };
        // One cause may cost several names, and read the same for each.
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    if let Some(severity) = rest.iter().map(|fault| fault.severity()).max() {
        let count: usize = rest.iter().map(|fault| fault.count()).sum();
        let text = format!("{origin}: and {count} more faults");
        lines.push(Line { severity, text });
    }
    lines
}

/// Enough to show the pattern in one origin's faults, and few enough to read.
const MAX_LINES: usize = 20;
