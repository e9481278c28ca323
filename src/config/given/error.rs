//! A value that does not fit its setting, and where it stands.

use std::ffi::OsString;
use std::fmt;

use super::value::{Given, GivenContent, Location};
use crate::files::text::FileError;

/// Shown as `rollcall.toml:3: route.forward: "x" is not valid: write an IP address`.
///
/// It starts as a bare [`Problem`], and gains its text, location and keys on the way out of serde.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    problem: Box<Problem>,
    /// The text that was refused, if the problem is with one text.
    text: Option<OsString>,
    location: Option<Location>,
    /// The keys that lead to the value, the outermost first.
    keys: Vec<String>,
}

/// What is wrong with a value or a key.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// A value's own type refused it. serde passes on only the sentence.
    #[error("{0}")]
    Refused(String),
    #[error("value was not a boolean")]
    NotBoolean,
    #[error("choose one of {}", .0.join(", "))]
    NoSuchChoice(&'static [&'static str]),
    #[error("found a value of type {0}; write one string, whole number or boolean")]
    NotText(&'static str),
    #[error("found a value of type {0}; write a table")]
    NotTable(&'static str),
    #[error("unknown key {key:?}; did you mean `{nearest}`?")]
    UnknownKey { key: String, nearest: String },
    #[error("`{0}` is set twice; remove one")]
    SetTwice(String),
    #[error("`{0}` is missing; add it")]
    MissingKey(&'static str),
    #[error("--{0} needs at least one value; add one, or remove the key")]
    EmptyList(String),
}

impl ReadError {
    /// A problem with what stands at `location`.
    pub fn at(location: &Location, problem: Problem) -> Self {
        Self {
            location: Some(location.clone()),
            ..Self::from(problem)
        }
    }

    /// Blames `given`, unless a value inside it already has the blame.
    pub(super) fn blaming(mut self, given: &Given) -> Self {
        if self.location.is_none() {
            self.location = Some(given.location.clone());
            if let GivenContent::Text(text) = &given.content {
                self.text = Some(text.clone());
            }
        }
        self
    }

    /// Notes that the value is inside that of `key`.
    pub fn under(mut self, key: &str) -> Self {
        self.keys.insert(0, key.to_owned());
        self
    }

    /// What is wrong, for a caller that names the value and its place itself.
    pub fn into_problem(self) -> Problem {
        *self.problem
    }

    /// The same error as a fault of the config file, if the value is from there.
    pub fn as_file_error(&self) -> Option<FileError> {
        let Some(Location::File { path, line }) = &self.location else {
            return None;
        };
        Some(FileError::at(path, *line, self.with_keys()))
    }

    fn with_keys(&self) -> String {
        if self.keys.is_empty() {
            return self.explanation();
        }
        format!("{}: {}", self.keys.join("."), self.explanation())
    }

    fn explanation(&self) -> String {
        match &self.text {
            Some(text) => format!("{text:?} is not valid: {}", self.problem),
            None => self.problem.to_string(),
        }
    }
}

impl From<Problem> for ReadError {
    fn from(problem: Problem) -> Self {
        Self {
            problem: Box::new(problem),
            text: None,
            location: None,
            keys: Vec::new(),
        }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(error) = self.as_file_error() {
            return error.fmt(f);
        }
        match &self.location {
            Some(Location::Variable(name)) => write!(f, "{name}: {}", self.explanation()),
            _ => f.write_str(&self.with_keys()),
        }
    }
}

impl serde::de::Error for ReadError {
    fn custom<T: fmt::Display>(reason: T) -> Self {
        Problem::Refused(reason.to_string()).into()
    }

    fn missing_field(key: &'static str) -> Self {
        Problem::MissingKey(key).into()
    }
}
