//! A large loop is cut into chunks. Its result is the CPU's, and each element still crosses once.

use crate::support::*;
use hetacc::{Array, Device, offload};
use std::sync::LazyLock;

/// Two arrays of this length are enough to have a loop cut.
const HALF: usize = LARGE / 2 + 1;

static INPUT: LazyLock<Vec<f64>> = LazyLock::new(|| floats(LARGE, 1));

/// `case` takes several launches to move so many elements, and leaves what the CPU does in an
/// output of length `len`.
#[track_caller]
fn is_cut<T: PartialEq>(len: usize, up: usize, down: usize, case: impl Fn(&mut [f64]) -> T) {
    let on = |device: &Device| {
        let mut output = INPUT[LARGE - len..].to_vec();
        let (result, report) = run_on(device, || case(&mut output));
        (result, output, report)
    };
    let (expected, expected_output, _) = on(&Device::CPU);
    for device in devices_with_memory() {
        let (result, output, report) = on(&device);
        device.run(|| assert_elements(&output, &expected_output));
        assert!(result == expected, "on {device}");
        assert_eq!(bytes(&report), (up * ONE, down * ONE), "on {device}");
        assert!(
            report.launches > 1 && report.loops[0].calls == 1,
            "{report}"
        );
    }
}

#[test]
fn maps_are_cut() {
    is_cut(LARGE, 0, LARGE, |y| number(y));
    is_cut(HALF, 2 * HALF, HALF, |y| axpy(0.3, &*INPUT, y));
}

#[test]
fn a_loop_that_moves_less_than_eight_mebibytes_is_not() {
    with_memory(|| {
        let launches = |work: &dyn Fn()| hetacc::observe(work).1.launches;
        assert_eq!(launches(&|| number(&mut vec![OLD; (8 << 20) / ONE - 1])), 1);
        assert_eq!(launches(&|| increment(&mut resident(LARGE))), 2);
    });
}

#[test]
fn a_stencils_halos_cross_once() {
    is_cut(HALF, HALF, HALF - 2, |y| smooth(&*INPUT, y));
}

#[offload]
fn mirror(x: &[f64], y: &mut [f64]) {
    let n = y.len();
    for i in (0..n).rev() {
        y[i] = x[n - 1 - i];
    }
}

#[test]
fn chunks_may_run_down_one_array_and_up_another() {
    is_cut(HALF, HALF, HALF, |y| mirror(&INPUT, y));
}

#[offload]
fn set_every(stride: usize, y: &mut [f64]) {
    for i in (0..y.len()).step_by(stride) {
        y[i] = i as f64;
    }
}

#[test]
fn the_gaps_of_a_stride_keep_their_values_at_the_cuts() {
    let expected = filled(OLD, LARGE, |y| serial(|| set_every(7, y)));
    for device in devices_with_memory() {
        let (y, report) = run_on(&device, || filled(OLD, LARGE, |y| set_every(7, y)));
        assert_elements(&y, &expected);
        let (up, down) = bytes(&report);
        assert!(
            report.launches > 1 && up.max(down) <= LARGE * ONE,
            "{report}"
        );
    }
}

#[offload]
pub(crate) fn relax_colour(colour: usize, width: usize, u: &mut [f64]) {
    for r in 1..u.len() / width - 1 {
        for c in 1..width - 1 {
            if (r + c) % 2 == colour {
                let at = r * width + c;
                u[at] = 0.25 * (u[at - width] + u[at + width] + u[at - 1] + u[at + 1]);
            }
        }
    }
}

#[test]
fn red_black_in_place_is_right_across_the_cuts() {
    let (width, len) = (751, 751 * 751);
    let relax = || written(&INPUT[..len], |u| relax_colour(0, width, u));
    let expected = serial(relax);
    for device in devices_with_memory() {
        let (u, report) = run_on(&device, relax);
        assert_elements(&u, &expected);
        let (up, down) = bytes(&report);
        assert!(report.launches > 1 && up.max(down) <= len * ONE, "{report}");
    }
}

#[test]
fn a_reduction_keeps_its_bits() {
    is_cut(HALF, 2 * HALF, 0, |y| dot(&INPUT[..HALF], &*y));
}

#[offload(reduction(+: sum))]
pub(crate) fn sum_of_rows(width: usize, x: &[f64]) -> f64 {
    let mut sum = 0.5;
    for r in 0..x.len() / width {
        for c in 0..width {
            sum += x[r * width + c];
        }
    }
    sum
}

#[test]
fn a_reduction_keeps_its_bits_where_rows_end_inside_its_tiles() {
    let rows = LARGE / 13;
    is_cut(0, rows * 13, 0, |_| sum_of_rows(13, &INPUT));
}

#[test]
fn a_scan_carries_its_total_from_chunk_to_chunk() {
    is_cut(HALF, HALF, HALF, |y| running_sum(&INPUT[..HALF], y));
}

#[test]
fn a_large_filter_keeps_its_order_and_its_tail() {
    let filter = || filled(OLD, HALF, |y| assert!(positive(&INPUT[..HALF], y) > N));
    let expected = serial(filter);
    with_memory(|| assert_elements(&filter(), &expected));
}

#[test]
fn what_every_chunk_needs_crosses_once() {
    is_cut(0, LARGE + N, N, |_| {
        filled(3, N, |bins| histogram(&*INPUT, bins))
    });
    is_cut(HALF, HALF + N, HALF, |y| look_up(&INPUT[..N], y));
}

#[test]
fn an_array_that_went_up_in_chunks_is_resident_and_its_stale_parts_follow() {
    with_memory(|| {
        let mut a = Array::from(ramp(0, LARGE + N));
        increment(a.view_mut(HALF..HALF + N));
        let (_, report) = hetacc::observe(|| increment(&mut a));
        assert!(
            bytes(&report) == (LARGE * ONE, 0) && report.launches > 1,
            "{report}"
        );
        assert_eq!(traffic(|| increment(a.view_mut(..HALF))), (0, 0));
        assert_elements(
            &a,
            &[ramp(2, HALF + N), ramp(HALF + N + 1, LARGE - HALF)].concat(),
        );
    });
}
