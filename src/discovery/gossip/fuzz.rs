//! The fuzzer's way in to what a member reads, once a secret has opened it.

use std::time::{Duration, Instant};

use super::datagrams::Datagram;
use super::exchange::Summary;
use super::membership::{Identity, Membership};
use super::served::Served;
use super::table::{Parcel, Part, ShareId, Table};
use crate::config::Config;
use crate::encoding::{take, to_bytes};
use crate::metrics::Refusals;
use crate::record::ChangeSet;

/// Takes a summary, a parcel and a datagram, and returns what would be served.
pub fn hear(mut bytes: &[u8], config: &Config) -> Option<ChangeSet> {
    let (mut membership, mut table, now) =
        (Membership::new(member(2)), Table::default(), Instant::now());
    let summary: Summary = take(&mut bytes).ok()?;
    membership.learn(summary.members.unwrap_or_default());
    table.merge(take::<Parcel>(&mut bytes).ok()?, now).ok()?;
    if let Ok(datagram) = take::<Datagram<'_>>(&mut bytes) {
        membership.handle_packet(datagram.swim);
    }
    membership.fit_to_size();
    membership.poll_deadline(now);
    membership.handle_timers(now + Duration::from_secs(60));
    table.age(|_| false, Duration::from_secs(60), now);
    let ids = table.newer_than(&summary.versions);
    assert!(ids.into_iter().all(|id| table.parcel(id, now).is_some()));
    Some(Served::new(Vec::new()).update(table.iter(), config, &Refusals::default()))
}

pub fn seed(changes: &[u8]) -> Option<Vec<u8>> {
    let (mut membership, mut table, now) =
        (Membership::new(member(1)), Table::default(), Instant::now());
    let id = ShareId {
        member: member(1).name,
        part: Part::Files,
    };
    table.assert_own(id.clone(), changes, false, now);
    membership.learn(vec![foca::Member::alive(member(2))]);
    let summary = Summary {
        sender: member(1),
        versions: table.versions(),
        members: Some(membership.everyone()),
    };
    let swim = &membership.poll_packet()?.1;
    let datagram = Datagram {
        sender: member(1).address,
        digest: table.digest(),
        swim,
    };
    Some(to_bytes(&(summary, table.parcel(id, now)?, datagram)))
}

fn member(number: u8) -> Identity {
    Identity::new(format!("m{number}"), ([10, 0, 0, number], 3998).into())
}
