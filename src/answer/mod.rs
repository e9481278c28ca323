//! From a query and a snapshot to a reply. It takes no lock, allocates nothing
//! and does no I/O, and every transport calls it. Names from upstream come
//! through the [`Outside`] that the caller passes.

mod autopath;
mod find;
pub mod listing;
mod locate;
mod outside;
mod pointers;
mod srv;
#[cfg(test)]
mod tests;
mod walk;
mod write;

use std::net::IpAddr;

use crate::config::Config;
use crate::snapshot::Snapshot;
use crate::wire::{
    CLASS_IN, MAX_MESSAGE, NameBuf, NameRef, Owner, Query, Question, Rcode, Reason, Reply, Section,
    Transport, Type,
};
pub use outside::{Outside, Relay, Unavailable};
use walk::Walk;
use write::Writer;

/// What a reply depends on besides the query and the snapshot.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    pub config: &'c Config,
    pub transport: Transport,
    pub client: IpAddr,
    /// A random number. It picks the address that comes first.
    pub rotation: u32,
}

impl Context<'_> {
    /// The size of the largest reply to `query`.
    pub fn limit(&self, query: &Query<'_>) -> usize {
        match self.transport {
            Transport::Udp => query.udp_size().min(self.config.max_udp_size).into(),
            _ => MAX_MESSAGE,
        }
    }
}

/// The reply that was written, in brief.
#[derive(Clone, Copy, Debug)]
pub struct Answered {
    pub len: usize,
    pub rcode: Rcode,
    pub truncated: bool,
    pub has_long_chain: bool,
}

/// Writes the reply to `query` at the start of `buffer`. Returns nothing if it
/// has to wait for `outside`, which is absent for a client that may not forward.
///
/// # Panics
/// If `buffer` is shorter than the largest reply that the transport allows.
pub fn answer(
    snapshot: &Snapshot,
    query: &Query<'_>,
    context: Context<'_>,
    outside: Option<&mut dyn Outside>,
    buffer: &mut [u8],
) -> Option<Answered> {
    let mut reply = Reply::new(&mut buffer[..context.limit(query)], query);
    if outside.is_some() {
        reply.set_recursion_available();
    }
    let outcome = screen(query).and_then(|question| {
        let mut walk = Walk {
            writer: Writer {
                reply: &mut reply,
                snapshot,
                rotation: context.rotation,
            },
            rules: &context.config.forwarding,
            outside,
            qtype: question.qtype,
            wants_recursion: query.wants_recursion(),
            room: Ok(()),
            reason: None,
        };
        resolve(&mut walk, question, context)
    });
    let has_long_chain = matches!(outcome, Err(Stop::LongChain));
    let Verdict(rcode, reason) = match outcome {
        Ok(verdict) => verdict,
        Err(Stop::Pending) => return None,
        Err(Stop::Error(verdict)) => {
            reply.clear();
            verdict
        }
        Err(Stop::LongChain) => {
            reply.clear();
            Verdict(
                Rcode::SERVFAIL,
                Some(Reason::new(0, "CNAME loop, or more than 8 in a row")),
            )
        }
    };
    Some(Answered {
        truncated: reply.is_truncated(),
        len: reply.finish(rcode, reason, context.config.max_udp_size),
        rcode,
        has_long_chain,
    })
}

struct Verdict(Rcode, Option<Reason>);

enum Stop {
    /// A reply with no records.
    Error(Verdict),
    LongChain,
    Pending,
}

impl Stop {
    // The codes are those of RFC 8914, section 4.
    const NOT_READY: Self = Self::new(Rcode::SERVFAIL, 14, "the first listing is not complete");
    const UNREACHABLE: Self = Self::new(Rcode::SERVFAIL, 22, "no upstream answered");
    const BUSY: Self = Self::new(Rcode::REFUSED, 0, "too many forwarded queries in flight");
    const OUTSIDE: Self = Self::new(Rcode::REFUSED, 20, "the name is outside every zone");
    const FORBIDDEN: Self = Self::new(Rcode::REFUSED, 18, "this client may not forward");
    const CLASS: Self = Self::new(Rcode::REFUSED, 21, "only class IN is served");
    const TRANSFER: Self = Self::new(Rcode::REFUSED, 18, "this transfer is not allowed");

    const fn new(rcode: Rcode, code: u16, text: &'static str) -> Self {
        Self::Error(Verdict(rcode, Some(Reason::new(code, text))))
    }

    const fn bare(rcode: Rcode) -> Self {
        Self::Error(Verdict(rcode, None))
    }
}

/// Turns away what is no ordinary question.
#[inline]
fn screen<'q>(query: &Query<'q>) -> Result<Question<'q>, Stop> {
    let question = query.checked_question().map_err(Stop::bare)?;
    match question.qtype {
        Type::OPT | Type::TSIG => Err(Stop::bare(Rcode::FORMERR)),
        Type::TKEY | Type::MAILA | Type::MAILB => Err(Stop::bare(Rcode::NOTIMP)),
        _ if question.class != CLASS_IN => Err(Stop::CLASS),
        Type::AXFR | Type::IXFR => Err(Stop::TRANSFER),
        _ => Ok(question),
    }
}

#[inline]
fn resolve(
    walk: &mut Walk<'_, '_, '_>,
    question: Question<'_>,
    context: Context<'_>,
) -> Result<Verdict, Stop> {
    let lowercase = NameBuf::lowercase(question.name);
    let name = lowercase.as_ref();
    if walk.rules.autopath
        && question.qtype.is_address()
        && let Some(verdict) = resolve_search(walk, name, context)?
    {
        return Ok(verdict);
    }
    let rewritten = locate::rewrite(walk.rules, name);
    walk.run(
        rewritten.as_ref().map_or(name, NameBuf::as_ref),
        Owner::Question,
    )
}

/// Answers the first step of a search with its last, unless that fails too.
#[inline(never)]
fn resolve_search(
    walk: &mut Walk<'_, '_, '_>,
    name: NameRef<'_>,
    context: Context<'_>,
) -> Result<Option<Verdict>, Stop> {
    let Some(outside) = walk.outside.as_deref_mut() else {
        return Ok(None);
    };
    let (snapshot, question) = (walk.writer.snapshot, (name, walk.qtype));
    let bare = autopath::shortcut(snapshot, context.config, outside, context.client, question);
    let Some(bare) = bare.map_err(|autopath::Pending| Stop::Pending)? else {
        return Ok(None);
    };
    let (bare, reply) = (bare.as_ref(), &mut walk.writer.reply);
    // With a TTL of 0, no cache gives this pod's answer to another.
    walk.room = reply.push(
        Section::Answer,
        Owner::Question,
        Type::CNAME,
        0,
        bare.bytes(),
    );
    let rewritten = locate::rewrite(walk.rules, bare);
    match walk.run(
        rewritten.as_ref().map_or(bare, NameBuf::as_ref),
        Owner::Name(bare),
    ) {
        Ok(verdict @ Verdict(Rcode::NOERROR, _)) => Ok(Some(verdict)),
        Err(Stop::Pending) => Err(Stop::Pending),
        _ => {
            walk.writer.reply.clear();
            (walk.room, walk.reason) = (Ok(()), None);
            Ok(None)
        }
    }
}
