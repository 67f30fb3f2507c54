//! Draws the Mandelbrot set: a nest of loops that calls a helper, which uses `num-complex`.
//!
//! The picture goes to the path in the first argument, or else into the temporary folder.

#[path = "support/picture.rs"]
mod picture;

use hetacc::offload;
use num_complex::Complex;
use std::error::Error;

const WIDTH: usize = 1200;
const HEIGHT: usize = 1000;
const PIXEL: f64 = 3.0 / WIDTH as f64;
const LIMIT: u32 = 500;

/// The steps until the orbit of `c` escapes, or `LIMIT`.
fn escape_time(c: Complex<f64>) -> u32 {
    let mut z = Complex::new(0.0, 0.0);
    for step in 0..LIMIT {
        if z.norm_sqr() > 4.0 {
            return step;
        }
        z = z * z + c;
    }
    LIMIT
}

fn point(row: usize, column: usize) -> Complex<f64> {
    Complex::new(column as f64 * PIXEL - 2.2, 1.25 - row as f64 * PIXEL)
}

#[offload]
fn render(steps: &mut [u32]) {
    for row in 0..HEIGHT {
        for column in 0..WIDTH {
            steps[row * WIDTH + column] = escape_time(point(row, column));
        }
    }
}

fn colour(steps: u32) -> [f64; 3] {
    // The red, green and blue curves all end at zero, so the set itself is black.
    let t = (f64::from(steps) / f64::from(LIMIT)).sqrt();
    let u = 1.0 - t;
    [
        9.0 * u * t * t * t,
        15.0 * u * u * t * t,
        8.5 * u * u * u * t,
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut steps = vec![0; WIDTH * HEIGHT];

    let ((), report) = hetacc::observe(|| render(&mut steps));
    println!("{report}");

    // Even at the set's edge, where one bit changes the count, every device agrees with the host.
    for (at, &count) in steps.iter().enumerate() {
        let row = at / WIDTH;
        let column = at % WIDTH;
        assert_eq!(count, escape_time(point(row, column)), "at {row}, {column}");
    }
    println!("all {} pixels are exact", steps.len());

    picture::write(1, "mandelbrot.png", WIDTH, steps.into_iter().map(colour))
}
