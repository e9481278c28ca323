//! Reads CoreDNS's Corefile, and turns it into rollcall's settings.
//!
//! `tokens`, `parser` and `expand` read the text into server blocks. `server_block` and `plugins`
//! then gather the settings that match each block in an `Imported`, with a `Remark` for whatever
//! differs or does not carry over.

mod directive;
mod error;
mod expand;
mod import;
mod imported;
mod parser;
mod plugins;
mod remark;
mod server_block;
#[cfg(test)]
mod tests;
mod tokens;
mod toml_text;
mod zone_names;

pub use import::import;
