//! Inner loops that slide a window over an array, which a GPU keeps in shared memory.

use crate::harness::*;
use hetacc::offload;

/// Just enough squares for that kernel, with a part of one at each edge.
const ROWS: usize = 254;
const COLUMNS: usize = 261;

#[offload]
fn convolve(image: &[f32], filter: &[f32], out: &mut [f32], [high, wide]: [usize; 2]) {
    let pitch = COLUMNS + wide - 1;
    for y in 0..out.len() / COLUMNS {
        for x in 0..COLUMNS {
            let mut sum = 0.0;
            for v in 0..high {
                for u in 0..wide {
                    sum += filter[v * wide + u] * image[(y + high - 1 - v) * pitch + x + u];
                }
            }
            out[y * COLUMNS + x] = sum;
        }
    }
}

#[test]
fn a_window_has_any_sides() {
    for sides @ [high, wide] in [[2, 5], [3, 0]] {
        let image = singles((ROWS + high - 1) * (COLUMNS + wide - 1), 1);
        let filter = singles(high * wide, 2);
        alike(false, || {
            filled(1.0, ROWS * COLUMNS, |out| {
                convolve(&image, &filter, out, sides)
            })
        });
    }
}

#[offload]
fn dilate(image: &[u8], out: &mut [u8], pitch: usize, reach: usize) {
    for y in 0..image.len() / pitch {
        for x in reach..pitch {
            let mut most = 0;
            for u in 0..reach {
                most = most.max(image[y * pitch + x - u]);
            }
            out[y * pitch + x] = most;
        }
    }
}

#[test]
fn one_may_run_backwards_along_a_single_row() {
    let pitch = COLUMNS + 6;
    let image = Vec::from_iter(integers(ROWS * pitch, 1).into_iter().map(|it| it as u8));
    alike(false, || {
        filled(1, image.len(), |out| dilate(&image, out, pitch, 6))
    });
}
