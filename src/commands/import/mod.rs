//! `rollcall import`.

mod corefile;
mod plugins;
mod settings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::logging::write_last_words;
use super::remote::{print, print_json};
use super::{Failure, exit_code};
use crate::config::Config;
use crate::files::text::FileError;
use settings::Imported;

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

pub fn import(path: &Path) -> Result<Imported, FileError> {
    let (blocks, mut imported) = (corefile::read(path)?, Imported::default());
    let first = blocks
        .first()
        .ok_or_else(|| FileError::new(path, "has no server block"))?;
    if first.words[0] == "apiVersion:" {
        let fix = "is a ConfigMap; take the Corefile out with `-o jsonpath='{.data.Corefile}'`";
        return Err(FileError::new(path, fix));
    }
    blocks
        .iter()
        .for_each(|block| plugins::import_block(&mut imported, block));
    let flags = imported.as_flags();
    if let Err(error) = Config::from_flags(&Vec::from_iter(flags.iter().map(String::as_str))) {
        imported.refuse(first, &format!("the result needs an edit: {error}"));
    }
    Ok(imported)
}
