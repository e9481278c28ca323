//! Compares the shapes of JSON documents.

use std::collections::BTreeSet;

use serde_json::Value;

/// One value somewhere in a JSON document.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// Such as `.sources[].name`.
    path: String,
    json_type: &'static str,
}

/// Every field of a document. The items of an array share one path.
pub fn fields(document: &Value) -> BTreeSet<Field> {
    let mut fields = BTreeSet::new();
    let mut unvisited = vec![(String::new(), document)];

    while let Some((path, value)) = unvisited.pop() {
        let json_type = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "fraction",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(items) => {
                unvisited.extend(items.iter().map(|item| (format!("{path}[]"), item)));
                "array"
            }
            Value::Object(members) => {
                for (key, member) in members {
                    unvisited.push((format!("{path}.{key}"), member));
                }
                "object"
            }
        };
        fields.insert(Field { path, json_type });
    }
    fields
}

/// The fields that `got` lacks, or has with another type.
pub fn missing_fields(want: &BTreeSet<Field>, got: &BTreeSet<Field>) -> Vec<String> {
    let describe = |field: &Field| format!("{}: {}", field.path, field.json_type);
    want.difference(got).map(describe).collect()
}

/// The paths that are only ever null or empty, so that what they would hold is not compared.
pub fn unfilled(fields: &BTreeSet<Field>) -> Vec<String> {
    let has_value = |path: &str| {
        let mut known = fields.iter();
        known.any(|field| field.path == path && field.json_type != "null")
    };
    let is_unfilled = |field: &&Field| match field.json_type {
        "null" => !has_value(&field.path),
        "array" => !has_value(&format!("{}[]", field.path)),
        _ => false,
    };
    let paths = fields.iter().filter(is_unfilled);
    paths.map(|field| field.path.clone()).collect()
}

/// Whether `got` has all that `want` has, with equal values and in any order.
pub fn holds(got: &Value, want: &Value) -> bool {
    match (got, want) {
        (Value::Array(got), Value::Array(want)) => want
            .iter()
            .all(|want| got.iter().any(|got| holds(got, want))),
        (Value::Object(_), Value::Object(want)) => {
            want.iter().all(|(key, want)| holds(&got[key], want))
        }
        _ => got == want,
    }
}
