//! Parses a manifest as YAML or JSON, within bounds.

use std::fmt;
use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use super::documents::Document;
use super::item::Item;
use super::lines::{LineCounter, Located};
use crate::config::KubernetesSettings;
use crate::files::text::{self, FileError};

/// What the file holds, but for the kinds that give no names.
pub fn read(path: &Path, settings: &Arc<KubernetesSettings>) -> Result<Vec<Item>, FileError> {
    let parse = || {
        Document::use_settings(Arc::clone(settings));
        read_either(path)
    };
    // The parsers recurse, and the deepest nesting allowed overflows a default stack.
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, parse)
            .map_err(|error| FileError::unreadable(path, &error))?;
        match parser.join() {
            Ok(outcome) => outcome,
            Err(_) => Err(FileError::new(path, "the parser failed on this file")),
        }
    })
}

fn read_either(path: &Path) -> Result<Vec<Item>, FileError> {
    let open = || text::open(path, text::MAX_DATA_MIB);
    let mut reader = open()?;
    let start = reader
        .fill_buf()
        .map_err(|error| FileError::unreadable(path, &error))?;
    let looks_like_json = matches!(start.trim_ascii_start(), [b'{' | b'[', ..]);
    if !looks_like_json {
        return read_yaml(path, reader);
    }

    // The JSON parser is much the faster, but YAML may begin like this too.
    match read_json(path, reader) {
        Ok(items) => Ok(items),
        Err(json_error) => read_yaml(path, open()?).map_err(|_| json_error),
    }
}

fn read_json(path: &Path, reader: impl Read) -> Result<Vec<Item>, FileError> {
    let parser = serde_json::Deserializer::from_reader(LineCounter::new(reader));
    collect_items(parser.into_iter())
        .map_err(|error| FileError::at(path, error.line(), not_valid("JSON", &error)))
}

fn read_yaml(path: &Path, mut reader: impl Read) -> Result<Vec<Item>, FileError> {
    // Decoding can triple a file's bytes. Any text beyond that comes from aliases.
    let file_len = path.metadata().map_or(0, |file| file.len() as usize);
    let max_text = file_len.saturating_mul(3).saturating_add(MAX_REPEATED_TEXT);
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        // `no` and `on` are legal names.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        // The file's own size bounds these. The limits on aliases stay.
        budget: serde_saphyr::budget! {
            max_depth: MAX_NESTING,
            max_reader_input_bytes: None,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: max_text,
            enforce_alias_anchor_ratio: false,
        },
    };
    collect_items(serde_saphyr::read_with_options(&mut reader, options)).map_err(|error| {
        let line = error.location().map(|location| location.line() as usize);
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        FileError::at(path, line, not_valid("YAML", &message))
    })
}

fn collect_items<E>(
    documents: impl Iterator<Item = Result<Located<Document>, E>>,
) -> Result<Vec<Item>, E> {
    let mut items = Vec::new();
    for document in documents {
        let Located { value, line } = document?;
        items.append(&mut value.into_items(line));
    }
    Ok(items)
}

fn not_valid(format: &str, error: &impl fmt::Display) -> String {
    format!("not a valid {format} manifest: {error}; fix it, or save it again from kubectl")
}

/// serde_json stops one short of this, and then the YAML parser gets its turn.
const MAX_NESTING: usize = 128;
/// How many bytes of text YAML aliases may repeat.
const MAX_REPEATED_TEXT: usize = 64 << 20;
const STACK_SIZE: usize = 32 << 20;
