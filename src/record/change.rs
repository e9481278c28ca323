//! How a source reports what it knows.

use std::fmt;
use std::sync::Arc;

use super::Records;

/// The thing that a person would look up to see why a name exists.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub kind: OriginKind,
    pub id: Arc<str>,
    pub is_gossiped: bool,
    /// How many feeders it has come through.
    pub hops: u8,
}

impl Origin {
    pub fn new(kind: OriginKind, id: impl Into<Arc<str>>) -> Self {
        let id = id.into();
        Self {
            kind,
            id,
            is_gossiped: false,
            hops: 0,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            OriginKind::File => "file ",
            OriginKind::Service => "Service ",
            OriginKind::Namespace => "Namespace ",
            OriginKind::Zone => "zone ",
            OriginKind::Label => "the label on Service ",
            OriginKind::Annotation => "",
            OriginKind::Mdns => "the mDNS announcement of ",
        };
        write!(f, "{kind}{}", self.id)
    }
}

/// In order of precedence: where origins of two kinds clash, the first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OriginKind {
    /// A zone file or hosts file.
    File,
    Service,
    Namespace,
    /// The SOA, NS and other records that rollcall makes for a zone.
    Zone,
    /// A labelled Service in kube-system.
    Label,
    /// Any object that asks for a name. Its id begins with its kind.
    Annotation,
    Mdns,
}

/// Who speaks for an origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Zones,
    ZoneFiles,
    HostsFiles,
    Manifests,
    Cluster,
    Annotations,
    Mdns,
    Gossip,
    Feed,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zones => "zones",
            Self::ZoneFiles => "zone-files",
            Self::HostsFiles => "hosts-files",
            Self::Manifests => "manifests",
            Self::Cluster => "cluster",
            Self::Annotations => "annotations",
            Self::Mdns => "mdns",
            Self::Gossip => "gossip",
            Self::Feed => "feed",
        }
    }
}

/// Changes that become visible together. Each says that an origin now has
/// these names, each listed once, and no others.
pub type ChangeSet = Vec<(Origin, Vec<Records>)>;
