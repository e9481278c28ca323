//! Finds peers as the SRV targets of their Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use futures::{StreamExt, TryStreamExt, stream};
use hickory_resolver::config::ResolveHosts;
use hickory_resolver::net::NetError;
use hickory_resolver::proto::op::Message;
use hickory_resolver::proto::rr::{self, RData, Record, RecordType};
use hickory_resolver::{Resolver, TokioResolver};

use super::Group;
use super::flags::AddressType;
use crate::record::Name;

pub struct Lookup {
    resolver: TokioResolver,
    service: Name,
    own_name: Name,
    address_type: AddressType,
}

impl Lookup {
    pub fn new(service: Name, own_name: Name, address_type: AddressType) -> Result<Self, String> {
        let resolver = Resolver::builder_tokio().and_then(|mut builder| {
            let options = builder.options_mut();
            (options.cache_size, options.use_hosts_file) = (0, ResolveHosts::Never);
            builder.build()
        });
        Ok(Self {
            resolver: resolver.map_err(|error| format!("/etc/resolv.conf: {error}"))?,
            service,
            own_name,
            address_type,
        })
    }

    /// The group, or what is still awaited.
    pub async fn group(&self, own_addresses: &[IpAddr]) -> Result<Group, String> {
        let (service, own_name) = (&self.service, &self.own_name);
        let reply = self.ask(service, RecordType::SRV).await?;
        let targets = reply.iter().flat_map(|reply| &reply.answers);
        let targets: BTreeSet<Name> = (targets.filter_map(|record| match &record.data {
            RData::SRV(srv) => host_name(&srv.target),
            _ => None,
        }))
        .collect();
        if !targets.contains(own_name) {
            return Err(format!(
                "waiting for {own_name} among the SRV records of {service}; a pod that is not \
                 ready has none, unless its Service sets publishNotReadyAddresses: true"
            ));
        }
        if self.address_type == AddressType::Dns {
            let texts = targets.iter().filter_map(Name::host_text).collect();
            return Ok(Group::of_names(texts, own_name));
        }
        let is_v6 = match self.address_type {
            // DNS does not say which address is a pod's first, but this pod's is a guide.
            AddressType::Ip => own_addresses.first().is_some_and(IpAddr::is_ipv6),
            other => other == AddressType::Ipv6,
        };
        let glue = reply.as_ref().map_or(&[][..], |reply| &reply.additionals);
        let own = self.address(own_name, is_v6, glue).await?;
        let own =
            own.ok_or_else(|| format!("waiting for {own_name} to have an address of that type"))?;
        let addresses = stream::iter(&targets).map(|target| self.address(target, is_v6, glue));
        let addresses: Vec<Option<IpAddr>> = addresses
            .buffer_unordered(CONCURRENT_LOOKUPS)
            .try_collect()
            .await?;
        Ok(Group::of_addresses(addresses.into_iter().flatten(), own))
    }

    async fn address(
        &self,
        name: &Name,
        is_v6: bool,
        glue: &[Record],
    ) -> Result<Option<IpAddr>, String> {
        let rtype = if is_v6 {
            RecordType::AAAA
        } else {
            RecordType::A
        };
        let lowest = |records: &[Record]| {
            let matching = (records.iter()).filter(|record| {
                record.record_type() == rtype && host_name(&record.name).as_ref() == Some(name)
            });
            matching.filter_map(|record| record.data.ip_addr()).min()
        };
        match lowest(glue) {
            Some(address) => Ok(Some(address)),
            None => Ok((self.ask(name, rtype).await?).and_then(|reply| lowest(&reply.answers))),
        }
    }

    /// Nothing if the server says that there are no such records.
    async fn ask(&self, name: &Name, rtype: RecordType) -> Result<Option<Message>, String> {
        match self.resolver.lookup(name.to_string(), rtype).await {
            // Part of a group must never pass for the whole.
            Err(NetError::Truncated) => Err(format!(
                "waiting for the records of {name} to fit in one reply; use -selector"
            )),
            Ok(lookup) => Ok(Some(lookup.message().clone())),
            Err(error) if error.is_no_records_found() => Ok(None),
            Err(error) => Err(format!(
                "waiting for DNS to answer for {}: {error}",
                self.service
            )),
        }
    }
}

/// Nothing for a name that could be mistaken for anything else in a script.
fn host_name(name: &rr::Name) -> Option<Name> {
    name.to_ascii().parse().ok()
}

const CONCURRENT_LOOKUPS: usize = 16;
