//! Who is alive, by the SWIM protocol as the foca crate has it. foca does no I/O, so this
//! gathers the packets that it wants sent and the timers that it wants set.
//!
//! foca's errors are ignored throughout. Each is about one packet or one late timer, and
//! foca recovers from it by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::{Duration, Instant};

use foca::{
    AccumulatingRuntime, Foca, Identity, Member, NoCustomBroadcast, PeriodicParams, PostcardCodec,
    Timer,
};
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::table::MAX_MEMBERS;

/// This member's knowledge of which others are alive.
pub struct Membership {
    foca: Foca<MemberId, PostcardCodec, StdRng, NoCustomBroadcast>,
    effects: AccumulatingRuntime<MemberId>,
    timers: BTreeMap<TimerKey, Timer<MemberId>>,
    timer_count: u64,
}

/// A member as SWIM knows it. Members send this to each other, so its fields can never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberId {
    pub name: String,
    pub address: SocketAddr,
    /// Raised to come back from being declared down.
    generation: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TimerKey {
    due: Instant,
    /// Keeps the timers of one instant apart.
    number: u64,
}

impl Membership {
    /// A group of one.
    pub fn new(own: MemberId) -> Self {
        Self {
            foca: Foca::new(own, config_for(1), rand::make_rng(), PostcardCodec),
            effects: AccumulatingRuntime::new(),
            timers: BTreeMap::new(),
            timer_count: 0,
        }
    }

    pub fn own(&self) -> &MemberId {
        self.foca.identity()
    }

    /// The other live members, with those under suspicion.
    pub fn alive(&self) -> impl Iterator<Item = &MemberId> {
        self.foca.iter_members().map(Member::id)
    }

    /// Like [`Self::alive`], and this member last.
    pub fn alive_with_own(&self) -> impl Iterator<Item = &MemberId> {
        self.alive().chain([self.own()])
    }

    /// The names of the live members, this one's too.
    pub fn alive_names(&self) -> BTreeSet<&str> {
        self.alive_with_own().map(|id| id.name.as_str()).collect()
    }

    /// Whether `member` is alive, in whichever generation.
    pub fn knows(&self, member: &MemberId) -> bool {
        self.alive_with_own().any(|id| id.is_same_member(member))
    }

    /// Whether `member` may join, or has joined already.
    pub fn has_room_for(&self, member: &MemberId) -> bool {
        self.foca.num_members() + 1 < MAX_MEMBERS || self.knows(member)
    }

    /// Every member that is known, with the dead and with this one.
    pub fn everyone(&self) -> Vec<Member<MemberId>> {
        let others = self.foca.iter_membership_state().cloned();
        others.chain([Member::alive(self.own().clone())]).collect()
    }

    /// Takes a packet that another member's [`Self::poll_packet`] gave.
    pub fn handle_packet(&mut self, packet: &[u8]) {
        let _ = self.foca.handle_data(packet, &mut self.effects);
        // Told that it is down, foca renews its identity, but probes nobody until it
        // next applies updates.
        self.apply(Vec::new());
    }

    /// Fires the timers that are due.
    pub fn handle_timers(&mut self, now: Instant) {
        while let Some(timer) = self.timers.first_entry()
            && timer.key().due <= now
        {
            let _ = self.foca.handle_timer(timer.remove(), &mut self.effects);
        }
    }

    /// Takes in another member's list of members.
    pub fn learn(&mut self, mut members: Vec<Member<MemberId>>) {
        // This is how a restarted member finds out which generation it has to outdo.
        let own = self.own().clone();
        let mut ids = members.iter().map(Member::id);
        let earlier_self = ids.find(|id| id.is_same_member(&own) && id.generation > own.generation);
        if let Some(renewed) = earlier_self.and_then(Identity::renew) {
            let _ = self.foca.change_identity(renewed, &mut self.effects);
        }

        // After a partition, each side's dead are the other side's living.
        members.retain(|member| member.state() != foca::State::Down || *member.id() == own);
        members.truncate(MAX_MEMBERS);
        self.apply(members);
        let _ = self.foca.gossip(&mut self.effects);
    }

    /// Tries one of the dead members, if no other is alive. foca stops trying them when
    /// it has nobody else, which is when it matters most.
    pub fn announce_if_alone(&mut self) {
        if self.foca.num_members() > 0 {
            return;
        }
        let dead = self.foca.iter_membership_state().map(Member::id);
        if let Some(member) = fastrand::choose_multiple(dead, 1).pop().cloned() {
            let _ = self.foca.announce(member, &mut self.effects);
        }
    }

    /// Larger groups need more repeats, and longer to refute a suspicion.
    pub fn fit_to_size(&mut self) {
        let size = self.foca.num_members() as u32 + 1;
        let _ = self.foca.set_config(config_for(size));
    }

    /// The next packet to send, and where to.
    pub fn poll_packet(&mut self) -> Option<(SocketAddr, bytes::Bytes)> {
        let (to, packet) = self.effects.to_send()?;
        Some((to.address, packet))
    }

    /// When [`Self::handle_timers`] next has something to do.
    pub fn poll_deadline(&mut self, now: Instant) -> Option<Instant> {
        // Nothing here needs foca's notifications, but unread they would pile up.
        while self.effects.to_notify().is_some() {}

        while let Some((delay, timer)) = self.effects.to_schedule() {
            self.timer_count += 1;
            let key = TimerKey {
                due: now + delay,
                number: self.timer_count,
            };
            self.timers.insert(key, timer);
        }
        self.timers.keys().next().map(|key| key.due)
    }

    fn apply(&mut self, members: Vec<Member<MemberId>>) {
        let should_broadcast = false;
        let _ = self
            .foca
            .apply_many(members.into_iter(), should_broadcast, &mut self.effects);
    }
}

impl MemberId {
    pub fn new(name: String, address: SocketAddr) -> Self {
        Self {
            name,
            address,
            generation: 0,
        }
    }

    fn is_same_member(&self, other: &Self) -> bool {
        self.address == other.address && self.name == other.name
    }
}

impl Identity for MemberId {
    /// The address and a hash of the name, so that a reused address is another member.
    type Addr = (SocketAddr, u64);

    fn renew(&self) -> Option<Self> {
        Some(Self {
            generation: self.generation.checked_add(1)?,
            ..self.clone()
        })
    }

    fn addr(&self) -> Self::Addr {
        let name_hash = foldhash::fast::FixedState::default().hash_one(&self.name);
        (self.address, name_hash)
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

fn config_for(group_size: u32) -> foca::Config {
    let assumed_size = NonZeroU32::MIN.saturating_add(group_size.max(10));
    foca::Config {
        // Periodic announcements would send a full packet of members, however idle the group.
        periodic_announce: None,
        // Announcing to the dead is what heals a partition.
        periodic_announce_to_down_members: Some(PeriodicParams {
            frequency: Duration::from_secs(5),
            num_members: NonZeroUsize::MIN,
        }),
        max_packet_size: MAX_PACKET_LEN,
        ..foca::Config::new_lan(assumed_size)
    }
}

/// Once it is sealed in a datagram, a packet of this size fits the least MTU of IPv6.
const MAX_PACKET_LEN: NonZeroUsize = NonZeroUsize::new(1150).unwrap();

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets a minute pass with nothing heard, and returns the last packet sent.
    fn run_unheard(membership: &mut Membership) -> Option<bytes::Bytes> {
        let start = Instant::now();
        for step in 0..600 {
            let now = start + step * Duration::from_millis(100);
            membership.poll_deadline(now);
            membership.handle_timers(now);
        }
        let (_, packet) = std::iter::from_fn(|| membership.poll_packet()).last()?;
        Some(packet)
    }

    #[test]
    fn a_member_that_is_told_it_is_down_still_notices_the_dead() {
        let told_id = MemberId::new("m1".to_owned(), ([10, 0, 0, 1], 3998).into());
        let teller_id = MemberId::new("m2".to_owned(), ([10, 0, 0, 2], 3998).into());
        let mut told = Membership::new(told_id.clone());
        let mut teller = Membership::new(teller_id.clone());
        told.learn(vec![Member::alive(teller_id)]);
        teller.learn(vec![Member::alive(told_id.clone())]);

        told.handle_packet(&run_unheard(&mut teller).unwrap());
        assert_eq!(told.own().generation, told_id.generation + 1);
        assert_eq!(told.alive().count(), 1);

        run_unheard(&mut told);
        assert_eq!(told.alive().count(), 0);
    }
}
