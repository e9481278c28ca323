//! Values as the user gave them, before they have a type, and how serde reads them.

mod deserializer;
mod error;
mod keys;
mod value;

pub use error::{Problem, ReadError};
pub use keys::match_keys;
pub use value::{Given, GivenContent, Location, TableEntry};

pub use deserializer::{FALSE_WORDS, TRUE_WORDS, read};
