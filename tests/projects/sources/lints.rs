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

fn main() {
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
