//! Writes imported values and remarks as TOML.
//!
//! The text comes from the Corefile and may go to a terminal, so no control character is left raw.

use serde_json::Value;
use toml_writer::{ToTomlValue, TomlStringBuilder};

/// A string, a number, a boolean or a list of these.
pub fn value(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(self::value).collect();
            format!("[{}]", items.join(", "))
        }
        number_or_boolean => number_or_boolean.to_string(),
    }
}

/// A comment that stays on one line, whatever `text` holds.
pub fn comment(text: &str) -> String {
    let escaped = escape_controls(text, |control| control.escape_default().collect());
    format!("# {escaped}")
}

fn string(text: &str) -> String {
    let quoted = TomlStringBuilder::new(text).as_basic().to_toml_value();
    // The writer leaves U+0080 to U+009F as they are, which TOML allows and a terminal obeys.
    escape_controls(&quoted, |control| format!("\\u{:04X}", u32::from(control)))
}

fn escape_controls(text: &str, escape: fn(char) -> String) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped += &escape(character);
        } else {
            escaped.push(character);
        }
    }
    escaped
}
