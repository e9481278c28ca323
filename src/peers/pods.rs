//! Finds peers as the Pods that a selector matches.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Group;
use super::flags::AddressType;
use super::place::Place;
use crate::apiserver::{Access, Collection, Encoded, Failure, Handler, Watch, shapes};
use crate::mirror::{Markers, set_block};
use crate::record::{Label, Name};

pub struct Pods {
    /// By name; or why they are not known.
    listed: watch::Receiver<Listed>,
    place: Place,
    service: Option<Label>,
    address_type: AddressType,
    alias_file: Option<PathBuf>,
    alias_fault: Option<String>,
}

type Listed = Result<BTreeMap<String, Pod>, String>;

#[derive(Clone)]
struct Pod {
    /// Never empty.
    addresses: Vec<IpAddr>,
    host: Option<Label>,
    subdomain: Option<Label>,
}

impl Pods {
    pub async fn watch(
        access: Access,
        selector: &str,
        place: Place,
        service: Option<Label>,
        address_type: AddressType,
        alias_file: Option<PathBuf>,
    ) -> Result<Self, String> {
        let (sender, listed) = watch::channel(Err("waiting for the API server".to_owned()));
        let collection = Collection {
            labels: Some(selector.to_owned()),
            ..Collection::built_in("", "pods", Some(place.namespace.as_str()))
        };
        let (client, staged) = (access.client().await?, BTreeMap::new());
        let collector = Collector { sender, staged };
        tokio::spawn(Watch::new(collection, access, client, RELIST_INTERVAL, collector).run());
        Ok(Self {
            listed,
            place,
            service,
            address_type,
            alias_file,
            alias_fault: None,
        })
    }

    /// The group, or what is still awaited. The aliases are written first, so
    /// that a command can use them.
    pub async fn group(&mut self, own_addresses: &[IpAddr]) -> Result<Group, String> {
        let _ = tokio::time::timeout(LIST_TIME, self.listed.wait_for(Result::is_ok)).await;
        let pods = self.listed.borrow().clone()?;
        self.write_aliases(&pods);

        let by_name = (pods.values()).find(|pod| pod.host.as_ref() == Some(&self.place.host));
        let has_own_address = |pod: &&Pod| pod.addresses.iter().any(|a| own_addresses.contains(a));
        let own = pods.values().find(has_own_address);
        // An earlier pod of the same name may still be listed, with its old address.
        let own = own.or(by_name.filter(|_| own_addresses.is_empty()));
        let own = own.ok_or("waiting for this pod to have an address and match -selector")?;
        if self.address_type == AddressType::Dns {
            let names = pods
                .values()
                .filter_map(|pod| self.name_of(pod).ok()?.host_text());
            return Ok(Group::of_names(names.collect(), &self.name_of(own)?));
        }
        let own = self
            .address_of(own)
            .ok_or("waiting for this pod to have an address of that type")?;
        Ok(Group::of_addresses(
            pods.values().filter_map(|pod| self.address_of(pod)),
            own,
        ))
    }

    fn name_of(&self, pod: &Pod) -> Result<Name, String> {
        let service = self.service.as_ref().or(pod.subdomain.as_ref());
        let (host, service) =
            pod.host.as_ref().zip(service).ok_or(
                "waiting for this pod to have a DNS name; give -service, or -address-type IP",
            )?;
        self.place.full_name(&[host, service])
    }

    fn address_of(&self, pod: &Pod) -> Option<IpAddr> {
        (pod.addresses.iter().copied()).find(|address| match self.address_type {
            AddressType::Dns | AddressType::Ip => true,
            AddressType::Ipv4 => address.is_ipv4(),
            AddressType::Ipv6 => address.is_ipv6(),
        })
    }

    fn write_aliases(&mut self, pods: &BTreeMap<String, Pod>) {
        let Some(path) = &self.alias_file else { return };
        let line = |(name, pod): (&String, &Pod)| {
            let name = name.parse::<Name>().ok()?.host_text()?;
            Some(format!("{} {name}", self.address_of(pod)?))
        };
        let lines: BTreeSet<String> = pods.iter().filter_map(line).collect();
        let lines = Vec::from_iter(lines).join("\n");
        let fault = set_block(path, &MARKERS, |_| Some(lines.clone())).err();
        if let Some(fault) = fault.as_ref().filter(|_| fault != self.alias_fault) {
            tracing::error!("cannot keep the aliases in {}: {fault}", path.display());
        }
        self.alias_fault = fault;
    }
}

struct Collector {
    sender: watch::Sender<Listed>,
    staged: BTreeMap<String, Pod>,
}

impl Handler for Collector {
    fn begin_list(&mut self) {
        self.staged.clear();
    }

    fn stage(&mut self, metadata: &shapes::Metadata, object: Encoded<'_>) {
        (self.staged).extend(reduce(metadata, object).map(|pod| (metadata.name.clone(), pod)));
    }

    fn commit(&mut self, _: &str) {
        drop(
            self.sender
                .send_replace(Ok(std::mem::take(&mut self.staged))),
        );
    }

    fn apply(&mut self, metadata: &shapes::Metadata, object: Option<Encoded<'_>>) {
        let pod = object.and_then(|object| reduce(metadata, object));
        self.sender.send_modify(|listed| {
            if let Ok(pods) = listed {
                pods.remove(&metadata.name);
                pods.extend(pod.map(|pod| (metadata.name.clone(), pod)));
            }
        });
    }

    /// Once listed, the last known pods stand.
    fn fail(&mut self, failure: &Failure, _: Instant) {
        self.sender.send_modify(|listed| match listed {
            Ok(_) => tracing::warn!("cannot watch pods: {failure}"),
            Err(why) => *why = format!("waiting for the API server: {failure}"),
        });
    }
}

/// Nothing for a pod that has no address yet, or no longer.
fn reduce(metadata: &shapes::Metadata, object: Encoded<'_>) -> Option<Pod> {
    let shapes::Pod { spec, status } = object.decode().ok()?;
    let addresses: Vec<IpAddr> = status
        .addresses()
        .filter_map(|ip| ip.parse().ok())
        .collect();
    (!addresses.is_empty() && !status.is_finished()).then(|| Pod {
        addresses,
        host: spec.hostname.parse().or(metadata.name.parse()).ok(),
        subdomain: spec.subdomain.parse().ok(),
    })
}

const MARKERS: Markers = Markers {
    begin: "# peer-finder-managed-aliases:",
    end: "# End of peer-finder-managed-aliases",
    inherited: None,
    // peer-finder puts a hash after its marker, and its lines last in the file.
    tagged_block_runs_on: true,
};
const RELIST_INTERVAL: Duration = Duration::from_hours(1);
/// A first list that takes longer is worth a line in the log.
const LIST_TIME: Duration = Duration::from_secs(1);
