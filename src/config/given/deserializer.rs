//! Lets serde read a [`Given`] value into any type.
//!
//! The forgiving spellings live here, so every setting and every table has them: a lone value for
//! a list, `yes` for `true`, a number in quotes, and capitals in a key or a choice.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::error::{Problem, ReadError};
use super::keys::match_keys;
use super::value::{Given, GivenContent};
use crate::config::values::{InvalidValue, PathText};

/// The ways to turn a switch on, in any case.
pub const TRUE_WORDS: [&str; 6] = ["true", "t", "yes", "y", "on", "1"];
/// The ways to turn a switch off, in any case.
pub const FALSE_WORDS: [&str; 6] = ["false", "f", "no", "n", "off", "0"];

/// Reads `given` as a `T`. An error names the innermost value that is at fault.
pub fn read<T: DeserializeOwned>(given: &Given) -> Result<T, ReadError> {
    read_seed(given, PhantomData)
}

fn read_seed<'de, S: DeserializeSeed<'de>>(given: &Given, seed: S) -> Result<S::Value, ReadError> {
    seed.deserialize(GivenDeserializer(given))
        .map_err(|error| error.blaming(given))
}

struct GivenDeserializer<'g>(&'g Given);

impl<'g> GivenDeserializer<'g> {
    fn raw_text(&self) -> Result<&'g OsStr, ReadError> {
        match &self.0.content {
            GivenContent::Text(text) => Ok(text),
            other => Err(Problem::NotText(other.type_name()).into()),
        }
    }

    fn text(&self) -> Result<&'g str, ReadError> {
        let text = self.raw_text()?.to_str();
        text.ok_or_else(|| de::Error::custom(InvalidValue::NotUtf8))
    }

    /// Gives the two fields of a [`PathText`].
    fn visit_path<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let text = self.raw_text()?.as_bytes().to_vec();
        let folder = self.0.location.folder().as_os_str().as_bytes().to_vec();
        visitor.visit_seq(SeqDeserializer::new([text, folder].into_iter()))
    }
}

/// Every size of integer is read as an `i64`, and serde checks that it fits.
macro_rules! deserialize_integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
            let number = self.text()?.parse().map_err(<ReadError as de::Error>::custom)?;
            visitor.visit_i64(number)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for GivenDeserializer<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let word = self.text()?.to_lowercase();
        if TRUE_WORDS.contains(&word.as_str()) {
            visitor.visit_bool(true)
        } else if FALSE_WORDS.contains(&word.as_str()) {
            visitor.visit_bool(false)
        } else {
            Err(Problem::NotBoolean.into())
        }
    }

    deserialize_integers! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.0.content {
            GivenContent::Absent => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_seq(ListReader(self.0.items().iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        if name == PathText::NAME {
            return self.visit_path(visitor);
        }
        let GivenContent::Table(entries) = &self.0.content else {
            return Err(Problem::NotTable(self.0.content.type_name()).into());
        };

        let positions = match_keys(entries, keys)?;
        let fields: Vec<Field<'_>> = std::iter::zip(positions, entries)
            .map(|(position, entry)| Field {
                key: keys[position],
                value: &entry.value,
            })
            .collect();
        visitor.visit_map(TableReader { unread: &fields })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let text = self.text()?;
        let choice = choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(text))
            .ok_or(Problem::NoSuchChoice(choices))?;
        visitor.visit_enum(StrDeserializer::new(choice))
    }

    serde::forward_to_deserialize_any! {
        f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct map identifier
        ignored_any
    }
}

struct ListReader<'g>(std::slice::Iter<'g, Given>);

impl<'de> SeqAccess<'de> for ListReader<'_> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        match self.0.next() {
            Some(item) => read_seed(item, seed).map(Some),
            None => Ok(None),
        }
    }
}

struct TableReader<'g> {
    unread: &'g [Field<'g>],
}

/// An entry of a table, under the key that the struct knows.
struct Field<'g> {
    key: &'static str,
    value: &'g Given,
}

impl<'de> MapAccess<'de> for TableReader<'_> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        match self.unread.first() {
            Some(field) => seed.deserialize(StrDeserializer::new(field.key)).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ReadError> {
        let field = self
            .unread
            .split_off_first()
            .expect("serde asks for a value only after its key");
        read_seed(field.value, seed).map_err(|error| error.under(field.key))
    }
}
