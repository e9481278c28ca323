//! The flags of forwarding, the cache, rewrites and blocks, and their values.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{ValueEnum, ValueHint, value_parser};

use super::values::{Network, duration, size, socket_address};
use crate::record::Name;
use crate::wire::{NameRef, Type};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Forwarding")]
pub struct Forwarding {
    /// Send other names to ADDR, tls://ADDR#NAME, or the servers of a resolv.conf [repeats]
    #[arg(long, value_name = "ADDR|FILE", value_delimiter = ',')]
    #[arg(value_hint = ValueHint::FilePath)]
    pub forward: Vec<Forward>,
    /// Send the names in NAME to other servers [repeats]
    #[arg(long, value_name = "NAME=ADDR")]
    pub stub_domain: Vec<StubDomain>,
    /// Pass the names that this zone lacks upstream [repeats]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub fallthrough: Vec<Name>,
    /// Let these clients forward, beside the local and private ones [repeats]
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    pub forward_allow: Vec<Network>,
    /// Which upstream to ask first
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    #[arg(value_enum, default_value_t = Policy::Random)]
    pub forward_policy: Policy,
    /// How to reach upstreams; `match` tries TCP first for a client that used it
    #[arg(long, value_name = "PROTOCOL", ignore_case = true)]
    #[arg(value_enum, default_value_t = Protocol::Match)]
    pub forward_protocol: Protocol,
    /// Most queries waiting for one set of upstreams
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub forward_max_in_flight: u32,
    /// Trust these certificates for tls:// upstreams, not the system's
    #[arg(long, value_name = "FILE")]
    pub forward_tls_ca: Option<PathBuf>,
    /// Memory for upstream answers; 0 turns the cache off
    #[arg(long, value_name = "BYTES", default_value = "8MiB", value_parser = size)]
    pub cache_size: u64,
    /// Keep an upstream answer, and let clients keep it, at most this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub cache_max_ttl: Duration,
    /// Serve an expired answer this long if no upstream answers
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
    pub cache_stale: Duration,
    /// Walk a pod's search path for it; needs --pods verified
    #[arg(long)]
    pub autopath: bool,
    /// The nodes' search domains, or `.` for none [default: those of the resolv.conf]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = domain)]
    pub autopath_search: Vec<Name>,
    /// Answer the name FROM with the records of TO [repeats]
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',')]
    pub rewrite: Vec<Rewrite>,
    /// The same for each name that ends in FROM [repeats]
    #[arg(long, value_name = "FROM=TO", value_delimiter = ',')]
    pub rewrite_suffix: Vec<Rewrite>,
    /// Answer NXDOMAIN for this name and those below it [repeats]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub block: Vec<Name>,
    /// Answer this type empty, everywhere or in NAME [repeats]
    #[arg(long, value_name = "TYPE[=NAME]", value_delimiter = ',')]
    pub block_type: Vec<TypeBlock>,
}

impl Forwarding {
    pub fn is_on(&self) -> bool {
        !self.forward.is_empty() || !self.stub_domain.is_empty()
    }

    /// Whether some upstream has `name`.
    pub fn covers(&self, name: NameRef<'_>) -> bool {
        !self.forward.is_empty()
            || self
                .stub_domain
                .iter()
                .any(|stub| name.is_within(stub.suffix.as_ref()))
    }

    #[inline]
    pub fn blocks_type(&self, name: NameRef<'_>, rtype: Type) -> bool {
        (self.block_type.iter())
            .any(|block| block.rtype == rtype && name.is_within(block.suffix.as_ref()))
    }

    pub fn resolv_confs(&self) -> impl Iterator<Item = &PathBuf> {
        self.forward.iter().filter_map(|forward| match forward {
            Forward::File(path) => Some(path),
            Forward::Upstream(_) => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Policy {
    Random,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Protocol {
    Match,
    PreferUdp,
    ForceTcp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forward {
    Upstream(UpstreamAddress),
    /// A resolv.conf.
    File(PathBuf),
}

impl FromStr for Forward {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_path = !text.contains("://") && (text.contains('/') || text.ends_with(".conf"));
        match is_path {
            true => Ok(Self::File(text.into())),
            false => text.parse().map(Self::Upstream),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UpstreamAddress {
    pub socket: SocketAddr,
    /// For TLS: the name or address that the certificate must be for.
    pub tls_name: Option<String>,
    /// For TLS, and for TCP alone.
    pub is_stream: bool,
}

impl FromStr for UpstreamAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text
            .trim()
            .split_once("://")
            .unwrap_or(("dns", text.trim()));
        let (address, name) = rest
            .split_once('#')
            .map_or((rest, None), |(a, n)| (a, Some(n)));
        let fault = |error: String| {
            format!("{error}, or tls://192.0.2.1#dns.example, or a path with a `/`")
        };
        match (scheme.to_ascii_lowercase().as_str(), name) {
            (scheme @ ("dns" | "tcp"), None) => Ok(Self {
                is_stream: scheme == "tcp",
                socket: socket_address(address, 53).map_err(fault)?,
                tls_name: None,
            }),
            ("tls", _) => {
                let socket = socket_address(address, 853).map_err(fault)?;
                let name = name.map_or(socket.ip().to_string(), str::to_owned);
                if name.parse::<IpAddr>().is_err() {
                    name.parse::<Name>()
                        .map_err(|error| format!("the name after `#`: {error}"))?;
                }
                let tls_name = Some(name);
                Ok(Self {
                    socket,
                    tls_name,
                    is_stream: true,
                })
            }
            _ => Err("write [tcp://]ADDRESS[:PORT] or tls://ADDRESS[:PORT][#NAME]".to_owned()),
        }
    }
}

impl From<SocketAddr> for UpstreamAddress {
    fn from(socket: SocketAddr) -> Self {
        Self {
            socket,
            tls_name: None,
            is_stream: false,
        }
    }
}

impl std::fmt::Display for UpstreamAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scheme = match (&self.tls_name, self.is_stream) {
            (Some(_), _) => "tls://",
            (None, true) => "tcp://",
            (None, false) => "",
        };
        write!(f, "{scheme}{}", self.socket)
    }
}

#[derive(Clone, Debug)]
pub struct StubDomain {
    pub suffix: Name,
    pub upstreams: Vec<UpstreamAddress>,
}

impl FromStr for StubDomain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (suffix, list) =
            (text.split_once('=')).ok_or("write NAME=ADDR, as in corp.example=10.0.0.2")?;
        Ok(Self {
            suffix: name(suffix)?,
            upstreams: list.split(',').map(str::parse).collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub from: Name,
    pub to: Name,
}

impl FromStr for Rewrite {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) = (text.split_once('=')).ok_or("write FROM=TO, with two names")?;
        let (from, to) = (name(from)?, name(to)?);
        Ok(Self { from, to })
    }
}

#[derive(Clone, Debug)]
pub struct TypeBlock {
    rtype: Type,
    suffix: Name,
}

impl FromStr for TypeBlock {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rtype, suffix) = text.split_once('=').unwrap_or((text, "."));
        let rtype =
            Type::from_text(rtype.trim()).ok_or("write a type, as in AAAA or AAAA=corp.example")?;
        let suffix = domain(suffix)?;
        Ok(Self { rtype, suffix })
    }
}

fn name(text: &str) -> Result<Name, String> {
    // CoreDNS writes a suffix with a dot in front.
    let name = text.trim().strip_prefix('.').unwrap_or(text.trim());
    name.parse().map_err(|error| format!("{text:?}: {error}"))
}

/// A name, or `.` for the root.
fn domain(text: &str) -> Result<Name, String> {
    if text.trim() == "." {
        Ok(Name::root())
    } else {
        name(text)
    }
}
