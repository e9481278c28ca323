//! Reads the objects of a document one at a time, as the parser meets them, so that a
//! `List` that is the whole file is never held whole.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::item::Item;
use super::lines::Located;
use crate::config::KubernetesSettings;

/// One document of a file: an object, a list object, or a plain sequence of objects.
pub enum Document {
    Object(Value),
    List(List),
}

/// The objects of a sequence.
#[derive(Default)]
pub struct List {
    items: Vec<Item>,
    /// The API server leaves `kind` out of the items of a `ServiceList` or the like. These
    /// wait for the list's own kind, which comes last.
    kindless: Vec<Located<Value>>,
}

impl Document {
    /// Says under which settings this thread reads objects. Call it before parsing.
    pub fn use_settings(settings: Arc<KubernetesSettings>) {
        SETTINGS.set(Some(settings));
    }

    /// Everything in the document that begins at `line`.
    pub fn into_items(self, line: usize) -> Vec<Item> {
        match self {
            Self::Object(value) => read(Located { value, line }),
            Self::List(mut list) => {
                list.items.extend(list.kindless.into_iter().flat_map(read));
                list.items
            }
        }
    }
}

impl List {
    /// Gives the objects with no kind the one that `list_kind`, such as `ServiceList`, implies.
    fn fill_in_kinds(&mut self, list_kind: &str) {
        let Some(kind) = list_kind.strip_suffix("List") else {
            return;
        };
        if kind.is_empty() {
            return;
        }
        for object in &mut self.kindless {
            if let Some(fields) = object.value.as_object_mut() {
                fields.insert("kind".to_owned(), kind.into());
            }
        }
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentVisitor)
    }
}

struct DocumentVisitor;

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or a list of them")
    }

    fn visit_unit<E>(self) -> Result<Document, E> {
        Ok(Document::List(List::default()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Document, A::Error> {
        let mut list = List::default();
        while let Some(object) = sequence.next_element::<Located<Value>>()? {
            if object.value.get("kind").is_some() {
                list.items.extend(read(object));
            } else {
                list.kindless.push(object);
            }
        }
        Ok(Document::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Document, A::Error> {
        let mut fields = Map::new();
        let mut items = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                items = Some(map.next_value::<Document>()?);
            } else {
                fields.insert(key, map.next_value()?);
            }
        }
        let Some(mut items) = items else {
            return Ok(Document::Object(fields.into()));
        };

        // kubectl writes a list's kind last, so without it the list may have been cut short.
        let Some(list_kind) = fields.get("kind").and_then(Value::as_str) else {
            return Err(A::Error::custom("the list does not end in its `kind`"));
        };
        if let Document::List(list) = &mut items {
            list.fill_in_kinds(list_kind);
        }
        Ok(items)
    }
}

fn read(object: Located<Value>) -> Vec<Item> {
    SETTINGS.with_borrow(|settings| match settings {
        Some(settings) => Item::read(settings, object.value, object.line),
        None => Vec::new(),
    })
}

thread_local! {
    /// The YAML parser takes a type and no seed, so this is the only way to get the
    /// settings to the code that reads each object as it is parsed.
    static SETTINGS: RefCell<Option<Arc<KubernetesSettings>>> = const { RefCell::new(None) };
}
