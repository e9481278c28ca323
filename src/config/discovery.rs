//! The flags of mDNS, gossip and the feed.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::values::{Listen, duration, socket_address};
use crate::record::Name;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "mDNS")]
pub struct Mdns {
    /// Serve api.internal.<cluster> for the clusters that mDNS announces
    #[arg(long)]
    pub mdns: bool,
    /// Use only this interface [repeats]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub mdns_interface: Vec<String>,
    /// Serve only this cluster
    #[arg(long, value_name = "NAME")]
    pub cluster_id: Option<Name>,
    /// Keep an address this long past its TTL
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub mdns_grace: Duration,
    /// Serve an address only if it has a certificate for its name from this CA
    #[arg(long, value_name = "FILE")]
    pub mdns_ca: Option<PathBuf>,
    /// Announce this machine as an API server of this cluster; the port defaults to 443
    #[arg(long, value_name = "NAME[:PORT]", value_parser = announcement)]
    pub mdns_announce: Option<(String, u16)>,
}

impl Mdns {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if !self.mdns && (self.cluster_id.is_some() || self.mdns_ca.is_some()) {
            Err("--cluster-id and --mdns-ca need --mdns")
        } else if !self.is_on() && !self.mdns_interface.is_empty() {
            Err("--mdns-interface needs --mdns or --mdns-announce")
        } else {
            Ok(())
        }
    }

    pub fn is_on(&self) -> bool {
        self.mdns || self.mdns_announce.is_some()
    }
}

fn announcement(text: &str) -> Result<(String, u16), String> {
    // An instance is one label, and must have room for a suffix such as " (12)".
    const MAX_LEN: usize = 58;
    match HostPort::parse(text, 443)? {
        HostPort::Name(name, port) => (name.host_text())
            .filter(|name| name.len() <= MAX_LEN)
            .map(|name| (name, port))
            .ok_or(format!(
                "mDNS has room for {MAX_LEN} characters; shorten the name"
            )),
        HostPort::Address(_) => Err("give the cluster's name, not an address".to_owned()),
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Gossip")]
pub struct Gossip {
    /// Gossip here, over UDP and TCP [default: :3998, if there are seeds]
    #[arg(long, value_name = "ADDR")]
    gossip_listen: Option<Listen>,
    /// A member to join through, by address or host name [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| HostPort::parse(text, GOSSIP_PORT))]
    pub gossip_seed: Vec<HostPort>,
    /// The secret, and on a second line another that is accepted too
    #[arg(long, value_name = "FILE")]
    pub gossip_secret_file: Option<PathBuf>,
    /// The secret itself; other users can see a flag, so prefer the file
    #[arg(long, value_name = "TEXT")]
    pub gossip_secret: Option<Secret>,
    /// This member's name, which must be its alone [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub gossip_name: Option<Name>,
    /// The address at which others reach this member [default: found from the routes]
    #[arg(long, value_name = "IP")]
    pub gossip_advertise: Option<IpAddr>,
    /// Keep a failed member's names this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    pub gossip_grace: Duration,
}

impl Gossip {
    /// Nothing if gossip is off.
    pub fn listen(&self) -> Option<Listen> {
        let default = (!self.gossip_seed.is_empty()).then_some(Listen::Everywhere(GOSSIP_PORT));
        self.gossip_listen.or(default)
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match (self.listen(), &self.gossip_secret_file, &self.gossip_secret) {
            (_, Some(_), Some(_)) => Err("keep one of --gossip-secret-file and --gossip-secret"),
            (Some(_), None, None) => Err("gossip needs a secret; give --gossip-secret-file FILE"),
            (None, Some(_), _) | (None, _, Some(_)) => {
                Err("a gossip secret needs --gossip-listen or --gossip-seed")
            }
            _ => Ok(()),
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Followers")]
pub struct Feed {
    /// Take all names from one of these feeders, by address or host name [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| HostPort::parse(text, FEED_PORT))]
    pub follow: Vec<HostPort>,
    /// Feed followers here [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    pub feed_listen: Vec<Listen>,
    /// The secret, and on a second line another that is accepted too
    #[arg(long, value_name = "FILE")]
    pub feed_secret_file: Option<PathBuf>,
}

impl Feed {
    pub fn is_follower(&self) -> bool {
        !self.follow.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match (
            self.is_follower() || !self.feed_listen.is_empty(),
            &self.feed_secret_file,
        ) {
            (true, None) => Err("the feed needs a secret; give --feed-secret-file FILE"),
            (false, Some(_)) => Err("--feed-secret-file needs --follow or --feed-listen"),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostPort {
    Address(SocketAddr),
    Name(Name, u16),
}

impl HostPort {
    fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        socket_address(text, default_port)
            .map(Self::Address)
            .or_else(|_| {
                let (host, port) = match text.trim().split_once(':') {
                    Some((host, port)) => (host, port.parse().ok().filter(|port| *port != 0)),
                    None => (text.trim(), Some(default_port)),
                };
                let name = host
                    .parse()
                    .ok()
                    .filter(|_| host.contains(char::is_alphabetic));
                (name.zip(port).map(|(name, port)| Self::Name(name, port))).ok_or(format!(
                "write an address or a host name, such as 192.0.2.1 or one.example:{default_port}"
            ))
            })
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

/// Text that is never shown.
#[derive(Clone)]
pub struct Secret(pub String);

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("a secret cannot be empty"),
            text => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// The one that dns-controller has.
const GOSSIP_PORT: u16 = 3998;
const FEED_PORT: u16 = 9154;
