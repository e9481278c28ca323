//! The fuzzer's way in to what a member reads, once a secret has opened it.

use std::time::{Duration, Instant};

use super::membership::{MemberId, Membership};
use super::messages::{Datagram, Summary};
use super::own::OwnShares;
use super::served::Served;
use super::table::{Part, ShareId, ShareTable};
use crate::config::Zones;
use crate::encoding::positional::{take, to_bytes};
use crate::record::ChangeSet;

/// Takes a summary, a parcel and a datagram, and returns what would be served.
pub fn hear(mut bytes: &[u8], zones: Zones) -> Option<ChangeSet> {
    let own = member(2);
    let mut membership = Membership::new(own.clone());
    let mut table = ShareTable::default();
    let now = Instant::now();

    let summary: Summary = take(&mut bytes).ok()?;
    membership.learn(summary.members.unwrap_or_default());
    table.merge(take(&mut bytes).ok()?, now).ok()?;
    if let Ok(datagram) = take::<Datagram<'_>>(&mut bytes) {
        membership.handle_packet(datagram.swim);
    }

    let minute = Duration::from_secs(60);
    membership.fit_to_size();
    membership.poll_deadline(now);
    membership.handle_timers(now + minute);
    table.age(|_| false, minute, now);

    let ids = table.newer_than(&summary.versions);
    assert!(ids.into_iter().all(|id| table.parcel(id, now).is_some()));
    let mut served = Served::new(zones, ChangeSet::new());
    served.update(&table, &own.name, &OwnShares::new(), |_| true)
}

/// Valid input for [`hear`], from a member whose share is `content`.
pub fn seed(content: &[u8]) -> Option<Vec<u8>> {
    let sender = member(1);
    let mut membership = Membership::new(sender.clone());
    membership.learn(vec![foca::Member::alive(member(2))]);

    let mut table = ShareTable::default();
    let now = Instant::now();
    let id = ShareId {
        member: sender.name.clone(),
        part: Part::FILES,
    };
    table.assert_own(id.clone(), content, now);

    let (_, swim) = membership.poll_packet()?;
    let datagram = Datagram {
        sender: sender.address,
        digest: table.digest(),
        swim: &swim,
    };
    let summary = Summary {
        sender,
        versions: table.versions(),
        members: Some(membership.everyone()),
    };
    Some(to_bytes(&(summary, table.parcel(id, now)?, datagram)))
}

fn member(number: u8) -> MemberId {
    MemberId::new(format!("m{number}"), ([10, 0, 0, number], 3998).into())
}
