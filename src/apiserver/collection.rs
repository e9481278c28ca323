//! Which objects a request is about.

#[derive(Clone, Debug)]
pub struct Collection {
    /// Empty for the core group.
    pub group: &'static str,
    pub resource: &'static str,
    /// Without one, the whole cluster.
    pub namespace: Option<String>,
    /// A label selector, for the server to apply.
    pub labels: Option<String>,
    /// A custom resource may be absent, has no fixed version, and comes only as JSON.
    pub is_custom: bool,
}

impl Collection {
    pub fn built_in(group: &'static str, resource: &'static str, namespace: Option<&str>) -> Self {
        Self {
            group,
            resource,
            namespace: namespace.map(str::to_owned),
            labels: None,
            is_custom: false,
        }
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

    /// The fix for a denied request.
    pub(super) fn grant(&self, verbs: &[&str]) -> String {
        let role = match &self.namespace {
            Some(namespace) => format!("Role in {namespace}"),
            None => "ClusterRole".to_owned(),
        };
        format!(
            "add this rule to a {role} that is bound to that user: \
             {{apiGroups: [\"{}\"], resources: [\"{}\"], verbs: {verbs:?}}}",
            self.group, self.resource
        )
    }
}
