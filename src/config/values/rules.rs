//! Rules that change a question or withhold an answer.

use std::str::FromStr;

use super::error::InvalidValue;
use super::names::{Domain, name_in_value};
use super::written::written_as_text;
use crate::record::Name;
use crate::wire::Type;

/// `FROM=TO`: answer one name, or one suffix, with the records of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    pub from: Name,
    pub to: Name,
}

impl FromStr for Rewrite {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (from, to) = text.split_once('=').ok_or(InvalidValue::Rewrite)?;
        Ok(Self {
            from: name_in_value(from)?,
            to: name_in_value(to)?,
        })
    }
}

written_as_text!(Rewrite, { "type": "string", "pattern": "=" });

/// `TYPE[=SUFFIX]`: give an empty answer for this type, everywhere or below one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeBlock {
    pub rtype: Type,
    /// The root, if the block holds everywhere.
    pub suffix: Name,
}

impl FromStr for TypeBlock {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (rtype, suffix) = text.split_once('=').unwrap_or((text, "."));
        let rtype = Type::from_text(rtype.trim()).ok_or(InvalidValue::TypeBlock)?;
        let Domain(suffix) = suffix.parse()?;
        Ok(Self { rtype, suffix })
    }
}

written_as_text!(TypeBlock);
