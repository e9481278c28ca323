//! The settings that an import has gathered, and what it has to say about them.

use serde::Serialize;
use serde_json::{Map, Value};

use super::parser::Directive;
use crate::config::Flags;

#[derive(Default, Serialize)]
pub struct Imported {
    pub settings: Map<String, Value>,
    /// Carried over, with a difference.
    pub notes: Vec<Remark>,
    pub not_carried: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Remark {
    pub file: String,
    pub line: usize,
    pub directive: String,
    pub reason: String,
}

impl Imported {
    /// For a key that has one value. The first stands.
    pub fn set(&mut self, from: &Directive, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if self.is_valid(from, key, &value)
            && *self.settings.entry(key).or_insert(value.clone()) != value
        {
            self.refuse(
                from,
                &format!("`{key}` is one setting for the whole server, and has another value"),
            );
        }
    }

    /// For a key that repeats.
    pub fn add(&mut self, from: &Directive, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if self.is_valid(from, key, &value)
            && let Value::Array(values) =
                self.settings.entry(key).or_insert(Value::Array(Vec::new()))
            && !values.contains(&value)
        {
            values.push(value);
        }
    }

    pub fn note(&mut self, about: &Directive, reason: &str) {
        self.notes.push(Remark::new(about, reason));
    }

    pub fn refuse(&mut self, what: &Directive, reason: &str) {
        self.not_carried.push(Remark::new(what, reason));
    }

    pub fn as_flags(&self) -> Vec<String> {
        let values = |value: &Value| {
            value
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![value.clone()])
        };
        let flags = self
            .settings
            .iter()
            .flat_map(|(key, value)| values(value).into_iter().map(move |one| flag(key, &one)));
        flags.collect()
    }

    pub fn as_toml(&self) -> Vec<String> {
        // For strings, numbers and lists of them, JSON is TOML, but for a bare DEL.
        let text = |value: &Value| match value.as_array() {
            Some(items) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(Value::to_string)).join(", ")
            ),
            None => value.to_string(),
        };
        let notes = self.notes.iter().map(|remark| format!("# {remark}"));
        let gaps = self
            .not_carried
            .iter()
            .map(|remark| format!("# Not carried over: {remark}"));
        let settings = self
            .settings
            .iter()
            .map(|(key, value)| format!("{key} = {}", text(value).replace('\x7F', "\\u007F")));
        gaps.chain(notes).chain(settings).collect()
    }

    fn is_valid(&mut self, from: &Directive, key: &str, value: &Value) -> bool {
        let outcome = Flags::check_value(&flag(key, value));
        let fault = match outcome {
            _ if value
                .as_str()
                .is_some_and(|text| text.contains("{$") || text.contains("{%")) =>
            {
                "it has a variable; put its value in".to_owned()
            }
            Err(error) => format!("{value} will not do for `{key}`: {error}"),
            Ok(()) => return true,
        };
        self.refuse(from, &fault);
        false
    }
}

fn flag(key: &str, value: &Value) -> String {
    format!(
        "--{key}={}",
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    )
}

impl Remark {
    fn new(directive: &Directive, reason: &str) -> Self {
        Self {
            file: directive.file.display().to_string(),
            line: directive.line,
            directive: directive.words.join(" "),
            reason: reason.to_owned(),
        }
    }
}

impl std::fmt::Display for Remark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = format!(
            "{}:{}: `{}`: {}",
            self.file, self.line, self.directive, self.reason
        );
        // It goes into a comment and onto a terminal, where a control character is not text.
        for character in text.chars() {
            if character.is_control() {
                write!(f, "{}", character.escape_default())?;
            } else {
                write!(f, "{character}")?;
            }
        }
        Ok(())
    }
}
