//! An iteration that leaves its loop, or comes to code that only the host can run, does so as it would serially.

use crate::harness::*;
use hetacc::{Array, Device, offload};
use std::sync::Mutex;

const N: usize = 3000;

/// The first, the last, one inside, several, and none.
const PLACES: [&[usize]; 5] = [&[0], &[N - 1], &[1234], &[40, 41, 700, 2900], &[]];

/// Positive numbers, but for these places.
fn spoilt_at(places: &[usize]) -> Vec<i32> {
    let value = |i: usize| {
        if places.contains(&i) {
            -1 - i as i32
        } else {
            1 + (i * 37 % 100) as i32
        }
    };
    (0..N).map(value).collect()
}

#[offload]
fn validate(x: &[i32]) -> Result<(), (usize, String)> {
    for (i, v) in x.iter().enumerate() {
        if *v < 0 {
            return Err((i, format!("{v} is negative")));
        }
    }
    Ok(())
}

/// It writes before it leaves, and the later iterations would panic.
#[offload]
fn look_up_until_negative(x: &mut [i32], table: &[i32]) -> (Option<usize>, i64) {
    let mut found = None;
    let mut sum = 0;
    for i in 0..x.len() {
        x[i] -= 1;
        if x[i] < 0 {
            found = Some(i);
            break;
        }
        x[i] = table[x[i] as usize];
        sum += i64::from(x[i]);
    }
    (found, sum)
}

#[test]
fn the_first_iteration_that_leaves_wins_and_later_ones_leave_no_trace() {
    let table = Vec::from_iter(500..600);
    for places in PLACES {
        let first = places.first().copied();
        let x = spoilt_at(places);
        assert_eq!(same(|| validate(&x)).err().map(|it| it.0), first);
        let mut x = x;
        first
            .and_then(|it| x.get_mut(it + 1))
            .into_iter()
            .for_each(|it| *it = 1000);
        let ((found, _), _) = same(|| {
            let mut x = x.clone();
            (look_up_until_negative(&mut x, &table), x)
        });
        assert_eq!(found, first);
    }
}

#[test]
fn a_panic_before_the_first_that_leaves_is_raised() {
    let mut x = spoilt_at(&[2000]);
    x[900] = 1000;
    same_until_panic(&x, N, |x| _ = look_up_until_negative(x, &[7; 100]));
}

macro_rules! ensure {
    ($holds:expr, $error:expr) => {
        if !$holds {
            return Err($error.into());
        }
    };
}

#[offload]
fn narrow(x: &[i32], out: &mut Vec<u8>) -> Result<(), Box<dyn std::error::Error>> {
    for &v in x {
        out.push(u8::try_from(v)?);
    }
    Ok(())
}

#[offload]
fn halve(x: &mut [i32]) -> Result<(), String> {
    for v in x {
        ensure!(*v >= 0, format!("{v}"));
        *v /= 2;
    }
    Ok(())
}

#[test]
fn a_question_mark_and_a_macros_return_leave_too() {
    // The CPU would take the few pushes before an early one.
    for places in PLACES.into_iter().filter(|it| it.len() < 2) {
        let x = spoilt_at(places);
        let (_, out) = same(|| {
            let mut out = vec![9];
            (narrow(&x, &mut out).map_err(|it| it.to_string()), out)
        });
        assert_eq!(out.len(), 1 + places.first().unwrap_or(&N));
        let (ended, _) = same(|| {
            let mut x = x.clone();
            (halve(&mut x), x)
        });
        assert_eq!(ended.is_ok(), places.is_empty());
    }
}

#[offload]
fn mark_until_negative(x: &[i32], marks: &mut [Vec<u8>], width: usize) -> Option<(usize, usize)> {
    let mut found = None;
    'rows: for y in 0..marks.len() {
        for column in 0..width {
            if x[y * width + column] < 0 {
                found = Some((y, column));
                break 'rows;
            }
            marks[y][column] += 1;
        }
    }
    found
}

#[test]
fn a_nest_over_rows_behind_pointers_is_left_in_the_serial_order() {
    for places in PLACES {
        let x = spoilt_at(places);
        let (found, _) = same(|| {
            let mut marks = vec![vec![3; 50]; N / 50];
            (mark_until_negative(&x, &mut marks, 50), marks)
        });
        assert_eq!(found, places.first().map(|it| (it / 50, it % 50)));
    }
}

#[offload]
fn least_with_residue(modulus: u64, residue: u64) -> u64 {
    for n in 1_u64.. {
        if n.wrapping_mul(n) % modulus == residue {
            return n;
        }
    }
    unreachable!()
}

#[test]
fn a_search_with_no_end_goes_through_several_stretches() {
    let modulus = 1 << 61;
    for n in [5, 1_100_000] {
        for device in single_devices()
            .into_iter()
            .filter(|it| n == 5 || !(uses_gpu(it) && is_simulated()))
        {
            let (found, report) = run_on(&device, || least_with_residue(modulus, n * n));
            assert_eq!((found, report.loops[0].calls), (n, 1), "on {device}");
        }
    }
}

/// The host's path reads a reduction, and an element that a later iteration writes.
#[offload]
fn repair(x: &mut [i32], log: &Mutex<Vec<String>>) -> u32 {
    let mut odd = 0;
    for i in 0..x.len() {
        if x[i] < 0 {
            log.lock()
                .unwrap()
                .push(format!("{i} after {odd} and before {:?}", x.get(i + 1)));
            x[i] = 0;
        }
        odd += (x[i] & 1) as u32;
        x[i] *= 3;
    }
    odd
}

/// Its header can be evaluated only once.
#[offload]
fn repair_once(x: std::slice::IterMut<'_, i32>, errors: &mut Vec<String>) {
    for v in x {
        if *v < 0 {
            errors.push(format!("{v}"));
        }
        *v += 1;
    }
}

#[test]
fn the_host_runs_an_iteration_that_needs_it_in_its_turn() {
    for places in PLACES {
        let (_, _, log) = same(|| {
            let (mut x, log) = (spoilt_at(places), Mutex::default());
            (repair(&mut x, &log), x, log.into_inner().unwrap())
        });
        assert_eq!(log.len(), places.len());
    }
}

#[test]
fn the_host_runs_a_whole_call_that_it_cannot_take_up() {
    let case = |places| {
        let (mut x, mut errors) = (spoilt_at(places), Vec::new());
        repair_once(x.iter_mut(), &mut errors);
        (x, errors)
    };
    same(|| case(&[]));
    let expected = serial(|| case(&[7, 2000]));
    for device in devices() {
        assert_eq!(device.run(|| case(&[7, 2000])), expected, "on {device}");
    }
}

#[offload(reduction(+: sum))]
fn roots(x: &[i32], is_chatty: bool) -> f32 {
    let mut sum = 0.0;
    for (i, &v) in x.iter().enumerate() {
        if v < 0 && is_chatty {
            println!("negative at {i}");
        }
        sum += (v.abs() as f32).sqrt();
    }
    sum
}

#[test]
fn a_float_sum_has_the_same_bits_everywhere_although_it_stops() {
    let x = spoilt_at(PLACES[3]);
    let exact = serial(|| roots(&x, false));
    assert_close(agreed(|| roots(&x, true)).into(), exact.into(), 0.1);
}

#[offload]
fn flip(x: &mut Array<i32>, is_chatty: bool) {
    for i in 0..x.len() {
        if is_chatty && i % 1000 == 0 {
            eprintln!("at {i}");
        }
        x[i] ^= 2;
    }
}

#[offload]
fn climb(x: &mut Array<i32>, by: &mut [i32], ceiling: i32) -> usize {
    'steps: for step in 0..20 {
        #[offload]
        for i in 0..by.len() {
            by[i] += 1;
        }
        #[offload]
        for i in 0..x.len() {
            x[i] += by[i];
            by[i] ^= 1;
            if x[i] > ceiling {
                if step % 2 == 0 {
                    continue 'steps;
                }
                return step;
            }
        }
    }
    20
}

#[test]
fn arrays_on_a_device_are_undone_there_and_stay_until_an_iteration_stops() {
    let case = |ceiling| {
        let (mut x, mut by) = (Array::from(spoilt_at(&[])), vec![0; N]);
        (climb(&mut x, &mut by, ceiling), x.to_vec(), by)
    };
    for ceiling in [100, 104, 115] {
        assert!(same(|| case(ceiling)).0 < 20);
    }
    assert_eq!(moves(8 * N, 8 * N, || case(10_000)).0, 20);
}

#[test]
fn a_path_that_a_flag_rules_out_takes_no_further_launch() {
    let mut x = Array::from(vec![1; 3 << 20]);
    run_on(&Device::EMULATED, || flip(&mut x, false));
    assert_eq!(
        run_on(&Device::EMULATED, || flip(&mut x, false)).1.launches,
        1
    );
    same(|| {
        let mut x = Array::from(spoilt_at(&[]));
        flip(&mut x, true);
        x.to_vec()
    });
}

/// The host's path changes the variable that the header has read.
#[offload]
#[expect(clippy::mut_range_bound, reason = "that is the case")]
fn count_down(x: &mut [i32]) -> usize {
    let mut left = x.len();
    for i in 0..left {
        if x[i] < 0 {
            left -= 1;
            println!("{left} are left");
        }
        x[i] += 1;
    }
    left
}

#[test]
fn a_header_is_not_evaluated_again_once_it_could_differ() {
    let case = || {
        let mut x = spoilt_at(PLACES[3]);
        (count_down(&mut x), x)
    };
    let expected = serial(case);
    for device in devices() {
        assert_eq!(device.run(case), expected, "on {device}");
    }
}

#[cfg(feature = "ndarray")]
#[offload]
fn sum_rows(table: &ndarray::Array2<i32>, sums: &mut [i32]) {
    for (row, sums) in table.rows().into_iter().zip(sums.iter_mut()) {
        *sums = 0;
        for column in 0..row.len() {
            *sums += row[column];
        }
        if *sums < 0 {
            break;
        }
    }
}

#[cfg(feature = "ndarray")]
#[test]
fn a_loop_over_an_arrays_rows_is_left() {
    let table = ndarray::Array2::from_shape_vec((N / 10, 10), spoilt_at(&[1234])).unwrap();
    assert_eq!(
        same(|| filled(7, N / 10, |sums| sum_rows(&table, sums)))[124],
        7
    );
}

#[offload]
fn skip_and_tell(x: &mut [i32]) -> u32 {
    let mut skipped = 0;
    for i in 0..x.len() {
        if x[i] < 0 {
            println!("skipping {i}");
            skipped += 1;
            continue;
        }
        x[i] *= 2;
    }
    skipped
}

#[test]
fn a_rare_path_may_have_its_own_way_to_the_next_iteration() {
    let (skipped, _) = same(|| {
        let mut x = spoilt_at(&[7, 1234]);
        (skip_and_tell(&mut x), x)
    });
    assert_eq!(skipped, 2);
}
