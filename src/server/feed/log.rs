//! Recent changes, each encoded once. Followers hold only a position here, so a
//! slow one costs no memory: it falls off the end, and starts again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Log {
    messages: VecDeque<(Instant, Arc<[u8]>)>,
    /// The position of the first message.
    start: u64,
    bytes: usize,
}

/// The position is no longer in the log.
#[derive(Debug, PartialEq, Eq)]
pub struct TooSlow;

impl Log {
    pub fn end(&self) -> u64 {
        self.start + self.messages.len() as u64
    }

    /// The newest message stays whatever its size.
    pub fn push(&mut self, message: Arc<[u8]>, now: Instant) {
        self.bytes += message.len();
        while let Some((_, oldest)) =
            (self.messages).pop_front_if(|(at, _)| self.bytes > MAX_BYTES || now - *at > MAX_AGE)
        {
            self.bytes -= oldest.len();
            self.start += 1;
        }
        self.messages.push_back((now, message));
    }

    /// Nothing if `position` is the end.
    pub fn get(&self, position: u64) -> Result<Option<Arc<[u8]>>, TooSlow> {
        let index = position.checked_sub(self.start).ok_or(TooSlow)?;
        Ok((self.messages.get(index as usize)).map(|(_, message)| Arc::clone(message)))
    }
}

const MAX_BYTES: usize = 4 << 20;
const MAX_AGE: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_is_bounded_in_bytes_and_in_time() {
        let (mut log, now) = (Log::default(), Instant::now());
        let lengths =
            |log: &Log| Vec::from_iter((0..log.end()).map(|at| Some(log.get(at).ok()??.len())));
        log.push(vec![0; MAX_BYTES - 1].into(), now);
        log.push(vec![0; 1].into(), now);
        assert_eq!(lengths(&log), [Some(MAX_BYTES - 1), Some(1)]);
        log.push(vec![0; 2].into(), now);
        assert_eq!(lengths(&log), [None, Some(1), Some(2)]);
        log.push(vec![0; 3].into(), now + 2 * MAX_AGE);
        assert_eq!((log.get(2), log.get(4)), (Err(TooSlow), Ok(None)));
    }
}
