//! Flag values that have a syntax of their own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::record::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listen {
    Address(SocketAddr),
    /// This port on every address, with IPv6 if the machine has it.
    Everywhere(u16),
}

impl Listen {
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
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let port = text.strip_prefix(':').and_then(|port| port.parse().ok());
        (port.map(Self::Everywhere))
            .or_else(|| text.parse().ok().map(Self::Address))
            .ok_or("write an IP address and a port, such as 127.0.0.1:53, [::1]:53 or :53")
    }
}

/// A bare number means seconds.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().map(Duration::from_secs);
    match seconds.or_else(|_| humantime::parse_duration(text)) {
        Ok(duration) if duration <= Duration::from_hours(24) => Ok(duration),
        _ => Err("write a time of at most a day, such as 500ms, 5s or 1m".to_owned()),
    }
}

/// dns-controller's `NAME/ID` has a provider's id, which means nothing here.
pub(super) fn zone(text: &str) -> Result<Name, String> {
    match text.split('/').next().unwrap_or_default().trim() {
        "*" => Err(
            "`*` stands for a provider's zones, and rollcall has no provider; \
                    name each zone, as in --zone example.com"
                .to_owned(),
        ),
        name => name.parse().map_err(|error| format!("{error}")),
    }
}

/// Bytes, with a unit such as `KiB`, `Mi` or `M` if wanted. Units are powers of 1024.
pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g"]
        .iter()
        .position(|u| *u == lower[number.len()..].trim_end_matches(['i', 'b']));
    let bytes = unit.and_then(|unit| {
        number
            .trim()
            .parse::<u64>()
            .ok()?
            .checked_mul(1 << (10 * unit))
    });
    bytes.ok_or("write a size such as 512KiB or 8MiB")
}

/// An address with or without a port. An IPv6 one may name its interface.
pub fn socket_address(text: &str, default_port: u16) -> Result<SocketAddr, String> {
    const FORM: &str = "write an IP address, such as 192.0.2.1, 192.0.2.1:53 or [2001:db8::1]:53";
    let text = text.trim();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            (host, port.parse().ok())
        }
        _ => (text, Some(default_port)),
    };
    let port = port.filter(|port| *port != 0).ok_or(FORM)?;
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let Some((ip, interface)) = host.split_once('%') else {
        return Ok((host.parse::<IpAddr>().map_err(|_| FORM)?, port).into());
    };
    let index = interface
        .parse()
        .ok()
        .or_else(|| crate::sys::interface_index(interface));
    let index =
        index.ok_or_else(|| format!("there is no interface {interface:?} here; name one"))?;
    Ok(SocketAddrV6::new(ip.parse().map_err(|_| FORM)?, port, 0, index).into())
}

/// A range of addresses, or one.
#[derive(Clone, Copy, Debug)]
pub struct Network(ipnet::IpNet);

impl Network {
    pub fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let one = text.trim().parse::<IpAddr>().map(ipnet::IpNet::from);
        (one.or_else(|_| text.trim().parse()).map(Self))
            .map_err(|_| "write an address or a range, such as 192.0.2.0/24")
    }
}

/// `FILE`, or `ORIGIN=FILE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneFile {
    pub origin: Option<Name>,
    pub path: PathBuf,
}

impl FromStr for ZoneFile {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // No name holds a slash, so `./a=b` is a path.
        let split = text.split_once('=');
        let named = split.and_then(|(name, path)| Some((Some(name.parse().ok()?), path)));
        let (origin, path) = named.unwrap_or((None, text));
        let path = path.into();
        Ok(Self { origin, path })
    }
}
