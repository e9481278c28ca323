//! `rollcall records`: prints a running server's listing as the server wrote it.

use std::io::{self, Write};
use std::process::ExitCode;

use super::remote::Remote;
use crate::daemon::Failure;

/// List every record that a running server has
#[derive(clap::Args)]
pub struct RecordsFlags {
    #[command(flatten)]
    remote: Remote,
    /// How to write them
    #[arg(long, default_value = "zone", conflicts_with = "json")]
    #[arg(value_parser = ["zone", "hosts", "json"])]
    format: String,
}

/// Runs the command.
pub(super) fn run(RecordsFlags { remote, format }: RecordsFlags) -> Result<ExitCode, Failure> {
    let format = if remote.json { "json" } else { &format };

    // The listing is fetched whole, so that a pager does not hold up the server.
    let mut listing = Vec::new();
    remote.copy(&format!("/records?format={format}"), &mut listing)?;

    io::stdout().write_all(&listing)?;
    Ok(ExitCode::SUCCESS)
}
