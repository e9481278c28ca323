//! `<label>.internal.<cluster-name>` for the ready addresses of labelled Services.
//!
//! Only kube-system is read: whoever can claim `api.internal` has the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::cluster;
use super::kinds::{Key, Kind, Purpose, object_key};
use super::tables::{self, Tables};
use crate::apiserver::{Encoded, shapes};
use crate::config::Config;
use crate::record::{Change, ChangeSet, Name, Origin, Records, RecordsBuilder, Role};

/// A Service, or one of its slices. Controllers copy the label down to those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    service: Key,
    name: Option<Name>,
    addresses: BTreeSet<IpAddr>,
}

pub fn reduce(
    config: &Config,
    kind: Kind,
    metadata: &shapes::Metadata,
    encoded: Encoded<'_>,
) -> Result<Option<Object>, String> {
    let label = metadata.labels.get(LABEL).filter(|label| !label.is_empty());
    if metadata.namespace != NAMESPACE {
        if kind == Kind::Service && label.is_some() {
            let key = kind.key(metadata);
            tracing::warn!("Service {key} has the label {LABEL}, which counts only in {NAMESPACE}");
        }
        return Ok(None);
    }
    let name = label.map(|label| full_name(config, label)).transpose()?;
    if kind == Kind::Service {
        return Ok(name.map(|name| Object {
            service: kind.key(metadata),
            name: Some(name),
            addresses: BTreeSet::new(),
        }));
    }
    let slice = cluster::slice(config, kind, metadata, encoded)?;
    Ok(slice.map(|(service, endpoints)| Object {
        service,
        name,
        addresses: endpoints.addresses().collect(),
    }))
}

fn full_name(config: &Config, label: &str) -> Result<Name, String> {
    let zone = config.internal_zone().unwrap_or_else(Name::root);
    let name = match label.parse::<Name>() {
        Ok(name) if name != zone && name.as_ref().is_within(zone.as_ref()) => Ok(name),
        Ok(_) => format!("{}.{zone}", label.trim_end_matches('.')).parse(),
        Err(error) => Err(error),
    };
    let name = name.map_err(|error| format!("the label {LABEL} {label:?} is no name: {error}"))?;
    config.check_outside_cluster(&name)?;
    Ok(name)
}

#[derive(Default)]
pub struct Relations {
    changed_services: BTreeSet<Key>,
}

impl Relations {
    pub fn touch(&mut self, object: &Object) {
        self.changed_services.insert(object.service.clone());
    }

    pub fn take_changes(&mut self, config: &Config, tables: &Tables) -> ChangeSet {
        let change = |service: Key| {
            let records = records(config.ttl, tables, &service);
            let key = object_key(Kind::Service, &service);
            Change::new(Origin::object(Role::Label, Kind::Service, key), records)
        };
        let changed = std::mem::take(&mut self.changed_services);
        changed.into_iter().map(change).collect()
    }
}

fn records(ttl: u32, tables: &Tables, service: &str) -> Vec<Records> {
    // One namespace is small enough to search.
    let parts = |kind: Kind| -> Vec<&Object> {
        let all = tables.iter((kind, Purpose::Labels));
        all.filter_map(|(_, object)| match object {
            tables::Object::Labelled(part) if *part.service == *service => Some(&**part),
            _ => None,
        })
        .collect()
    };
    let own_name = parts(Kind::Service).pop().and_then(|own| own.name.as_ref());
    let mut slices = parts(Kind::EndpointSlice);
    if slices.is_empty() {
        slices = parts(Kind::Endpoints);
    }
    let mut names: BTreeMap<&Name, RecordsBuilder> = BTreeMap::new();
    for slice in slices {
        if let Some(name) = own_name.or(slice.name.as_ref()) {
            for &address in &slice.addresses {
                names.entry(name).or_default().add_address(ttl, address);
            }
        }
    }
    let build = |(name, mut records): (&Name, RecordsBuilder)| records.build(name.as_ref());
    names.into_iter().map(build).collect()
}

const LABEL: &str = "discovery.kops.k8s.io/internal-name";
const NAMESPACE: &str = "kube-system";

#[cfg(test)]
mod tests {
    use super::LABEL;
    use crate::testing::{Fixture, service, slice};

    #[test]
    fn only_ready_addresses_in_kube_system_get_a_name() {
        let labelled = |name: &str, label: &str, namespace: &str| {
            let endpoints =
                "{addresses: [10.0.0.1]}, {addresses: [10.0.0.2], conditions: {ready: false}}";
            let labels = format!("shop, labels: {{{LABEL}: {label:?}}}");
            let service = service(name, "clusterIP: 10.96.0.9").replace("shop", &labels);
            (service + &slice(&format!("{name}-a"), "", endpoints)).replace("shop", namespace)
        };
        let manifest = labelled("a", "api", "kube-system")
            + &labelled("b", "etcd.internal.k8s.local.", "kube-system")
            + &labelled("c", "mine", "shop")
            + &labelled("d", "x\n10.6.6.6 y", "kube-system");
        let mut fixture = Fixture::new(&["--cluster-name=k8s.local"]);
        let faults = fixture.load("cluster.yaml", manifest).unwrap();
        assert!(
            matches!(&faults[..], [fault] if fault.contains("kube-system/d")),
            "{faults:?}"
        );
        for (question, want) in [
            ("api.internal.k8s.local. A", "10.0.0.1"),
            ("etcd.internal.k8s.local. A", "10.0.0.1"),
            ("mine.internal.k8s.local. A", "NXDOMAIN"),
            ("d.kube-system.svc~ A", "10.96.0.9"),
        ] {
            assert_eq!(fixture.short(question), want, "{question}");
        }
    }
}
