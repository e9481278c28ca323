//! Turns the words of a record's data into wire form.

use std::net::{Ipv4Addr, Ipv6Addr};

use hickory_proto::serialize::binary::{BinEncodable, BinEncoder, NameEncoding};
use hickory_proto::serialize::txt::{Parser, parse_ttl};

use super::entries::Word;
use crate::record::{Name, unescape};
use crate::wire::Type;

#[derive(Clone, Copy)]
enum Field {
    V4,
    V6,
    Name,
    U16,
    Serial,
    Seconds,
}

/// The types that answers look into, with their fields and how to write them.
fn layout(rtype: Type) -> Option<(&'static [Field], &'static str)> {
    use Field::{Name, Seconds, Serial, U16, V4, V6};
    Some(match rtype {
        Type::A => (&[V4], "IPV4-ADDRESS"),
        Type::AAAA => (&[V6], "IPV6-ADDRESS"),
        Type::NS | Type::CNAME | Type::PTR => (&[Name], "NAME"),
        Type::MX => (&[U16, Name], "PREFERENCE NAME"),
        Type::SRV => (&[U16, U16, U16, Name], "PRIORITY WEIGHT PORT NAME"),
        Type::SOA => (
            &[Name, Name, Serial, Seconds, Seconds, Seconds, Seconds],
            "SERVER CONTACT SERIAL REFRESH RETRY EXPIRE MINIMUM",
        ),
        _ => return None,
    })
}

pub(super) fn parse_type(word: &str) -> Result<Type, String> {
    match Type::from_text(word).map(|rtype| rtype.0) {
        None => Err(format!(
            "{word:?} is not a record type; write `NAME [TTL] [IN] TYPE DATA`, with no blank \
             before the name"
        )),
        // DNAME and the DNSSEC types need handling that answers do not have.
        Some(0 | 39 | 41 | 46 | 47 | 50 | 128..=255 | 65305) => {
            Err(format!("{word} records cannot be served; remove this one"))
        }
        Some(code) => Ok(Type(code)),
    }
}

pub(super) fn parse_seconds(word: &str) -> Option<u32> {
    let is_number = word.starts_with(|c: char| c.is_ascii_digit());
    let seconds = parse_ttl(word).ok().filter(|_| is_number)?;
    i32::try_from(seconds).is_ok().then_some(seconds)
}

pub(super) fn parse_name(word: &str, origin: Option<&Name>) -> Result<Name, String> {
    Name::from_zone_text(word, origin).map_err(|error| format!("cannot use {word:?}: {error}"))
}

pub(super) fn parse(rtype: Type, words: &[Word], origin: Option<&Name>) -> Result<Vec<u8>, String> {
    let data = match (layout(rtype), words) {
        (_, []) => return Err(format!("the {rtype} record has no data; add it")),
        (Some((fields, usage)), _) => {
            let hint = format!("write `{rtype} {usage}`");
            if fields.len() != words.len() {
                let (wanted, found) = (fields.len(), words.len());
                return Err(format!("expected {wanted} values, found {found}; {hint}"));
            }
            let field = |(kind, word): (&Field, &Word)| {
                let bytes = parse_field(*kind, &word.text, origin)?;
                bytes.ok_or_else(|| format!("{:?} is not valid here; {hint}", word.text))
            };
            let fields = fields.iter().zip(words).map(field);
            fields.collect::<Result<Vec<_>, _>>()?.concat()
        }
        (None, [marker, rest @ ..]) if marker.text == r"\#" => parse_generic(rest)
            .ok_or(r"write `\# LENGTH HEX`, with as many bytes as LENGTH says")?,
        (None, _) if rtype == Type::TXT || rtype == SPF => parse_text(words)?,
        (None, _) => parse_with_hickory(rtype, words, origin)
            .map_err(|error| format!("not a valid {rtype} record: {error}"))?,
    };
    if !rtype.is_layout_of(&data) {
        return Err(format!(
            "these bytes are not a {rtype} record; check them, and write names uncompressed"
        ));
    }
    if data.len() > MAX_DATA_LEN {
        return Err(format!(
            "the record is longer than {MAX_DATA_LEN} bytes; shorten it"
        ));
    }
    Ok(data)
}

fn parse_field(kind: Field, word: &str, origin: Option<&Name>) -> Result<Option<Vec<u8>>, String> {
    Ok(match kind {
        Field::V4 => word.parse().ok().map(|ip: Ipv4Addr| ip.octets().into()),
        Field::V6 => word.parse().ok().map(|ip: Ipv6Addr| ip.octets().into()),
        Field::Name => Some(parse_name(word, origin)?.bytes().into()),
        Field::U16 => word.parse().ok().map(|n: u16| n.to_be_bytes().into()),
        Field::Serial => word.parse().ok().map(|n: u32| n.to_be_bytes().into()),
        Field::Seconds => parse_seconds(word).map(|n| n.to_be_bytes().into()),
    })
}

/// A string past 255 bytes, such as a pasted DKIM key, is split as its readers expect.
fn parse_text(words: &[Word]) -> Result<Vec<u8>, String> {
    let mut data = Vec::new();
    for word in words {
        let bytes: Option<Vec<u8>> = unescape(&word.text).map(|b| Some(b?.0)).collect();
        let bytes = bytes.ok_or(r"a text has a broken escape; write \X, or \DDD up to 255")?;
        data.extend(bytes.is_empty().then_some(0));
        for string in bytes.chunks(255) {
            data.push(string.len() as u8);
            data.extend(string);
        }
    }
    Ok(data)
}

/// The form for any type (RFC 3597, section 5).
fn parse_generic(words: &[Word]) -> Option<Vec<u8>> {
    let (length, hex) = words.split_first()?;
    let digits = hex.iter().flat_map(|word| word.text.chars());
    let digits: Vec<u32> = digits.map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = digits.as_chunks::<2>() else {
        return None;
    };
    let data: Vec<u8> = pairs.iter().map(|[h, l]| (h << 4 | l) as u8).collect();
    (length.text.parse() == Ok(data.len())).then_some(data)
}

fn parse_with_hickory(
    rtype: Type,
    words: &[Word],
    origin: Option<&Name>,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut line = format!("@ 0 IN {rtype}");
    for (index, word) in words.iter().enumerate() {
        // hickory-proto does not apply the origin to this target.
        if index == 1 && matches!(rtype, SVCB | Type::HTTPS) {
            line += &format!(" {}", parse_name(&word.text, origin)?);
            continue;
        }
        let quote = if word.is_quoted { "\"" } else { "" };
        line.extend([" ", quote, &word.text, quote]);
    }
    if line
        .as_bytes()
        .array_windows()
        .any(|[a, b]| *a == b'\\' && b.is_ascii_digit())
    {
        return Err(
            r"\DDD is not supported in this type; write the data as `\# LENGTH HEX`".into(),
        );
    }
    let labels = origin.into_iter().flat_map(|name| name.as_ref().labels());
    let origin = hickory_proto::rr::Name::from_labels(labels)?;
    let (_, sets) = Parser::new(line, None, Some(origin)).parse()?;
    let mut records = sets.values().flat_map(|set| set.records_without_rrsigs());
    let mut data = Vec::new();
    let mut encoder = BinEncoder::new(&mut data);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    records.next().ok_or("no data")?.data.emit(&mut encoder)?;
    Ok(data)
}

const SVCB: Type = Type(64);
const SPF: Type = Type(99);
/// Leaves room in a 64 KiB message for the header, the question and an OPT.
const MAX_DATA_LEN: usize = 65_000;
