//! A hash table whose clones share all that neither has changed.

use std::sync::Arc;

/// Maps 32-bit hashes to values, several to a hash if need be.
///
/// Entries lie in small immutable shards, shards in pages, and pages in books. A
/// clone copies the list of books; a change copies one of each. The table grows
/// and shrinks a shard at a time (linear hashing), so no change pays for a
/// rehash of the whole. `LOAD` is the mean number of entries in a shard.
#[derive(Clone)]
pub(super) struct Shards<V, const LOAD: usize> {
    books: Vec<Book<V>>,
    shard_count: usize,
    len: usize,
}

type Book<V> = Arc<[Page<V>; SHARDS_IN_BOOK / SHARDS_IN_PAGE]>;
type Page<V> = Arc<[Shard<V>; SHARDS_IN_PAGE]>;

#[derive(Clone)]
struct Shard<V> {
    /// A bit for each hash. It lies in the page, so most look-ups of a missing
    /// name never load the entries.
    present: u64,
    entries: Arc<[(u32, V)]>,
}

impl<V: Clone, const LOAD: usize> Shards<V, LOAD> {
    pub fn new() -> Self {
        Self {
            books: vec![empty_book()],
            shard_count: 1,
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The values that have `hash`.
    #[inline]
    pub fn get(&self, hash: u32) -> impl Iterator<Item = &V> {
        let shard = self.shard(self.index_of(hash));
        let may_hold_hash = shard.present & presence_bit(hash) != 0;
        let len = if may_hold_hash {
            shard.entries.len()
        } else {
            0
        };
        shard.entries[..len]
            .iter()
            .filter(move |(known, _)| *known == hash)
            .map(|(_, value)| value)
    }

    /// Every hash with its value, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &(u32, V)> {
        (0..self.shard_count).flat_map(|index| self.entries(index))
    }

    /// Adds many entries, and builds each shard once. Growing the shards entry by
    /// entry would leave the heap full of holes.
    pub fn extend(&mut self, new: &mut [(u32, V)]) {
        self.len += new.len();
        while self.len > self.shard_count * LOAD {
            self.split();
        }

        let shard_count = self.shard_count;
        let index_of = |(hash, _): &(u32, V)| index_among(shard_count, *hash);
        new.sort_unstable_by_key(index_of);
        for group in new.chunk_by(|a, b| index_of(a) == index_of(b)) {
            let index = index_of(&group[0]);
            let entries = self.entries(index).iter().chain(group).cloned().collect();
            self.set(index, entries);
        }
    }

    pub fn insert(&mut self, hash: u32, value: V) {
        self.extend(&mut [(hash, value)]);
    }

    /// Removes one value that has `hash`, and that `is_wanted` accepts.
    pub fn remove(&mut self, hash: u32, is_wanted: impl Fn(&V) -> bool) -> Option<V> {
        let index = self.index_of(hash);
        let entries = self.entries(index);
        let position = entries
            .iter()
            .position(|(known, value)| *known == hash && is_wanted(value))?;
        let (_, removed) = entries[position].clone();

        let kept = entries[..position].iter().chain(&entries[position + 1..]);
        self.set(index, kept.cloned().collect());
        self.len -= 1;

        // Shards join at half the load, so that one entry coming and going splits nothing.
        while self.shard_count > 1 && self.len < self.shard_count * LOAD / 2 {
            self.join();
        }
        Some(removed)
    }

    /// Adds a shard, and moves into it those entries of its sibling that now belong there.
    fn split(&mut self) {
        let new = self.shard_count;
        self.shard_count += 1;
        if new.is_multiple_of(SHARDS_IN_BOOK) {
            self.books.push(empty_book());
        }

        let entries = self.entries(sibling(new)).iter().cloned();
        let (moved, kept): (Vec<_>, Vec<_>) =
            entries.partition(|(hash, _)| self.index_of(*hash) == new);
        self.set(sibling(new), kept.into());
        self.set(new, moved.into());
    }

    /// Undoes the last split.
    fn join(&mut self) {
        self.shard_count -= 1;
        let last = self.shard_count;

        let joined = self.entries(sibling(last)).iter().chain(self.entries(last));
        self.set(sibling(last), joined.cloned().collect());
        self.set(last, Arc::default());
        self.books.truncate(last.div_ceil(SHARDS_IN_BOOK));
    }

    #[inline]
    fn index_of(&self, hash: u32) -> usize {
        index_among(self.shard_count, hash)
    }

    #[inline]
    fn shard(&self, index: usize) -> &Shard<V> {
        let book = &self.books[index / SHARDS_IN_BOOK];
        let page = &book[index % SHARDS_IN_BOOK / SHARDS_IN_PAGE];
        &page[index % SHARDS_IN_PAGE]
    }

    fn entries(&self, index: usize) -> &[(u32, V)] {
        &self.shard(index).entries
    }

    /// Replaces a shard. Its book and page are copied first if a clone shares them.
    fn set(&mut self, index: usize, entries: Arc<[(u32, V)]>) {
        let book = Arc::make_mut(&mut self.books[index / SHARDS_IN_BOOK]);
        let page = Arc::make_mut(&mut book[index % SHARDS_IN_BOOK / SHARDS_IN_PAGE]);
        page[index % SHARDS_IN_PAGE] = Shard::new(entries);
    }
}

impl<V> Shard<V> {
    fn new(entries: Arc<[(u32, V)]>) -> Self {
        let present = entries
            .iter()
            .fold(0, |bits, (hash, _)| bits | presence_bit(*hash));
        Self { present, entries }
    }
}

/// One of 64 bits, picked by the top of the hash, since the bottom picks the shard.
fn presence_bit(hash: u32) -> u64 {
    1 << (hash >> 26)
}

/// The shard for `hash`: its low bits, or one bit fewer if that shard is not split off yet.
#[inline]
fn index_among(shard_count: usize, hash: u32) -> usize {
    let mask = shard_count.next_power_of_two() - 1;
    let index = hash as usize & mask;
    if index < shard_count {
        index
    } else {
        index & (mask >> 1)
    }
}

/// The shard that `index` was split from.
fn sibling(index: usize) -> usize {
    index ^ (1 << index.ilog2())
}

fn empty_book<V>() -> Book<V> {
    let page = Arc::new(std::array::from_fn(|_| Shard::new(Arc::default())));
    Arc::new(std::array::from_fn(|_| Arc::clone(&page)))
}

/// Copying a page touches each shard's reference count, which is a
/// cache miss, so pages are the smallest of the three levels.
const SHARDS_IN_PAGE: usize = 16;
/// A million addresses take about 60 books.
const SHARDS_IN_BOOK: usize = 32 * SHARDS_IN_PAGE;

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
                let hash = random.u32(..4000).wrapping_mul(0x9E37_79B9);
                model.push((hash, step));
                table.insert(hash, step);
            } else {
                let (hash, value) = model.swap_remove(random.usize(..model.len()));
                assert_eq!(table.remove(hash, |v| *v == value), Some(value));
            }
            if step % 250 == 249 {
                clones.push((table.clone(), model.clone()));
            }
        }
        assert!(clones.iter().any(|(table, _)| table.books.len() > 2));
        assert!(table.shard_count <= table.len().max(1));
        assert_eq!(
            table.books.len(),
            table.shard_count.div_ceil(SHARDS_IN_BOOK)
        );
        for (table, model) in clones {
            assert_eq!(table.len(), model.len());
            assert_eq!(table.iter().count(), model.len());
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
        let books = || before.books.iter().zip(&table.books);
        assert_eq!(books().filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 1);
        let pairs = books().flat_map(|(a, b)| a.iter().zip(b.iter()));
        assert_eq!(pairs.filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 1);
    }
}
