//! What this member knows of its group. All of gossip's tasks work on this.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::Notify;

use super::membership::{MemberId, Membership};
use super::messages::Summary;
use super::table::{Parcel, ShareTable};
use crate::metrics::{Refusals, SourceMetrics};
use crate::net::secure::Keys;

/// This server as a member of a gossip group.
pub struct LocalMember {
    pub keys: Keys,
    pub metrics: SourceMetrics,
    /// Counts and logs those who are turned away.
    pub strangers: Refusals,
    /// Notified when an exchange has ended, and so may have changed the view.
    pub exchanged: Notify,
    /// Counts and logs trouble with the group as a whole, which is no origin's fault.
    group_trouble: Refusals,
    view: Mutex<GroupView>,
}

/// Who is in the group, and what each shares.
pub struct GroupView {
    pub membership: Membership,
    pub table: ShareTable,
    /// Whether this member has had an exchange with another.
    pub has_exchanged: bool,
    /// The live owners of the shares that have come since this member last asked for the list.
    pub alive_to_others: BTreeSet<String>,
}

impl GroupView {
    /// Whether a share has come from a member that is alive to others, but not to this one.
    ///
    /// The news of a join is repeated only a few times. A member that misses it would hear of the
    /// newcomer when that probes it, which in a large group takes longer than the grace.
    pub fn has_missed_a_join(&mut self) -> bool {
        let alive = self.membership.alive_names();
        self.alive_to_others
            .retain(|owner| !alive.contains(owner.as_str()));
        !self.alive_to_others.is_empty()
    }
}

impl LocalMember {
    pub fn new(id: MemberId, keys: Keys, metrics: SourceMetrics, strangers: Refusals) -> Self {
        let view = GroupView {
            membership: Membership::new(id),
            table: ShareTable::default(),
            has_exchanged: false,
            alive_to_others: BTreeSet::new(),
        };
        Self {
            keys,
            group_trouble: Refusals::new(metrics.rejected.clone()),
            metrics,
            strangers,
            exchanged: Notify::new(),
            view: Mutex::new(view),
        }
    }

    pub fn view(&self) -> MutexGuard<'_, GroupView> {
        self.view.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in a share that another member has sent.
    pub fn merge(&self, parcel: Parcel) {
        let owner = parcel.id.member.clone();
        let mut view = self.view();
        let has_live_owner = parcel.has_live_owner();
        if view.table.merge(parcel, Instant::now()).is_err() {
            let trouble = format_args!("10,000 members share names, so {owner} cannot");
            self.group_trouble.note(trouble);
        } else if has_live_owner {
            view.alive_to_others.insert(owner.clone());
        }

        let is_own_name = owner == view.membership.own().name;
        if is_own_name && let Some(twin) = view.membership.alive().find(|id| id.name == owner) {
            self.group_trouble.note(format_args!(
                "the member at {} has this one's name; unless that is its old address, give \
                 each a --gossip-name",
                twin.address
            ));
        }
    }

    /// Notes that an exchange has ended well, and returns whom it was with.
    pub fn end_exchange(&self, theirs: Summary) -> MemberId {
        let mut view = self.view();
        // A seed may be this member itself.
        if theirs.sender != *view.membership.own() {
            view.has_exchanged = true;
            view.table.confirm(&theirs.sender.name, Instant::now());
            if let Some(members) = theirs.members {
                view.membership.learn(members);
            }
        }
        self.exchanged.notify_one();
        theirs.sender
    }
}
