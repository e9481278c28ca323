//! Keeps gossip and the registry in step: this member's own names go into the table, and
//! the other members' names come out of it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::local::GroupView;
use super::own::OwnShares;
use super::served::Served;
use super::table::{Part, ShareId, ShareTable};
use crate::encoding::v1;
use crate::registry::Publisher;

/// The work that a member does each second, and after each change.
pub struct Upkeep {
    pub own_shares: watch::Receiver<OwnShares>,
    pub served: Mutex<Served>,
    pub publisher: Publisher,
    /// How long a failed member's names are kept.
    pub grace: Duration,
    pub member_count: Gauge,
}

impl Upkeep {
    /// A way to wait until this member's own names change.
    pub fn own_shares(&self) -> watch::Receiver<OwnShares> {
        self.own_shares.clone()
    }

    /// Does one round. Returns the addresses of the members that seem to be back after
    /// their names have lapsed, which only a call to them can confirm.
    pub fn run(&self, view: &mut GroupView, now: Instant, uptime: Duration) -> Vec<SocketAddr> {
        view.membership.fit_to_size();
        view.membership.announce_if_alone();

        let own_shares = self.own_shares.borrow();
        let own_name = &view.membership.own().name;
        assert_own_shares(&mut view.table, own_name, &own_shares, now);

        let alive = view.membership.alive_names();
        let is_alive = |member: &str| alive.contains(member);
        view.table.age(is_alive, self.grace, now);
        self.member_count.set(alive.len() as i64);

        if view.has_exchanged || uptime >= FIRST_LISTING_TIME {
            self.publish(view, &own_shares, now, uptime);
        }
        returned_members(view)
    }

    fn publish(&self, view: &GroupView, own_shares: &OwnShares, now: Instant, uptime: Duration) {
        let own_name = &view.membership.own().name;
        let mut served = self.served.lock().unwrap_or_else(PoisonError::into_inner);

        let is_grace_over = uptime > self.grace;
        let is_settled = |member: &str| is_grace_over || view.table.knows(member);
        if let Some(changes) = served.update(&view.table, own_name, own_shares, is_settled) {
            self.publisher.publish(changes, now);
        }
    }
}

/// Makes the table say of this member what is now true of it.
pub fn assert_own_shares(table: &mut ShareTable, own_name: &str, shares: &OwnShares, now: Instant) {
    let id_of = |part| ShareId {
        member: own_name.to_owned(),
        part,
    };
    for (part, share) in shares {
        let is_needless = share.name_count == 0 && !table.contains(&id_of(*part));
        if !is_needless {
            table.assert_own(id_of(*part), &share.content, now);
        }
    }

    // After a rollback, the group still holds what a later release shared from here.
    let mut later_parts: Vec<Part> = table.parts_of(own_name).collect();
    later_parts.retain(|part| part.rank().is_none());
    for part in later_parts {
        table.assert_own(id_of(part), &v1::changes::encode([]), now);
    }
    table.confirm(own_name, now);
}

fn returned_members(view: &GroupView) -> Vec<SocketAddr> {
    let lapsed_shares = view.table.iter().filter(|(_, share)| share.has_lapsed);
    let lapsed: BTreeSet<&String> = lapsed_shares.map(|(id, _)| &id.member).collect();

    let alive = view.membership.alive();
    let returned = alive.filter(|member| lapsed.contains(&member.name));
    returned.map(|member| member.address).collect()
}

/// A member that has found nobody by now serves what it has.
const FIRST_LISTING_TIME: Duration = Duration::from_secs(3);
