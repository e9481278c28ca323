//! Faults: the reasons why an origin does not give all that it was meant to.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::name::Name;
use super::origin::{Origin, Subject};
use crate::wire::Type;

/// One thing that is wrong with an origin. It lasts until the origin is mended.
///
/// The `Display` text gives the cause and the fix. [`Fault::describe`] adds where
/// the fault is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub cause: Cause,
    /// The name under which `explain` finds the fault. Usually the fault is why that
    /// name is not served.
    pub name: Option<Name>,
    pub place: Option<Place>,
}

/// What went wrong. The text in a cause is a parser's own message, with its fix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A Service that answers with its endpoints has none that is ready.
    NoReadyEndpoints,
    /// An object asks for a name, but has no address to give it yet.
    NoAddress,
    /// The name lies in no zone that the operator has opened to this origin.
    OutsideZones,
    /// The name lies in the cluster domain, which this origin may not enter.
    InClusterDomain,
    /// The name lies in `internal.<cluster-name>`, which is kube-system's.
    ReservedZone,
    /// One value of an object is not valid. The rest of the object is served.
    SkippedValue(Arc<str>),
    /// A whole object is not valid.
    SkippedObject(Arc<str>),
    /// An edit has made an object in a file invalid, so its last good form keeps serving.
    SkippedEdit(Arc<str>),
    /// A line or document of a file is not valid. The rest of the file is served.
    SkippedPart(Arc<str>),
    /// A file cannot be used, so what it last held keeps serving.
    BrokenFile(Arc<str>),
    /// Stands for this many further faults of a file, which are not kept.
    More(usize),
    /// Records of these types are not served, because they or the winner's are a CNAME.
    LostConflict(Box<[Type]>),
    /// Records of these types are overridden by an origin of higher precedence.
    Outranked(Box<[Type]>),
    /// A cause known only by its text, such as one that another release has sent.
    Described { severity: Severity, text: Arc<str> },
}

/// How much a fault should worry an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// An ordinary state, which only `explain` shows.
    Note,
    /// Something valid was asked for, and cannot be given.
    Warning,
    /// Something is not valid, or cannot be read.
    Error,
}

/// The file, and perhaps the line, that has a fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Arc<Path>,
    pub line: Option<usize>,
}

impl Fault {
    /// A fault that concerns no single name.
    pub fn new(cause: Cause) -> Self {
        Self {
            cause,
            name: None,
            place: None,
        }
    }

    /// The reason why an origin does not give `name`.
    pub fn about(name: Name, cause: Cause) -> Self {
        Self {
            name: Some(name),
            ..Self::new(cause)
        }
    }

    /// Decides where the fault is shown, and at which level it is logged.
    pub fn severity(&self) -> Severity {
        match &self.cause {
            Cause::NoReadyEndpoints | Cause::NoAddress | Cause::Outranked(_) => Severity::Note,
            Cause::OutsideZones
            | Cause::InClusterDomain
            | Cause::ReservedZone
            | Cause::SkippedValue(_)
            | Cause::LostConflict(_) => Severity::Warning,
            Cause::SkippedObject(_)
            | Cause::SkippedEdit(_)
            | Cause::SkippedPart(_)
            | Cause::BrokenFile(_)
            | Cause::More(_) => Severity::Error,
            Cause::Described { severity, .. } => *severity,
        }
    }

    /// How many faults this value stands for.
    pub fn count(&self) -> usize {
        match self.cause {
            Cause::More(count) => count,
            _ => 1,
        }
    }

    /// One line for a person: where the fault of `origin` is, its cause and its fix.
    pub fn describe(&self, origin: &Origin) -> String {
        let is_file = matches!(origin.subject, Subject::File { .. });
        match &self.place {
            Some(place) if is_file => format!("{place}: {self}"),
            Some(place) => format!("{place}: {origin}: {self}"),
            None => format!("{origin}: {self}"),
        }
    }

    /// The sentence by which `explain` says that the fault has cost `origin` its name,
    /// or its records in a conflict.
    pub fn explain(&self, origin: &Origin) -> String {
        match (&self.cause, &self.name) {
            (Cause::LostConflict(types) | Cause::Outranked(types), _) => {
                let types = type_list(types);
                format!("{origin} lost a conflict: its {types} records are not served")
            }
            (_, Some(name)) => format!("{origin} does not give {name}: {self}"),
            (_, None) => self.describe(origin),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name: &dyn fmt::Display = match &self.name {
            Some(name) => name,
            None => &"a name",
        };
        match &self.cause {
            Cause::NoReadyEndpoints => f.write_str(
                "it has no ready endpoints; check its selector, and its pods' readiness",
            ),
            Cause::NoAddress => f.write_str("it has no address yet; check its status"),
            Cause::OutsideZones => {
                write!(
                    f,
                    "{name} is outside every zone; add a --zone that holds it"
                )
            }
            Cause::InClusterDomain => {
                write!(
                    f,
                    "{name} is in the cluster domain; choose a name outside it"
                )
            }
            Cause::ReservedZone => write!(
                f,
                "{name} is in the zone that only kube-system may name; choose another"
            ),
            Cause::SkippedValue(text) | Cause::SkippedPart(text) => f.write_str(text),
            Cause::SkippedObject(text) => write!(f, "it is not served: {text}"),
            Cause::SkippedEdit(text) => write!(f, "{text} (its last good form keeps serving)"),
            Cause::BrokenFile(text) => write!(f, "{text} (the last good data keeps serving)"),
            Cause::More(count) => write!(f, "and {count} more faults in that file"),
            Cause::LostConflict(types) => write!(
                f,
                "{name} is claimed twice, and a CNAME must stand alone: these {} records are \
                 not served; remove one of the claims",
                type_list(types)
            ),
            Cause::Outranked(types) => write!(
                f,
                "another origin overrides its {} records for {name}",
                type_list(types)
            ),
            Cause::Described { text, .. } => f.write_str(text),
        }
    }
}

impl Severity {
    /// The word for it in JSON and in the labels of metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file.display()),
            None => self.file.display().fmt(f),
        }
    }
}

/// Such as `A and AAAA`.
fn type_list(types: &[Type]) -> String {
    let names: Vec<String> = types.iter().map(Type::to_string).collect();
    names.join(" and ")
}
