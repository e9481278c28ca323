//! Talks to the Kubernetes API server, and knows nothing of DNS.

mod client;
mod collection;
mod encoded;
pub mod gateway;
mod json;
mod protobuf;
pub mod shapes;
mod watch;

pub use client::{Access, Client, Failure};
pub use collection::Collection;
pub use encoded::Encoded;
pub use watch::{Handler, Watch};
