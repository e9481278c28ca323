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

type Book<V> = Arc<[Arc<[Shard<V>; PAGE]>; BOOK / PAGE]>;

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
            books: vec![empty_book()],
            shard_count: 1,
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, hash: u32) -> impl Iterator<Item = &V> {
        let shard = self.locate(self.index_of(hash));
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

    /// Builds each shard once. Growing them entry by entry would leave the heap full of holes.
    pub fn extend(&mut self, new: &mut [(u32, V)]) {
        self.len += new.len();
        while self.len > self.shard_count * LOAD {
            self.split();
        }
        let index_of = {
            let shard_count = self.shard_count;
            move |entry: &(u32, V)| index_among(shard_count, entry.0)
        };
        new.sort_unstable_by_key(index_of);
        for group in new.chunk_by(|a, b| index_of(a) == index_of(b)) {
            let index = index_of(&group[0]);
            self.set(
                index,
                self.shard(index).iter().chain(group).cloned().collect(),
            );
        }
    }

    pub fn insert(&mut self, hash: u32, value: V) {
        self.extend(&mut [(hash, value)]);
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
        if new.is_multiple_of(BOOK) {
            self.books.push(empty_book());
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
        self.books.truncate(last.div_ceil(BOOK));
    }

    #[inline]
    fn index_of(&self, hash: u32) -> usize {
        index_among(self.shard_count, hash)
    }

    #[inline]
    fn locate(&self, index: usize) -> &Shard<V> {
        &self.books[index / BOOK][index % BOOK / PAGE][index % PAGE]
    }

    fn shard(&self, index: usize) -> &[(u32, V)] {
        &self.locate(index).entries
    }

    fn set(&mut self, index: usize, entries: Arc<[(u32, V)]>) {
        let page = &mut Arc::make_mut(&mut self.books[index / BOOK])[index % BOOK / PAGE];
        Arc::make_mut(page)[index % PAGE] = Shard::new(entries);
    }
}

#[inline]
fn index_among(shard_count: usize, hash: u32) -> usize {
    let mask = shard_count.next_power_of_two() - 1;
    match hash as usize & mask {
        index if index < shard_count => index,
        not_yet_split_off => not_yet_split_off & mask >> 1,
    }
}

/// The shard that `index` was split from.
fn sibling(index: usize) -> usize {
    index ^ 1 << index.ilog2()
}

fn empty_book<V>() -> Book<V> {
    let page = Arc::new(std::array::from_fn(|_| Shard::new(Arc::default())));
    Arc::new(std::array::from_fn(|_| Arc::clone(&page)))
}

/// The shards in a page. A copy touches each one's reference count, which is a
/// cache miss, so pages are the smallest of the three levels.
const PAGE: usize = 16;
/// The shards in a book. A million addresses then take about 60 books.
const BOOK: usize = 32 * PAGE;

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
        assert!(clones.iter().any(|(table, _)| table.books.len() > 2));
        assert!(table.shard_count <= table.len().max(1));
        assert_eq!(table.books.len(), table.shard_count.div_ceil(BOOK));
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
        let books = || before.books.iter().zip(&table.books);
        assert_eq!(books().filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 1);
        let pairs = books().flat_map(|(a, b)| a.iter().zip(b.iter()));
        assert_eq!(pairs.filter(|(a, b)| !Arc::ptr_eq(a, b)).count(), 1);
    }
}
