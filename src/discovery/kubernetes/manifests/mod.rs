//! Feeds the index from files, as `kubectl get -o yaml` or `-o json` writes them.

mod documents;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::index::{self, Index};
use super::kinds::{Key, Kind, Purpose, Table};
use super::tables::Object;
use crate::apiserver::{Encoded, shapes};
use crate::config::Config;
use crate::discovery::files::Format;
use crate::files::text::FileError;
use crate::record::ChangeSet;

pub struct Manifests {
    index: Index,
    files: HashMap<Arc<Path>, Box<[Id]>>,
    /// Sorted by path. The last counts.
    definitions: HashMap<Id, Vec<Definition>>,
}

type Id = (Table, Key);
/// Without an object if it gives no names.
type Definition = (Arc<Path>, Option<Object>);

impl Manifests {
    pub fn new(index: Index) -> Self {
        Self {
            index,
            files: HashMap::default(),
            definitions: HashMap::default(),
        }
    }

    fn last_good(&self, path: &Path, id: &Id) -> Option<Object> {
        let mut definitions = self.definitions.get(id)?.iter();
        definitions.find(|(other, _)| **other == *path)?.1.clone()
    }

    fn replace(&mut self, path: &Path, objects: HashMap<Id, Option<Object>>) {
        let path: Arc<Path> = path.into();
        for id in self.files.remove(&path).unwrap_or_default() {
            if !objects.contains_key(&id) {
                self.define(&path, id, None);
            }
        }
        if !objects.is_empty() {
            self.files
                .insert(Arc::clone(&path), objects.keys().cloned().collect());
        }
        for (id, object) in objects {
            self.define(&path, id, Some((Arc::clone(&path), object)));
        }
    }

    /// Sets or withdraws what `path` says of an object.
    fn define(&mut self, path: &Path, id: Id, new: Option<Definition>) {
        let mut definitions = self.definitions.remove(&id).unwrap_or_default();
        definitions.retain(|(other, _)| **other != *path);
        definitions.reserve_exact(1);
        definitions.extend(new);
        definitions.sort_by(|a, b| a.0.cmp(&b.0));
        let (table @ (kind, _), key) = &id;
        if let [.., (unused, theirs), (used, ours)] = definitions.as_slice()
            && ours != theirs
        {
            let (used, unused) = (used.display(), unused.display());
            tracing::warn!("{kind:?} {key:?} is in both {unused} and {used}; the latter counts");
        }
        let object = definitions.last().and_then(|(_, object)| object.clone());
        self.index.set(*table, Arc::clone(key), object);
        if !definitions.is_empty() {
            self.definitions.insert(id, definitions);
        }
    }
}

impl Format for Manifests {
    fn extensions(&self) -> &'static [&'static str] {
        &["yaml", "yml", "json"]
    }

    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        let (mut objects, mut faults) = (HashMap::default(), Vec::new());
        let mut has_debris = false;
        for Item { id, outcome } in documents::read(path, self.index.config())? {
            let object = outcome.unwrap_or_else(|fault| {
                faults.push(FileError::new(path, fault));
                // An object that goes bad keeps its last good form.
                self.last_good(path, id.as_ref()?)
            });
            has_debris |= id.is_none();
            objects.extend(id.map(|id| (id, object)));
        }
        // What does not say what it is may have been any object that is now missing.
        if let Some(old_ids) = self.files.get(path).filter(|_| has_debris) {
            if objects.is_empty() {
                return Err(faults.swap_remove(0));
            }
            for id in old_ids {
                objects
                    .entry(id.clone())
                    .or_insert_with(|| self.last_good(path, id));
            }
        }
        self.replace(path, objects);
        // An object may have the same fault for each of its purposes.
        faults.dedup_by_key(|fault| fault.to_string());
        Ok(faults)
    }

    fn forget(&mut self, path: &Path) {
        self.replace(path, HashMap::default());
    }

    fn take_changes(&mut self) -> ChangeSet {
        self.index.take_changes()
    }
}

/// One object of a file, reduced for one purpose.
struct Item {
    /// Missing if the object does not say what it is.
    id: Option<Id>,
    outcome: Result<Option<Object>, String>,
}

impl Item {
    /// Returns nothing for a kind that gives no names.
    fn reduce(config: &Config, mut object: Value) -> Vec<Self> {
        let kind = match kind_of(&object) {
            Ok(Some(kind)) => kind,
            Ok(None) => return Vec::new(),
            Err(fault) => {
                let (id, outcome) = (None, Err(fault));
                return vec![Self { id, outcome }];
            }
        };
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
        let key = kind.key(&shapes::Metadata {
            name: text("/metadata/name").unwrap_or_default().to_owned(),
            namespace: text("/metadata/namespace").unwrap_or_default().to_owned(),
            ..shapes::Metadata::default()
        });
        let encoded = Encoded::json(&mut object);
        let item = |purpose: Purpose| Self {
            id: Some(((kind, purpose), Key::clone(&key))),
            outcome: encoded
                .decode::<shapes::Bare>()
                .map_err(String::from)
                .and_then(|bare| index::reduce(config, (kind, purpose), &bare.metadata, encoded))
                .map_err(|fault| format!("{kind:?} {key:?}: {fault}")),
        };
        kind.purposes(config).into_iter().map(item).collect()
    }
}

fn kind_of(object: &Value) -> Result<Option<Kind>, String> {
    let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
    let is_word = |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    match text("/kind") {
        None => {
            let name = text("/metadata/name").map_or_else(|| start_of(object), str::to_owned);
            Err(format!("the object {name:?} has no `kind`; add it"))
        }
        Some("Status") => {
            let message = text("/message").unwrap_or_default();
            Err(format!(
                "this is an error from the API server, {message:?}; save the file again"
            ))
        }
        Some(odd) if !is_word(odd) => Err(format!(
            "{odd:?} cannot be a kind; write one such as Service"
        )),
        Some(name) => {
            // Other API groups have kinds of the same names, such as Knative's Service.
            let group = text("/apiVersion").and_then(|version| version.split_once('/'));
            Ok(Kind::ALL.into_iter().find(|kind| {
                format!("{kind:?}").eq_ignore_ascii_case(name)
                    && group.is_none_or(|(group, _)| group == kind.resource().0)
            }))
        }
    }
}

fn start_of(object: &Value) -> String {
    object.to_string().chars().take(60).collect()
}
