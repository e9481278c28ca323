//! The fields of Kubernetes objects that DNS needs. The API server sends them
//! as protobuf and manifests hold them as text; all other fields are skipped
//! while decoding.

use std::collections::BTreeMap;

use prost::Message;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub namespace: String,
    #[prost(string, tag = 6)]
    #[serde(deserialize_with = "text_or_nothing")]
    pub resource_version: String,
    #[prost(btree_map = "string, string", tag = 11)]
    pub labels: BTreeMap<String, String>,
}

impl Metadata {
    pub fn namespace_or_default(&self) -> &str {
        match self.namespace.as_str() {
            "" => "default",
            namespace => namespace,
        }
    }
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMetadata {
    #[prost(string, tag = 2)]
    pub resource_version: String,
    #[prost(string, tag = 3)]
    #[serde(rename = "continue")]
    pub next_page: String,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Status {
    #[prost(string, tag = 3)]
    pub message: String,
    #[prost(int32, tag = 6)]
    pub code: i32,
}

/// Any object, of which only the metadata is read.
#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Bare {
    #[prost(message, required, tag = 1)]
    pub metadata: Metadata,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Service {
    #[prost(message, required, tag = 2)]
    pub spec: ServiceSpec,
    #[prost(message, required, tag = 3)]
    pub status: BalancedStatus,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    #[prost(message, repeated, tag = 1)]
    pub ports: Vec<Port>,
    #[prost(string, tag = 3)]
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
    #[prost(string, tag = 4)]
    pub r#type: String,
    #[prost(string, tag = 10)]
    pub external_name: String,
    #[prost(string, repeated, tag = 18)]
    #[serde(rename = "clusterIPs")]
    pub cluster_ips: Vec<String>,
}

/// A port of a Service or of a slice.
#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Port {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub protocol: String,
    #[prost(int32, tag = 3)]
    pub port: i32,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct EndpointSlice {
    #[prost(message, repeated, tag = 2)]
    pub endpoints: Vec<Endpoint>,
    #[prost(message, repeated, tag = 3)]
    pub ports: Vec<Port>,
    #[prost(string, tag = 4)]
    pub address_type: String,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    #[prost(string, repeated, tag = 1)]
    pub addresses: Vec<String>,
    #[prost(message, required, tag = 2)]
    pub conditions: Conditions,
    #[prost(string, tag = 3)]
    pub hostname: String,
    #[prost(message, required, tag = 4)]
    pub target_ref: Reference,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Conditions {
    #[prost(bool, optional, tag = 1)]
    pub ready: Option<bool>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Reference {
    #[prost(string, tag = 3)]
    pub name: String,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Pod {
    #[prost(message, required, tag = 3)]
    pub status: PodStatus,
    #[prost(message, required, tag = 2)]
    pub spec: PodSpec,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    #[prost(string, tag = 6)]
    pub dns_policy: String,
    #[prost(string, tag = 10)]
    pub node_name: String,
    #[prost(bool, tag = 11)]
    pub host_network: bool,
    #[prost(string, tag = 16)]
    pub hostname: String,
    #[prost(string, tag = 17)]
    pub subdomain: String,
    #[prost(message, required, tag = 26)]
    pub dns_config: DnsConfig,
    #[prost(message, required, tag = 36)]
    pub os: Named,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct DnsConfig {
    #[prost(string, repeated, tag = 2)]
    pub searches: Vec<String>,
    #[prost(message, repeated, tag = 3)]
    pub options: Vec<Named>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Named {
    #[prost(string, tag = 1)]
    pub name: String,
}

/// Any object, of which only the annotations are read.
#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Annotated {
    #[prost(message, required, tag = 1)]
    pub metadata: Annotations,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Annotations {
    #[prost(btree_map = "string, string", tag = 12)]
    #[serde(deserialize_with = "texts")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct PodStatus {
    #[prost(string, tag = 1)]
    pub phase: String,
    #[prost(string, tag = 6)]
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    #[prost(message, repeated, tag = 12)]
    #[serde(rename = "podIPs")]
    pub pod_ips: Vec<PodIp>,
}

impl PodStatus {
    /// A finished pod's address may already belong to another.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The main one first, and perhaps twice.
    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        let all = self.pod_ips.iter().map(|entry| &entry.ip);
        all.chain([&self.pod_ip]).filter(|ip| !ip.is_empty())
    }
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct PodIp {
    #[prost(string, tag = 1)]
    pub ip: String,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Node {
    #[prost(message, required, tag = 3)]
    pub status: NodeStatus,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct NodeStatus {
    #[prost(message, repeated, tag = 5)]
    pub addresses: Vec<NodeAddress>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct NodeAddress {
    #[prost(string, tag = 1)]
    pub r#type: String,
    #[prost(string, tag = 2)]
    pub address: String,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct Ingress {
    #[prost(message, required, tag = 2)]
    pub spec: IngressSpec,
    #[prost(message, required, tag = 3)]
    pub status: BalancedStatus,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct IngressSpec {
    #[prost(message, repeated, tag = 3)]
    pub rules: Vec<IngressRule>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct IngressRule {
    #[prost(string, tag = 1)]
    pub host: String,
}

/// The status of a Service or an Ingress.
#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct BalancedStatus {
    #[prost(message, required, tag = 1)]
    pub load_balancer: LoadBalancer,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct LoadBalancer {
    #[prost(message, repeated, tag = 1)]
    pub ingress: Vec<EntryPoint>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct EntryPoint {
    #[prost(string, tag = 1)]
    pub ip: String,
    #[prost(string, tag = 2)]
    pub hostname: String,
}

/// The older form of slices. Only manifests supply it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Endpoints {
    pub subsets: Vec<Subset>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Subset {
    /// The ready ones.
    pub addresses: Vec<SubsetAddress>,
    pub ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubsetAddress {
    pub ip: String,
    pub hostname: String,
    pub target_ref: Reference,
}

/// In a manifest, `ttl: 60` has often lost its quotes.
fn texts<'de, D: Deserializer<'de>>(map: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |value: Value| match value {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let values = BTreeMap::<String, Value>::deserialize(map)?;
    Ok(values.into_iter().map(|(k, v)| (k, text(v))).collect())
}

/// For a field that means nothing in a manifest, and so cannot be wrong there.
fn text_or_nothing<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    Ok(Value::deserialize(field)?
        .as_str()
        .unwrap_or_default()
        .to_owned())
}
