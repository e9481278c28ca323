//! What can be wrong in a zone file. Each text ends with the fix.

use crate::record::{Name, NameError};
use crate::wire::Type;

/// Why a zone file is rejected. The reader adds the file and the line.
#[derive(Debug, thiserror::Error)]
pub enum ZoneFileError {
    // Quotes, parentheses and comments.
    #[error("a quote is never closed; add `\"` before the end of the line")]
    UnclosedQuote,
    #[error("`(` is never closed; add `)`")]
    UnclosedParenthesis,
    #[error("`)` closes nothing; remove it")]
    StrayParenthesis,
    #[error("`#` does not start a comment in a zone file; use `;`")]
    HashComment,

    // Directives.
    #[error("{0} takes one value")]
    DirectiveValues(String),
    #[error("write a time such as `$TTL 300` or `$TTL 1h`")]
    BadDefaultTtl,
    #[error("$INCLUDE is not supported; give that file as another --zone-file ORIGIN=FILE")]
    Include,
    #[error("{0:?} is not supported; write the records out")]
    UnknownDirective(String),

    // The part of a record before its data.
    #[error("the first record needs a name; remove the blank before it")]
    NoOwner,
    #[error("cannot use {word:?}: {cause}")]
    BadName { word: String, cause: NameError },
    #[error("class {0} is not served; use IN")]
    UnservedClass(String),
    #[error("the record has no type; write `NAME [TTL] [IN] TYPE DATA`")]
    NoType,
    #[error(
        "{0:?} is not a record type; write `NAME [TTL] [IN] TYPE DATA`, with no blank before \
         the name"
    )]
    UnknownType(String),
    #[error("{0} records cannot be served; remove this one")]
    UnservedType(String),

    // A record's data.
    #[error("the {0} record has no data; add it")]
    NoData(Type),
    #[error("expected {expected} values, found {found}; write `{rtype} {usage}`")]
    FieldCount {
        rtype: Type,
        usage: &'static str,
        expected: usize,
        found: usize,
    },
    #[error("{word:?} is not valid here; write `{rtype} {usage}`")]
    BadField {
        rtype: Type,
        usage: &'static str,
        word: String,
    },
    #[error(r"a text has a broken escape; write \X, or \DDD up to 255")]
    BadEscape,
    #[error(r"write `\# LENGTH HEX`, with as many bytes as LENGTH says")]
    BadGenericData,
    #[error(
        r"not a valid {0} record: \DDD is not supported in this type; write the data as `\# LENGTH HEX`"
    )]
    DecimalEscape(Type),
    /// `cause` is an error of hickory-proto, which reads the rarer types.
    #[error("not a valid {rtype} record: {cause}")]
    BadData {
        rtype: Type,
        cause: Box<dyn std::error::Error>,
    },
    #[error("these bytes are not a {0} record; check them, and write names uncompressed")]
    WrongLayout(Type),
    #[error("the record is longer than {limit} bytes; shorten it")]
    TooLong { limit: usize },

    // Records that do not go together.
    #[error("a CNAME must be the only record of its name; remove this or line {other_line}")]
    CnameNotAlone { other_line: usize },
    #[error("a file holds one zone; move this second SOA to its own")]
    SecondSoa,
    #[error("{name} is outside the zone {apex}; check its final dot")]
    OutsideZone { name: Name, apex: Name },
}
