//! A name in version 2: its record sets, and the rule by which it gives further names.
//!
//! The structs here are the format. They are apart from the types in `record`, so that
//! those are free to change.

use bytes::Bytes;
use prost::{Message, Oneof};

use super::pods::PodsRule;
use super::services::ServiceRule;
use crate::encoding::checks;
use crate::encoding::error::DecodeError;
use crate::encoding::sharing::SharedValues;
use crate::record::{Derived, RecordSet, Records, RecordsBuilder};
use crate::wire::Type;

/// One name of an origin.
#[derive(Message)]
pub struct NameEntry {
    /// In wire form, lowercase and uncompressed.
    #[prost(bytes = "bytes", tag = 1)]
    name: Bytes,
    #[prost(message, repeated, tag = 2)]
    sets: Vec<SetFields>,
    /// A rule of a later release reads as none, and the name keeps its record sets.
    #[prost(oneof = "Rule", tags = "3, 4")]
    rule: Option<Rule>,
}

#[derive(Message)]
struct SetFields {
    #[prost(uint32, tag = 1)]
    rtype: u32,
    #[prost(uint32, tag = 2)]
    ttl: u32,
    /// Each record's data in wire form, with its names uncompressed.
    #[prost(bytes = "bytes", repeated, tag = 3)]
    records: Vec<Bytes>,
}

#[derive(Oneof)]
enum Rule {
    #[prost(message, tag = 3)]
    Service(ServiceRule),
    #[prost(message, tag = 4)]
    Pods(PodsRule),
}

impl NameEntry {
    pub fn new(records: &Records) -> Self {
        Self {
            name: Bytes::copy_from_slice(records.name().bytes()),
            sets: records.sets().map(SetFields::new).collect(),
            rule: records.derived().map(|derived| Rule::new(derived)),
        }
    }

    pub fn into_records(self, shared: &mut SharedValues) -> Result<Records, DecodeError> {
        let mut builder = RecordsBuilder::default();
        for set in &self.sets {
            let rtype = Type(checks::narrow(set.rtype)?);
            for data in &set.records {
                checks::record(rtype, data)?;
                builder.add(rtype, set.ttl, data);
            }
        }
        if let Some(rule) = self.rule {
            builder.derive(rule.into_derived(shared)?);
        }
        Ok(builder.build(checks::name(&self.name)?))
    }
}

impl SetFields {
    fn new(set: RecordSet<'_>) -> Self {
        Self {
            rtype: set.rtype.0.into(),
            ttl: set.ttl,
            records: set.iter().map(Bytes::copy_from_slice).collect(),
        }
    }
}

impl Rule {
    fn new(derived: &Derived) -> Self {
        match derived {
            Derived::Service(service) => Self::Service(ServiceRule::new(service)),
            Derived::Pods(pods) => Self::Pods(PodsRule::new(pods)),
        }
    }

    fn into_derived(self, shared: &mut SharedValues) -> Result<Derived, DecodeError> {
        match self {
            Self::Service(rule) => rule.into_service(shared).map(Derived::Service),
            Self::Pods(rule) => Ok(Derived::Pods(rule.into_pods())),
        }
    }
}
