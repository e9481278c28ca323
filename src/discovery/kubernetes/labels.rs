//! `<label>.internal.<cluster-name>` for the ready addresses of labelled Services.
//!
//! Only kube-system is read, since whoever can claim `api.internal` has the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::cluster::read_slice;
use super::errors::{FieldError, ObjectError, faults_about};
use super::object::{KUBE_SYSTEM, RawObject};
use super::table::ObjectTable;
use crate::config::KubernetesSettings;
use crate::record::{
    Change, ChangeSet, Fault, Kind, Name, ObjectKey, Origin, Records, RecordsBuilder, Role,
};

/// The labelled Services of kube-system, and all the slices there.
#[derive(Default)]
pub struct LabelIndex {
    objects: ObjectTable<LabelledObject>,
    /// The origins that the next changes must hold. Only those of Services have records.
    changed: BTreeSet<(Kind, ObjectKey)>,
}

/// A Service, or one of its slices. Controllers copy the label down to those.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelledObject {
    service: ObjectKey,
    /// A slice may lack the label, and then takes its Service's.
    name: Option<Name>,
    /// A slice's ready addresses.
    addresses: BTreeSet<IpAddr>,
}

impl LabelIndex {
    pub fn objects(&self) -> &ObjectTable<LabelledObject> {
        &self.objects
    }

    /// Adds an object that is not here yet.
    pub fn insert(&mut self, kind: Kind, key: ObjectKey, object: LabelledObject) {
        self.mark_changed(Kind::Service, object.service.clone());
        self.objects.insert(kind, key, object);
    }

    pub fn remove(&mut self, kind: Kind, key: &ObjectKey) {
        if let Some(object) = self.objects.remove(kind, key) {
            self.mark_changed(Kind::Service, object.service);
        }
    }

    /// Puts the object's own origin among the next changes.
    pub fn mark_changed(&mut self, kind: Kind, key: ObjectKey) {
        self.changed.insert((kind, key));
    }

    /// The origins that may have changed since the last call.
    pub fn take_changes(&mut self, ttl: u32) -> ChangeSet {
        let mut changes = ChangeSet::new();
        for (kind, key) in std::mem::take(&mut self.changed) {
            let records = match kind {
                Kind::Service => self.records(ttl, &key),
                _ => Vec::new(),
            };
            changes.push(Change::new(Origin::object(Role::Label, kind, key), records));
        }
        changes
    }

    fn records(&self, ttl: u32, service: &ObjectKey) -> Vec<Records> {
        let own = self.objects.get(Kind::Service, service);
        let own_name = own.and_then(|own| own.name.as_ref());
        let mut slices = self.slices(Kind::EndpointSlice, service);
        if slices.is_empty() {
            slices = self.slices(Kind::Endpoints, service);
        }

        let mut names: BTreeMap<&Name, RecordsBuilder> = BTreeMap::new();
        for slice in slices {
            let Some(name) = own_name.or(slice.name.as_ref()) else {
                continue;
            };
            for &address in &slice.addresses {
                names.entry(name).or_default().add_address(ttl, address);
            }
        }
        names
            .into_iter()
            .map(|(name, mut records)| records.build(name.as_ref()))
            .collect()
    }

    /// One namespace is small enough to search.
    fn slices(&self, kind: Kind, service: &ObjectKey) -> Vec<&LabelledObject> {
        let all = self.objects.iter(kind).map(|(_, slice)| slice);
        all.filter(|slice| slice.service == *service).collect()
    }
}

/// Checks a Service or a slice. A label in the wrong namespace is added to `faults`.
pub fn reduce(
    settings: &KubernetesSettings,
    object: &RawObject<'_>,
    faults: &mut Vec<Fault>,
) -> Result<Option<LabelledObject>, ObjectError> {
    let label = label_of(object);
    if object.metadata.namespace != KUBE_SYSTEM {
        if object.kind == Kind::Service && label.is_some() {
            let error = FieldError::LabelOutsideKubeSystem { label: LABEL };
            faults.extend(faults_about(concerned_names(settings, object), error));
        }
        return Ok(None);
    }
    let name = match label {
        Some(label) => Some(full_name(settings, label)?),
        None => None,
    };

    if object.kind == Kind::Service {
        return Ok(name.map(|name| LabelledObject {
            service: object.key.clone(),
            name: Some(name),
            addresses: BTreeSet::new(),
        }));
    }
    Ok(read_slice(settings, object)?.map(|slice| LabelledObject {
        service: slice.service,
        name,
        addresses: slice.endpoints.addresses().collect(),
    }))
}

/// The name that the object's label asks for, if that is a valid one.
pub fn concerned_names(settings: &KubernetesSettings, object: &RawObject<'_>) -> Vec<Name> {
    let name = label_of(object).and_then(|label| full_name(settings, label).ok());
    name.into_iter().collect()
}

fn label_of<'o>(object: &RawObject<'o>) -> Option<&'o str> {
    let label = object.metadata.labels.get(LABEL)?;
    Some(label.as_str()).filter(|label| !label.is_empty())
}

/// Puts the internal zone behind the label's text, unless that ends in it already.
fn full_name(settings: &KubernetesSettings, text: &str) -> Result<Name, ObjectError> {
    let not_a_name = |error| ObjectError::LabelNotName {
        label: LABEL,
        text: text.to_owned(),
        error,
    };
    let zone = settings.zones.internal_zone().unwrap_or_else(Name::root);
    let mut name: Name = text.parse().map_err(not_a_name)?;

    let is_below_zone = name != zone && name.as_ref().is_within(zone.as_ref());
    if !is_below_zone {
        let joined = format!("{}.{zone}", text.trim_end_matches('.'));
        name = joined.parse().map_err(not_a_name)?;
    }
    settings.zones.check_outside_cluster(&name)?;
    Ok(name)
}

const LABEL: &str = "discovery.kops.k8s.io/internal-name";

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
