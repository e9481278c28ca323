//! What sources say and the snapshot holds: names, their records, and changes.

pub mod address;
mod change;
mod derived;
mod endpoints;
mod name;
mod records;

pub use change::{ChangeSet, Origin, OriginKind, Source};
pub use derived::{Derived, Pods, Search, Service};
pub use endpoints::{Endpoint, Endpoints, Naming, Port, Protocol, Target};
pub use name::{Label, Name, NameError, unescape};
pub use records::{RecordSet, Records, RecordsBuilder, srv_data};
