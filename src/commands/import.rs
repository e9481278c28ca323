//! `rollcall import`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::logging::write_last_words;
use super::remote::{print, print_json};
use super::{Failure, exit_code};
use crate::config::corefile::import;

/// Print the TOML that matches a Corefile; exit 1 if any of it does not carry over
#[derive(clap::Args)]
pub struct Flags {
    /// The Corefile; /dev/stdin reads a pipe
    corefile: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Flags { corefile, json }: Flags) -> Result<ExitCode, Failure> {
    let imported = import(&corefile).map_err(Failure::usage)?;
    match json {
        true => print_json(&imported)?,
        false => print(imported.as_toml())?,
    }
    for remark in &imported.not_carried {
        write_last_words(&format!("not carried over: {remark}"));
    }
    Ok(exit_code(imported.not_carried.is_empty()))
}
