//! Writes the messages of one AXFR (RFC 5936) or IXFR (RFC 1995).

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::tsig::Signer;
use crate::answer::listing::{self, Listed};
use crate::record::Name;
use crate::snapshot::Snapshot;
use crate::sys;
use crate::wire::{MAX_MESSAGE, Owner, Query, Rcode, Reply, Section};

pub struct Transfer {
    pub(super) packet: Box<[u8]>,
    pub(super) apex: Name,
    pub(super) edition: Arc<Snapshot>,
    /// What the secondary has, if that is known.
    pub(super) base: Option<Arc<Snapshot>>,
    pub(super) signer: Option<Signer>,
    pub(super) udp_size: u16,
    pub(super) _slot: OwnedSemaphorePermit,
}

impl Transfer {
    /// Blocks. `send` returns false once the secondary has gone.
    pub fn run(mut self, mut send: impl FnMut(&[u8]) -> bool) -> Option<()> {
        let query = Query::parse(&self.packet)?;
        let zone = self.edition.zone_at(self.apex.as_ref())?;
        let changes = self.base.as_ref().and_then(|base| {
            let [removed, added] = listing::changes(base, &self.edition, zone)?;
            Some([
                vec![Listed::soa(base.zone_at(zone.apex())?)],
                removed,
                vec![Listed::soa(zone)],
                added,
            ])
        });
        let body: Box<dyn Iterator<Item = Listed>> = match changes {
            Some(parts) => Box::new(parts.into_iter().flatten()),
            None => Box::new(listing::all(&self.edition, zone)),
        };
        let mut records = [Listed::soa(zone)]
            .into_iter()
            .chain(body)
            .chain([Listed::soa(zone)])
            .peekable();
        let room = MAX_MESSAGE - self.signer.as_ref().map_or(0, Signer::size);
        let mut message = Vec::new();
        while records.peek().is_some() {
            message.resize(room, 0);
            let mut reply = Reply::new(&mut message, &query);
            reply.set_authoritative();
            let push = |reply: &mut Reply<'_>, r: &Listed| {
                (reply.push(
                    Section::Answer,
                    Owner::Name(r.name.as_ref()),
                    r.rtype,
                    r.ttl,
                    &r.data,
                ))
                .is_ok()
            };
            // A record that fits in no message ends the transfer unfinished.
            records.next_if(|record| push(&mut reply, record))?;
            while reply.len() < MESSAGE_SIZE && records.next_if(|r| push(&mut reply, r)).is_some() {
            }
            let len = reply.finish(Rcode::NOERROR, None, self.udp_size);
            message.truncate(len);
            if let Some(signer) = &mut self.signer {
                signer.sign(&mut message, sys::unix_time().as_secs());
            }
            send(&message).then_some(())?;
        }
        Some(())
    }
}

/// Compression pointers reach no further.
const MESSAGE_SIZE: usize = 16 << 10;
