//! A hash table whose clones share all that neither has changed.

use std::sync::Arc;

/// Maps 32-bit hashes to values, several to a hash if need be.
///
/// Entries lie in small immutable shards, and shards in pages. A clone copies
/// the list of pages; a change copies one page and one shard. The table grows
/// and shrinks a shard at a time (linear hashing), so no change pays for a
/// rehash of the whole. `LOAD` is the mean number of entries in a shard.
#[derive(Clone)]
pub(super) struct Shards<V, const LOAD: usize> {
    pages: Vec<Arc<[Shard<V>; PAGE]>>,
    shard_count: usize,
    len: usize,
}

#[derive(Clone)]
struct Shard<V> {
    /// A bit for each hash. It lies in the page, so most look-ups of a missing
    /// name never load the entries.
    present: u64,
    entries: Arc<[(u32, V)]>,
}

impl<V> Shard<V> {
    fn new(entries: Arc<[(u32, V)]>) -> Self {
        let present = entries.iter().fold(0, |bits, entry| bits | bit(entry.0));
        Self { present, entries }
    }
}

/// From the top of the hash, since the bottom picks the shard.
fn bit(hash: u32) -> u64 {
    1 << (hash >> 26)
}

impl<V: Clone, const LOAD: usize> Shards<V, LOAD> {
    pub fn new() -> Self {
        Self {
            pages: vec![empty_page()],
            shard_count: 1,
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, hash: u32) -> impl Iterator<Item = &V> {
        let index = self.index_of(hash);
        let shard = &self.pages[index / PAGE][index % PAGE];
        let len = if shard.present & bit(hash) == 0 {
            0
        } else {
            shard.entries.len()
        };
        let entries = shard.entries[..len].iter();
        entries.filter(move |entry| entry.0 == hash).map(|e| &e.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(u32, V)> {
        (0..self.shard_count).flat_map(|index| self.shard(index))
    }

    pub fn insert(&mut self, hash: u32, value: V) {
        let index = self.index_of(hash);
        let entries = self.shard(index).iter().cloned().chain([(hash, value)]);
        self.set(index, entries.collect());
        self.len += 1;
        if self.len > self.shard_count * LOAD {
            self.split();
        }
    }

    /// Removes one value that `is_wanted` accepts.
    pub fn remove(&mut self, hash: u32, is_wanted: impl Fn(&V) -> bool) -> Option<V> {
        let index = self.index_of(hash);
        let is_match = |entry: &(u32, V)| entry.0 == hash && is_wanted(&entry.1);
        let at = self.shard(index).iter().position(is_match)?;
        let shard = self.shard(index);
        let removed = shard[at].1.clone();
        let kept = shard[..at].iter().chain(&shard[at + 1..]);
        self.set(index, kept.cloned().collect());
        self.len -= 1;
        // Half the load, so that one entry coming and going splits nothing.
        while self.shard_count > 1 && self.len < self.shard_count * LOAD / 2 {
            self.join();
        }
        Some(removed)
    }

    fn split(&mut self) {
        let new = self.shard_count;
        self.shard_count += 1;
        if new.is_multiple_of(PAGE) {
            self.pages.push(empty_page());
        }
        let entries = self.shard(sibling(new)).iter().cloned();
        let (moved, kept): (Vec<_>, Vec<_>) = entries.partition(|e| self.index_of(e.0) == new);
        self.set(sibling(new), kept.into());
        self.set(new, moved.into());
    }

    fn join(&mut self) {
        self.shard_count -= 1;
        let last = self.shard_count;
        let joined = self.shard(sibling(last)).iter().chain(self.shard(last));
        self.set(sibling(last), joined.cloned().collect());
        self.set(last, Arc::default());
        self.pages.truncate(last.div_ceil(PAGE));
    }

    #[inline]
    fn index_of(&self, hash: u32) -> usize {
        let mask = self.shard_count.next_power_of_two() - 1;
        match hash as usize & mask {
            index if index < self.shard_count => index,
            not_yet_split_off => not_yet_split_off & mask >> 1,
        }
    }

    #[inline]
    fn shard(&self, index: usize) -> &[(u32, V)] {
        &self.pages[index / PAGE][index % PAGE].entries
    }

    fn set(&mut self, index: usize, entries: Arc<[(u32, V)]>) {
        Arc::make_mut(&mut self.pages[index / PAGE])[index % PAGE] = Shard::new(entries);
    }
}

/// The shard that `index` was split from.
fn sibling(index: usize) -> usize {
    index ^ 1 << index.ilog2()
}

fn empty_page<V>() -> Arc<[Shard<V>; PAGE]> {
    Arc::new(std::array::from_fn(|_| Shard::new(Arc::default())))
}

/// Near the square root of the shard count of a large cluster, which makes
/// the two copies that a change pays for about equal.
const PAGE: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_keep_their_contents_through_growth_and_shrinking() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut table = Shards::<u32, 2>::new();
        let mut model: Vec<(u32, u32)> = Vec::new();
        let mut clones = Vec::new();
        for step in 0..6000 {
            let insert_share = if step < 3000 { 9 } else { 1 };
            if model.is_empty() || random.u8(..10) < insert_share {
                model.push((random.u32(..4000).wrapping_mul(0x9E37_79B9), step));
                table.insert(model[model.len() - 1].0, step);
            } else {
                let (hash, value) = model.swap_remove(random.usize(..model.len()));
                assert_eq!(table.remove(hash, |v| *v == value), Some(value));
            }
            if step % 250 == 249 {
                clones.push((table.clone(), model.clone()));
            }
        }
        assert!(clones.iter().any(|(table, _)| table.pages.len() > 4));
        assert!(table.shard_count <= table.len().max(1));
        assert_eq!(table.pages.len(), table.shard_count.div_ceil(PAGE));
        for (table, model) in clones {
            assert_eq!(
                (table.len(), table.iter().count()),
                (model.len(), model.len())
            );
            for (hash, value) in model {
                assert!(table.get(hash).any(|v| *v == value));
            }
        }
    }

    #[test]
    fn a_change_copies_one_page() {
        let mut table = Shards::<u32, 4>::new();
        (0..10_002).for_each(|n| table.insert(n, n));
        let before = table.clone();
        table.remove(77, |_| true);
        let pairs = before.pages.iter().zip(&table.pages);
        assert_eq!(pairs.filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 1);
    }
}
