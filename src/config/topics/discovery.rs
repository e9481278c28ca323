//! The settings of mDNS, gossip and the feed, by which names come from other machines.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::declare::{Heading, Key, topic};
use crate::config::values::{
    Announcement, FilePath, HostPort, HostWithPort, Listen, Period, Secret,
};
use crate::record::Name;

/// The port that dns-controller gossips on.
const GOSSIP_PORT: u16 = 3998;
const FEED_PORT: u16 = 9154;

topic! {
    /// Finding API servers by mDNS, and announcing this machine as one.
    pub struct MdnsSettings under Heading::Mdns {
        /// Serve `api.internal.<cluster>` for the clusters that mDNS announces
        mdns: bool = Key::switch();

        /// Use only this interface
        mdns_interface: Vec<String> = Key::value("NAME").list().otherwise("all");

        /// Serve only this cluster
        cluster_id: Option<Name> = Key::value("NAME").otherwise("all");

        /// Keep an address this long past its TTL
        mdns_grace: Duration as Period = Key::value("TIME").default("5m");

        /// Serve an address only if it has a certificate for its name from this CA
        mdns_ca: Option<PathBuf> as Option<FilePath> = Key::path("FILE");

        /// Announce this machine as an API server of this cluster; the port defaults to 443
        mdns_announce: Option<Announcement> = Key::value("NAME[:PORT]");
    }
}

impl MdnsSettings {
    /// Whether this server browses or announces.
    pub fn is_on(&self) -> bool {
        self.mdns || self.mdns_announce.is_some()
    }
}

topic! {
    /// Sharing names with other servers by gossip.
    pub struct GossipSettings under Heading::Gossip {
        /// Gossip here, over UDP and TCP
        gossip_listen: Option<Listen> = Key::value("ADDR").otherwise(":3998, if there are seeds");

        /// A member to join through, by address or host name
        gossip_seed: Vec<HostPort> as Vec<HostWithPort<GOSSIP_PORT>> = Key::value("ADDR").list();

        /// The secret, and on a second line another that is accepted too
        ///
        /// See [secrets](discovery.md#secrets).
        gossip_secret_file: Option<PathBuf> as Option<FilePath> = Key::path("FILE");

        /// The secret itself; other users can see a flag, so prefer the file
        gossip_secret: Option<Secret> = Key::value("TEXT");

        /// This member's name, which must be its alone
        gossip_name: Option<Name> = Key::value("NAME").otherwise("the host name");

        /// The address at which others reach this member
        gossip_advertise: Option<IpAddr> =
            Key::value("IP").otherwise("the one that faces the seeds");

        /// Keep a failed member's names this long
        gossip_grace: Duration as Period = Key::value("TIME").default("5m");
    }
}

impl GossipSettings {
    /// Where to gossip, or nothing if gossip is off.
    pub fn listen(&self) -> Option<Listen> {
        let has_seeds = !self.gossip_seed.is_empty();
        let default = has_seeds.then_some(Listen::Everywhere(GOSSIP_PORT));
        self.gossip_listen.or(default)
    }
}

topic! {
    /// The feed, by which a follower takes all its names from a feeder.
    pub struct FeedSettings under Heading::Followers {
        /// Take all names from one of these feeders, by address or host name
        ///
        /// The port is 9154 unless given.
        follow: Vec<HostPort> as Vec<HostWithPort<FEED_PORT>> =
            Key::value("ADDR").list().cluster_source();

        /// Feed followers here
        feed_listen: Vec<Listen> = Key::value("ADDR").list();

        /// The secret, and on a second line another that is accepted too
        ///
        /// See [secrets](discovery.md#secrets).
        feed_secret_file: Option<PathBuf> as Option<FilePath> = Key::path("FILE");
    }
}

impl FeedSettings {
    /// Whether this server takes its names from a feeder.
    pub fn is_follower(&self) -> bool {
        !self.follow.is_empty()
    }
}
