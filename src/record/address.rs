//! Addresses spelled as names: `10-0-0-1` and `1.0.0.10.in-addr.arpa`.

use std::io::{Cursor, Write};
use std::net::{IpAddr, Ipv6Addr};

use super::Name;
use crate::wire::{MAX_LABEL, NameRef, Type};

pub const IN_ADDR_ARPA: NameRef<'static> = NameRef::stored(b"\x07in-addr\x04arpa\0");
pub const IP6_ARPA: NameRef<'static> = NameRef::stored(b"\x03ip6\x04arpa\0");

/// The type of the record that holds `address`.
pub fn record_type(address: IpAddr) -> Type {
    match address {
        IpAddr::V4(_) => Type::A,
        IpAddr::V6(_) => Type::AAAA,
    }
}

/// Passes `address` as the data of its record.
pub fn with_data<T>(address: IpAddr, handle: impl FnOnce(&[u8]) -> T) -> T {
    match address {
        IpAddr::V4(v4) => handle(&v4.octets()),
        IpAddr::V6(v6) => handle(&v6.octets()),
    }
}

/// Reads the data of an A or AAAA record.
pub fn from_data(data: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(data).map(IpAddr::from);
    (v4.or_else(|_| <[u8; 16]>::try_from(data).map(IpAddr::from))).ok()
}

/// An address as a label, with dashes for its dots or colons.
pub struct Dashed {
    bytes: [u8; MAX_LABEL],
    len: usize,
}

impl Dashed {
    pub fn new(address: IpAddr) -> Self {
        let mut text = Cursor::new([0; MAX_LABEL]);
        // No address is longer than a label.
        let _ = match address {
            // Display would end this one in a dotted quad, which cannot be read back.
            IpAddr::V6(v6) if v6.to_ipv4_mapped().is_some() => {
                let [.., high, low] = v6.segments();
                write!(text, "::ffff:{high:x}:{low:x}")
            }
            _ => write!(text, "{address}"),
        };
        let mut len = text.position() as usize;
        let mut bytes = text.into_inner().map(|byte| match byte {
            b'.' | b':' => b'-',
            other => other,
        });
        // A host name may not end in a dash.
        if bytes[len - 1] == b'-' {
            bytes[len] = b'0';
            len += 1;
        }
        Self { bytes, len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Reads any spelling of an address, such as `fd00-0-0-0-0-0-0-1`.
    pub fn parse(label: &[u8]) -> Option<IpAddr> {
        let mut buffer = [0; MAX_LABEL];
        let text = buffer.get_mut(..label.len())?;
        if !label.iter().all(|b| b.is_ascii_hexdigit() || *b == b'-') {
            return None;
        }
        [b'.', b':'].into_iter().find_map(|separator| {
            for (to, &from) in text.iter_mut().zip(label) {
                *to = if from == b'-' { separator } else { from };
            }
            str::from_utf8(text).ok()?.parse().ok()
        })
    }

    /// Reads only the spelling that [`Self::new`] gives.
    pub fn parse_canonical(label: &[u8]) -> Option<IpAddr> {
        Self::parse(label).filter(|&address| Self::new(address).bytes() == label)
    }
}

/// What a lowercase name under `in-addr.arpa` or `ip6.arpa` stands for.
#[derive(Debug, PartialEq, Eq)]
pub enum Reverse {
    Address(IpAddr),
    /// Too few labels for an address.
    Network,
}

impl Reverse {
    pub fn parse(name: NameRef<'_>) -> Option<Self> {
        type ReadLabel = fn(&[u8]) -> Option<u8>;
        let (label_bits, address_bits, read_label): (u32, u32, ReadLabel) =
            if name.is_within(IN_ADDR_ARPA) {
                (8, 32, read_octet)
            } else if name.is_within(IP6_ARPA) {
                (4, 128, read_nibble)
            } else {
                return None;
            };
        let (mut value, mut bits) = (0u128, 0);
        for label in name.labels().take(name.labels().count() - 2) {
            if bits == address_bits {
                return None;
            }
            value |= u128::from(read_label(label)?) << bits;
            bits += label_bits;
        }
        Some(match address_bits {
            _ if bits < address_bits => Self::Network,
            32 => Self::Address((value as u32).to_be_bytes().into()),
            _ => Self::Address(Ipv6Addr::from(value).into()),
        })
    }
}

pub fn reverse_name(address: IpAddr) -> Name {
    let mut bytes = Vec::new();
    let mut push = |label: String| {
        bytes.push(label.len() as u8);
        bytes.extend(label.as_bytes());
    };
    let suffix = match address {
        IpAddr::V4(v4) => {
            v4.octets().iter().rev().for_each(|o| push(o.to_string()));
            IN_ADDR_ARPA
        }
        IpAddr::V6(v6) => {
            (0..32).for_each(|i| push(format!("{:x}", v6.to_bits() >> (4 * i) & 0xF)));
            IP6_ARPA
        }
    };
    bytes.extend(suffix.bytes());
    NameRef::stored(&bytes).into()
}

fn read_octet(label: &[u8]) -> Option<u8> {
    match label {
        [b'0'] | [b'1'..=b'9', ..] => str::from_utf8(label).ok()?.parse().ok(),
        _ => None,
    }
}

fn read_nibble(label: &[u8]) -> Option<u8> {
    match label {
        [digit] => char::from(*digit).to_digit(16).map(|value| value as u8),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_become_names_and_back() {
        for (text, label) in [
            ("10.0.0.1", "10-0-0-1"),
            ("fd00::1", "fd00--1"),
            ("fd00::", "fd00--0"),
            ("1::2:3", "1--2-3"),
            ("::ffff:1.2.3.4", "--ffff-102-304"),
        ] {
            let address = text.parse().unwrap();
            assert_eq!(Dashed::new(address).bytes(), label.as_bytes());
            assert_eq!(Dashed::parse_canonical(label.as_bytes()), Some(address));
            let reverse = reverse_name(address);
            let oracle = hickory_proto::rr::Name::from(address);
            assert_eq!(reverse.to_string(), oracle.to_string());
            let parsed = Reverse::parse(reverse.as_ref());
            assert_eq!(parsed, Some(Reverse::Address(address)));
        }
    }

    #[test]
    fn other_names_are_not_addresses() {
        for label in ["web", "1-2-3", "1-2-3-256", "01-2-3-4", "1.2.3.4", "-"] {
            assert_eq!(Dashed::parse(label.as_bytes()), None, "{label}");
        }
        for (name, want) in [
            ("0.10.in-addr.arpa", Some(Reverse::Network)),
            ("ip6.arpa", Some(Reverse::Network)),
            ("01.0.0.10.in-addr.arpa", None),
            ("1.1.0.0.10.in-addr.arpa", None),
            ("10.ip6.arpa", None),
        ] {
            let name: Name = name.parse().unwrap();
            assert_eq!(Reverse::parse(name.as_ref()), want, "{name}");
        }
    }
}
