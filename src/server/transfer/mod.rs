//! Acts as a primary: zone transfers, and signed queries.

mod keys;
pub mod notify;
mod stream;
mod tsig;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use crate::answer::{Answered, Context, answer};
use crate::record::Name;
use crate::snapshot::{Snapshot, Zone};
use crate::sys;
use crate::wire::{
    CLASS_IN, Message, Owner, Query, Rcode, Reason, Reply, Section, Transport, Type,
};
pub use keys::Keys;
pub use stream::Transfer;
use tsig::Signer;

pub struct Transfers {
    pub keys: Keys,
    /// The snapshots that were last handed out, oldest first. Several may bear
    /// one serial, so the first that is handed out stands for it; a higher
    /// serial always follows.
    editions: Mutex<VecDeque<Arc<Snapshot>>>,
    slots: Arc<Semaphore>,
    /// A process before this one may have used the serials up to here.
    start_serial: u32,
}

/// A reply of one message.
enum Brief<'z> {
    Error(Rcode, Option<Reason>),
    /// The secondary is up to date, or must come back over TCP.
    Soa(&'z Zone),
    /// As for an ordinary query, which refuses a transfer.
    Answer,
}

impl Default for Transfers {
    fn default() -> Self {
        Self {
            keys: Keys::default(),
            editions: Mutex::default(),
            slots: Arc::new(Semaphore::new(MAX_TRANSFERS)),
            start_serial: sys::unix_time().as_secs() as u32,
        }
    }
}

impl Transfers {
    /// Either writes the reply to `buffer`, or returns the transfer to run.
    #[cold]
    pub(super) fn respond(
        &self,
        snapshot: &Arc<Snapshot>,
        packet: &[u8],
        query: &Query<'_>,
        context: Context<'_>,
        buffer: &mut [u8],
    ) -> (Answered, Option<Box<Transfer>>) {
        let (message, now) = (Message::parse(packet), sys::unix_time().as_secs());
        let signature = message
            .as_ref()
            .and_then(|message| message.signature.as_ref());
        let mut signer = signature.and_then(|s| Signer::for_reply(packet, s, &self.keys, now));
        let brief = match (&message, &signer) {
            (None, _) => Brief::Error(Rcode::FORMERR, None),
            (_, None) if signature.is_some() => Brief::Error(Rcode::FORMERR, None),
            (_, Some(signer)) if !signer.is_valid() => Brief::Error(Rcode::NOTAUTH, None),
            (Some(message), _) => match self.admit(snapshot, packet, query, message, context) {
                Err(brief) => brief,
                Ok(mut transfer) => {
                    transfer.signer = signer;
                    let begun = Answered {
                        len: 0,
                        rcode: Rcode::NOERROR,
                        truncated: false,
                        has_long_chain: false,
                    };
                    return (begun, Some(transfer));
                }
            },
        };
        let mut answered = write(brief, snapshot, query, context, buffer);
        if let Some(signer) = &mut signer {
            if answered.len + signer.size() > context.limit(query) {
                let mut reply = Reply::new(buffer, query);
                reply.set_truncated();
                answered.len = reply.finish(answered.rcode, None, context.config.max_udp_size);
                answered.truncated = true;
            }
            let mut signed = buffer[..answered.len].to_vec();
            signer.sign(&mut signed, now);
            // With names so long that even this does not fit, TC goes unsigned.
            if signed.len() <= context.limit(query) {
                buffer[..signed.len()].copy_from_slice(&signed);
                answered.len = signed.len();
            }
        }
        (answered, None)
    }

    /// Whether the zone is whole, and its serial is this process's own.
    pub(super) fn can_offer(&self, snapshot: &Snapshot, zone: &Zone) -> bool {
        !snapshot.is_incomplete_within(zone.apex()) && snapshot.serial() > self.start_serial
    }

    fn admit<'s>(
        &self,
        snapshot: &'s Arc<Snapshot>,
        packet: &[u8],
        query: &Query<'_>,
        message: &Message,
        context: Context<'_>,
    ) -> Result<Box<Transfer>, Brief<'s>> {
        let config = &context.config.transfers;
        let is_allowed = (config.transfer_allow.iter())
            .any(|network| network.contains(context.client))
            && (message.signature.is_some() || config.transfer_key_file.is_none());
        let question = query
            .checked_question()
            .ok()
            .filter(|q| is_allowed && q.class == CLASS_IN);
        let question = question.ok_or(Brief::Answer)?;
        let is_incremental = match (question.qtype, context.transport) {
            (Type::IXFR, Transport::Udp | Transport::Tcp | Transport::Tls) => true,
            (Type::AXFR, Transport::Tcp | Transport::Tls) => false,
            _ => return Err(Brief::Answer),
        };
        let apex = Name::from(question.name);
        let zone = match snapshot.zone_at(apex.as_ref()) {
            Some(zone) if self.can_offer(snapshot, zone) => zone,
            None if !snapshot.is_incomplete_at(apex.as_ref()) => return Err(NO_SUCH_ZONE),
            _ => return Err(NOT_READY),
        };
        let known =
            is_incremental.then(|| serial_in(message).ok_or(Brief::Error(Rcode::FORMERR, None)));
        let known = known.transpose()?;
        // Serials wrap around (RFC 1982).
        let is_current = |known: u32| known.wrapping_sub(snapshot.serial()).cast_signed() >= 0;
        if context.transport == Transport::Udp || known.is_some_and(is_current) {
            return Err(Brief::Soa(zone));
        }
        let _slot = Arc::clone(&self.slots)
            .try_acquire_owned()
            .map_err(|_| BUSY)?;
        let mut editions = self.editions.lock().unwrap_or_else(PoisonError::into_inner);
        let base = editions
            .iter()
            .find(|old| Some(old.serial()) == known)
            .cloned();
        let pinned = editions
            .back()
            .filter(|last| last.serial() >= snapshot.serial())
            .cloned();
        let edition = pinned.unwrap_or_else(|| {
            editions.push_back(Arc::clone(snapshot));
            Arc::clone(snapshot)
        });
        if editions.len() > MAX_EDITIONS {
            editions.pop_front();
        }
        // The zone may be newer than the edition, until the next serial.
        edition
            .zone_at(apex.as_ref())
            .filter(|zone| self.can_offer(&edition, zone))
            .ok_or(NOT_READY)?;
        Ok(Box::new(Transfer {
            packet: packet.into(),
            apex,
            edition,
            base,
            signer: None,
            udp_size: context.config.max_udp_size,
            _slot,
        }))
    }
}

fn write(
    brief: Brief<'_>,
    snapshot: &Snapshot,
    query: &Query<'_>,
    context: Context<'_>,
    buffer: &mut [u8],
) -> Answered {
    // With no upstreams given, an answer never waits.
    if let Brief::Answer = brief
        && let Some(answered) = answer(snapshot, query, context, None, buffer)
    {
        return answered;
    }
    let mut reply = Reply::new(&mut buffer[..context.limit(query)], query);
    let (rcode, reason) = match brief {
        Brief::Error(rcode, reason) => (rcode, reason),
        Brief::Answer => (Rcode::SERVFAIL, None),
        Brief::Soa(zone) => {
            reply.set_authoritative();
            if reply
                .push(
                    Section::Answer,
                    Owner::Question,
                    Type::SOA,
                    zone.ttl(),
                    zone.soa(),
                )
                .is_err()
            {
                reply.set_truncated();
            }
            (Rcode::NOERROR, None)
        }
    };
    Answered {
        truncated: reply.is_truncated(),
        len: reply.finish(rcode, reason, context.config.max_udp_size),
        rcode,
        has_long_chain: false,
    }
}

/// The serial that the secondary has.
fn serial_in(request: &Message) -> Option<u32> {
    let soa = request.records().find(|record| record.rtype == Type::SOA)?;
    soa.data
        .last_chunk::<20>()?
        .first_chunk()
        .copied()
        .map(u32::from_be_bytes)
}

const NO_SUCH_ZONE: Brief<'_> =
    Brief::Error(Rcode::NOTAUTH, Some(Reason::new(20, "no such zone here")));
const NOT_READY: Brief<'_> = Brief::Error(
    Rcode::SERVFAIL,
    Some(Reason::new(14, "the zone is not complete yet")),
);
const BUSY: Brief<'_> = Brief::Error(
    Rcode::REFUSED,
    Some(Reason::new(0, "too many transfers at once")),
);
const MAX_TRANSFERS: usize = 16;
/// A secondary that is further behind gets the whole zone.
const MAX_EDITIONS: usize = 8;
