//! Clean under strict lints without its attributes, so it must be with them.

#![warn(rust_2018_idioms, unused, missing_docs, unreachable_pub)]
#![warn(
    unused_qualifications,
    unused_results,
    trivial_casts,
    trivial_numeric_casts
)]
#![warn(clippy::pedantic, clippy::undocumented_unsafe_blocks)]

use hetacc::offload;

struct Field {
    width: usize,
    values: Vec<f64>,
}

impl Field {
    fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.width + column]
    }

    #[offload(reduction(max: peak), collapse(2))]
    fn transpose(&self, out: &mut [f64]) -> f64 {
        let mut peak = 0.0_f64;
        for row in 0..self.width {
            for column in 0..self.width {
                out[column * self.width + row] = self.at(row, column);
                peak = peak.max(self.at(row, column));
            }
        }
        peak
    }
}

#[offload(instances(T = u32), if(!from.is_empty()))]
fn copy<T: Copy>(from: &[T], to: &mut [T]) {
    for i in 0..to.len() {
        to[i] = from[i];
    }
}

#[offload]
fn check(keys: &[usize], most: usize) -> Option<usize> {
    let mut small = 0;
    for (place, &key) in keys.iter().enumerate() {
        if key > most {
            return Some(place);
        }
        small += usize::from(key.checked_sub(most / 2)? == 0);
    }
    Some(small)
}

#[offload]
fn count_and_filter(keys: &[usize], bins: &mut [u32], out: &mut [usize]) -> usize {
    #[offload(atomic(bins))]
    for &key in keys {
        bins[key] += 1;
    }
    let mut kept = 0;
    #[offload(scan(+: kept))]
    for (i, key) in keys.iter().enumerate() {
        if *key > 0 {
            out[kept] = i;
            kept += 1;
        }
    }
    kept
}

#[offload]
fn settle(grid: &mut Vec<u32>, scratch: &mut [u32], limits: &[u32]) -> Result<u32, String> {
    let (mut next, mut limits) = (grid.clone(), limits.iter());
    let [mut total, mut rounds] = [0, 0];
    #[offload]
    for slot in scratch.iter_mut() {
        *slot = 1;
    }
    #[offload(data, copy(grid), create(next))]
    'rounds: while let Some(limit) = limits.find(|limit| **limit > grid[0]) {
        #[offload(async, reduction(+: total))]
        for i in 0..grid.len() {
            next[i] = grid[i] + scratch[i];
            total += next[i];
        }
        std::mem::swap(grid, &mut next);
        let Some(first) = grid.first() else {
            break 'rounds;
        };
        if first > limit || grid.contains(&0) && total > 0 {
            return Err(format!("{grid:?} after {rounds}, from {}", scratch[0]));
        }
        rounds += match grid[..1] {
            [0] => grid.iter().sum(),
            _ if scratch.contains(&2) => grid[0],
            _ => 1,
        };
        assert!(grid[0] > 0);
    }
    while scratch.iter().sum::<u32>() < total {
        scratch[0] += 1;
    }
    Ok(total + rounds)
}

fn main() {
    assert_eq!(settle(&mut vec![0], &mut [0], &[1, 2]), Ok(5));
    assert_eq!(check(&[5, 9], 8), Some(1));
    let field = Field {
        width: 1,
        values: vec![2.0],
    };
    let ((), report) = hetacc::observe(|| {
        assert!(field.transpose(&mut [0.0]) > 1.0);
        copy(&[1_u32], &mut [0]);
        assert_eq!(count_and_filter(&[0, 1], &mut [0; 2], &mut [0; 2]), 1);
    });
    println!(
        "{} loops on {}",
        report.loops.len(),
        report.loops[3].devices[0]
    );
}
