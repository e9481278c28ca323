//! Writes the messages of one AXFR (RFC 5936) or IXFR (RFC 1995).

use std::iter::{self, Peekable};
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::editions::Edition;
use super::tsig::Signer;
use crate::answer::listing::{self, Listed, ZoneChanges};
use crate::record::Name;
use crate::snapshot::{Snapshot, Zone};
use crate::sys;
use crate::wire::{MAX_MESSAGE, Owner, Query, Rcode, Reply, Section};

/// A transfer that has been granted, and is ready to run.
pub(in crate::server) struct Transfer {
    /// The request, whose question each message repeats.
    pub(super) packet: Box<[u8]>,
    pub(super) apex: Name,
    /// What the secondary is to have.
    pub(super) edition: Arc<Snapshot>,
    /// What the secondary has now, if that is known.
    pub(super) base: Option<Edition>,
    pub(super) signer: Option<Signer>,
    /// The largest datagram that this server accepts, for the OPT record.
    pub(super) udp_size: u16,
    /// Counts this among the running transfers.
    pub(super) _permit: OwnedSemaphorePermit,
}

impl Transfer {
    /// Passes each message to `send`, which may block, and returns false once the
    /// secondary has gone.
    pub fn run(mut self, mut send: impl FnMut(&[u8]) -> bool) {
        // Both were checked when the transfer was granted.
        let Some(query) = Query::parse(&self.packet) else {
            return;
        };
        let Some(zone) = self.edition.zone_at(self.apex.as_ref()) else {
            return;
        };

        let mut records = records(self.base.as_ref(), &self.edition, zone).peekable();
        let signature_len = self.signer.as_ref().map_or(0, Signer::max_record_len);
        let mut message = Vec::new();
        while records.peek().is_some() {
            message.resize(MAX_MESSAGE - signature_len, 0);
            let mut reply = Reply::new(&mut message, &query);
            reply.set_authoritative();
            // A record that fits in no message ends the transfer unfinished.
            if fill(&mut reply, &mut records) == 0 {
                return;
            }
            let len = reply.finish(Rcode::NOERROR, None, self.udp_size);
            message.truncate(len);

            if let Some(signer) = &mut self.signer {
                signer.sign(&mut message, sys::unix_time().as_secs());
            }
            if !send(&message) {
                return;
            }
        }
    }
}

/// Everything to send: the changes since `base` if they are known, or else the whole
/// zone, between two copies of the new SOA.
fn records<'s>(
    base: Option<&Edition>,
    edition: &'s Snapshot,
    zone: &'s Zone,
) -> impl Iterator<Item = Listed> + use<'s> {
    let changes = base.and_then(|base| changes(base, edition, zone));
    let body: Box<dyn Iterator<Item = Listed>> = match changes {
        Some(changes) => Box::new(changes.into_iter()),
        None => Box::new(listing::all(edition, zone)),
    };
    iter::once(Listed::soa(zone))
        .chain(body)
        .chain(iter::once(Listed::soa(zone)))
}

/// The body of an IXFR: the old SOA, what was removed, the new SOA, and what was added.
fn changes(base: &Edition, edition: &Snapshot, zone: &Zone) -> Option<Vec<Listed>> {
    let old_zone = base.snapshot.zone_at(zone.apex())?;
    let ZoneChanges { removed, added } =
        listing::changes(&base.snapshot, &base.bookmark, edition, zone)?;

    let mut body = vec![Listed::soa(old_zone)];
    body.extend(removed);
    body.push(Listed::soa(zone));
    body.extend(added);
    Some(body)
}

/// Moves records into `reply` until it is long enough, and returns their number.
fn fill(reply: &mut Reply<'_>, records: &mut Peekable<impl Iterator<Item = Listed>>) -> usize {
    let mut count = 0;
    while reply.len() < MESSAGE_SIZE
        && let Some(record) = records.peek()
    {
        let owner = Owner::Name(record.name.as_ref());
        let pushed = reply.push(
            Section::Answer,
            owner,
            record.rtype,
            record.ttl,
            &record.data,
        );
        if pushed.is_err() {
            break;
        }
        records.next();
        count += 1;
    }
    count
}

/// Compression pointers reach no further, so a longer message would waste bytes.
const MESSAGE_SIZE: usize = 16 << 10;
