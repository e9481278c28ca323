//! The command line: a file or folder for each subcommand.

mod check;
mod compare;
mod explain;
mod import;
mod links;
mod peers;
mod records;
mod remote;
mod schema;
mod status;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Command, FromArgMatches, Subcommand};

use crate::config::Settings;
use crate::daemon::{Failure, logging, settings, small_runtime};
#[cfg(any(test, rollcall_fuzz))]
pub use import::import;

/// The commands that have flags of their own.
#[derive(Subcommand)]
enum Tool {
    Status(status::Flags),
    Records(records::Flags),
    Explain(explain::Flags),
    Compare(compare::Flags),
    Import(import::Flags),
    /// Print the JSON Schema of the config file
    Schema,
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let matches = command().get_matches_from(links::arguments(std::env::args_os()));
    let outcome = match matches.subcommand() {
        Some(("serve", flags)) => crate::daemon::run(flags),
        Some(("check", flags)) => check::run(flags),
        Some(("peers", flags)) => peers::run(flags),
        _ => Tool::from_arg_matches(&matches)
            .map_err(Failure::usage)
            .and_then(run_tool),
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    let (error, code) = match outcome {
        Ok(code) => return code,
        // As under `head`, the reader has had enough.
        Err(Failure::Runtime(error)) if error.downcast_ref().is_some_and(is_closed_pipe) => {
            return ExitCode::FAILURE;
        }
        Err(Failure::Runtime(error)) => (error, 1),
        Err(Failure::Usage(error)) => (error, 2),
    };
    logging::write_last_words(&format!("error: {error:#}"));
    ExitCode::from(code)
}

fn run_tool(tool: Tool) -> Result<ExitCode, Failure> {
    match tool {
        Tool::Status(flags) => status::run(flags),
        Tool::Records(flags) => records::run(flags),
        Tool::Explain(flags) => explain::run(flags),
        Tool::Compare(flags) => compare::run(flags),
        Tool::Import(flags) => import::run(flags),
        Tool::Schema => schema::run(),
        Tool::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "rollcall", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn command() -> Command {
    let serve = Settings::command("serve")
        .about("Answer DNS queries for a cluster and for static files")
        .after_help(
            "Each flag is also a key in the config file, and a variable such as \
             ROLLCALL_CLUSTER_DOMAIN. A flag beats a variable, which beats the file.",
        );
    Tool::augment_subcommands(Command::new("rollcall").subcommands([
        serve,
        check::command(),
        peers::command(),
    ]))
    .about(env!("CARGO_PKG_DESCRIPTION"))
    .version(env!("CARGO_PKG_VERSION"))
    .subcommand_required(true)
    .arg_required_else_help(true)
}

/// A finding is exit 1.
fn exit_code(is_well: bool) -> ExitCode {
    ExitCode::from(u8::from(!is_well))
}
