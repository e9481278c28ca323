//! The ports that SRV records name.

use super::name::Label;

/// One port of a Service or an endpoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port {
    pub number: u16,
    pub protocol: Protocol,
    /// A port with no name has no `_name._protocol` name of its own.
    pub name: Option<Label>,
}

/// The transport protocols that Kubernetes allows for a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    /// Reads the second label of an SRV name.
    pub fn from_srv_label(label: &[u8]) -> Option<Self> {
        let all = [Self::Tcp, Self::Udp, Self::Sctp];
        all.into_iter().find(|known| known.srv_label() == label)
    }

    /// The second label of an SRV name, such as `_tcp`.
    pub fn srv_label(self) -> &'static [u8] {
        match self {
            Self::Tcp => b"_tcp",
            Self::Udp => b"_udp",
            Self::Sctp => b"_sctp",
        }
    }
}
