//! Interleaved measurement, and its medians.

use std::fmt;

const ROUNDS: usize = 5;

/// What was measured in each turn of one case, in order.
pub struct Samples<T>(Vec<T>);

impl<T> Samples<T> {
    /// How one figure varies over the rounds. Its value in a round is the mean of the turns.
    pub fn spread(&self, figure: impl Fn(&T) -> f64) -> Spread {
        let turns = self.0.len() / ROUNDS;
        let mean = |round: &[T]| round.iter().map(&figure).sum::<f64>() / turns as f64;
        let mut means: Vec<f64> = self.0.chunks(turns).map(mean).collect();
        means.sort_by(f64::total_cmp);

        Spread {
            least: means[0],
            median: means[ROUNDS / 2],
            most: means[ROUNDS - 1],
        }
    }
}

/// Measures each case `turns` times in each round, and returns the samples of each.
///
/// The cases take short turns, so that a machine whose speed drifts treats all alike.
pub fn rounds<C, T>(
    cases: &[C],
    turns: usize,
    mut measure: impl FnMut(&C) -> T,
) -> Vec<Samples<T>> {
    let mut all: Vec<Samples<T>> = cases.iter().map(|_| Samples(Vec::new())).collect();
    for _ in 0..ROUNDS * turns {
        for (case, samples) in cases.iter().zip(&mut all) {
            samples.0.push(measure(case));
        }
    }
    all
}

/// A figure over the rounds. It is shown as its median.
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// Such as `251 to 273`.
    pub fn range(&self, decimals: usize) -> String {
        format!("{:.decimals$} to {:.decimals$}", self.least, self.most)
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.median.fmt(f)
    }
}

/// The value below which `percent` of the values lie.
pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
}
