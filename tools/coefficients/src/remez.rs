//! Minimax polynomials by the Remez exchange, on a grid.

use crate::number::{Big, big, round};

/// Grid points for each coefficient: enough to find the error's peaks to a few percent.
const DENSITY: usize = 12;

/// Rounding a later coefficient moves the polynomial too little to be worth another fit.
const REFITTED: usize = 4;

/// What a polynomial should equal at some point, and how much a miss there counts.
pub(crate) struct Goal {
    pub(crate) value: Big,
    pub(crate) weight: Big,
}

/// A polynomial, lowest degree first, and its largest weighted error on the grid.
pub(crate) struct Fit {
    pub(crate) coefficients: Vec<Big>,
    pub(crate) error: f64,
}

struct Sample {
    x: Big,
    goal: Goal,
}

/// The best polynomial of `terms` coefficients with `bits` bits each, or nearly.
///
/// The leading coefficients are rounded one at a time, and the others fitted again to make up
/// for it.
pub(crate) fn fit(goal: fn(&Big) -> Goal, interval: [f64; 2], terms: usize, bits: usize) -> Fit {
    let sample = |x| Sample { goal: goal(&x), x };
    let samples: Vec<_> = grid(interval, terms * DENSITY).map(sample).collect();
    let mut coefficients = Vec::new();
    for settled in 0..terms.min(REFITTED) {
        coefficients.truncate(settled);
        coefficients = minimax(&samples, &coefficients, terms);
        coefficients = coefficients
            .iter()
            .map(|exact| round(exact, bits))
            .collect();
    }
    let error = largest(&errors(&samples, &coefficients));
    Fit {
        coefficients,
        error,
    }
}

/// Points that crowd towards the ends as the error's peaks do, and miss the ends themselves.
fn grid([start, end]: [f64; 2], count: usize) -> impl Iterator<Item = Big> {
    (0..count).map(move |index| {
        let t = (index as f64 + 0.5) / count as f64;
        // Not a cosine, whose last bit would depend on the platform.
        big(start + (end - start) * t * t * (3.0 - 2.0 * t))
    })
}

/// The best polynomial of `terms` coefficients that starts with `settled`.
fn minimax(samples: &[Sample], settled: &[Big], terms: usize) -> Vec<Big> {
    let count = terms - settled.len() + 1;
    let mut reference: Vec<_> = (0..count)
        .map(|index| (2 * index + 1) * samples.len() / (2 * count))
        .collect();
    for _ in 0..50 {
        let (coefficients, level) = level_errors(samples, &reference, settled, terms);
        let mut errors = errors(samples, &coefficients);
        if largest(&errors) <= 1.01 * level {
            return coefficients;
        }
        for (error, sample) in errors.iter_mut().zip(samples) {
            *error *= f64::from(orientation(sample, settled));
        }
        reference = alternating_peaks(&errors, level, count);
    }
    panic!("the exchange does not converge for {terms} terms");
}

/// The sign of `x^settled`. The free terms all have that factor, so it is the error divided by
/// it that must alternate.
fn orientation(sample: &Sample, settled: &[Big]) -> i8 {
    if sample.x < Big::ZERO && settled.len() % 2 == 1 {
        -1
    } else {
        1
    }
}

/// The polynomial whose errors at `reference` alternate and have one size, and that size.
fn level_errors(
    samples: &[Sample],
    reference: &[usize],
    settled: &[Big],
    terms: usize,
) -> (Vec<Big>, f64) {
    let equation = |(&index, sign): (&usize, i8)| {
        let sample @ Sample { x, goal } = &samples[index];
        let powers = std::iter::successors(Some(big(1.0)), |power| Some(power * x));
        let mut row: Vec<_> = powers.take(terms).skip(settled.len()).collect();
        row.push(big(f64::from(sign * orientation(sample, settled))) / &goal.weight);
        row.push(&goal.value - evaluate(settled, x));
        row
    };
    let mut unknowns = solve(
        reference
            .iter()
            .zip([1, -1].into_iter().cycle())
            .map(equation)
            .collect(),
    );
    let level = unknowns.pop().expect("the level is the last unknown");
    ([settled, &unknowns].concat(), level.to_f64().value().abs())
}

/// The places of `count` peaks of alternating sign, the highest among them.
fn alternating_peaks(errors: &[f64], level: f64, count: usize) -> Vec<usize> {
    let height = |index: usize| errors[index].abs();
    // A peak below the last level would be a step back.
    let indices: Vec<_> = (0..errors.len())
        .filter(|&index| height(index) > 0.999 * level)
        .collect();
    let mut peaks: Vec<_> = indices
        .chunk_by(|&a, &b| (errors[a] < 0.0) == (errors[b] < 0.0))
        .filter_map(|run| {
            run.iter()
                .copied()
                .max_by(|&a, &b| height(a).total_cmp(&height(b)))
        })
        .collect();
    while peaks.len() > count {
        let last = peaks.len() - 1;
        peaks.remove(if height(peaks[0]) < height(peaks[last]) {
            0
        } else {
            last
        });
    }
    peaks
}

/// Solves a linear system, given as rows that end in their right-hand side.
///
/// The rows are powers of distinct points, so no pivot is zero.
fn solve(mut rows: Vec<Vec<Big>>) -> Vec<Big> {
    let size = rows.len();
    for column in 0..size {
        let pivot: Vec<_> = rows[column][column..]
            .iter()
            .map(|x| x / &rows[column][column])
            .collect();
        for row in &mut rows {
            let factor = row[column].clone();
            for (entry, above) in row[column..].iter_mut().zip(&pivot) {
                *entry -= &factor * above;
            }
        }
        rows[column][column..].clone_from_slice(&pivot);
    }
    rows.into_iter().map(|row| row[size].clone()).collect()
}

fn errors(samples: &[Sample], coefficients: &[Big]) -> Vec<f64> {
    let error =
        |Sample { x, goal }: &Sample| (&goal.value - evaluate(coefficients, x)) * &goal.weight;
    samples
        .iter()
        .map(|sample| error(sample).to_f64().value())
        .collect()
}

fn evaluate(coefficients: &[Big], x: &Big) -> Big {
    coefficients
        .iter()
        .rev()
        .fold(big(0.0), |sum, next| sum * x + next)
}

fn largest(errors: &[f64]) -> f64 {
    errors.iter().fold(0.0, |most, error| most.max(error.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_chebyshevs_approximation_of_a_power() {
        // `x^4 - T4(x) / 8` is `x^2 - 1/8`.
        let goal = |x: &Big| Goal {
            value: x * x * x * x,
            weight: big(1.0),
        };
        let fit = fit(goal, [-1.0, 1.0], 4, 53);
        assert!((fit.error - 0.125).abs() < 0.002, "{}", fit.error);
        for (found, expected) in fit.coefficients.iter().zip([-0.125, 0.0, 1.0, 0.0]) {
            assert!((found.to_f64().value() - expected).abs() < 0.005, "{found}");
        }
    }
}
