//! Draws the Mandelbrot set: a nest of loops that calls a helper, which uses `num-complex`.
//!
//! The picture goes to the path in the first argument, or else into the temporary folder.

use hetacc::offload;
use num_complex::Complex;
use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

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

fn colour(steps: u32) -> [u8; 3] {
    // The red, green and blue curves all end at zero, so the set itself is black.
    let t = (f64::from(steps) / f64::from(LIMIT)).sqrt();
    let u = 1.0 - t;
    [
        9.0 * u * t * t * t,
        15.0 * u * u * t * t,
        8.5 * u * u * u * t,
    ]
    .map(|x| (255.0 * x) as u8)
}

fn write_png(path: &Path, steps: &[u32]) -> Result<(), png::EncodingError> {
    let pixels: Vec<u8> = steps.iter().copied().flat_map(colour).collect();
    let mut encoder = png::Encoder::new(File::create(path)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut steps = vec![0; WIDTH * HEIGHT];

    let ((), report) = hetacc::observe(|| render(&mut steps));
    println!("{report}");

    // Even at the set's edge, where one bit changes the count, every device agrees with the host.
    for (at, &count) in steps.iter().enumerate() {
        let (row, column) = (at / WIDTH, at % WIDTH);
        assert_eq!(count, escape_time(point(row, column)), "at {row}, {column}");
    }
    println!("all {} pixels are exact", steps.len());

    let default = || std::env::temp_dir().join("mandelbrot.png");
    let path = std::env::args_os()
        .nth(1)
        .map_or_else(default, PathBuf::from);
    write_png(&path, &steps).map_err(|error| format!("{}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}
