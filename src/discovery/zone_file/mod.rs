//! Reads zone files (RFC 1035, section 5). One fault rejects the whole file,
//! since a line's meaning depends on those before it.
//!
//! `entries` splits the text into entries and words, `reader` works out each entry's
//! name, TTL and type, and `data` turns its remaining words into wire form.

mod data;
mod entries;
mod error;
mod reader;
mod source;
#[cfg(test)]
mod tests;

pub use source::ZoneFiles;
