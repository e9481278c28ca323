//! What identifies a Kubernetes object: its group and kind, and its namespace and name.

use std::fmt;
use std::sync::Arc;

/// A kind of object that rollcall reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Service,
    EndpointSlice,
    Endpoints,
    Pod,
    Node,
    Ingress,
    Gateway,
    HTTPRoute,
    GRPCRoute,
    TLSRoute,
    TCPRoute,
    UDPRoute,
}

impl Kind {
    /// Every kind, in the order of their declaration.
    pub const ALL: [Self; 13] = [
        Self::Namespace,
        Self::Service,
        Self::EndpointSlice,
        Self::Endpoints,
        Self::Pod,
        Self::Node,
        Self::Ingress,
        Self::Gateway,
        Self::HTTPRoute,
        Self::GRPCRoute,
        Self::TLSRoute,
        Self::TCPRoute,
        Self::UDPRoute,
    ];

    /// The kind whose [`Self::name`] is exactly `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// What the `kind` field of such an object says.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespace => "Namespace",
            Self::Service => "Service",
            Self::EndpointSlice => "EndpointSlice",
            Self::Endpoints => "Endpoints",
            Self::Pod => "Pod",
            Self::Node => "Node",
            Self::Ingress => "Ingress",
            Self::Gateway => "Gateway",
            Self::HTTPRoute => "HTTPRoute",
            Self::GRPCRoute => "GRPCRoute",
            Self::TLSRoute => "TLSRoute",
            Self::TCPRoute => "TCPRoute",
            Self::UDPRoute => "UDPRoute",
        }
    }

    /// The API group, which is empty for the core group.
    pub fn group(self) -> &'static str {
        match self {
            Self::Namespace | Self::Service | Self::Endpoints | Self::Pod | Self::Node => "",
            Self::EndpointSlice => "discovery.k8s.io",
            Self::Ingress => "networking.k8s.io",
            Self::Gateway
            | Self::HTTPRoute
            | Self::GRPCRoute
            | Self::TLSRoute
            | Self::TCPRoute
            | Self::UDPRoute => "gateway.networking.k8s.io",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An object's namespace, if its kind has one, and its name.
///
/// A cluster has very many of these, so both parts lie in one allocation, which
/// clones share. Keys sort as their `namespace/name` texts do.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    text: Arc<str>,
    /// Where the name begins in `text`. It is 0 if there is no namespace.
    name_start: usize,
}

impl ObjectKey {
    /// The key of the object `name` in `namespace`.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        match namespace {
            Some(namespace) => Self {
                text: [namespace, "/", name].concat().into(),
                name_start: namespace.len() + 1,
            },
            None => Self {
                text: name.into(),
                name_start: 0,
            },
        }
    }

    /// Nothing for a kind that has no namespace, such as Node.
    pub fn namespace(&self) -> Option<&str> {
        let end = self.name_start.checked_sub(1)?;
        Some(&self.text[..end])
    }

    /// The object's own name.
    pub fn name(&self) -> &str {
        &self.text[self.name_start..]
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_in_a_name_makes_no_namespace() {
        let node = ObjectKey::new(None, "kube-system/a");
        let pod = ObjectKey::new(Some("kube-system"), "a");

        assert_eq!(node.namespace(), None);
        assert_eq!(node.name(), "kube-system/a");
        assert_eq!(pod.namespace(), Some("kube-system"));
        assert_eq!(pod.name(), "a");
        assert_ne!(node, pod);
    }
}
