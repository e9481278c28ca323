//! Talks to the Kubernetes API server, and knows nothing of DNS.

mod access;
mod client;
mod collection;
mod encoded;
#[cfg(any(test, rollcall_fuzz))]
pub mod fuzz;
pub mod gateway;
mod json;
mod protobuf;
pub mod shapes;
mod watch;

pub use access::Access;
pub use client::{Client, Failure};
pub use collection::Collection;
pub use encoded::Encoded;
pub use watch::{Handler, Watch};
