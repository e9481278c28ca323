//! The tree that a Corefile is read into.

use std::path::Path;
use std::rc::Rc;

use super::error::CorefileError;
use crate::files::text::FileError;

/// A line of words, with the lines of its `{ }` block. A server block, a plugin and a plugin's
/// option each are one.
#[derive(Clone, Debug)]
pub struct Directive {
    pub file: Rc<Path>,
    pub line: usize,
    /// Never empty.
    pub words: Vec<String>,
    pub block: Vec<Directive>,
}

impl Directive {
    /// The first word.
    pub fn name(&self) -> &str {
        &self.words[0]
    }

    /// All the words, in a form that slice patterns can match.
    pub fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    /// `error`, at this directive's file and line.
    pub fn fault(&self, error: CorefileError) -> FileError {
        FileError::at(&self.file, self.line, error)
    }
}
