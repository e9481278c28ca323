//! The settings that an import has gathered, and its remarks.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::directive::Directive;
use super::remark::{Difference, NotCarried, Remark};
use super::toml_text;
use crate::config::declare::Layer;
use crate::config::description::Settings;
use crate::config::error::SettingsError;
use crate::config::given::{Given, Location, ReadError, TableEntry};
use crate::config::layers::file;
use crate::config::replaced::ReplacedFlags;

/// The result of an import. `rollcall import --json` prints it as it is.
#[derive(Default, Serialize)]
pub struct Imported {
    /// By key: a string, a number, a boolean or a list of strings.
    settings: BTreeMap<&'static str, Value>,
    notes: Vec<Remark<Difference>>,
    pub not_carried: Vec<Remark<NotCarried>>,
}

impl Imported {
    /// Sets a key that has one value. If directives disagree, the first stands.
    pub(super) fn set(&mut self, from: &Directive, key: &'static str, value: impl Into<Value>) {
        let value = value.into();
        if let Err(refusal) = validate(key, &value) {
            return self.refuse(from, refusal);
        }

        let standing = self.settings.entry(key).or_insert_with(|| value.clone());
        if *standing != value {
            self.refuse(from, NotCarried::SecondValue { key });
        }
    }

    /// Sets a key that takes a number. A text that is none is left for the setting to refuse.
    pub(super) fn set_number(&mut self, from: &Directive, key: &'static str, text: &str) {
        match text.parse::<u32>() {
            Ok(number) => self.set(from, key, number),
            Err(_) => self.set(from, key, text),
        }
    }

    /// Adds an item to a key that is a list, unless it is there already.
    pub(super) fn add(&mut self, from: &Directive, key: &'static str, item: impl Into<String>) {
        let item = Value::String(item.into());
        if let Err(refusal) = validate(key, &item) {
            return self.refuse(from, refusal);
        }

        let list = self.settings.entry(key).or_insert(Value::Array(Vec::new()));
        if let Value::Array(items) = list
            && !items.contains(&item)
        {
            items.push(item);
        }
    }

    /// Whether `item` has been added to the list `key`.
    pub(super) fn has_item(&self, key: &str, item: &str) -> bool {
        let items = self.settings.get(key).and_then(Value::as_array);
        items.is_some_and(|items| items.iter().any(|known| known == item))
    }

    /// Records that a directive carries over with a difference.
    pub(super) fn note(&mut self, about: &Directive, difference: Difference) {
        self.notes.push(Remark::new(about, difference));
    }

    /// Records that a directive does not carry over.
    pub(super) fn refuse(&mut self, directive: &Directive, refusal: NotCarried) {
        self.not_carried.push(Remark::new(directive, refusal));
    }

    /// Loads what has been gathered, as `serve` would from a config file.
    pub(super) fn to_settings(&self) -> Result<Settings, SettingsError> {
        let entries = self.settings.iter().map(|(key, value)| entry(key, value));
        Settings::from_layer(layer(entries.collect())?, &ReplacedFlags::default())
    }

    /// The lines of a config file, which begins with the remarks as comments.
    pub fn as_toml(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for remark in &self.not_carried {
            lines.push(toml_text::comment(&format!("Not carried over: {remark}")));
        }
        for remark in &self.notes {
            lines.push(toml_text::comment(&remark.to_string()));
        }
        for (key, value) in &self.settings {
            lines.push(format!("{key} = {}", toml_text::value(value)));
        }
        lines
    }

    /// The settings as a command line, which is the shortest form for a test to compare.
    #[cfg(test)]
    pub fn as_flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for (key, value) in &self.settings {
            let lone = std::slice::from_ref(value);
            for item in value.as_array().map_or(lone, Vec::as_slice) {
                flags.push(format!("--{key}={}", text(item)));
            }
        }
        flags
    }
}

fn validate(key: &'static str, value: &Value) -> Result<(), NotCarried> {
    // CoreDNS would replace `{$NAME}` and `{%NAME%}` from its own environment.
    let text = text(value);
    if text.contains("{$") || text.contains("{%") {
        return Err(NotCarried::Variable);
    }

    match layer(vec![entry(key, value)]) {
        Ok(_) => Ok(()),
        Err(error) => Err(NotCarried::BadValue {
            key,
            value: value.clone(),
            problem: error.into_problem(),
        }),
    }
}

fn layer(entries: Vec<TableEntry>) -> Result<Layer, ReadError> {
    file::from_entries(entries, Settings::describe())
}

fn entry(key: &str, value: &Value) -> TableEntry {
    let value = match value {
        Value::Array(items) => Given::texts(items.iter().map(text), Location::Unnamed),
        lone => Given::text(text(lone), Location::Unnamed),
    };
    TableEntry {
        key: key.to_owned(),
        location: Location::Unnamed,
        value,
    }
}

/// A string, a number or a boolean, without quotes.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
