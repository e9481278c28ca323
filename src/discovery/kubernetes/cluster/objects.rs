//! Checks an object once, and keeps only what gives names.

use std::net::IpAddr;
use std::sync::Arc;

use crate::apiserver::{Encoded, shapes as api};
use crate::config::Config;
use crate::discovery::kubernetes::kinds::{Key, Kind};
use crate::record::{Endpoint, Endpoints, Label, Name, Naming, Port, Protocol};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    /// A namespace that is served.
    Namespace,
    Service(Service),
    /// An EndpointSlice, or an Endpoints object.
    Slice {
        service: Key,
        endpoints: Arc<Endpoints>,
    },
    Pod {
        addresses: Box<[IpAddr]>,
        /// Whether its resolv.conf is the one that the kubelet writes by default.
        has_usual_search: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Service {
    Internal {
        /// Empty if the Service is headless.
        cluster_ips: Arc<[IpAddr]>,
        ports: Arc<[Port]>,
    },
    Alias(Name),
    /// An ExternalName that holds an address.
    Address(IpAddr),
}

pub fn reduce(
    config: &Config,
    kind: Kind,
    metadata: &api::Metadata,
    encoded: Encoded<'_>,
) -> Result<Option<Object>, String> {
    let namespace = match kind {
        Kind::Namespace => label("metadata.name", &metadata.name)?,
        _ => label("metadata.namespace", metadata.namespace_or_default())?,
    };
    if !config.namespace.is_empty() && !config.namespace.contains(&namespace) {
        return Ok(None);
    }
    let selector = match kind {
        Kind::Namespace => config.namespace_selector.as_ref(),
        Kind::Service => config.service_selector.as_ref(),
        _ => None,
    };
    if selector.is_some_and(|selector| !selector.matches(&metadata.labels)) {
        return Ok(None);
    }
    match kind {
        Kind::Namespace => Ok(Some(Object::Namespace)),
        Kind::Service => {
            let name = label("metadata.name", &metadata.name)?;
            let spec = encoded.decode::<api::Service>()?.spec;
            Ok(service(&namespace, &name, &spec)?.map(Object::Service))
        }
        Kind::Pod => pod(encoded.decode()?),
        _ => Ok(
            slice(config, kind, metadata, encoded)?.map(|(service, endpoints)| {
                let endpoints = Arc::new(endpoints);
                Object::Slice { service, endpoints }
            }),
        ),
    }
}

/// The Service and the ready endpoints of an EndpointSlice or an Endpoints object.
pub fn slice(
    config: &Config,
    kind: Kind,
    metadata: &api::Metadata,
    encoded: Encoded<'_>,
) -> Result<Option<(Key, Endpoints)>, String> {
    let checked = |service: &str, groups: &[Group<'_>]| {
        let service = format!("{}/{service}", metadata.namespace_or_default());
        let endpoints = endpoints(groups, config.endpoint_pod_names)?;
        Ok(Some((service.to_ascii_lowercase().into(), endpoints)))
    };
    if kind == Kind::Endpoints {
        let object: api::Endpoints = encoded.decode_json()?;
        let groups: Vec<Group<'_>> = object.subsets.iter().map(Group::of_subset).collect();
        return checked(&metadata.name, &groups);
    }
    let object: api::EndpointSlice = encoded.decode()?;
    match metadata.labels.get(SERVICE_NAME_LABEL) {
        Some(service) if object.address_type != "FQDN" => {
            checked(service, &[Group::of_slice(&object)])
        }
        _ => Ok(None),
    }
}

fn service(
    namespace: &Label,
    name: &Label,
    spec: &api::ServiceSpec,
) -> Result<Option<Service>, String> {
    if spec.r#type.eq_ignore_ascii_case("ExternalName") {
        let target = &spec.external_name;
        if let Ok(address) = target.trim_end_matches('.').parse() {
            tracing::warn!(
                "Service {namespace}/{name} has the address {address} as its externalName; it is \
                 served as an address, but other servers may not: prefer a headless Service \
                 with an EndpointSlice"
            );
            return Ok(Some(Service::Address(address)));
        }
        let alias = target.parse().map(|name| Some(Service::Alias(name)));
        return alias.map_err(|error| format!("spec.externalName {target:?}: {error}"));
    }
    let texts = match spec.cluster_ips.as_slice() {
        [] => std::slice::from_ref(&spec.cluster_ip),
        several => several,
    };
    let cluster_ips = match texts {
        [unset] if unset.is_empty() => {
            tracing::warn!(
                "Service {namespace}/{name} has no address yet, so it has no name; in a \
                 manifest, set spec.clusterIP to an address or to None"
            );
            return Ok(None);
        }
        [none] if none.eq_ignore_ascii_case("None") => Arc::default(),
        _ => (texts.iter().map(|ip| address("cluster IP", ip))).collect::<Result<_, _>>()?,
    };
    let ports = ports(&spec.ports)?;
    Ok(Some(Service::Internal { cluster_ips, ports }))
}

fn pod(api::Pod { status, spec }: api::Pod) -> Result<Option<Object>, String> {
    if status.is_finished() {
        return Ok(None);
    }
    let addresses = status.addresses().map(|ip| address("pod IP", ip));
    let mut addresses: Vec<IpAddr> = addresses.collect::<Result<_, _>>()?;
    addresses.sort_unstable();
    addresses.dedup();
    let changes_search =
        |option: &api::Named| ["ndots", "no-tld-query"].contains(&option.name.as_str());
    // On the host's network, the address is not the pod's alone.
    let has_usual_search = !spec.host_network
        && !matches!(spec.dns_policy.as_str(), "Default" | "None")
        && spec.dns_config.searches.is_empty()
        && !spec.dns_config.options.iter().any(changes_search)
        && spec.os.name != "windows";
    Ok((!addresses.is_empty()).then(|| Object::Pod {
        addresses: addresses.into(),
        has_usual_search,
    }))
}

/// Ready addresses that share their ports.
struct Group<'a> {
    /// The address, the hostname and the pod's name.
    members: Vec<[&'a str; 3]>,
    ports: &'a [api::Port],
}

impl<'a> Group<'a> {
    fn of_slice(slice: &'a api::EndpointSlice) -> Self {
        // The slice controller has already applied publishNotReadyAddresses.
        let ready = (slice.endpoints.iter()).filter(|e| e.conditions.ready != Some(false));
        let members = ready.flat_map(|endpoint| {
            let (hostname, pod) = (&*endpoint.hostname, &*endpoint.target_ref.name);
            (endpoint.addresses.iter()).map(move |address| [address, hostname, pod])
        });
        let (members, ports) = (members.collect(), &slice.ports);
        Self { members, ports }
    }

    fn of_subset(subset: &'a api::Subset) -> Self {
        let member = |a: &'a api::SubsetAddress| [&*a.ip, &a.hostname, &a.target_ref.name];
        let (members, ports) = (subset.addresses.iter().map(member).collect(), &subset.ports);
        Self { members, ports }
    }
}

fn endpoints(groups: &[Group<'_>], use_pod_names: bool) -> Result<Endpoints, String> {
    let mut checked = Vec::new();
    for group in groups {
        let ports = ports(group.ports)?;
        for [ip, hostname, pod] in &group.members {
            let (label, naming) = match *hostname {
                // A pod's name need not fit in one label.
                "" if use_pod_names => (pod.parse().ok(), Naming::Generated),
                "" => (None, Naming::Generated),
                hostname => (Some(label("hostname", hostname)?), Naming::Hostname),
            };
            checked.push((label, naming, address("address", ip)?, Arc::clone(&ports)));
        }
    }
    let endpoints = checked
        .iter()
        .map(|(label, naming, address, ports)| Endpoint {
            label: label.as_ref().map_or("", Label::as_str).as_bytes(),
            naming: *naming,
            address: *address,
            ports,
        });
    Ok(Endpoints::new(endpoints.collect()))
}

fn ports(ports: &[api::Port]) -> Result<Arc<[Port]>, String> {
    let mut checked = Vec::with_capacity(ports.len());
    // A port with no number stands for all ports, which SRV cannot say.
    for port in ports.iter().filter(|port| port.port != 0) {
        let number = u16::try_from(port.port);
        checked.push(Port {
            number: number.map_err(|_| format!("port {} is not from 1 to 65535", port.port))?,
            protocol: match port.protocol.to_ascii_uppercase().as_str() {
                "" | "TCP" => Protocol::Tcp,
                "UDP" => Protocol::Udp,
                "SCTP" => Protocol::Sctp,
                _ => {
                    return Err(format!(
                        "protocol {:?} is not TCP, UDP or SCTP",
                        port.protocol
                    ));
                }
            },
            name: match port.name.as_str() {
                "" => None,
                name => Some(label("port name", name)?),
            },
        });
    }
    checked.sort_unstable();
    checked.dedup();
    Ok(checked.into())
}

fn label(field: &str, text: &str) -> Result<Label, String> {
    (text.parse()).map_err(|error| format!("{field} {text:?} cannot be a DNS label: {error}"))
}

fn address(field: &str, text: &str) -> Result<IpAddr, String> {
    let fault = |_| format!("{field} {text:?} is not an IP address; write one like 10.96.0.7");
    text.parse().map_err(fault)
}

const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
