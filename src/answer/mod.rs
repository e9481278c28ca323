//! From a query and a snapshot to a reply. It takes no lock, allocates nothing
//! and does no I/O, and every transport calls it.

mod find;
mod pointers;
mod srv;
#[cfg(test)]
mod tests;
mod write;

use crate::snapshot::Snapshot;
use crate::wire::{
    CLASS_IN, Full, MAX_MESSAGE, NameBuf, NameRef, Owner, Query, Question, Rcode, Reason, Reply,
    Section, Transport, Type,
};
use find::{Found, find, find_cut};
use write::Writer;

/// What a reply depends on besides the query and the snapshot.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub transport: Transport,
    /// The largest datagram that this server sends. At least 512.
    pub max_udp_size: u16,
    /// A random number. It picks the address that comes first.
    pub rotation: u32,
}

/// The reply that was written, in brief.
#[derive(Clone, Copy, Debug)]
pub struct Answered {
    pub len: usize,
    pub rcode: Rcode,
    pub truncated: bool,
}

/// Writes the reply to `query` at the start of `buffer`.
///
/// # Panics
/// If `buffer` is shorter than the largest reply that the transport allows.
pub fn answer(
    snapshot: &Snapshot,
    query: &Query<'_>,
    context: Context,
    buffer: &mut [u8],
) -> Answered {
    let limit = match context.transport {
        Transport::Udp => query.udp_size().min(context.max_udp_size).into(),
        Transport::Tcp => MAX_MESSAGE,
    };
    let mut reply = Reply::new(&mut buffer[..limit], query);
    let mut writer = Writer {
        reply: &mut reply,
        snapshot,
        rotation: context.rotation,
    };
    let (rcode, reason) = match screen(query).and_then(|question| resolve(&mut writer, question)) {
        Ok(rcode) => (rcode, None),
        Err(Failure(rcode, reason)) => {
            reply.clear();
            (rcode, reason)
        }
    };
    Answered {
        truncated: reply.is_truncated(),
        len: reply.finish(rcode, reason, context.max_udp_size),
        rcode,
    }
}

/// A reply with no records.
struct Failure(Rcode, Option<Reason>);

impl Failure {
    // The codes are those of RFC 8914, section 4.
    const NOT_READY: Self = Self::new(Rcode::SERVFAIL, 14, "the first listing is not complete");
    const ALIAS_LOOP: Self = Self::new(Rcode::SERVFAIL, 0, "CNAME loop, or more than 8 in a row");
    const OUTSIDE: Self = Self::new(Rcode::REFUSED, 20, "the name is outside every zone");
    const CLASS: Self = Self::new(Rcode::REFUSED, 21, "only class IN is served");
    const TRANSFER: Self = Self::new(Rcode::REFUSED, 18, "zone transfers are not allowed");

    const fn new(rcode: Rcode, code: u16, text: &'static str) -> Self {
        Self(rcode, Some(Reason { code, text }))
    }
}

/// Turns away what is no ordinary question.
#[inline]
fn screen<'q>(query: &Query<'q>) -> Result<Question<'q>, Failure> {
    let question = (query.checked_question()).map_err(|rcode| Failure(rcode, None))?;
    match question.qtype {
        Type::OPT | Type::TSIG => Err(Failure(Rcode::FORMERR, None)),
        Type::TKEY | Type::MAILA | Type::MAILB => Err(Failure(Rcode::NOTIMP, None)),
        _ if question.class != CLASS_IN => Err(Failure::CLASS),
        Type::AXFR | Type::IXFR => Err(Failure::TRANSFER),
        _ => Ok(question),
    }
}

/// Follows CNAMEs from the question's name (RFC 1034, section 4.3.2).
#[inline]
fn resolve(writer: &mut Writer<'_, '_, '_>, question: Question<'_>) -> Result<Rcode, Failure> {
    let (snapshot, qtype) = (writer.snapshot, question.qtype);
    let lowercase = NameBuf::lowercase(question.name);
    let mut name: NameRef<'_> = lowercase.as_ref();
    let mut owner = Owner::Question;
    // The walk goes on when the reply is full, to find the right code.
    let mut room: Result<(), Full> = Ok(());
    let mut aliases = 0;
    let rcode = loop {
        let zone = snapshot.zone_of(name);
        if snapshot.has_cuts()
            && let Some(cut) = zone.and_then(|zone| find_cut(snapshot, zone, name))
            // The parent holds the DS records of a delegated name.
            && !(qtype == Type::DS && cut.name() == name)
        {
            room = room.and_then(|()| writer.referral(cut));
            break Rcode::NOERROR;
        }
        let Some(found) = find(snapshot, zone, name) else {
            match zone {
                _ if snapshot.is_incomplete_at(name) => return Err(Failure::NOT_READY),
                None if aliases == 0 => return Err(Failure::OUTSIDE),
                None => break Rcode::NOERROR,
                Some(zone) => {
                    writer.reply.set_authoritative();
                    room = room.and_then(|()| writer.negative(zone));
                    break Rcode::NXDOMAIN;
                }
            }
        };
        writer.reply.set_authoritative();
        if let Found::Stored(records) = found
            && !matches!(qtype, Type::CNAME | Type::ANY)
            && let Some(alias) = records.get(Type::CNAME)
            && let Some(target) = alias.targets().next()
        {
            aliases += 1;
            if aliases > MAX_ALIASES {
                return Err(Failure::ALIAS_LOOP);
            }
            room = room.and_then(|()| writer.set(Section::Answer, owner, alias));
            (name, owner) = (target, Owner::Name(target));
            continue;
        }
        room = room.and_then(|()| {
            let qtype = match qtype {
                Type::ANY => type_for_any(found),
                other => other,
            };
            match zone {
                Some(zone) if qtype == Type::SOA && zone.apex() == name => {
                    (writer.reply).push(Section::Answer, owner, qtype, zone.ttl(), zone.soa())
                }
                _ if writer.answer(owner, found, qtype)? => Ok(()),
                Some(zone) => writer.negative(zone),
                None => writer.lone_negative(owner, found),
            }
        });
        break Rcode::NOERROR;
    };
    if room.is_err() {
        writer.reply.set_truncated();
    }
    Ok(rcode)
}

/// ANY gets one record set (RFC 8482).
fn type_for_any(found: Found<'_>) -> Type {
    match found {
        Found::Stored(records) => records.sets().next().map_or(Type::A, |set| set.rtype),
        Found::Endpoint(_, target) if target.addresses(false, 0).next().is_none() => Type::AAAA,
        Found::Pod { address, .. } => crate::record::address::record_type(address),
        Found::Port(..) => Type::SRV,
        Found::Reverse { .. } => Type::PTR,
        Found::Endpoint(..) | Found::Empty => Type::A,
    }
}

const MAX_ALIASES: usize = 8;
