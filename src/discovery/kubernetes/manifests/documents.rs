//! Reads the objects of a YAML or JSON file one at a time, so that a `List`
//! that is the whole file is never held whole.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufRead};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Item;
use crate::config::Config;
use crate::files::text::{self, FileError};

/// The objects of known kinds, in the order of the file.
pub(super) fn read(path: &Path, config: &Arc<Config>) -> Result<Vec<Item>, FileError> {
    // The parsers recurse, and the deepest nesting allowed overflows a default stack.
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
        let parser = builder.spawn_scoped(scope, || {
            CONFIG.set(Some(Arc::clone(config)));
            read_either(path).map_err(FileError::noting_no_break_space)
        });
        let outcome = parser.map_err(|e| FileError::unreadable(path, &e))?.join();
        outcome.unwrap_or_else(|_| Err(FileError::new(path, "the parser failed on this file")))
    })
}

fn read_either(path: &Path) -> Result<Vec<Item>, FileError> {
    let open = || text::open(path, text::MAX_DATA_MIB);
    let mut reader = open()?;
    let start = (reader.fill_buf()).map_err(|error| FileError::unreadable(path, &error))?;
    if !matches!(start.trim_ascii_start(), [b'{' | b'[', ..]) {
        return read_yaml(path, reader);
    }
    // The JSON parser is much the faster, but YAML may begin like this too.
    read_json(path, reader).or_else(|error| read_yaml(path, open()?).map_err(|_| error))
}

fn read_json(path: &Path, reader: impl io::Read) -> Result<Vec<Item>, FileError> {
    let documents = serde_json::Deserializer::from_reader(reader).into_iter();
    join(documents).map_err(|error| FileError::at(path, error.line(), not_valid("JSON", &error)))
}

fn read_yaml(path: &Path, mut reader: impl io::Read) -> Result<Vec<Item>, FileError> {
    // Decoding can triple a file's bytes. Anything beyond that comes from aliases.
    let own_len = path
        .metadata()
        .map_or(0, |metadata| metadata.len() as usize);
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
            max_total_scalar_bytes: own_len.saturating_mul(3).saturating_add(MAX_REPEATED_TEXT),
            enforce_alias_anchor_ratio: false,
        },
    };
    join(serde_saphyr::read_with_options(&mut reader, options)).map_err(|error| {
        let line = error.location().map(|location| location.line() as usize);
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        FileError::at(path, line, not_valid("YAML", &message))
    })
}

fn not_valid(format: &str, error: &impl fmt::Display) -> String {
    format!("not a valid {format} manifest: {error}; fix it, or save it again from kubectl")
}

fn join<E>(documents: impl Iterator<Item = Result<Document, E>>) -> Result<Vec<Item>, E> {
    let mut items = Vec::new();
    for document in documents {
        items.append(&mut document?.items);
    }
    Ok(items)
}

/// An object, a list object, or a plain sequence of objects.
#[derive(Default)]
struct Document {
    items: Vec<Item>,
    /// The API server leaves `kind` out of the items of a `ServiceList` or the like.
    kindless: Vec<Value>,
}

thread_local! {
    /// The YAML reader takes a type and no seed, so this is the only way to
    /// reach the code that reduces each item as it is read.
    static CONFIG: RefCell<Option<Arc<Config>>> = const { RefCell::new(None) };
}

impl Document {
    fn add(&mut self, object: Value) {
        let reduce = |config: &Option<Arc<Config>>| Some(Item::reduce(config.as_ref()?, object));
        self.items
            .extend(CONFIG.with_borrow(reduce).unwrap_or_default());
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = deserializer.deserialize_any(Self::default())?;
        for object in std::mem::take(&mut document.kindless) {
            document.add(object);
        }
        Ok(document)
    }
}

/// The value of `items`.
struct Items(Document);

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Document::default()).map(Self)
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or a list of them")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut sequence: A) -> Result<Self, A::Error> {
        while let Some(object) = sequence.next_element::<Value>()? {
            match object.get("kind") {
                Some(_) => self.add(object),
                None => self.kindless.push(object),
            }
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let (mut fields, mut list) = (Map::new(), None);
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                list = Some(map.next_value::<Items>()?.0);
            } else {
                fields.insert(key, map.next_value()?);
            }
        }
        let Some(mut list) = list else {
            self.add(fields.into());
            return Ok(self);
        };
        let kind = fields.get("kind").and_then(Value::as_str);
        // kubectl writes it last, so without it the list may have been cut short.
        let kind = kind.ok_or_else(|| A::Error::custom("the list does not end in its `kind`"))?;
        let item_kind = kind.strip_suffix("List");
        for object in list.kindless.iter_mut().filter_map(Value::as_object_mut) {
            object.insert(
                "kind".to_owned(),
                item_kind.filter(|k| !k.is_empty()).into(),
            );
        }
        Ok(list)
    }
}

/// serde_json stops one short of this, and then the YAML parser gets its turn.
const MAX_NESTING: usize = 128;
const MAX_REPEATED_TEXT: usize = 64 << 20;
const STACK_SIZE: usize = 32 << 20;
