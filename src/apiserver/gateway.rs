//! The fields of Gateway API objects that DNS needs.

use serde::Deserialize;

pub const GROUP: &str = "gateway.networking.k8s.io";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Gateway {
    pub spec: GatewaySpec,
    pub status: GatewayStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewaySpec {
    pub listeners: Vec<Listener>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listener {
    pub name: String,
    pub hostname: Option<String>,
    pub port: u16,
    pub protocol: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewayStatus {
    pub addresses: Vec<Address>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    pub r#type: Option<String>,
    pub value: String,
}

/// A route of any kind.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Route {
    pub spec: RouteSpec,
    pub status: RouteStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub hostnames: Vec<String>,
    pub parent_refs: Vec<ParentReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentReference {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    pub section_name: Option<String>,
    pub port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RouteStatus {
    pub parents: Vec<ParentStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentStatus {
    pub parent_ref: ParentReference,
    pub conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
}
