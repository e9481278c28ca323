//! A fault in version 2. Only the faults that concern a name are written, so that a
//! follower can explain why the name is missing. The others stay with the server that
//! met them, which is where they can be mended.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use prost::Message;

use crate::encoding::checks;
use crate::encoding::error::DecodeError;
use crate::record::{Cause, Fault, Place, Severity};

/// One fault of an origin.
#[derive(Message)]
pub struct FaultEntry {
    /// The name that it concerns. A reader skips a fault that has none.
    #[prost(bytes = "bytes", optional, tag = 1)]
    name: Option<Bytes>,
    /// A code in [`CAUSES`].
    #[prost(uint32, tag = 2)]
    cause: u32,
    /// What a reader goes by that does not know the cause. If there is none, such a
    /// reader skips the fault.
    #[prost(message, optional, tag = 3)]
    description: Option<Description>,
    #[prost(message, optional, tag = 4)]
    place: Option<PlaceFields>,
}

#[derive(Message)]
struct Description {
    #[prost(uint32, tag = 1)]
    severity: u32,
    #[prost(string, tag = 2)]
    text: String,
}

#[derive(Message)]
struct PlaceFields {
    #[prost(bytes = "bytes", tag = 1)]
    file: Bytes,
    #[prost(uint64, optional, tag = 2)]
    line: Option<u64>,
}

impl FaultEntry {
    /// Nothing for a fault that concerns no name.
    pub fn new(fault: &Fault) -> Option<Self> {
        let mut entry = Self {
            name: Some(Bytes::copy_from_slice(fault.name.as_ref()?.bytes())),
            place: fault.place.as_ref().map(PlaceFields::new),
            ..Self::default()
        };
        match CAUSES.iter().find(|(_, cause)| *cause == fault.cause) {
            Some((code, _)) => entry.cause = *code,
            None => entry.description = Some(Description::new(fault)),
        }
        Some(entry)
    }

    /// Nothing for a fault of a later release that cannot be shown.
    pub fn into_fault(self) -> Result<Option<Fault>, DecodeError> {
        let known = CAUSES.into_iter().find(|(code, _)| *code == self.cause);
        let cause = match known {
            Some((_, cause)) => Some(cause),
            None => self.description.and_then(Description::into_cause),
        };
        let (Some(name), Some(cause)) = (self.name, cause) else {
            return Ok(None);
        };
        Ok(Some(Fault {
            cause,
            name: Some(checks::name(&name)?.into()),
            place: self.place.map(PlaceFields::into_place),
        }))
    }
}

impl Description {
    fn new(fault: &Fault) -> Self {
        Self {
            severity: match fault.severity() {
                Severity::Note => NOTE,
                Severity::Warning => WARNING,
                Severity::Error => ERROR,
            },
            text: fault.to_string(),
        }
    }

    fn into_cause(self) -> Option<Cause> {
        let severity = match self.severity {
            NOTE => Severity::Note,
            WARNING => Severity::Warning,
            ERROR => Severity::Error,
            _ => return None,
        };
        let text = self.text.into();
        Some(Cause::Described { severity, text })
    }
}

impl PlaceFields {
    fn new(place: &Place) -> Self {
        Self {
            file: Bytes::copy_from_slice(place.file.as_os_str().as_bytes()),
            line: place.line.map(|line| line as u64),
        }
    }

    fn into_place(self) -> Place {
        Place {
            file: Path::new(OsStr::from_bytes(&self.file)).into(),
            line: self.line.and_then(|line| usize::try_from(line).ok()),
        }
    }
}

/// The causes that have a code. Any other travels as a description.
const CAUSES: [(u32, Cause); 5] = [
    (1, Cause::NoReadyEndpoints),
    (2, Cause::NoAddress),
    (3, Cause::OutsideZones),
    (4, Cause::InClusterDomain),
    (5, Cause::ReservedZone),
];

// The codes of the severities.
const NOTE: u32 = 1;
const WARNING: u32 = 2;
const ERROR: u32 = 3;
