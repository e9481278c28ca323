//! Who is alive, by SWIM. foca does no I/O, so this gathers what it wants sent and timed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::{Duration, Instant};

use foca::{
    AccumulatingRuntime, Foca, Member, NoCustomBroadcast, PeriodicParams, PostcardCodec, Timer,
};
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::table::MAX_MEMBERS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub address: SocketAddr,
    /// Raised to come back from being declared down.
    generation: u32,
}

impl Identity {
    pub fn new(name: String, address: SocketAddr) -> Self {
        let generation = 0;
        Self {
            name,
            address,
            generation,
        }
    }

    fn is_same_place(&self, other: &Self) -> bool {
        self.address == other.address && self.name == other.name
    }
}

impl foca::Identity for Identity {
    /// With the name, so that a reused address is another member.
    type Addr = (SocketAddr, u64);

    fn renew(&self) -> Option<Self> {
        let generation = self.generation.checked_add(1)?;
        Some(Self {
            generation,
            ..self.clone()
        })
    }

    fn addr(&self) -> Self::Addr {
        use std::hash::BuildHasher;
        (
            self.address,
            foldhash::fast::FixedState::default().hash_one(&self.name),
        )
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

pub struct Membership {
    foca: Foca<Identity, PostcardCodec, StdRng, NoCustomBroadcast>,
    effects: AccumulatingRuntime<Identity>,
    /// The number keeps timers of one instant apart.
    timers: BTreeMap<(Instant, u64), Timer<Identity>>,
    timer_count: u64,
}

impl Membership {
    pub fn new(own: Identity) -> Self {
        Self {
            foca: Foca::new(own, settings(1), rand::make_rng(), PostcardCodec),
            effects: AccumulatingRuntime::new(),
            timers: BTreeMap::new(),
            timer_count: 0,
        }
    }

    pub fn own(&self) -> &Identity {
        self.foca.identity()
    }

    /// The others, with those under suspicion.
    pub fn alive(&self) -> impl Iterator<Item = &Identity> {
        self.foca.iter_members().map(Member::id)
    }

    pub fn alive_names(&self) -> BTreeSet<&str> {
        self.alive()
            .chain([self.own()])
            .map(|member| member.name.as_str())
            .collect()
    }

    pub fn knows(&self, member: &Identity) -> bool {
        self.alive()
            .chain([self.own()])
            .any(|known| known.is_same_place(member))
    }

    pub fn is_full(&self) -> bool {
        self.foca.num_members() + 1 >= MAX_MEMBERS
    }

    /// This member, and the dead too.
    pub fn everyone(&self) -> Vec<Member<Identity>> {
        let others = self.foca.iter_membership_state().cloned();
        others.chain([Member::alive(self.own().clone())]).collect()
    }

    // foca's errors are about one packet or one late timer, and it recovers by itself.

    pub fn handle_packet(&mut self, packet: &[u8]) {
        let _ = self.foca.handle_data(packet, &mut self.effects);
        // Told that it is down, foca renews its identity, but probes nobody until it next applies updates.
        let _ = self
            .foca
            .apply_many(std::iter::empty(), false, &mut self.effects);
    }

    pub fn handle_timers(&mut self, now: Instant) {
        while let Some(timer) = self
            .timers
            .first_entry()
            .filter(|timer| timer.key().0 <= now)
        {
            let _ = self.foca.handle_timer(timer.remove(), &mut self.effects);
        }
    }

    /// Takes in another member's view. This is how a restarted member learns
    /// which generation it has to outdo.
    pub fn learn(&mut self, mut members: Vec<Member<Identity>>) {
        let own = self.own().clone();
        let is_later_self =
            |id: &&Identity| id.is_same_place(&own) && id.generation > own.generation;
        if let Some(next) = members
            .iter()
            .map(Member::id)
            .find(is_later_self)
            .and_then(foca::Identity::renew)
        {
            let _ = self.foca.change_identity(next, &mut self.effects);
        }
        // After a partition, each side's dead are the other side's living.
        members.retain(|member| member.state() != foca::State::Down || *member.id() == own);
        members.truncate(MAX_MEMBERS);
        let _ = self
            .foca
            .apply_many(members.into_iter(), false, &mut self.effects);
        let _ = self.foca.gossip(&mut self.effects);
    }

    /// foca stops calling on the dead when it has nobody else, which is when it matters most.
    pub fn knock_if_alone(&mut self) {
        if self.foca.num_members() == 0 {
            let dead = self.foca.iter_membership_state().map(Member::id);
            if let Some(member) = fastrand::choose_multiple(dead, 1).pop().cloned() {
                let _ = self.foca.announce(member, &mut self.effects);
            }
        }
    }

    /// Larger groups need more repeats, and longer to refute a suspicion.
    pub fn fit_to_size(&mut self) {
        let _ = self
            .foca
            .set_config(settings(self.foca.num_members() as u32 + 1));
    }

    pub fn poll_packet(&mut self) -> Option<(SocketAddr, bytes::Bytes)> {
        self.effects
            .to_send()
            .map(|(to, packet)| (to.address, packet))
    }

    pub fn poll_deadline(&mut self, now: Instant) -> Option<Instant> {
        while self.effects.to_notify().is_some() {}
        while let Some((delay, timer)) = self.effects.to_schedule() {
            self.timer_count += 1;
            self.timers.insert((now + delay, self.timer_count), timer);
        }
        self.timers.keys().next().map(|(due, _)| *due)
    }
}

fn settings(size: u32) -> foca::Config {
    foca::Config {
        // This would send a full packet of members, however idle the group.
        periodic_announce: None,
        // This is what heals a partition.
        periodic_announce_to_down_members: Some(PeriodicParams {
            frequency: Duration::from_secs(5),
            num_members: NonZeroUsize::MIN,
        }),
        max_packet_size: MAX_PACKET_LEN,
        ..foca::Config::new_lan(NonZeroU32::MIN.saturating_add(size.max(10)))
    }
}

/// With the seal, it fits the least MTU of IPv6.
const MAX_PACKET_LEN: NonZeroUsize = NonZeroUsize::new(1150).unwrap();

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets a minute pass with nothing heard, and returns the last packet sent.
    fn run_unheard(membership: &mut Membership, start: Instant) -> Option<bytes::Bytes> {
        for now in (0..600).map(|step| start + step * Duration::from_millis(100)) {
            membership.poll_deadline(now);
            membership.handle_timers(now);
        }
        std::iter::from_fn(|| membership.poll_packet())
            .last()
            .map(|(_, packet)| packet)
    }

    #[test]
    fn a_member_that_is_told_it_is_down_still_notices_the_dead() {
        let [a, b] = [1, 2].map(|n| Identity::new(format!("m{n}"), ([10, 0, 0, n], 3998).into()));
        let (mut told, mut teller) = (Membership::new(a.clone()), Membership::new(b.clone()));
        told.learn(vec![Member::alive(b)]);
        teller.learn(vec![Member::alive(a.clone())]);
        told.handle_packet(&run_unheard(&mut teller, Instant::now()).unwrap());
        assert_eq!(
            (told.own().generation, told.alive().count()),
            (a.generation + 1, 1)
        );
        run_unheard(&mut told, Instant::now());
        assert_eq!(told.alive().count(), 0);
    }
}
