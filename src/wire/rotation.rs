//! Chooses where a set of addresses starts, so that clients spread over them.

/// Maps a random `seed` to `0..count`, by a multiplication in place of the slower
/// division.
#[inline]
pub fn pick(seed: u32, count: usize) -> usize {
    ((u64::from(seed) * count as u64) >> 32) as usize
}
