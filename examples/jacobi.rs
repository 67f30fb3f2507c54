//! Heat spreads from one edge of a plate. A data region keeps both grids on the device throughout.
//!
//! The argument is the grid's side. The OpenACC courses use 4096.

use hetacc::offload;

const STEPS: usize = 1000;
/// The largest change in every hundredth step, as published. Any side from 256 gives these digits.
const PUBLISHED: [f64; 10] = [
    0.250000, 0.002397, 0.001204, 0.000804, 0.000603, 0.000483, 0.000403, 0.000345, 0.000302,
    0.000269,
];

/// Returns the largest change in each step.
#[offload]
fn relax(grid: &mut Vec<f64>, n: usize) -> Vec<f64> {
    let mut next = grid.clone();
    let mut changes = Vec::new();
    #[offload(data, copy(grid, next))]
    for _ in 0..STEPS {
        let mut change: f64 = 0.0;
        #[offload(reduction(max: change))]
        for r in 1..n - 1 {
            for c in 1..n - 1 {
                let at = r * n + c;
                next[at] = 0.25 * (grid[at - n] + grid[at + n] + grid[at - 1] + grid[at + 1]);
                change = change.max((next[at] - grid[at]).abs());
            }
        }
        std::mem::swap(grid, &mut next);
        changes.push(change);
    }
    changes
}

fn main() {
    let side = std::env::args().nth(1);
    let n = side.map_or(256, |side| side.parse().expect("the side is a number"));
    assert!(n >= 256, "the published values need a side of 256 or more");
    let mut grid = vec![0.0; n * n];
    grid[..n].fill(1.0);

    let (changes, report) = hetacc::observe(|| relax(&mut grid, n));
    println!("{report}");

    for (step, published) in (0..STEPS).step_by(100).zip(PUBLISHED) {
        println!("step {step:3}: {:.6}", changes[step]);
        assert!((changes[step] - published).abs() <= 5e-7, "not {published}");
    }
    assert!(grid[n + n / 2] > 0.9, "the cells by the hot edge are cold");
    println!("all ten changes are the published ones");
}
