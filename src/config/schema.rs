//! The JSON Schema of the config file, which `rollcall schema` prints.
//!
//! Each type describes its usual form. [`allow_other_spellings`] then adds the forms that the
//! deserializer accepts too, so that the schema refuses no file that loads.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::declare::Setting;
use super::description::Settings;
use super::given::{FALSE_WORDS, TRUE_WORDS};

/// The schema, in draft 7, which is the newest that every Helm 3 reads.
pub fn json_schema() -> Schema {
    // With no `$ref`, the schema can be placed inside another as it is.
    let options = SchemaSettings::draft07().with(|options| options.inline_subschemas = true);
    let draft = options.meta_schema.clone();
    let mut generator = options.into_generator();

    let mut properties = Map::new();
    for setting in Settings::describe() {
        if setting.is_file_key() {
            let schema = setting_schema(setting, &mut generator);
            properties.insert(setting.name.clone(), schema.into());
        }
    }

    let mut schema = json_schema!({
        "$schema": draft,
        "title": "rollcall's config file",
        "type": "object",
        "properties": properties,
    });
    allow_other_spellings(&mut schema);
    schema
}

fn setting_schema(setting: &Setting, generator: &mut SchemaGenerator) -> Schema {
    let mut schema = (setting.schema)(generator);
    schema.insert("description".to_owned(), setting.summary().into());

    if let Some(text) = setting.key.default {
        // A number or a boolean is shown as one, and anything else as a string.
        let mut default = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        if setting.is_list() {
            schema.insert("minItems".to_owned(), 1.into());
            default = json!([default]);
        }
        schema.insert("default".to_owned(), default);
    }
    schema
}

/// Widens `schema`, and each schema inside it, by the spellings in `given::deserializer`.
fn allow_other_spellings(schema: &mut Schema) {
    transform_subschemas(&mut allow_other_spellings, schema);

    // schemars names formats of its own, which a strict validator would stumble over.
    schema.remove("format");

    if has_type(schema, "object") {
        allow_key_spellings(schema);
        allow_required_key_spellings(schema);
    } else if has_type(schema, "array") {
        allow_lone_item(schema);
    } else if has_type(schema, "boolean") {
        allow_switch_words(schema);
    } else if has_type(schema, "string") {
        allow_capitals_in_choice(schema);
    } else if has_type(schema, "integer") {
        add_type(schema, "string");
        schema.insert("pattern".to_owned(), r"^[+-]?[0-9]+$".into());
    }
}

/// Allows capitals and underscores in the known keys, and refuses every other key.
fn allow_key_spellings(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get("properties") else {
        return;
    };

    let mut spellings = Map::new();
    for (key, value) in properties {
        let mut value = value.clone();
        if let Some(keywords) = value.as_object_mut() {
            keywords.remove("description");
        }
        spellings.insert(key_pattern(key), value);
    }
    schema.insert("patternProperties".to_owned(), spellings.into());
    schema.insert("additionalProperties".to_owned(), false.into());
}

/// `required` compares keys exactly, so each key in it gets an alternative that takes a pattern.
fn allow_required_key_spellings(schema: &mut Schema) {
    let Some(Value::Array(keys)) = schema.remove("required") else {
        return;
    };

    let mut demands = Vec::new();
    for key in keys.iter().filter_map(Value::as_str) {
        let no_key_matches = json!({ "propertyNames": { "not": { "pattern": key_pattern(key) } } });
        demands.push(json!({ "anyOf": [{ "required": [key] }, { "not": no_key_matches }] }));
    }
    schema.insert("allOf".to_owned(), demands.into());
}

fn allow_lone_item(schema: &mut Schema) {
    let Some(item) = schema.get("items").cloned() else {
        return;
    };

    // What describes the setting stays outside, where editors look for it.
    let mut either = Schema::default();
    for keyword in ["description", "default"] {
        if let Some(value) = schema.remove(keyword) {
            either.insert(keyword.to_owned(), value);
        }
    }
    either.insert("anyOf".to_owned(), json!([schema, item]));
    *schema = either;
}

fn allow_switch_words(schema: &mut Schema) {
    add_type(schema, "string");
    let words = TRUE_WORDS.into_iter().chain(FALSE_WORDS);
    schema.insert("pattern".to_owned(), one_of_words(words).into());

    add_type(schema, "integer");
    schema.insert("minimum".to_owned(), 0.into());
    schema.insert("maximum".to_owned(), 1.into());
}

/// Turns a list of allowed words into a pattern, and keeps the words as examples.
fn allow_capitals_in_choice(schema: &mut Schema) {
    let Some(Value::Array(mut choices)) = schema.remove("enum") else {
        return;
    };
    choices.retain(Value::is_string);

    let pattern = one_of_words(choices.iter().filter_map(Value::as_str));
    schema.insert("pattern".to_owned(), pattern.into());
    schema.insert("examples".to_owned(), choices.into());
}

fn has_type(schema: &Schema, name: &str) -> bool {
    types(schema).iter().any(|known| known == name)
}

fn add_type(schema: &mut Schema, name: &str) {
    let mut types = types(schema).to_vec();
    types.push(name.into());
    schema.insert("type".to_owned(), types.into());
}

fn types(schema: &Schema) -> &[Value] {
    match schema.get("type") {
        Some(Value::Array(types)) => types,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

fn key_pattern(key: &str) -> String {
    format!("^{}$", in_any_case(key).replace('-', "[-_]"))
}

fn one_of_words<'w>(words: impl Iterator<Item = &'w str>) -> String {
    let patterns: Vec<String> = words.map(in_any_case).collect();
    format!("^({})$", patterns.join("|"))
}

/// `ttl` gives `[tT][tT][lL]`, since the patterns of JSON Schema have no flag for this.
fn in_any_case(word: &str) -> String {
    let mut pattern = String::new();
    for character in word.chars() {
        if character.is_ascii_lowercase() {
            pattern.extend(['[', character, character.to_ascii_uppercase(), ']']);
        } else {
            pattern.push(character);
        }
    }
    pattern
}
