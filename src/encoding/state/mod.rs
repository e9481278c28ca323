//! The state file: what it holds, its frame in every version, and its contents in version 2.

mod contents;
pub(super) mod frame;
mod saved;

pub use contents::write;
pub(super) use contents::{VERSION, read};
pub use saved::{SavedSection, SavedState, SectionRef, StateHeader, cluster_identity};
