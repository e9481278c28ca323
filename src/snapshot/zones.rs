//! The zones of a snapshot, in an order that finds the closest one first.

use std::cmp::Reverse;
use std::sync::Arc;

use super::zone::Zone;
use crate::wire::NameRef;

/// Sorted with the longest apex first. Clones share the list until one changes it.
#[derive(Clone, Default)]
pub(super) struct ZoneList(Arc<Vec<Zone>>);

impl ZoneList {
    #[inline]
    pub fn as_slice(&self) -> &[Zone] {
        &self.0
    }

    /// The zone whose apex is `apex`.
    pub fn at(&self, apex: NameRef<'_>) -> Option<&Zone> {
        self.0.get(self.position(apex).ok()?)
    }

    /// Adds, replaces or removes the zone at `apex`. Returns whether that changed anything.
    pub fn set(&mut self, apex: NameRef<'_>, zone: Option<Zone>) -> bool {
        if self.at(apex) == zone.as_ref() {
            return false;
        }
        let replaced = match self.position(apex) {
            Ok(index) => index..index + 1,
            Err(index) => index..index,
        };
        Arc::make_mut(&mut self.0).splice(replaced, zone);
        true
    }

    pub fn set_live_serial(&mut self, serial: u32) {
        for zone in Arc::make_mut(&mut self.0) {
            zone.set_live_serial(serial);
        }
    }

    /// Where the zone at `apex` is, or would be.
    fn position(&self, apex: NameRef<'_>) -> Result<usize, usize> {
        self.0
            .binary_search_by(|zone| order(zone.apex()).cmp(&order(apex)))
    }
}

fn order(apex: NameRef<'_>) -> Reverse<(usize, &[u8])> {
    Reverse((apex.bytes().len(), apex.bytes()))
}
