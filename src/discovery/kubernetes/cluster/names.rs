//! The records of the Kubernetes DNS specification 1.1.0, and kube2sky's.
//!
//! The config leaves room in each domain for these labels, so no name is too long.

use std::net::IpAddr;
use std::sync::Arc;

use super::objects::Service;
use crate::config::{Config, PodMode};
use crate::record::{
    self, Cause, Change, Derived, Endpoints, Fault, Name, Origin, Pods, Records, RecordsBuilder,
    Search, srv_data,
};
use crate::wire::Type;

/// The names that each cluster domain has even when the cluster is empty.
pub fn fixed(config: &Config) -> Vec<Records> {
    let mut version = RecordsBuilder::default();
    version.add(Type::TXT, 28800, b"\x051.1.0");
    let mut names = in_each_domain(config, &["dns-version"], &mut version);
    for branch in ["svc", "pod"] {
        names.extend(empty_names(config, &[branch]));
    }
    names
}

/// `pod_addresses` is sorted, and counts only when pods are verified.
pub fn namespace(
    config: &Config,
    name: &str,
    pod_addresses: Arc<[IpAddr]>,
    search: Option<Search>,
) -> Vec<Records> {
    let mut names = empty_names(config, &[name, "svc"]);
    let verified = match config.pods {
        PodMode::Disabled => return names,
        PodMode::Insecure => None,
        PodMode::Verified => Some(pod_addresses),
    };
    let search = search.map(Arc::new);
    for (index, domain) in config.cluster_domain.iter().enumerate() {
        let mut pods = RecordsBuilder::default();
        pods.derive(Derived::Pods(Pods {
            ttl: config.ttl,
            verified: verified.clone(),
            is_indexed: index == 0,
            search: search.clone(),
        }));
        names.extend(
            domain
                .prefixed(&[name, "pod"])
                .map(|name| pods.build(name.as_ref())),
        );
    }
    names
}

pub fn service(
    config: &Config,
    origin: Origin,
    [name, namespace]: [&str; 2],
    service: &Service,
    endpoints: &Arc<Endpoints>,
) -> Change {
    let ttl = config.ttl;
    let mut records = RecordsBuilder::default();
    match service {
        Service::Alias(target) => _ = records.add(Type::CNAME, ttl, target.bytes()),
        Service::Address(address) => _ = records.add_address(ttl, *address),
        Service::Internal { cluster_ips, .. } => {
            let is_headless = cluster_ips.is_empty();
            if endpoints.is_empty() && (is_headless || config.ignore_empty_services) {
                let names = (config.cluster_domain.iter())
                    .flat_map(|domain| domain.prefixed(&[name, namespace, "svc"]));
                let faults = names.map(|name| Fault::about(name, Cause::NoReadyEndpoints));
                return Change {
                    origin,
                    records: Vec::new(),
                    faults: faults.collect(),
                };
            }
            let own = cluster_ips.iter().copied();
            for address in own.chain(endpoints.addresses().take_while(|_| is_headless)) {
                records.add_address(ttl, address);
            }
        }
    }
    let flat = flat_name(config, name, namespace)
        .and_then(|flat_name| flat(ttl, &flat_name, service, records.clone()));
    let mut names = Vec::with_capacity(config.cluster_domain.len() + flat.iter().len());
    for (index, domain) in config.cluster_domain.iter().enumerate() {
        if let Service::Internal { cluster_ips, ports } = service {
            records.derive(Derived::Service(record::Service {
                ttl,
                cluster_ips: Arc::clone(cluster_ips),
                ports: Arc::clone(ports),
                endpoints: Arc::clone(endpoints),
                has_reverse: index == 0,
            }));
        }
        let full_name = domain.prefixed(&[name, namespace, "svc"]);
        names.extend(full_name.map(|name| records.build(name.as_ref())));
    }
    names.extend(flat);
    Change::new(origin, names)
}

/// `<service>.<namespace>.<flat domain>`, unless the specification claims that name.
fn flat_name(config: &Config, name: &str, namespace: &str) -> Option<Name> {
    let flat_domain = config.flat_domain.as_ref()?;
    let flat_name = flat_domain.prefixed(&[name, namespace]).ok()?;
    let branches = (config.cluster_domain.iter())
        .flat_map(|domain| ["svc", "pod"].map(|branch| domain.prefixed(&[branch])));
    let is_claimed = (branches.flatten()).any(|b| flat_name.as_ref().is_within(b.as_ref()));
    (!is_claimed && [name, namespace] != record::NAME_SERVER).then_some(flat_name)
}

fn flat(ttl: u32, name: &Name, service: &Service, mut records: RecordsBuilder) -> Option<Records> {
    if let Service::Internal { cluster_ips, ports } = service {
        if cluster_ips.is_empty() {
            return None;
        }
        for port in ports.iter() {
            let (numbers, buffer) = ([10, 10, port.number], &mut [0; _]);
            records.add(Type::SRV, ttl, srv_data(buffer, numbers, name.as_ref()));
        }
    }
    Some(records.build(name.as_ref()))
}

fn empty_names(config: &Config, labels: &[&str]) -> Vec<Records> {
    in_each_domain(config, labels, &mut RecordsBuilder::default())
}

fn in_each_domain(config: &Config, labels: &[&str], records: &mut RecordsBuilder) -> Vec<Records> {
    let names = (config.cluster_domain.iter()).filter_map(|domain| domain.prefixed(labels).ok());
    names.map(|name| records.build(name.as_ref())).collect()
}
