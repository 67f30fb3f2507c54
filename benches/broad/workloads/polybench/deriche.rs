//! Deriche's smoothing: a recursive filter in both directions along each row, and then each column.

use super::prelude::*;

/// How much of a pixel is left one pixel on.
const DECAY: f64 = 0.75;
const A1: f64 = 0.07;
const A2: f64 = -0.04;
const A3: f64 = 0.066;
const A4: f64 = -0.039;
const B1: f64 = 2.0 * DECAY;
const B2: f64 = -DECAY * DECAY;

/// The image has `w` rows of `h` pixels.
#[offload]
fn deriche(image: &Array<f64>, out: &mut Array<f64>, w: usize, h: usize) {
    let mut forward = vec![0.0; w * h];
    let mut backward = vec![0.0; w * h];
    for i in 0..w {
        let mut x1 = 0.0;
        let mut y1 = 0.0;
        let mut y2 = 0.0;
        for j in 0..h {
            let y = A1 * image[i * h + j] + A2 * x1 + B1 * y1 + B2 * y2;
            forward[i * h + j] = y;
            x1 = image[i * h + j];
            y2 = y1;
            y1 = y;
        }
    }
    for i in 0..w {
        let mut x1 = 0.0;
        let mut x2 = 0.0;
        let mut y1 = 0.0;
        let mut y2 = 0.0;
        for j in (0..h).rev() {
            let y = A3 * x1 + A4 * x2 + B1 * y1 + B2 * y2;
            backward[i * h + j] = y;
            x2 = x1;
            x1 = image[i * h + j];
            y2 = y1;
            y1 = y;
        }
    }
    for i in 0..w {
        for j in 0..h {
            out[i * h + j] = forward[i * h + j] + backward[i * h + j];
        }
    }
    for j in 0..h {
        let mut x1 = 0.0;
        let mut y1 = 0.0;
        let mut y2 = 0.0;
        for i in 0..w {
            let y = A1 * out[i * h + j] + A2 * x1 + B1 * y1 + B2 * y2;
            forward[i * h + j] = y;
            x1 = out[i * h + j];
            y2 = y1;
            y1 = y;
        }
    }
    for j in 0..h {
        let mut x1 = 0.0;
        let mut x2 = 0.0;
        let mut y1 = 0.0;
        let mut y2 = 0.0;
        for i in (0..w).rev() {
            let y = A3 * x1 + A4 * x2 + B1 * y1 + B2 * y2;
            backward[i * h + j] = y;
            x2 = x1;
            x1 = out[i * h + j];
            y2 = y1;
            y1 = y;
        }
    }
    for i in 0..w {
        for j in 0..h {
            out[i * h + j] = forward[i * h + j] + backward[i * h + j];
        }
    }
}

/// Filters `LANES` signals at once. `x` gives their samples at a step.
fn filter<const LANES: usize>(x: impl Fn(usize) -> [f64; LANES], out: &mut [[f64; LANES]]) {
    use std::array::from_fn;
    let [mut x1, mut y1, mut y2] = [[0.0; LANES]; 3];
    for (step, out) in out.iter_mut().enumerate() {
        let x0 = x(step);
        *out = from_fn(|l| A1 * x0[l] + A2 * x1[l] + B1 * y1[l] + B2 * y2[l]);
        [x1, y2, y1] = [x0, y1, *out];
    }
    let [mut x1, mut x2, mut y1, mut y2] = [[0.0; LANES]; 4];
    for (step, out) in out.iter_mut().enumerate().rev() {
        let y = from_fn(|l| A3 * x1[l] + A4 * x2[l] + B1 * y1[l] + B2 * y2[l]);
        axpy(1.0, &y, out);
        [x2, x1, y2, y1] = [x1, x(step), y1, y];
    }
}

/// It takes columns eight at a time, so `h` is a multiple of 8.
fn deriche_by_hand(image: &[f64], out: &mut [f64], w: usize, h: usize) {
    out.par_chunks_mut(h)
        .zip(image.par_chunks(h))
        .for_each(|(out, row)| filter(|j| [row[j]], out.as_chunks_mut().0));
    let mut strips = vec![[0.0; 8]; w * h / 8];
    let (packs, _) = out.as_chunks::<8>();
    strips
        .par_chunks_mut(w)
        .enumerate()
        .for_each(|(strip, out)| filter(|i| packs[i * h / 8 + strip], out));
    out.par_chunks_mut(h).enumerate().for_each(|(i, row)| {
        for (pack, strip) in row.as_chunks_mut().0.iter_mut().zip(strips.chunks(w)) {
            *pack = strip[i];
        }
    });
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [w, h] = rig.size([7680, 4320], [2048, 1080], [21, 24]);
    let image = random(w * h, 1);
    let mut contest = Contest::new(rig, unset(w * h), TOLERANCE);
    contest.cuda(&[&image], &[w, h]);
    contest.rayon(|out| deriche_by_hand(&image, out, w, h));
    contest.spelling("index", |out| deriche(&image, out, w, h));
    contest.run()
}
