//! Turns the words of a record's data into wire form.
//!
//! The common types are read here, for the sake of exact messages. The rest are left
//! to hickory-proto.

use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr};

use hickory_proto::serialize::binary::{BinEncodable, BinEncoder, NameEncoding};
use hickory_proto::serialize::txt::{Parser, parse_ttl};

use super::entries::Word;
use super::error::ZoneFileError;
use crate::record::{Name, unescape};
use crate::wire::Type;

/// The data of a record of type `rtype`. `origin` completes the relative names in it.
pub fn parse(rtype: Type, words: &[Word], origin: Option<&Name>) -> Result<Vec<u8>, ZoneFileError> {
    let Some((first, rest)) = words.split_first() else {
        return Err(ZoneFileError::NoData(rtype));
    };
    let data = if let Some(syntax) = Syntax::of(rtype) {
        syntax.parse(words, origin)?
    } else if first.text == r"\#" {
        parse_generic(rest).ok_or(ZoneFileError::BadGenericData)?
    } else if rtype == Type::TXT || rtype == SPF {
        parse_text(words)?
    } else {
        parse_with_hickory(rtype, words, origin)?
    };

    if !rtype.is_layout_of(&data) {
        return Err(ZoneFileError::WrongLayout(rtype));
    }
    if data.len() > MAX_DATA_LEN {
        return Err(ZoneFileError::TooLong {
            limit: MAX_DATA_LEN,
        });
    }
    Ok(data)
}

/// Reads a type such as `MX` or `TYPE99`, if it is one that can be served.
pub fn parse_type(word: &str) -> Result<Type, ZoneFileError> {
    match Type::from_text(word) {
        Some(rtype) if is_servable(rtype) => Ok(rtype),
        Some(_) => Err(ZoneFileError::UnservedType(word.to_owned())),
        None => Err(ZoneFileError::UnknownType(word.to_owned())),
    }
}

/// Reads a time such as `300` or `1h30m`. The largest is 2^31 - 1 (RFC 2181, section 8).
pub fn parse_seconds(word: &str) -> Option<u32> {
    if !word.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let seconds = parse_ttl(word).ok()?;
    i32::try_from(seconds).is_ok().then_some(seconds)
}

/// Reads a name, which is relative to `origin` unless it ends in a dot.
pub fn parse_name(word: &str, origin: Option<&Name>) -> Result<Name, ZoneFileError> {
    Name::from_zone_text(word, origin).map_err(|cause| ZoneFileError::BadName {
        word: word.to_owned(),
        cause,
    })
}

/// DNAME, ANAME and the types of a signed zone need handling that answers do not have.
/// The others that are refused are never data in a zone.
fn is_servable(rtype: Type) -> bool {
    const RESERVED: u16 = 0;
    const DNAME: u16 = 39;
    const OPT: u16 = 41;
    const RRSIG: u16 = 46;
    const NSEC: u16 = 47;
    const NSEC3: u16 = 50;
    const ANAME: u16 = 65305;

    let is_query_or_meta_type = (128..=255).contains(&rtype.0);
    !is_query_or_meta_type
        && !matches!(
            rtype.0,
            RESERVED | DNAME | OPT | RRSIG | NSEC | NSEC3 | ANAME
        )
}

/// The fields of one of the types that answers look into.
struct Syntax {
    rtype: Type,
    fields: &'static [Field],
    /// How to write them, for messages.
    usage: &'static str,
}

#[derive(Clone, Copy)]
enum Field {
    Ipv4,
    Ipv6,
    Name,
    U16,
    U32,
    Seconds,
}

impl Syntax {
    fn of(rtype: Type) -> Option<Self> {
        use Field::{Ipv4, Ipv6, Name, Seconds, U16, U32};

        let syntax = |fields: &'static [Field], usage| {
            Some(Self {
                rtype,
                fields,
                usage,
            })
        };
        match rtype {
            Type::A => syntax(&[Ipv4], "IPV4-ADDRESS"),
            Type::AAAA => syntax(&[Ipv6], "IPV6-ADDRESS"),
            Type::NS | Type::CNAME | Type::PTR => syntax(&[Name], "NAME"),
            Type::MX => syntax(&[U16, Name], "PREFERENCE NAME"),
            Type::SRV => syntax(&[U16, U16, U16, Name], "PRIORITY WEIGHT PORT NAME"),
            Type::SOA => syntax(
                &[Name, Name, U32, Seconds, Seconds, Seconds, Seconds],
                "SERVER CONTACT SERIAL REFRESH RETRY EXPIRE MINIMUM",
            ),
            _ => None,
        }
    }

    fn parse(&self, words: &[Word], origin: Option<&Name>) -> Result<Vec<u8>, ZoneFileError> {
        if words.len() != self.fields.len() {
            return Err(ZoneFileError::FieldCount {
                rtype: self.rtype,
                usage: self.usage,
                expected: self.fields.len(),
                found: words.len(),
            });
        }
        let mut data = Vec::new();
        for (field, word) in self.fields.iter().zip(words) {
            data.extend(self.parse_field(*field, &word.text, origin)?);
        }
        Ok(data)
    }

    fn parse_field(
        &self,
        field: Field,
        word: &str,
        origin: Option<&Name>,
    ) -> Result<Vec<u8>, ZoneFileError> {
        let bytes = match field {
            Field::Ipv4 => word.parse().ok().map(|ip: Ipv4Addr| ip.octets().into()),
            Field::Ipv6 => word.parse().ok().map(|ip: Ipv6Addr| ip.octets().into()),
            Field::Name => Some(parse_name(word, origin)?.bytes().into()),
            Field::U16 => word.parse().ok().map(|n: u16| n.to_be_bytes().into()),
            Field::U32 => word.parse().ok().map(|n: u32| n.to_be_bytes().into()),
            Field::Seconds => parse_seconds(word).map(|n| n.to_be_bytes().into()),
        };
        bytes.ok_or_else(|| ZoneFileError::BadField {
            rtype: self.rtype,
            usage: self.usage,
            word: word.to_owned(),
        })
    }
}

/// Each word becomes a string with its length in front. One that is too long for that,
/// such as a pasted DKIM key, is split as its readers expect.
fn parse_text(words: &[Word]) -> Result<Vec<u8>, ZoneFileError> {
    let mut data = Vec::new();
    for word in words {
        let mut bytes = Vec::new();
        for unescaped in unescape(&word.text) {
            bytes.push(unescaped.ok_or(ZoneFileError::BadEscape)?.byte);
        }

        if bytes.is_empty() {
            data.push(0);
        }
        for string in bytes.chunks(u8::MAX.into()) {
            data.push(string.len() as u8);
            data.extend(string);
        }
    }
    Ok(data)
}

/// Reads `LENGTH HEX...`, the form for any type (RFC 3597, section 5).
fn parse_generic(words: &[Word]) -> Option<Vec<u8>> {
    let (length, hex) = words.split_first()?;
    let mut digits = hex.iter().flat_map(|word| word.text.chars());
    let mut data = Vec::new();
    while let Some(high) = digits.next() {
        let high = high.to_digit(16)?;
        let low = digits.next()?.to_digit(16)?;
        data.push((high * 16 + low) as u8);
    }
    let stated_len: usize = length.text.parse().ok()?;
    (stated_len == data.len()).then_some(data)
}

/// hickory-proto reads only whole files, so it is given one of a single line.
fn parse_with_hickory(
    rtype: Type,
    words: &[Word],
    origin: Option<&Name>,
) -> Result<Vec<u8>, ZoneFileError> {
    let invalid = |cause: Box<dyn Error>| ZoneFileError::BadData { rtype, cause };

    let mut line = format!("@ 0 IN {rtype}");
    for (index, word) in words.iter().enumerate() {
        let is_service_target = index == 1 && matches!(rtype, SVCB | Type::HTTPS);
        if is_service_target {
            // hickory-proto does not apply the origin to this name.
            let target = parse_name(&word.text, origin).map_err(|error| invalid(error.into()))?;
            line += &format!(" {target}");
        } else if word.is_quoted {
            line += &format!(" \"{}\"", word.text);
        } else {
            line += &format!(" {}", word.text);
        }
    }

    // hickory-proto misreads these.
    let mut pairs = line.as_bytes().array_windows();
    if pairs.any(|[first, second]| *first == b'\\' && second.is_ascii_digit()) {
        return Err(ZoneFileError::DecimalEscape(rtype));
    }
    encode_line(line, origin)
        .map_err(invalid)?
        .ok_or(ZoneFileError::NoData(rtype))
}

/// The data of the record on `line`, if hickory-proto finds one there.
fn encode_line(line: String, origin: Option<&Name>) -> Result<Option<Vec<u8>>, Box<dyn Error>> {
    let labels = origin.into_iter().flat_map(|name| name.as_ref().labels());
    let origin = hickory_proto::rr::Name::from_labels(labels)?;
    let (_origin, sets) = Parser::new(line, None, Some(origin)).parse()?;
    let mut records = sets.values().flat_map(|set| set.records_without_rrsigs());
    let Some(record) = records.next() else {
        return Ok(None);
    };

    let mut data = Vec::new();
    let mut encoder = BinEncoder::new(&mut data);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    record.data.emit(&mut encoder)?;
    Ok(Some(data))
}

const SVCB: Type = Type(64);
const SPF: Type = Type(99);
/// Leaves room in a 64 KiB message for the header, the question and an OPT.
const MAX_DATA_LEN: usize = 65_000;
