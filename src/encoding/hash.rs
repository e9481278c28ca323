//! A hash that may be stored, and compared between servers.

use ring::digest::{SHA256, digest};

/// The first eight bytes of the SHA-256 of `bytes`: the same in every process and release.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let digest = digest(&SHA256, bytes);
    let first_bytes = digest.as_ref().first_chunk().copied().unwrap_or_default();
    u64::from_be_bytes(first_bytes)
}
