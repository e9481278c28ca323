//! Chooses the zones' serial.
//!
//! The serial is the time in seconds, so it rises across restarts with nothing
//! stored. A change that cannot have a new serial yet is published with the old
//! one, and the serial is raised when the next second begins.

use std::time::Duration;

use tokio::time::Instant;

/// Knows whether a published change is still owed a higher serial.
#[derive(Default)]
pub(super) struct SerialClock {
    due: Option<Instant>,
}

impl SerialClock {
    /// When [`Self::catch_up`] should be called, if at all.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The serial for a change made at the Unix time `now`, where `last` is the one before.
    pub fn advance(&mut self, last: u32, now: Duration, is_first_listing: bool) -> u32 {
        let second = now.as_secs() as u32;
        // The process before this one may have used this second for other names.
        let is_used = second <= last || is_first_listing;
        let rest_of_second = Duration::from_secs(now.as_secs() + 1) - now;
        self.due = is_used.then(|| Instant::now() + rest_of_second);
        second.max(last)
    }

    /// The higher serial that was owed. It rises even if the clock has been set back.
    pub fn catch_up(&mut self, last: u32, now: Duration) -> u32 {
        self.due = None;
        let second = now.as_secs() as u32;
        second.max(last.saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_is_followed_by_a_higher_serial_that_is_not_ahead_of_the_clock() {
        let at = Duration::from_millis;
        let mut clock = SerialClock::default();

        assert_eq!(clock.advance(0, at(100_200), true), 100);
        assert!(clock.due().is_some());
        assert_eq!(clock.catch_up(100, at(101_000)), 101);
        assert!(clock.due().is_none());

        assert_eq!(clock.advance(101, at(101_500), false), 101);
        assert!(clock.due().is_some());
        assert_eq!(clock.advance(101, at(105_000), false), 105);
        assert!(clock.due().is_none());
        assert_eq!(clock.advance(105, at(105_900), false), 105);
        assert!(clock.due().is_some());

        // The clock is set back.
        assert_eq!(clock.advance(105, at(50_000), false), 105);
        assert_eq!(clock.catch_up(105, at(51_000)), 106);
        assert!(clock.due().is_none());
    }
}
