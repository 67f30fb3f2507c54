//! A thread takes several elements at a time, which must be right for any length and offset.

use crate::harness::*;
use hetacc::offload;
use std::fmt::Debug;
use std::ops::Range;

/// Around the widths of a vector, a warp and a block.
const LENGTHS: [usize; 18] = [
    0, 1, 2, 3, 4, 5, 7, 15, 16, 17, 31, 33, 127, 129, 255, 513, 1024, 4099,
];
const OFFSETS: [(usize, usize); 7] = [(0, 0), (1, 1), (0, 1), (3, 0), (2, 6), (8, 4), (15, 15)];
const ROOM: usize = 4099 + 32;

/// Runs `kernel` on windows of every length and alignment. The elements around the output must
/// not change.
#[track_caller]
fn on_all_windows<A, B: Copy + Debug>(input: &[A], guard: B, kernel: fn(&[A], &mut [B])) {
    for len in LENGTHS {
        for (from, to) in OFFSETS {
            same(|| {
                filled(guard, len + 32, |out| {
                    kernel(&input[from..from + len], &mut out[to..to + len])
                })
            });
        }
    }
}

fn converted<T>(convert: fn(i32) -> T) -> Vec<T> {
    integers(ROOM, 1).into_iter().map(convert).collect()
}

#[offload]
fn map_u8(x: &[u8], out: &mut [u8]) {
    for i in 0..out.len() {
        out[i] = x[i].wrapping_mul(3) ^ i as u8;
    }
}

#[test]
fn bytes() {
    on_all_windows(&converted(|x| x as u8), 9, map_u8);
}

#[offload]
fn update_i16(x: &[i16], out: &mut [i16]) {
    for (out, x) in out.iter_mut().zip(x) {
        *out -= x;
    }
}

#[test]
fn half_words_updated_in_place() {
    on_all_windows(&converted(|x| x as i16), 9, update_i16);
}

#[offload]
fn map_f32(x: &[f32], out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = x[i] * 0.3 + i as f32;
    }
}

#[test]
fn single_floats() {
    on_all_windows(&singles(ROOM, 1), 9.0, map_f32);
}

#[offload]
fn update_positive_f64(x: &[f64], out: &mut [f64]) {
    for i in 0..out.len() {
        if x[i] > 0.0 {
            out[i] /= x[i];
        }
    }
}

#[test]
fn double_floats_written_under_a_condition() {
    on_all_windows(&floats(ROOM, 1), 9.0, update_positive_f64);
}

#[offload]
fn widen(x: &[u8], out: &mut [f64]) {
    for i in 0..out.len() {
        out[i] = f64::from(x[i]) / 255.0;
    }
}

#[offload]
fn narrow(x: &[f32], out: &mut [i8]) {
    for i in 0..out.len() {
        out[i] = (x[i] * 1e4) as i8;
    }
}

#[test]
fn mixed_widths() {
    on_all_windows(&converted(|x| x as u8), 9.0, widen);
    on_all_windows(&singles(ROOM, 1), 9, narrow);
}

#[offload]
fn rotate_channels(x: &[[u8; 3]], out: &mut [[u8; 3]]) {
    for i in 0..out.len() {
        let [red, green, blue] = x[i];
        out[i] = [green, blue, red];
    }
}

#[test]
fn elements_whose_size_is_no_power_of_two() {
    on_all_windows(
        &converted(|x| [x as u8, 1, (x >> 2) as u8]),
        [9; 3],
        rotate_channels,
    );
}

#[offload]
fn shifted_sum(x: &[f32], out: &mut [f32], range: Range<usize>, shift: usize) {
    for i in range.start..range.end {
        out[i] = x[i] + x[i + shift];
    }
}

#[test]
fn a_loop_may_start_and_read_anywhere_in_its_arrays() {
    let x = singles(ROOM, 1);
    for len in LENGTHS {
        for (start, shift) in OFFSETS {
            same(|| {
                filled(9.0, len + 32, |out| {
                    shifted_sum(&x, out, start..start + len, shift)
                })
            });
        }
    }
}
