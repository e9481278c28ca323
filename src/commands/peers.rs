//! `rollcall peers`.

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::{Failure, logging};
use crate::config::{LogLevel, with_switch_values};
use crate::peers::{Finder, Flags};

pub fn command() -> Command {
    with_switch_values(Flags::augment_args(Command::new("peers")))
        .about("Run a command with a StatefulSet's peers on its stdin, as peer-finder does")
        .after_help("Each flag may also be written with one dash.")
        .args_override_self(true)
}

pub(super) fn run(matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let flags = Flags::from_arg_matches(matches).map_err(Failure::usage)?;
    logging::start_plain(if flags.klog.asks_for_debug_logs() {
        LogLevel::Debug
    } else {
        LogLevel::Info
    });
    let runtime = super::small_runtime()?;
    let outcome = runtime.block_on(async {
        let finder = Finder::new(&flags).await.map_err(Failure::usage)?;
        Ok(finder.run().await.map_err(anyhow::Error::msg)?.into())
    });
    // A lookup of the host name may still be waiting.
    runtime.shutdown_background();
    outcome
}
