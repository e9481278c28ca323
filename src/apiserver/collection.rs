//! Which objects a request is about, and the RBAC rule that allows it.

use std::fmt;

/// The objects of one resource, perhaps narrowed to a namespace and by labels.
#[derive(Clone, Debug)]
pub struct Collection {
    /// Empty for the core group.
    pub group: &'static str,
    /// The plural name, as in a URL.
    pub resource: &'static str,
    /// Without one, the whole cluster.
    pub namespace: Option<String>,
    /// A label selector, for the server to apply.
    pub labels: Option<String>,
    /// A custom resource may be absent, has no fixed version, and comes only as JSON.
    pub is_custom: bool,
}

impl Collection {
    /// A resource that every API server has, at the version `v1`.
    pub fn built_in(group: &'static str, resource: &'static str, namespace: Option<&str>) -> Self {
        Self {
            group,
            resource,
            namespace: namespace.map(str::to_owned),
            labels: None,
            is_custom: false,
        }
    }

    /// The objects of one of k8s-openapi's types.
    pub fn of<K: k8s_openapi::Resource>(namespace: Option<&str>) -> Self {
        Self::built_in(K::GROUP, K::URL_PATH_SEGMENT, namespace)
    }

    pub(super) fn path(&self, version: &str) -> String {
        let root = match self.group {
            "" => format!("/api/{version}"),
            group => format!("/apis/{group}/{version}"),
        };
        match &self.namespace {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{}", self.resource),
            None => format!("{root}/{}", self.resource),
        }
    }

    /// What allows `verbs` on these objects.
    pub(super) fn grant(&self, verbs: &'static [&'static str]) -> Grant {
        Grant::Rule {
            group: self.group,
            resource: self.resource,
            namespace: self.namespace.clone(),
            verbs,
        }
    }
}

/// The change to RBAC that would allow a request. Its text tells an operator what to do.
#[derive(Clone, Debug)]
pub enum Grant {
    Rule {
        group: &'static str,
        resource: &'static str,
        namespace: Option<String>,
        verbs: &'static [&'static str],
    },
    /// The right to ask which resources exist.
    Discovery,
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Rule {
            group,
            resource,
            namespace,
            verbs,
        } = self
        else {
            return f.write_str("bind that user to the ClusterRole system:discovery");
        };
        let role = match namespace {
            Some(namespace) => format!("Role in {namespace}"),
            None => "ClusterRole".to_owned(),
        };
        let verbs = verbs.join(r#"", ""#);
        write!(f, "add this rule to a {role} that is bound to that user: ")?;
        write!(
            f,
            r#"{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: ["{verbs}"]}}"#
        )
    }
}
