//! A feeder's recent updates, each encoded once. A follower holds only a position here,
//! so a slow one costs no memory: it falls off the end, and starts again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The latest updates, up to a limit in bytes and in age.
#[derive(Default)]
pub struct Log {
    entries: VecDeque<Entry>,
    /// The position of the first entry.
    start: u64,
    /// The size of all entries.
    bytes: usize,
}

/// The messages of one update. They are kept or dropped together.
pub type Messages = Arc<[Vec<u8>]>;

struct Entry {
    messages: Messages,
    bytes: usize,
    added: Instant,
}

/// A follower's position is no longer in the log.
#[derive(Debug, PartialEq, Eq)]
pub struct TooSlow;

impl Log {
    /// The position that the next update will have.
    pub fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    /// Adds an update, and drops old ones. The newest stays whatever its size.
    pub fn push(&mut self, messages: Messages, now: Instant) {
        let bytes = messages.iter().map(Vec::len).sum();
        self.bytes += bytes;

        while let Some(oldest) = self.entries.front()
            && (self.bytes > MAX_BYTES || now - oldest.added > MAX_AGE)
        {
            self.bytes -= oldest.bytes;
            self.start += 1;
            self.entries.pop_front();
        }
        self.entries.push_back(Entry {
            messages,
            bytes,
            added: now,
        });
    }

    /// The update at `position`, or nothing if that is the end.
    pub fn get(&self, position: u64) -> Result<Option<Messages>, TooSlow> {
        let index = position.checked_sub(self.start).ok_or(TooSlow)?;
        let entry = self.entries.get(index as usize);
        Ok(entry.map(|entry| Arc::clone(&entry.messages)))
    }
}

const MAX_BYTES: usize = 4 << 20;
const MAX_AGE: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    fn update(lengths: &[usize]) -> Messages {
        lengths.iter().map(|len| vec![0; *len]).collect()
    }

    /// The size of each update that was pushed, if it is still there.
    fn sizes(log: &Log) -> Vec<Option<usize>> {
        let size_at = |position| Some(log.get(position).ok()??.concat().len());
        (0..log.end()).map(size_at).collect()
    }

    #[test]
    fn the_log_is_bounded_in_bytes_and_in_time() {
        let mut log = Log::default();
        let now = Instant::now();

        log.push(update(&[MAX_BYTES - 3, 2]), now);
        log.push(update(&[1]), now);
        assert_eq!(sizes(&log), [Some(MAX_BYTES - 1), Some(1)]);

        log.push(update(&[2]), now);
        assert_eq!(sizes(&log), [None, Some(1), Some(2)]);

        log.push(update(&[3]), now + 2 * MAX_AGE);
        assert_eq!(log.get(2), Err(TooSlow));
        assert_eq!(log.get(4), Ok(None));
    }
}
