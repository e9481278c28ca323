//! Reads CoreDNS's Corefile, and turns it into rollcall's settings.

mod imported;
mod parser;
mod plugins;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::config::Config;
use crate::files::text::FileError;
use imported::Imported;

pub fn import(path: &Path) -> Result<Imported, FileError> {
    let (blocks, mut imported) = (parser::read(path)?, Imported::default());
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
