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

use crate::daemon::{Failure, logging, settings, small_runtime};
pub use dispatch::main;
use exit::exit_code;
#[cfg(any(test, rollcall_fuzz))]
pub use import::import;
