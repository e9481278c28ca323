//! Whether the server is ready, how current its data is, and when to try again.

pub mod backoff;
pub mod freshness;
pub mod lifecycle;
