//! Interleaved measurement, and its medians.

const ROUNDS: usize = 5;

/// Shown as its median.
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl std::fmt::Display for Spread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.median.fmt(f)
    }
}

/// A case's figure for a round is the mean of its turns. The cases take short
/// turns, so that a machine whose speed drifts treats all alike.
pub fn rounds<C, const N: usize>(
    cases: &[C],
    turns: usize,
    mut measure: impl FnMut(&C) -> [f64; N],
) -> Vec<[Spread; N]> {
    let mut means = vec![[[0.0; ROUNDS]; N]; cases.len()];
    for turn in 0..ROUNDS * turns {
        for (case, columns) in cases.iter().zip(&mut means) {
            for (column, value) in columns.iter_mut().zip(measure(case)) {
                column[turn / turns] += value / turns as f64;
            }
        }
    }
    let spread = |mut values: [f64; ROUNDS]| {
        values.sort_by(f64::total_cmp);
        Spread {
            least: values[0],
            median: values[ROUNDS / 2],
            most: values[ROUNDS - 1],
        }
    };
    means
        .into_iter()
        .map(|columns| columns.map(spread))
        .collect()
}
