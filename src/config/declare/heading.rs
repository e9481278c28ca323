//! The sections of the help and of the reference table.

/// The section in which a setting is listed. Sections appear in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heading {
    General,
    Cluster,
    Records,
    Logs,
    Annotations,
    Mirrors,
    Mdns,
    Gossip,
    Followers,
    Operation,
    Forwarding,
    Encryption,
    Transfers,
}

impl Heading {
    /// The words above the section.
    pub fn title(self) -> &'static str {
        match self {
            Self::General => "Options",
            Self::Cluster => "Cluster",
            Self::Records => "Records",
            Self::Logs => "Logs and metrics",
            Self::Annotations => "Annotations and labels",
            Self::Mirrors => "Mirrors",
            Self::Mdns => "mDNS",
            Self::Gossip => "Gossip",
            Self::Followers => "Followers",
            Self::Operation => "Operation",
            Self::Forwarding => "Forwarding",
            Self::Encryption => "Encrypted listeners",
            Self::Transfers => "Zone transfers",
        }
    }
}
