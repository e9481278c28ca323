//! The three places that settings come from. Each is read into a `Layer`.

pub mod file;
pub mod flags;
pub mod variables;
