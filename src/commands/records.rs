//! `rollcall records`.

use std::process::ExitCode;

use super::Failure;
use super::remote::Remote;

/// List every record that a running server has
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    remote: Remote,
    /// How to write them
    #[arg(long, default_value = "zone", value_parser = ["zone", "hosts", "json"], conflicts_with = "json")]
    format: String,
}

pub(super) fn run(Flags { remote, format }: Flags) -> Result<ExitCode, Failure> {
    // Fetched whole, so that a pager does not hold up the server.
    let (format, mut text) = (if remote.json { "json" } else { &format }, Vec::new());
    remote.copy(&format!("/records?format={format}"), &mut text)?;
    std::io::Write::write_all(&mut std::io::stdout(), &text)?;
    Ok(ExitCode::SUCCESS)
}
