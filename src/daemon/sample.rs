//! Makes up the `dig` command that the log suggests once the server is ready.

use std::net::SocketAddr;

use crate::record::Records;
use crate::snapshot::Snapshot;
use crate::wire::{NameRef, Type};

/// A command that asks the server at `address` a question that has an answer.
pub fn sample_command(address: SocketAddr, snapshot: &Snapshot) -> String {
    let question = match snapshot.iter().filter_map(Candidate::of).min() {
        Some(best) => format!("{} {}", best.name, best.rtype),
        None => ". NS".to_owned(),
    };
    format!("dig @{} -p {} {question}", address.ip(), address.port())
}

/// A question to suggest. The least is the best: a Service's IPv4 address, if there is one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate<'s> {
    is_no_service: bool,
    is_no_ipv4_address: bool,
    name: NameRef<'s>,
    rtype: Type,
}

impl<'s> Candidate<'s> {
    /// Nothing for a name with no records, or one that a shell would need quoted.
    fn of(records: &'s Records) -> Option<Self> {
        let name = records.name();
        let rtype = records.sets().next()?.rtype;
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        if !name.labels().flatten().all(is_plain) {
            return None;
        }
        Some(Self {
            is_no_service: records.derived().is_none(),
            is_no_ipv4_address: rtype != Type::A,
            name,
            rtype,
        })
    }
}
