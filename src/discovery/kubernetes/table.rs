//! Objects by kind and key.

use foldhash::HashMap;

use crate::record::{Kind, ObjectKey};

/// What one part of the index keeps of each object.
pub struct ObjectTable<T> {
    kinds: HashMap<Kind, HashMap<ObjectKey, T>>,
}

impl<T> Default for ObjectTable<T> {
    fn default() -> Self {
        Self {
            kinds: HashMap::default(),
        }
    }
}

impl<T> ObjectTable<T> {
    pub fn get(&self, kind: Kind, key: &ObjectKey) -> Option<&T> {
        self.kinds.get(&kind)?.get(key)
    }

    /// The table's own copy of `key`, if it has one. Whoever keeps a key should keep that
    /// copy, so that the text is in memory once.
    pub fn shared_key<'k>(&'k self, kind: Kind, key: &'k ObjectKey) -> &'k ObjectKey {
        let objects = self.kinds.get(&kind);
        let known = objects.and_then(|objects| objects.get_key_value(key));
        known.map_or(key, |(own, _)| own)
    }

    pub fn iter(&self, kind: Kind) -> impl Iterator<Item = (&ObjectKey, &T)> {
        self.kinds.get(&kind).into_iter().flatten()
    }

    pub fn keys(&self, kind: Kind) -> impl Iterator<Item = &ObjectKey> {
        self.iter(kind).map(|(key, _)| key)
    }

    pub fn insert(&mut self, kind: Kind, key: ObjectKey, value: T) {
        self.kinds.entry(kind).or_default().insert(key, value);
    }

    pub fn remove(&mut self, kind: Kind, key: &ObjectKey) -> Option<T> {
        self.kinds.get_mut(&kind)?.remove(key)
    }
}
