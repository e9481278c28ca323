//! A value with no type yet, which remembers where it was written.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

/// What a flag, a variable or a key of the file holds.
#[derive(Clone, Debug)]
pub struct Given {
    pub content: GivenContent,
    pub location: Location,
}

/// The shape of a given value.
#[derive(Clone, Debug)]
pub enum GivenContent {
    /// Nobody gave the setting, and it has no default.
    Absent,
    /// Numbers and booleans are text too, so that flags, variables and the file accept the same.
    Text(OsString),
    List(Vec<Given>),
    Table(Vec<TableEntry>),
    /// A type of TOML that no setting takes, by its name.
    Unsupported(&'static str),
}

/// One key of a table, as it was spelled, with its value.
#[derive(Clone, Debug)]
pub struct TableEntry {
    pub key: String,
    pub location: Location,
    pub value: Given,
}

/// Where a value was written.
#[derive(Clone, Debug)]
pub enum Location {
    /// A flag, a default or an import. Errors name only the setting.
    Unnamed,
    Variable(Arc<str>),
    File {
        path: Arc<Path>,
        line: usize,
    },
}

impl Given {
    /// Stands for a setting that has no value.
    pub const ABSENT: Self = Self {
        content: GivenContent::Absent,
        location: Location::Unnamed,
    };

    /// One word, number or path.
    pub fn text(text: impl Into<OsString>, location: Location) -> Self {
        Self {
            content: GivenContent::Text(text.into()),
            location,
        }
    }

    /// Several texts from one place.
    pub fn texts<T: Into<OsString>>(
        texts: impl IntoIterator<Item = T>,
        location: Location,
    ) -> Self {
        let items = texts
            .into_iter()
            .map(|text| Self::text(text, location.clone()))
            .collect();
        Self {
            content: GivenContent::List(items),
            location,
        }
    }

    /// The value as a list, in which a lone value is the only item.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            GivenContent::Absent => &[],
            GivenContent::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl GivenContent {
    /// What TOML calls this shape.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Absent => "nothing",
            Self::Text(_) => "string",
            Self::List(_) => "array",
            Self::Table(_) => "table",
            Self::Unsupported(name) => name,
        }
    }
}

impl Location {
    /// The folder that a path written here is relative to. It is empty for the working directory.
    pub fn folder(&self) -> &Path {
        match self {
            Self::File { path, .. } => path.parent().unwrap_or(Path::new("")),
            Self::Unnamed | Self::Variable(_) => Path::new(""),
        }
    }
}
