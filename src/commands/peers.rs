//! `rollcall peers`: starts the peer finder, whose work is in `crate::peers`.

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::config::{LogLevel, with_switch_values};
use crate::daemon::{Failure, logging, single_thread_runtime};
use crate::peers::{Finder, Flags};

/// The subcommand. As in peer-finder, a flag that is given twice takes its last value.
pub fn command() -> Command {
    with_switch_values(Flags::augment_args(Command::new("peers")))
        .about("Run a command with a StatefulSet's peers on its stdin, as peer-finder does")
        .after_help("Each flag may also be written with one dash.")
        .args_override_self(true)
}

/// Runs the finder until it ends, and exits with the code that it gives.
pub(super) fn run(matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let flags = Flags::from_arg_matches(matches).map_err(Failure::usage)?;

    let log_level = if flags.klog.asks_for_debug_logs() {
        LogLevel::Debug
    } else {
        LogLevel::Info
    };
    logging::start_plain(log_level);

    let runtime = single_thread_runtime()?;
    let outcome = runtime.block_on(async {
        let finder = Finder::new(&flags).await.map_err(Failure::usage)?;
        let code = finder.run().await?;
        Ok(ExitCode::from(code))
    });

    // Dropping the runtime would wait for a lookup of the host name, which may be stuck.
    runtime.shutdown_background();
    outcome
}
