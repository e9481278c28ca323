//! The fields of Gateway API objects that DNS needs. These are custom resources,
//! so they come only as JSON.

use serde::Deserialize;

/// The API group of Gateways and routes.
pub const GROUP: &str = "gateway.networking.k8s.io";

/// A Gateway: the hosts that it listens for, and the addresses that it has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Gateway {
    pub spec: GatewaySpec,
    pub status: GatewayStatus,
}

/// What a Gateway's owner asks for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewaySpec {
    pub listeners: Vec<Listener>,
}

/// A port of a Gateway, perhaps for one host name or wildcard.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listener {
    pub name: String,
    pub hostname: Option<String>,
    pub port: u16,
    pub protocol: String,
}

/// What a Gateway's controller reports.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewayStatus {
    pub addresses: Vec<Address>,
}

/// An address of a Gateway. Its type says whether it is an IP address or a host name.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    pub r#type: Option<String>,
    pub value: String,
}

/// A route of any kind, such as an HTTPRoute.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GatewayRoute {
    pub spec: RouteSpec,
    pub status: RouteStatus,
}

/// The hosts of a route, and the Gateways that it asks to join.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    pub hostnames: Vec<String>,
    pub parent_refs: Vec<ParentReference>,
}

/// Names a Gateway, and perhaps one of its listeners by name or by port.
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

/// What the controllers report about a route.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RouteStatus {
    pub parents: Vec<ParentStatus>,
}

/// What one Gateway says about a route.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentStatus {
    pub parent_ref: ParentReference,
    pub conditions: Vec<Condition>,
}

/// One statement about a route, such as that `Accepted` is `True`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
}
