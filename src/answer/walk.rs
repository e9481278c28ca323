//! Follows a name through CNAMEs, inside the zones and upstream, and writes
//! the chain (RFC 1034, section 4.3.2).

use super::find::Found;
use super::locate::{Place, locate};
use super::outside::{Outside, Relay, Unavailable};
use super::write::Writer;
use super::{Stop, Verdict};
use crate::config::Forwarding;
use crate::snapshot::MAX_ALIASES;
use crate::snapshot::Zone;
use crate::wire::{
    Full, Message, NameBuf, NameRef, Owner, Rcode, Reason, Record, Reply, Section, Type,
};

pub(super) struct Walk<'w, 'b, 'o> {
    pub writer: Writer<'w, Reply<'b>>,
    pub rules: &'w Forwarding,
    /// Absent if this client may not forward.
    pub outside: Option<&'w mut (dyn Outside + 'o)>,
    pub qtype: Type,
    pub wants_recursion: bool,
    /// The walk goes on when the reply is full, to find the right code.
    pub room: Result<(), Full>,
    pub reason: Option<Reason>,
}

/// The name in hand.
#[derive(Clone, Copy)]
struct Link<'n> {
    name: NameRef<'n>,
    owner: Owner<'n>,
    is_first: bool,
}

impl<'n> Link<'n> {
    fn to_target(name: NameRef<'n>) -> Self {
        Self {
            name,
            owner: Owner::Name(name),
            is_first: false,
        }
    }
}

impl Walk<'_, '_, '_> {
    /// The records of the lowercase `name` are written as those of `owner`.
    #[inline]
    pub fn run(&mut self, name: NameRef<'_>, owner: Owner<'_>) -> Result<Verdict, Stop> {
        let mut next = None;
        let first = Link {
            name,
            owner,
            is_first: true,
        };
        let mut rcode = self.step(first, &mut next)?;
        for _ in 0..MAX_ALIASES {
            let Some(target) = next.take() else {
                break;
            };
            rcode = self.step(Link::to_target(target.as_ref()), &mut next)?;
        }
        if next.is_some() {
            return Err(Stop::LongChain);
        }
        if self.room.is_err() {
            self.writer.reply.set_truncated();
        }
        Ok(Verdict(rcode, self.reason))
    }

    /// Sets `next` if the chain goes on.
    #[inline]
    fn step(&mut self, link: Link<'_>, next: &mut Option<NameBuf>) -> Result<Rcode, Stop> {
        let place = locate(self.writer.snapshot, self.rules, link.name, self.qtype);
        if link.is_first && matches!(place, Place::Here(..) | Place::Missing(_)) {
            self.writer.reply.set_authoritative();
        }
        match place {
            Place::Here(zone, found) => {
                self.here(link, zone, found, next);
                Ok(Rcode::NOERROR)
            }
            Place::Missing(zone) => {
                self.write(|writer| writer.negative(zone));
                Ok(Rcode::NXDOMAIN)
            }
            Place::Blocked => Ok(self.blocked(link, Rcode::NXDOMAIN)),
            Place::Unknown => Err(Stop::NOT_READY),
            Place::Delegated(_) | Place::Outside => match (self.route(link.name), place) {
                (Some(route), Place::Outside) => self.upstream(link, route, next),
                // A resolver that iterates needs the referral, and may be the upstream.
                (Some(route), _) if self.wants_recursion => self.upstream(link, route, next),
                (_, Place::Delegated(cut)) => {
                    self.write(|writer| writer.referral(cut));
                    Ok(Rcode::NOERROR)
                }
                _ if !link.is_first => Ok(Rcode::NOERROR),
                _ if self.outside.is_none() && self.rules.is_on() => Err(Stop::FORBIDDEN),
                _ => Err(Stop::OUTSIDE),
            },
        }
    }

    #[inline]
    fn here(
        &mut self,
        link: Link<'_>,
        zone: Option<&Zone>,
        found: Found<'_>,
        next: &mut Option<NameBuf>,
    ) {
        if let Found::Stored(records) = found
            && self.follows_aliases()
            && let Some(alias) = records.get(Type::CNAME)
        {
            *next = alias.targets().next().map(NameBuf::lowercase);
            return self.write(|writer| writer.set(Section::Answer, link.owner, alias));
        }
        let qtype = match self.qtype {
            Type::ANY => found.type_for_any(),
            other => other,
        };
        let is_blocked = self.rules.blocks_type(link.name, qtype);
        self.write(|writer| match zone {
            Some(zone) if qtype == Type::SOA && zone.apex() == link.name => {
                (writer.reply).push(Section::Answer, link.owner, qtype, zone.ttl(), zone.soa())
            }
            _ if !is_blocked && writer.answer(link.owner, found, qtype)? => Ok(()),
            Some(zone) => writer.negative(zone),
            None => writer.lone_negative(link.owner, found.least_ttl()),
        });
    }

    fn blocked(&mut self, link: Link<'_>, rcode: Rcode) -> Rcode {
        self.reason = Some(BLOCKED);
        self.write(|writer| writer.lone_negative(link.owner, BLOCK_TTL));
        rcode
    }

    #[inline(never)]
    fn upstream(
        &mut self,
        link: Link<'_>,
        route: usize,
        next: &mut Option<NameBuf>,
    ) -> Result<Rcode, Stop> {
        if self.rules.blocks_type(link.name, self.qtype) {
            return Ok(self.blocked(link, Rcode::NOERROR));
        }
        let outside = self.outside.as_mut().ok_or(Stop::OUTSIDE)?;
        let relay = outside
            .lookup(route, link.name, self.qtype)
            .map_err(|why| match why {
                Unavailable::Pending => Stop::Pending,
                Unavailable::Busy => Stop::BUSY,
                Unavailable::Unreachable => Stop::UNREACHABLE,
            })?;
        let (message, rcode) = (&*relay.message, relay.message.rcode());
        if !message.is_answer() {
            let (code, text) = (message.extended_error.unwrap_or(0), "an upstream said so");
            return Err(Stop::Error(Verdict(rcode, Some(Reason { code, text }))));
        }
        if relay.is_stale {
            self.reason = Some(if rcode == Rcode::NXDOMAIN {
                STALE_NXDOMAIN
            } else {
                STALE
            });
        }
        match self.hand_over(message, link.name, route) {
            Some((hops, target)) => {
                *next = Some(target);
                self.write_aliases(&relay, link, hops);
            }
            None => self.write_whole(&relay, link),
        }
        Ok(rcode)
    }

    /// Where an upstream's chain of CNAMEs must be taken up here, and after how
    /// many: at a name that is not that upstream's, or that it left unresolved.
    fn hand_over(
        &self,
        message: &Message,
        name: NameRef<'_>,
        route: usize,
    ) -> Option<(usize, NameBuf)> {
        let mut last = None;
        for (index, target) in targets(message, name)
            .take_while(|_| self.follows_aliases())
            .enumerate()
        {
            let name = target.as_ref();
            let place = locate(self.writer.snapshot, self.rules, name, self.qtype);
            let is_theirs = matches!(place, Place::Outside | Place::Delegated(_))
                && self.route(name) == Some(route)
                && !self.rules.blocks_type(name, self.qtype);
            if !is_theirs {
                return Some((index + 1, target));
            }
            last = Some((index + 1, target));
        }
        let settles = |record: Record<'_>| match record.section {
            Section::Answer => record.rtype == self.qtype,
            _ => record.rtype == Type::SOA,
        };
        last.filter(|_| message.rcode() == Rcode::NOERROR && !message.records().any(settles))
    }

    fn write_aliases(&mut self, relay: &Relay, link: Link<'_>, hops: usize) {
        let first = NameBuf::lowercase(link.name);
        for name in [first]
            .into_iter()
            .chain(targets(&relay.message, link.name))
            .take(hops)
        {
            let name = name.as_ref();
            for record in relay
                .message
                .records()
                .filter(|r| r.section == Section::Answer)
            {
                // A signature begins with the type that it covers.
                let covered = record
                    .data
                    .first_chunk()
                    .filter(|_| record.rtype == Type::RRSIG);
                let belongs = match covered.map_or(record.rtype, |t| Type(u16::from_be_bytes(*t))) {
                    Type::CNAME => record.owner == name,
                    Type::DNAME => record.owner != name && name.is_within(record.owner),
                    _ => false,
                };
                if belongs {
                    self.write(|writer| push(writer.reply, relay, link, record));
                }
            }
        }
    }

    fn write_whole(&mut self, relay: &Relay, link: Link<'_>) {
        let is_as_asked = link.is_first && self.writer.reply.asks_for(link.name);
        if is_as_asked && relay.message.is_authentic() && !relay.is_stale {
            self.writer.reply.set_authentic();
        }
        for record in relay.message.rotated(self.writer.rotation) {
            if record.section != Section::Additional {
                self.write(|writer| push(writer.reply, relay, link, record));
            } else if self.room.is_ok()
                // An upstream has no say in the zones here.
                && self.writer.snapshot.zone_of(record.owner).is_none()
                && push(self.writer.reply, relay, link, record).is_err()
            {
                return self.writer.reply.drop_additional();
            }
        }
    }

    fn route(&self, name: NameRef<'_>) -> Option<usize> {
        let outside = self.outside.as_ref()?;
        // DS records are the parent's.
        let parent = name.parent().filter(|_| self.qtype == Type::DS);
        (parent.and_then(|parent| outside.route(parent))).or_else(|| outside.route(name))
    }

    fn follows_aliases(&self) -> bool {
        !matches!(self.qtype, Type::CNAME | Type::ANY)
    }

    #[inline]
    fn write(&mut self, records: impl FnOnce(&mut Writer<'_, Reply<'_>>) -> Result<(), Full>) {
        if self.room.is_ok() {
            self.room = records(&mut self.writer);
        }
    }
}

fn push(
    reply: &mut Reply<'_>,
    relay: &Relay,
    link: Link<'_>,
    record: Record<'_>,
) -> Result<(), Full> {
    let is_asked = record.owner == link.name && record.section == Section::Answer;
    let owner = if is_asked {
        link.owner
    } else {
        Owner::Name(record.owner)
    };
    let ttl = relay.ttl(record.ttl);
    reply.push(record.section, owner, record.rtype, ttl, record.data)
}

/// The names that the CNAMEs of a reply lead to from `name`, in order.
fn targets(message: &Message, name: NameRef<'_>) -> impl Iterator<Item = NameBuf> {
    let target = |name: NameRef<'_>| {
        let is_alias =
            |r: &Record<'_>| (r.section, r.rtype, r.owner) == (Section::Answer, Type::CNAME, name);
        NameRef::read(message.records().find(is_alias)?.data).map(NameBuf::lowercase)
    };
    // The bound ends a loop.
    std::iter::successors(target(name), move |name| target(name.as_ref())).take(4 * MAX_ALIASES)
}

const BLOCK_TTL: u32 = 30;
const STALE: Reason = Reason::new(3, "no upstream answered in time");
const STALE_NXDOMAIN: Reason = Reason::new(19, STALE.text);
const BLOCKED: Reason = Reason::new(15, "blocked by the operator");
