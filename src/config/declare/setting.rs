//! What is known about one setting while the program runs.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::heading::Heading;
use super::key::{Key, Repeat, Shape};
use crate::config::given::{self, Given, ReadError};

/// One setting. Its flag, its variable, its schema and its row in the manual are made from this.
pub struct Setting {
    /// The flag without its dashes, which is also the key in the file.
    pub name: String,
    /// The lines of the doc comment.
    doc: &'static [&'static str],
    pub heading: Heading,
    pub key: Key,
    /// Tells whether a value can be read as the setting's type.
    pub validate: fn(&Given) -> Result<(), ReadError>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

impl Setting {
    /// A setting whose value is read as a `Written`.
    pub fn new<Written: DeserializeOwned + JsonSchema>(
        name: String,
        doc: &'static [&'static str],
        topic_heading: Heading,
        key: Key,
    ) -> Self {
        Self {
            name,
            doc,
            heading: key.heading.unwrap_or(topic_heading),
            key,
            validate: |value| given::read::<Written>(value).map(drop),
            schema: SchemaGenerator::subschema_for::<Written>,
        }
    }

    /// The first paragraph of the doc comment, for the help and the schema.
    pub fn summary(&self) -> String {
        self.paragraphs().next().unwrap_or_default()
    }

    /// The paragraphs of the doc comment, each on one line. Those after the first are Markdown,
    /// and appear only in the manual.
    pub fn paragraphs(&self) -> impl Iterator<Item = String> {
        self.doc
            .split(|line| line.is_empty())
            .map(|lines| lines.concat().trim().to_owned())
    }

    /// The environment variable, such as `ROLLCALL_CLUSTER_DOMAIN`.
    pub fn variable(&self) -> String {
        format!("ROLLCALL_{}", self.name.to_uppercase().replace('-', "_"))
    }

    /// Whether it takes several values.
    pub fn is_list(&self) -> bool {
        self.key.repeat != Repeat::Never
    }

    /// Whether it has a flag and a variable.
    pub fn is_flag(&self) -> bool {
        self.key.shape != Shape::Tables
    }

    /// Whether the config file can give it.
    pub fn is_file_key(&self) -> bool {
        self.key.shape != Shape::ConfigFile
    }
}
