//! Pauses between attempts that double, each drawn at random from the upper
//! half of its range, so that a crowd spreads out.

use std::time::Duration;

pub struct Backoff {
    ceiling: Duration,
    max: Duration,
}

impl Backoff {
    pub fn up_to(max: Duration) -> Self {
        let ceiling = Duration::ZERO;
        Self { ceiling, max }
    }

    pub fn reset(&mut self) {
        self.ceiling = Duration::ZERO;
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    pub fn next_pause(&mut self) -> Duration {
        self.ceiling = (self.ceiling * 2).max(FIRST).min(self.max);
        self.ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

const FIRST: Duration = Duration::from_millis(250);

/// From half of `mean` to one and a half times it.
pub fn jittered(mean: Duration) -> Duration {
    mean.mul_f64(0.5 + fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_to_its_cap_with_jitter() {
        fastrand::seed(1);
        let max = Duration::from_secs(15);
        let mut backoff = Backoff::up_to(max);
        let pauses: Vec<Duration> = (0..20).map(|_| backoff.next_pause()).collect();
        assert!((FIRST / 2..=FIRST).contains(&pauses[0]));
        let capped = &pauses[10..];
        assert!(capped.iter().all(|p| (max / 2..=max).contains(p)));
        assert!(capped.array_windows().all(|[a, b]| a != b));
    }
}
