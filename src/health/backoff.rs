//! Pauses between attempts. They are drawn at random, so that many servers that
//! failed together do not all come back together.

use std::time::Duration;

/// Pauses that double up to a limit. Each is between half and all of its ceiling.
pub struct Backoff {
    /// The ceiling of the last pause, or zero before the first.
    ceiling: Duration,
    max: Duration,
}

impl Backoff {
    /// No pause will be longer than `max`.
    pub fn up_to(max: Duration) -> Self {
        Self {
            ceiling: Duration::ZERO,
            max,
        }
    }

    /// Starts again from the shortest pause.
    pub fn reset(&mut self) {
        self.ceiling = Duration::ZERO;
    }

    /// Sleeps for the next pause.
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    /// Takes the next pause, for a caller that keeps its own time.
    pub fn next_pause(&mut self) -> Duration {
        let doubled = self.ceiling * 2;
        self.ceiling = doubled.max(FIRST_CEILING).min(self.max);
        self.ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

/// A random time from half of `mean` to one and a half times it.
pub fn jittered(mean: Duration) -> Duration {
    mean.mul_f64(0.5 + fastrand::f64())
}

const FIRST_CEILING: Duration = Duration::from_millis(250);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_to_its_cap_with_jitter() {
        fastrand::seed(1);
        let max = Duration::from_secs(15);
        let mut backoff = Backoff::up_to(max);
        let pauses: Vec<Duration> = (0..20).map(|_| backoff.next_pause()).collect();
        assert!((FIRST_CEILING / 2..=FIRST_CEILING).contains(&pauses[0]));

        let capped = &pauses[10..];
        assert!(capped.iter().all(|pause| (max / 2..=max).contains(pause)));
        assert!(capped.array_windows().all(|[a, b]| a != b));
    }
}
