//! The command line: a file for each subcommand.

mod links;
mod listeners;
mod logging;
mod mirrors;
mod peers;
mod serve;
mod sources;

use std::process::ExitCode;

use clap::{Args, Command};

use crate::config::{Config, Flags, with_switch_values};

/// Why a command ended badly.
enum Failure {
    /// The flags, the config or a file that they name must change: exit 2.
    Usage(anyhow::Error),
    /// Exit 1.
    Runtime(anyhow::Error),
}

impl Failure {
    fn usage(error: impl std::fmt::Display) -> Self {
        Self::Usage(anyhow::anyhow!("{error}"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Runtime(error.into())
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let matches = command().get_matches_from(links::arguments(std::env::args_os()));
    let outcome = match matches.subcommand() {
        Some(("serve", flags)) => Config::load(flags, |name| std::env::var_os(name))
            .map_err(Failure::usage)
            .and_then(serve::run)
            .map(|()| ExitCode::SUCCESS),
        Some(("peers", flags)) => peers::run(flags),
        _ => Err(Failure::usage("name a command; see `rollcall --help`")),
    };
    let (error, code) = match outcome {
        Ok(code) => return code,
        Err(Failure::Runtime(error)) => (error, 1),
        Err(Failure::Usage(error)) => (error, 2),
    };
    logging::write_last_words(&format!("error: {error:#}"));
    ExitCode::from(code)
}

fn command() -> Command {
    let serve = with_switch_values(Flags::augment_args(Command::new("serve")))
        .about("Answer DNS queries for a cluster and for static files")
        .after_help(
            "Each flag is also a key in the config file, and a variable such as \
             ROLLCALL_CLUSTER_DOMAIN. A flag beats a variable, which beats the file.",
        );
    Command::new("rollcall")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand(serve)
        .subcommand(peers::command())
        .subcommand_required(true)
        .arg_required_else_help(true)
}
