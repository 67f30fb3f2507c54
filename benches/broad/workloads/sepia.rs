//! A colour matrix on pixels of three bytes.

use super::prelude::*;

type Rgb = [u8; 3];

/// In 256ths.
const MATRIX: [[u32; 3]; 3] = [[101, 197, 48], [89, 176, 43], [70, 137, 34]];

fn sepia(pixel: Rgb) -> Rgb {
    let [red, green, blue] = pixel.map(u32::from);
    MATRIX.map(|row| ((row[0] * red + row[1] * green + row[2] * blue) >> 8).min(255) as u8)
}

fn by_hand(image: &[Rgb], out: &mut [Rgb]) {
    out.par_iter_mut()
        .zip(image)
        .for_each(|(out, &pixel)| *out = sepia(pixel));
}

#[offload]
fn index(image: &Array<Rgb>, out: &mut Array<Rgb>, width: usize, height: usize) {
    for y in 0..height {
        for x in 0..width {
            out[y * width + x] = sepia(image[y * width + x]);
        }
    }
}

#[offload]
fn xy(image: &Array<Rgb>, out: &mut Array<Rgb>, width: usize, height: usize) {
    for x in 0..width {
        for y in 0..height {
            out[y * width + x] = sepia(image[y * width + x]);
        }
    }
}

#[offload]
fn iter(image: &Array<Rgb>, out: &mut Array<Rgb>) {
    out.iter_mut()
        .zip(image)
        .for_each(|(out, &pixel)| *out = sepia(pixel));
}

#[offload]
fn grid(image: &Grid<Rgb>, out: &mut Grid<Rgb>) {
    for y in 0..image.rows {
        for x in 0..image.columns {
            out[(y, x)] = sepia(image[(y, x)]);
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [width, height] = rig.size([8192, 8192], [4096, 2048], [37, 21]);
    let image = Grid::new(height, width, |at| {
        let [red, green, blue, _] = bits(1, at).to_le_bytes();
        [red, green, blue]
    });
    // No pixel becomes pure blue.
    let mut contest = Contest::new(rig, Grid::filled(height, width, [0, 0, 255]), 0.0);
    contest.cuda(&[&image.cells], &[]);
    contest.rayon(|out| by_hand(&image.cells, out));
    contest.spelling("index", |out| {
        index(&image.cells, &mut out.cells, width, height)
    });
    contest.spelling("iter", |out| iter(&image.cells, &mut out.cells));
    contest.spelling("grid", |out| grid(&image, out));
    contest.spelling("xy", |out| xy(&image.cells, &mut out.cells, width, height));
    contest.run()
}
