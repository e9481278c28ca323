//! What each of CoreDNS's plugins becomes.

mod cache;
mod dispatch;
mod forward;
mod hosts;
mod kubernetes;
mod rules;

pub use dispatch::{import, report_unresolved_import};
