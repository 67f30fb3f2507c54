//! Arrays from before the loop that each iteration fills before it reads them.

use crate::harness::*;
use hetacc::{Device, observe, offload};

#[offload]
fn window_sums(image: &[i32], width: usize, sums: &mut [i64], out: &mut [i64]) {
    for y in 0..image.len() / width {
        sums[0] = 0;
        for x in 0..width {
            sums[x + 1] = sums[x] + i64::from(image[y * width + x]);
        }
        for x in 0..width {
            out[y * width + x] = sums[x + 1] - sums[x.saturating_sub(2)];
        }
    }
}

#[test]
fn a_scratch_array_ends_as_the_last_iteration_leaves_it() {
    for (width, height) in [(23, 1), (23, 700), (5000, 3)] {
        let image = integers(width * height, 1);
        same(|| {
            let mut sums = vec![-1; width + 4];
            (
                filled(0, image.len(), |out| {
                    window_sums(&image, width, &mut sums, out)
                }),
                sums,
            )
        });
    }
}

#[offload]
fn modes(keys: &[usize], side: usize, cleared: usize, out: &mut [u8]) -> [u8; 40] {
    let mut counts = [9; 40];
    for i in 0..side {
        for j in 0..side {
            counts[..cleared].fill(0);
            for &key in &keys[i + j..][..30] {
                counts[key] += 1;
            }
            out[i * side + j] = counts.iter().copied().max().unwrap_or(0);
        }
    }
    counts
}

#[test]
fn a_scratch_array_is_private_only_if_all_that_is_read_was_written() {
    let keys = indices(100, 40, 2);
    let case = |side: usize, cleared| {
        let mut out = vec![0; side * side];
        (modes(&keys, side, cleared, &mut out), out)
    };
    same_at_depth(2, || case(30, 40));
    let expected = serial(|| case(3, 39));
    match std::panic::catch_unwind(|| Device::EMULATED.run(|| observe(|| case(3, 39)))) {
        Ok((result, report)) => assert!(result == expected && !report.loops[0].parallel),
        Err(strict) => assert!(
            strict
                .downcast_ref::<String>()
                .unwrap()
                .contains("`counts`")
        ),
    }
}

#[offload]
fn mirror(image: &mut [i32], [width, height]: [u32; 2]) {
    let mut row = vec![0; width as usize];
    for y in 0..height {
        for x in 0..width {
            row[x as usize] = image[(y * width + x) as usize];
        }
        for x in 0..width {
            image[(y * width + x) as usize] = row[(width - 1 - x) as usize];
        }
    }
}

#[test]
fn a_scratch_array_may_be_filled_by_a_narrow_index() {
    let case = || written(&integers(30 * 40, 3), |image| mirror(image, [30, 40]));
    same(case);
    assert_eq!(run_on(&Device::EMULATED, case).1.loops[0].calls, 1);
}
