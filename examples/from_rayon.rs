//! A program for `rayon` that has gained one attribute: it finds the area of the Mandelbrot set.

use rayon::prelude::*;

const SIDE: usize = 256;
const MOST_STEPS: u32 = 200;

fn steps_to_escape(pixel: usize) -> u32 {
    let place = |index: usize| 4.0 * index as f64 / SIDE as f64 - 2.0;
    let (a, b) = (place(pixel % SIDE), place(pixel / SIDE));
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < MOST_STEPS && x * x + y * y <= 4.0 {
        (x, y, steps) = (x * x - y * y + a, 2.0 * x * y + b, steps + 1);
    }
    steps
}

/// The picture, the number of its pixels that are inside, and the most steps of any other.
#[hetacc::offload]
fn survey() -> (Vec<u32>, usize, Option<u32>) {
    let picture: Vec<u32> = (0..SIDE * SIDE)
        .into_par_iter()
        .map(steps_to_escape)
        .collect();
    let inside = picture
        .par_iter()
        .filter(|&&steps| steps == MOST_STEPS)
        .count();
    let slowest = picture
        .par_iter()
        .copied()
        .filter(|&steps| steps < MOST_STEPS)
        .max();
    (picture, inside, slowest)
}

fn main() {
    let ((picture, inside, slowest), report) = hetacc::observe(survey);
    println!("{report}");

    assert!(
        picture
            .iter()
            .copied()
            .eq((0..SIDE * SIDE).map(steps_to_escape))
    );
    let (stayed, escaped): (Vec<u32>, Vec<u32>) =
        picture.iter().partition(|&&steps| steps == MOST_STEPS);
    assert_eq!((inside, slowest), (stayed.len(), escaped.into_iter().max()));
    println!(
        "the area is about {:.3}",
        16.0 * inside as f64 / picture.len() as f64
    );
}
