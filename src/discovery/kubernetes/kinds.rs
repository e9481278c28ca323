//! The kinds of object that give names, and which of them the config needs.

use std::sync::Arc;

use crate::apiserver::{Collection, gateway, shapes};
use crate::config::{Config, PodMode};
pub use crate::record::Kind;
use crate::record::ObjectKey;

/// Which names an object is read for. A Service may be read for all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Purpose {
    ClusterDomain,
    Labels,
    Annotations,
}

/// The objects of one kind, as they are kept for one purpose.
pub type Table = (Kind, Purpose);
/// `namespace/name`, or the name alone for a kind that has no namespace.
pub type Key = Arc<str>;

impl Kind {
    /// The API group, which is empty for the core one, and the resource.
    pub fn resource(self) -> (&'static str, &'static str) {
        match self {
            Self::Namespace => ("", "namespaces"),
            Self::Service => ("", "services"),
            Self::EndpointSlice => ("discovery.k8s.io", "endpointslices"),
            Self::Endpoints => ("", "endpoints"),
            Self::Pod => ("", "pods"),
            Self::Node => ("", "nodes"),
            Self::Ingress => ("networking.k8s.io", "ingresses"),
            Self::Gateway => (gateway::GROUP, "gateways"),
            Self::HTTPRoute => (gateway::GROUP, "httproutes"),
            Self::GRPCRoute => (gateway::GROUP, "grpcroutes"),
            Self::TLSRoute => (gateway::GROUP, "tlsroutes"),
            Self::TCPRoute => (gateway::GROUP, "tcproutes"),
            Self::UDPRoute => (gateway::GROUP, "udproutes"),
        }
    }

    pub fn watched(config: &Config) -> impl Iterator<Item = Self> + Clone {
        // Slices say all that Endpoints do.
        (Self::ALL.into_iter())
            .filter(|kind| *kind != Self::Endpoints && !kind.purposes(config).is_empty())
    }

    /// Empty if the config has no use for this kind.
    pub fn purposes(self, config: &Config) -> Vec<Purpose> {
        let is_service = matches!(self, Self::Service | Self::EndpointSlice | Self::Endpoints);
        let in_cluster_domain = match self {
            Self::Namespace => true,
            Self::Pod => config.pods == PodMode::Verified,
            _ => is_service,
        };
        let is_labelled = is_service && config.annotations.cluster_name.is_some();
        let is_annotated = match self {
            Self::Namespace | Self::EndpointSlice | Self::Endpoints => false,
            Self::Service | Self::Pod | Self::Node => true,
            Self::Ingress => config.annotations.watch_ingress,
            _ => config.annotations.watch_gateways,
        };
        let all = [
            in_cluster_domain.then_some(Purpose::ClusterDomain),
            is_labelled.then_some(Purpose::Labels),
            (is_annotated && config.reads_annotations()).then_some(Purpose::Annotations),
        ];
        all.into_iter().flatten().collect()
    }

    /// The least that has to be watched.
    pub fn collection(self, config: &Config) -> Collection {
        let obeys_watch_namespace =
            self.purposes(config) == [Purpose::Annotations] && self.obeys_watch_namespace();
        let namespace = (config.annotations.watch_namespace()).filter(|_| obeys_watch_namespace);
        let (group, resource) = self.resource();
        Collection {
            is_custom: group == gateway::GROUP,
            ..Collection::built_in(group, resource, namespace)
        }
    }

    /// Whether `--watch-namespace` applies. Routes often share another namespace's Gateway.
    pub fn obeys_watch_namespace(self) -> bool {
        !matches!(self, Self::Node | Self::Gateway)
    }

    pub fn key(self, metadata: &shapes::Metadata) -> Key {
        let key = match self {
            Self::Namespace | Self::Node => metadata.name.clone(),
            _ => format!("{}/{}", metadata.namespace_or_default(), metadata.name),
        };
        key.to_ascii_lowercase().into()
    }
}

/// The namespace and the name. A Namespace's key is its own namespace.
pub fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or((key, ""))
}

/// The key as an origin holds it.
pub fn object_key(kind: Kind, key: &str) -> ObjectKey {
    if matches!(kind, Kind::Namespace | Kind::Node) {
        return ObjectKey::new(None, key);
    }
    let (namespace, name) = split(key);
    ObjectKey::new(Some(namespace), name)
}
