//! `rollcall check`: tries what `serve` would need with the same flags. It binds no port, and
//! leaves every file as it was.

mod api;
mod command;
mod files;
mod findings;
mod servers;

pub(super) use command::{command, run};
