//! What sources say and the snapshot holds: names, their records, and changes.

pub mod address;
mod change;
mod derived;
mod endpoints;
mod name;
mod port;
mod records;

pub use change::{ChangeSet, Origin, OriginKind, Source};
pub use derived::{Derived, Pods, Search, Service};
pub use endpoints::{Endpoint, Endpoints, Naming, Target};
pub use name::{Label, Name, NameError, unescape};
pub use port::{Port, Protocol};
pub use records::{RecordSet, Records, RecordsBuilder, srv_data};

/// The labels before a zone's apex in the name of its own server.
pub const NAME_SERVER: [&str; 2] = ["ns", "dns"];
