//! Finds peers as the SRV targets of their Service.

use std::collections::BTreeSet;
use std::net::IpAddr;

use futures::{StreamExt, TryStreamExt, stream};
use hickory_resolver::config::ResolveHosts;
use hickory_resolver::net::NetError;
use hickory_resolver::proto::rr::{self, RData, Record, RecordType};
use hickory_resolver::{Resolver, TokioResolver};

use super::error::{SetupError, Waiting};
use super::flags::AddressType;
use super::group::Group;
use crate::record::Name;

/// Asks the pod's own DNS servers for the members of a headless Service.
pub struct SrvPeers {
    resolver: TokioResolver,
    service: Name,
    own_name: Name,
    address_type: AddressType,
}

/// The sections of a reply that matter here. Both are empty if there are no such records.
#[derive(Default)]
struct Sections {
    answers: Vec<Record>,
    additionals: Vec<Record>,
}

impl SrvPeers {
    /// `service` and `own_name` are full names.
    pub fn new(
        service: Name,
        own_name: Name,
        address_type: AddressType,
    ) -> Result<Self, SetupError> {
        let mut builder = Resolver::builder_tokio().map_err(SetupError::Resolver)?;
        // Each poll must see what DNS says now.
        let options = builder.options_mut();
        options.cache_size = 0;
        options.use_hosts_file = ResolveHosts::Never;
        Ok(Self {
            resolver: builder.build().map_err(SetupError::Resolver)?,
            service,
            own_name,
            address_type,
        })
    }

    /// The peers at present, once they include this pod.
    pub async fn group(&self, own_addresses: &[IpAddr]) -> Result<Group, Waiting> {
        let reply = self.ask(&self.service, RecordType::SRV).await?;
        let targets: BTreeSet<Name> = reply.answers.iter().filter_map(srv_target).collect();
        if !targets.contains(&self.own_name) {
            return Err(Waiting::OwnSrvRecord {
                own_name: self.own_name.clone(),
                service: self.service.clone(),
            });
        }

        // DNS does not say which address is a pod's first, but this pod's is a guide.
        let is_ipv6_first = own_addresses.first().is_some_and(IpAddr::is_ipv6);
        let rtype = match self.address_type {
            AddressType::Dns => return Ok(Group::of_names(targets, &self.own_name)),
            AddressType::Ip if is_ipv6_first => RecordType::AAAA,
            AddressType::Ipv6 => RecordType::AAAA,
            AddressType::Ip | AddressType::Ipv4 => RecordType::A,
        };
        let glue = &reply.additionals;
        let Some(own) = self.address(&self.own_name, rtype, glue).await? else {
            return Err(Waiting::OwnAddressRecord(self.own_name.clone()));
        };
        let addresses: Vec<Option<IpAddr>> = stream::iter(&targets)
            .map(|target| self.address(target, rtype, glue))
            .buffer_unordered(CONCURRENT_LOOKUPS)
            .try_collect()
            .await?;
        Ok(Group::of_addresses(addresses.into_iter().flatten(), own))
    }

    /// An address of `name`. DNS is asked only if `glue` has none.
    async fn address(
        &self,
        name: &Name,
        rtype: RecordType,
        glue: &[Record],
    ) -> Result<Option<IpAddr>, Waiting> {
        if let Some(address) = lowest_address(glue, name, rtype) {
            return Ok(Some(address));
        }
        let reply = self.ask(name, rtype).await?;
        Ok(lowest_address(&reply.answers, name, rtype))
    }

    async fn ask(&self, name: &Name, rtype: RecordType) -> Result<Sections, Waiting> {
        match self.resolver.lookup(name.to_string(), rtype).await {
            Ok(lookup) => Ok(Sections {
                answers: lookup.message().answers.clone(),
                additionals: lookup.message().additionals.clone(),
            }),
            // Part of a group must never pass for the whole.
            Err(NetError::Truncated) => Err(Waiting::WholeReply(name.clone())),
            Err(error) if error.is_no_records_found() => Ok(Sections::default()),
            Err(error) => Err(Waiting::Dns {
                service: self.service.clone(),
                cause: Box::new(error),
            }),
        }
    }
}

fn srv_target(record: &Record) -> Option<Name> {
    match &record.data {
        RData::SRV(srv) => host_name(&srv.target),
        _ => None,
    }
}

/// Servers rotate their answers, so taking the first would look like a change each time.
fn lowest_address(records: &[Record], name: &Name, rtype: RecordType) -> Option<IpAddr> {
    records
        .iter()
        .filter(|record| record.record_type() == rtype)
        .filter(|record| host_name(&record.name).as_ref() == Some(name))
        .filter_map(|record| record.data.ip_addr())
        .min()
}

/// Nothing for a name that could be mistaken for anything else in a script.
fn host_name(name: &rr::Name) -> Option<Name> {
    name.to_ascii().parse().ok()
}

const CONCURRENT_LOOKUPS: usize = 16;
