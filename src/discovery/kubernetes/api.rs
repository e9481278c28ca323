//! The fields of Kubernetes objects that DNS needs. The API server sends them
//! as protobuf and manifests hold them as text; all other fields are skipped
//! while decoding.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub namespace: String,
    #[prost(string, tag = 6)]
    #[serde(skip)]
    pub resource_version: String,
    #[prost(btree_map = "string, string", tag = 11)]
    pub labels: BTreeMap<String, String>,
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
    #[prost(bool, tag = 11)]
    pub host_network: bool,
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
#[derive(Message)]
pub struct Annotated {
    #[prost(message, required, tag = 1)]
    pub metadata: Annotations,
}

#[derive(Message)]
pub struct Annotations {
    #[prost(btree_map = "string, string", tag = 12)]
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

#[derive(Deserialize, Message)]
#[serde(default)]
pub struct PodIp {
    #[prost(string, tag = 1)]
    pub ip: String,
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
