//! Addresses to listen on, to connect to, and to let in.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::str::FromStr;

use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};

use super::error::InvalidValue;
use super::written::{IntoPlain, wraps, written_as_text};
use crate::record::Name;

/// Where to listen: `ADDRESS:PORT`, or `:PORT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Listen {
    Address(SocketAddr),
    /// This port on every address, with IPv6 if the machine has it.
    Everywhere(u16),
}

impl Listen {
    /// The addresses to bind.
    pub fn addresses(self) -> Vec<SocketAddr> {
        match self {
            Self::Address(address) => vec![address],
            Self::Everywhere(port) => vec![
                (Ipv4Addr::UNSPECIFIED, port).into(),
                (Ipv6Addr::UNSPECIFIED, port).into(),
            ],
        }
    }
}

impl FromStr for Listen {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        let listen = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text.parse().ok().map(Self::Address),
        };
        listen.ok_or(InvalidValue::Listen)
    }
}

written_as_text!(Listen, { "type": "string", "pattern": r":\+?[0-9]+\s*$" });

/// Reads an address with or without a port. An IPv6 one may name its interface after `%`.
pub fn socket_address(text: &str, default_port: u16) -> Result<SocketAddr, InvalidValue> {
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        // In a bare IPv6 address, what follows the last colon is not a port.
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            (host, nonzero_port(port).ok_or(InvalidValue::Address)?)
        }
        _ => (text, default_port),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');

    let Some((ip, interface)) = host.split_once('%') else {
        let ip = host.parse().map_err(|_| InvalidValue::Address)?;
        return Ok(SocketAddr::new(ip, port));
    };
    let scope = interface
        .parse()
        .ok()
        .or_else(|| crate::sys::interface_index(interface))
        .ok_or_else(|| InvalidValue::UnknownInterface(interface.to_owned()))?;
    let ip = ip.parse().map_err(|_| InvalidValue::Address)?;
    Ok(SocketAddrV6::new(ip, port, 0, scope).into())
}

fn nonzero_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port != 0)
}

/// A secondary name server, on port 53 unless another is given.
pub struct SecondaryAddress(SocketAddr);

impl FromStr for SecondaryAddress {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        socket_address(text, 53).map(Self)
    }
}

written_as_text!(SecondaryAddress);
wraps!(SecondaryAddress, SocketAddr);

/// Another rollcall, by address or by a host name that is looked up when needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostPort {
    Address(SocketAddr),
    Name(Name, u16),
}

impl HostPort {
    fn parse(text: &str, default_port: u16) -> Result<Self, InvalidValue> {
        if let Ok(address) = socket_address(text, default_port) {
            return Ok(Self::Address(address));
        }

        let text = text.trim();
        let invalid = || InvalidValue::HostPort { default_port };
        let (host, port) = match text.split_once(':') {
            Some((host, port)) => (host, nonzero_port(port).ok_or_else(invalid)?),
            None => (text, default_port),
        };

        let is_mistyped_address = !host.contains(char::is_alphabetic);
        if is_mistyped_address {
            return Err(invalid());
        }
        let name = host.parse().map_err(|_| invalid())?;
        Ok(Self::Name(name, port))
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name, port) => write!(f, "{}:{port}", name.host_text().unwrap_or_default()),
        }
    }
}

/// Reads a [`HostPort`] that is on `DEFAULT_PORT` unless it gives another.
pub struct HostWithPort<const DEFAULT_PORT: u16>(HostPort);

impl<'de, const DEFAULT_PORT: u16> Deserialize<'de> for HostWithPort<DEFAULT_PORT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let host = HostPort::parse(&text, DEFAULT_PORT).map_err(de::Error::custom)?;
        Ok(Self(host))
    }
}

impl<const DEFAULT_PORT: u16> JsonSchema for HostWithPort<DEFAULT_PORT> {
    fn schema_name() -> Cow<'static, str> {
        "HostWithPort".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl<const DEFAULT_PORT: u16> IntoPlain<HostPort> for HostWithPort<DEFAULT_PORT> {
    fn into_plain(self) -> HostPort {
        self.0
    }
}

/// The API server that this machine announces by mDNS: `CLUSTER[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub cluster: String,
    pub port: u16,
}

impl FromStr for Announcement {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        // An instance is one label, and must have room for a suffix such as " (12)".
        const MAX_LEN: usize = 58;

        let HostPort::Name(name, port) = HostPort::parse(text, 443)? else {
            return Err(InvalidValue::AnnouncedAddress);
        };
        let cluster = name
            .host_text()
            .filter(|cluster| cluster.len() <= MAX_LEN)
            .ok_or(InvalidValue::AnnouncedNameTooLong { max_len: MAX_LEN })?;
        Ok(Self { cluster, port })
    }
}

written_as_text!(Announcement);

/// A range of addresses, or one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network(IpNet);

impl Network {
    /// Whether `address` is in the range.
    pub fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }
}

impl FromStr for Network {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self(address.into()));
        }
        text.parse().map(Self).map_err(|_| InvalidValue::Network)
    }
}

written_as_text!(Network);
