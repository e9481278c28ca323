//! Feeds the index from files, as `kubectl get -o yaml` or `-o json` writes them.

mod documents;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api;
use super::index::Index;
use super::objects::{self, Encoded, Key, Kind, Object};
use crate::config::Config;
use crate::discovery::files::Format;
use crate::record::ChangeSet;
use crate::text::FileError;

pub struct Manifests {
    index: Index,
    files: BTreeMap<PathBuf, Objects>,
}

type Objects = HashMap<(Kind, Key), Object>;

impl Manifests {
    pub fn new(index: Index) -> Self {
        let files = BTreeMap::new();
        Self { index, files }
    }

    /// Gives the index the last definition of each object that `path` has or had.
    fn replace(&mut self, path: &Path, objects: Option<Objects>) {
        let old = match objects {
            Some(objects) => self.files.insert(path.to_owned(), objects),
            None => self.files.remove(path),
        };
        let new = self.files.get(path);
        for id in old.iter().chain(new).flat_map(Objects::keys) {
            let mut holders = self.files.iter().rev().filter(|f| f.1.contains_key(id));
            let winner = holders.next();
            if let (Some((used, ours)), Some((unused, theirs))) = (winner, holders.next())
                && ours[id] != theirs[id]
            {
                let (used, unused) = (used.display(), unused.display());
                let (kind, key) = id;
                tracing::warn!("{kind:?} {key} is in both {unused} and {used}; the latter counts");
            }
            let object = winner.map(|(_, objects)| objects[id].clone());
            self.index.set(id.0, id.1.clone(), object);
        }
    }
}

impl Format for Manifests {
    fn extensions(&self) -> &'static [&'static str] {
        &["yaml", "yml", "json"]
    }

    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        let (mut objects, mut faults) = (Objects::default(), Vec::new());
        let items = documents::read(path, self.index.config())?;
        let has_only_debris = items.iter().all(|item| item.id.is_none());
        for Item { id, outcome } in items {
            let object = outcome.unwrap_or_else(|fault| {
                faults.push(FileError::new(path, fault));
                // An object that goes bad keeps its last good form.
                self.files.get(path)?.get(id.as_ref()?).cloned()
            });
            match (id, object) {
                (Some(id), Some(object)) => _ = objects.insert(id, object),
                (Some(id), None) => _ = objects.remove(&id),
                (None, _) => {}
            }
        }
        // Whatever replaced a manifest here is not one.
        let had_objects = self.files.get(path).is_some_and(|old| !old.is_empty());
        if had_objects && has_only_debris && !faults.is_empty() {
            return Err(faults.swap_remove(0));
        }
        self.replace(path, Some(objects));
        Ok(faults)
    }

    fn forget(&mut self, path: &Path) {
        self.replace(path, None);
    }

    fn take_changes(&mut self) -> ChangeSet {
        self.index.take_changes()
    }
}

/// One object of a file, reduced.
struct Item {
    /// Missing if the object does not say what it is.
    id: Option<(Kind, Key)>,
    outcome: Result<Option<Object>, String>,
}

impl Item {
    /// Returns nothing for a kind that gives no names.
    fn reduce(config: &Config, mut object: Value) -> Option<Self> {
        remove_nulls(&mut object);
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
        let Some(kind_name) = text("/kind") else {
            let name = text("/metadata/name").map_or_else(|| start_of(&object), str::to_owned);
            let outcome = Err(format!("the object {name:?} has no `kind`; add it"));
            return Some(Self { id: None, outcome });
        };
        let is_named = |kind: &Kind| format!("{kind:?}").eq_ignore_ascii_case(kind_name);
        if !kind_name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            let outcome = Err(format!(
                "{kind_name:?} cannot be a kind; write one such as Service"
            ));
            return Some(Self { id: None, outcome });
        }
        let kind = Kind::ALL.into_iter().find(is_named)?;
        // Other API groups have kinds of the same names, such as Knative's Service.
        let group = text("/apiVersion").and_then(|version| version.split_once('/'));
        if group.is_some_and(|(group, _)| group != kind.group()) {
            return None;
        }
        let key = kind.key(&api::Metadata {
            name: text("/metadata/name").unwrap_or_default().to_owned(),
            namespace: text("/metadata/namespace").unwrap_or_default().to_owned(),
            ..api::Metadata::default()
        });
        let outcome = (object.decode::<api::Bare>())
            .and_then(|bare| objects::reduce(config, kind, &bare.metadata, &object))
            .map_err(|fault| format!("{kind:?} {key:?}: {fault}"));
        let id = Some((kind, key));
        Some(Self { id, outcome })
    }
}

impl Encoded for Value {
    fn decode<T: DeserializeOwned>(&self) -> Result<T, String> {
        decode(self)
    }

    fn decode_endpoints(&self) -> Result<api::Endpoints, String> {
        decode(self)
    }
}

fn decode<T: DeserializeOwned>(object: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(object)
        .map_err(|error| format!("{error}; fix the value, or its quotes"))
}

/// To Kubernetes, a field that is null is absent.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

fn start_of(object: &Value) -> String {
    object.to_string().chars().take(60).collect()
}
