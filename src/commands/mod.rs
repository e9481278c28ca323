//! The command line: `dispatch` reads it, and each subcommand has a file.

mod check;
mod compare;
mod dispatch;
mod exit;
mod explain;
mod import;
mod links;
mod peers;
mod records;
mod remote;
mod schema;
mod status;

#[cfg(test)]
pub use crate::config::corefile::import;
use crate::daemon::Failure;
pub use dispatch::main;
use exit::exit_code;
