//! An object as it arrives, and the ids under which it is kept.

use crate::apiserver::Encoded;
use crate::apiserver::shapes::Metadata;
use crate::record::{Kind, ObjectKey, Origin, Role, Subject};

/// An object from a watch or a manifest, of which only the metadata has been decoded.
pub struct RawObject<'a> {
    pub kind: Kind,
    pub key: ObjectKey,
    pub metadata: &'a Metadata,
    pub encoded: Encoded<'a>,
}

impl<'a> RawObject<'a> {
    pub fn new(kind: Kind, metadata: &'a Metadata, encoded: Encoded<'a>) -> Self {
        Self {
            kind,
            key: key_of(kind, metadata),
            metadata,
            encoded,
        }
    }

    pub fn id(&self, role: Role) -> ObjectId {
        ObjectId {
            role,
            kind: self.kind,
            key: self.key.clone(),
        }
    }
}

/// One object in one role. A Service may be read in three, and each is an origin of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub role: Role,
    pub kind: Kind,
    pub key: ObjectKey,
}

impl ObjectId {
    /// Nothing for an origin that is no Kubernetes object.
    pub fn of(origin: &Origin) -> Option<Self> {
        match &origin.subject {
            Subject::Object { role, kind, key } => Some(Self {
                role: *role,
                kind: *kind,
                key: key.clone(),
            }),
            _ => None,
        }
    }
}

/// The key of the object that has this metadata.
pub fn key_of(kind: Kind, metadata: &Metadata) -> ObjectKey {
    match kind {
        Kind::Namespace | Kind::Node => cluster_wide_key(&metadata.name),
        _ => namespaced_key(metadata.namespace_or_default(), &metadata.name),
    }
}

/// The key of an object in a namespace. Keys are lowercase, as the names made of them are.
pub fn namespaced_key(namespace: &str, name: &str) -> ObjectKey {
    let namespace = namespace.to_ascii_lowercase();
    ObjectKey::new(Some(&namespace), &name.to_ascii_lowercase())
}

/// The key of a Namespace or a Node.
pub fn cluster_wide_key(name: &str) -> ObjectKey {
    ObjectKey::new(None, &name.to_ascii_lowercase())
}

/// The only namespace whose objects may give names in `internal.<cluster-name>`. Whoever
/// holds `api.internal` receives the cluster's credentials.
pub const KUBE_SYSTEM: &str = "kube-system";
