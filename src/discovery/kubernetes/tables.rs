//! Holds the checked objects.

use foldhash::HashMap;

use super::kinds::{Key, Table};
use super::{annotations, cluster, labels};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Cluster(cluster::Object),
    Labelled(Box<labels::Object>),
    Annotated(Box<annotations::Object>),
}

#[derive(Default)]
pub struct Tables(HashMap<Table, HashMap<Key, Object>>);

impl Tables {
    pub fn get(&self, table: Table, key: &str) -> Option<(&Key, &Object)> {
        self.0.get(&table)?.get_key_value(key)
    }

    pub fn iter(&self, table: Table) -> impl Iterator<Item = (&Key, &Object)> {
        self.0.get(&table).into_iter().flatten()
    }

    pub fn insert(&mut self, table: Table, key: Key, object: Object) {
        self.0.entry(table).or_default().insert(key, object);
    }

    pub fn remove(&mut self, table: Table, key: &str) -> Option<(Key, Object)> {
        self.0.get_mut(&table)?.remove_entry(key)
    }
}
