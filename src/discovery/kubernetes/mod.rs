//! The names that come from Kubernetes objects.
//!
//! `watch` and `manifests` feed one `index`. It reduces each object for the
//! purposes that its kind has, keeps the result in `tables`, and leaves the
//! records to `cluster`, `labels` and `annotations`.

mod annotations;
mod cluster;
mod index;
mod kinds;
mod labels;
mod manifests;
pub mod sources;
mod tables;
#[cfg(test)]
mod tests;
mod watch;

pub use index::Index;
pub use kinds::Kind;
pub use manifests::Manifests;
pub use watch::{Publishers, Watches};
