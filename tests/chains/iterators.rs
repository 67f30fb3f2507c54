//! The chains of `std`'s and `rayon`'s iterators.

use crate::harness::*;
use crate::{LEN, agree};
use hetacc::{Device, observe, offload};
use itertools::{iproduct, izip};
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Its methods are spelt as an iterator's are.
struct Liar(std::ops::Range<usize>);

impl Iterator for Liar {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0.next()
    }
}

impl Liar {
    fn count(self) -> usize {
        7
    }
}

twice! {
    pub(super) fn update(x: &[i32], mut y: Vec<i64>) -> Vec<i64> {
        y.iter_mut().zip(x).skip(3).enumerate().for_each(|(i, (y, &x))| *y += i as i64 * i64::from(x));
        y.par_chunks_mut(10).zip(x.par_windows(10)).with_min_len(8).for_each(|(row, near)| {
            for (y, x) in row.iter_mut().zip(near) {
                *y -= i64::from(*x);
            }
        });
        y
    }

    pub(super) fn totals(x: &[i32], n: u64) -> (i64, usize, u64, u32) {
        let sum = x.iter().copied().map(i64::from).filter(|x| x % 3 != 0).sum();
        let count = x.par_iter().filter_map(|x| x.checked_mul(1 << 22)).count();
        let pairs = (0..n).flat_map(|i| i..i + 3).map(move |j| j.pow(2) % n).sum::<u64>();
        (sum, count, pairs, x.iter().fold(5, |bits, x| bits ^ x.unsigned_abs()))
    }

    pub(super) fn extremes(x: &[i32]) -> [Option<(usize, i32)>; 3] {
        [
            x.iter().copied().enumerate().min_by_key(|&(_, x)| x / 100),
            x.par_iter().copied().enumerate().max_by(|a, b| (a.1 / 100).cmp(&(b.1 / 100))),
            x.iter().map(|&x| (x as usize % 5, x)).max(),
        ]
    }

    pub(super) fn references<'x>(x: &'x [i32], y: &'x [f64]) -> impl std::fmt::Debug {
        let place = |it: Option<&i32>| it.map(|it| (std::ptr::from_ref(it).addr() - x.as_ptr().addr()) / 4);
        (
            place(x.iter().max()),
            place(x.iter().skip(2).find(|&&x| x > 900)),
            x.par_iter().enumerate().filter(|(i, _)| i % 3 == 1).min_by_key(|&(_, x)| x),
            y.iter().enumerate().max_by(|(_, a), (_, b)| a.abs().partial_cmp(&b.abs()).unwrap()),
            // Neither of these is a total order.
            y.iter().copied().min_by(|a, b| (a + 1.0).total_cmp(b)),
            x.iter().min_by(|a, b| if (*a - *b).abs() < 300 { std::cmp::Ordering::Equal } else { a.cmp(b) }),
        )
    }

    pub(super) fn joined(x: &[i32], y: &[i32], out: &mut [i32]) -> (i32, i32) {
        x.iter().chain(y.iter().rev()).zip(&mut *out).for_each(|(x, out)| *out = x + 1);
        let mapped = x.iter().map(|x| x % 7).zip(y.iter().map(|y| y % 5).enumerate()).map(|(x, (i, y))| x * y + i as i32).sum();
        let nested = out.par_chunks(10).flat_map(|row| (0..3).into_par_iter().map(move |k| row.par_iter().map(|x| x % (k + 2)).reduce(|| 0, |a, b| a + b))).sum();
        (mapped, nested)
    }

    pub(super) fn from_macros(x: &[i32], y: &mut [i32]) -> (usize, i32) {
        let mut calls = 0;
        macro_rules! counted {
            ($len:expr) => {{ calls += 1; $len }};
        }
        for i in 0..counted!(y.len()) {
            y[i] += 1;
        }
        for (a, b, y) in izip!(x, &x[1..], &mut *y) {
            *y += a % 9 * b;
        }
        (calls, izip!(x, y, 0..LEN as i32).map(|(x, y, i)| (x + *y) % 7 * i).sum())
    }

    pub(super) fn backwards(mut grid: Vec<u32>, width: usize) -> Vec<u32> {
        for row in 0..grid.len() / width {
            let (mut left, mut last) = (width, 0);
            // This is what LLVM makes of a `rev` that another crate has compiled.
            loop {
                let column = left.wrapping_sub(1);
                let has_ended = left == 0;
                left = left.saturating_sub(1);
                if has_ended {
                    break;
                }
                last ^= grid[row * width + column];
                grid[row * width + column] = last;
            }
        }
        grid
    }

    pub(super) fn in_step(x: &[i32], mut y: Vec<i32>) -> (i32, Vec<i32>) {
        (&mut y, &x[1..], 0..LEN as i32).into_par_iter().skip(2).for_each(|(y, x, i)| *y += x % 5 * i);
        y.iter_mut().zip(x).par_bridge().for_each(|(y, x)| *y -= x);
((&y[..], x).into_par_iter().enumerate().map(|(i, (y, x))| (y + x) % (i as i32 + 1)).sum(), y)
    }

    pub(super) fn products(x: &[i32], n: usize) -> (Vec<i32>, i32) {
        let mut grid = vec![0; n * x.len()];
        for (i, j) in iproduct!(0..n, 0..x.len()) {
            grid[i * x.len() + j] += x[j] + i as i32;
        }
        (grid, iproduct!(x, 0..3, 1..=n).map(|(x, j, k)| x % 9 * j + k as i32).sum())
    }

    pub(super) fn compose(x: &[i32]) -> (u32, u32) {
        let then = |(a, b): (u32, u32), (c, d): (u32, u32)| (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d));
        x.par_iter().map(|&x| (x as u32 | 1, 3)).reduce(|| (1, 0), then)
    }

    pub(super) fn in_a_pool<T>(pool: &rayon::ThreadPool, x: &[T]) -> T
    where
        T: Copy + Default + Send + Sync + std::iter::Sum + std::ops::Add<Output = T>,
    {
        pool.install(|| x.par_iter().fold(T::default, |total, &x| total + x + x).sum())
    }

    pub(super) fn searches(x: &[i32], table: &[bool]) -> (bool, Option<usize>, Option<i32>) {
        (
            x.iter().all(|&x| table[x as usize]),
            x.iter().position(|&x| !table[x as usize]),
            x.par_iter().copied().find_first(|x| x % 7 == 6),
        )
    }

    pub(super) fn with_state(x: &[i32], marks: &[AtomicU32]) -> ([i32; 4], Option<u64>, u32, usize) {
        let mut total = 0;
        x.iter().map(move |x| x % 2 + total % 2).for_each(|x| total += x);
        let mut turn = 0;
        let turns = x.iter().fold(0, move |sum, _| { turn += 1; sum + turn });
        let mut last = 0;
        let mut count = move |_| { last += 1; last };
        let counted = x.iter().map(count).sum();
        x.par_iter().for_each(|&x| _ = marks[x as usize % 2].fetch_add(1, Relaxed));
        let marked = marks.iter().map(|mark| mark.swap(0, Relaxed)).sum();
        let mut first = 0;
        let late = (0..{ first += 1; LEN }).fold(first, |sum, i| sum + i);
        ([total, turns, counted, count(&0)], (0..u64::MAX).find(|i| i * i > 50), marked, late)
    }

    pub(super) fn beside_a_loop(x: &mut [f64]) -> (f64, usize, usize, Vec<String>, Option<i32>, u32) {
        for x in x.iter_mut() {
            *x *= 1.1;
        }
        let mut calls = 0;
        let mut seen = 0;
        let counted = x.iter().map(move |_| { seen += 1; seen }).max();
        let positive = x.iter().any(|&x| { calls += 1; x > 0.0 });
        (x.iter().sum(), Liar(0..LEN).count(), usize::from(positive), x.iter().map(f64::to_string).collect(), counted, calls)
    }
}

#[test]
fn a_chain_may_write_its_items() {
    agree!(2, update(&integers(LEN, 1), vec![1; LEN - 7]));
}

#[test]
fn exact_totals_are_the_serial_ones() {
    agree!(4, totals(&integers(LEN, 2), 999));
}

#[test]
fn the_least_of_equals_is_the_first_and_the_greatest_the_last() {
    agree!(3, extremes(&integers(LEN, 3)));
    for device in devices() {
        assert_eq!(device.run(|| marked::extremes(&[])), [None; 3]);
    }
}

#[test]
fn a_result_may_refer_to_its_item() {
    let (x, y) = (integers(LEN, 3), floats(LEN, 3));
    agree(4, format!("{:?}", plain::references(&x, &y)), || {
        format!("{:?}", marked::references(&x, &y))
    });
}

#[test]
fn sources_may_be_chained_mapped_and_nested() {
    agree!(
        3,
        joined(&integers(LEN, 4), &integers(LEN / 2, 5), &mut [0; 4000])
    );
}

#[test]
fn the_members_of_a_tuple_go_in_step() {
    let x = Vec::from_iter((0..LEN as i32).map(|i| i * 7 % 101));
    agree!(3, in_step(&x, vec![1; LEN + 5]));
}

#[offload]
fn over_ranges(x: &mut [f64], y: &mut [f64]) {
    (0..x.len()).for_each(|i| x[i] += 1.0);
    (0..y.len()).for_each(|i| y[i] = x[i] * 2.0);
}

#[test]
fn chains_over_one_range_are_fused() {
    let case = || {
        let [mut x, mut y] = [1, 2].map(|seed| floats(LEN, seed));
        over_ranges(&mut x, &mut y);
        (x, y)
    };
    same(case);
    let (_, report) = run_on(&Device::EMULATED, case);
    assert_eq!((report.loops.len(), report.launches), (2, 1), "{report}");
}

#[test]
fn a_counter_may_stay_at_zero_once_its_loop_has_ended() {
    agree!(1, backwards(Vec::from_iter(0..LEN as u32), 30));
}

#[test]
fn a_macro_in_a_header_runs_once() {
    let x = Vec::from_iter(0..LEN as i32);
    agree!(3, from_macros(&x, &mut [2; LEN]));
}

#[test]
fn a_product_is_one_loop() {
    agree!(2, products(&integers(100, 4), 7));
}

#[test]
fn the_operands_of_reduce_keep_their_order() {
    agree!(1, compose(&integers(LEN, 4)));
}

#[test]
fn a_generic_fold_and_sum_may_lie_in_a_pool() {
    let x = Vec::from_iter(integers(LEN, 9).into_iter().map(i64::from));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build()
        .unwrap();
    // A device and a report are those of a thread.
    pool.install(|| agree!(1, in_a_pool(&pool, &x)));
}

#[test]
fn a_search_finds_the_first_and_does_not_panic_after_it() {
    let mut x = Vec::from_iter((0..LEN as i32).map(|i| i % 6));
    let table = [true, true, true, true, true, true, false];
    agree!(3, searches(&x, &table));
    (x[1700], x[2100]) = (6, 6);
    agree!(3, searches(&x, &table));
    x[2500] = 13;
    for device in devices() {
        assert_eq!(
            device.run(|| marked::searches(&x, &table)),
            (false, Some(1700), Some(6))
        );
    }
}

#[test]
fn what_cannot_be_offloaded_keeps_its_meaning() {
    agree!(1, beside_a_loop(&mut floats(LEN, 6)));
    agree!(
        2,
        with_state(&integers(LEN, 6), &[const { AtomicU32::new(0) }; 2])
    );
}

#[offload]
fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

#[offload]
fn marked_dot(x: &[f64], y: &[f64]) -> f64 {
    let unmarked = x.iter().filter(|x| x.is_finite()).count();
    #[offload]
    let total: f64 = x.par_iter().zip(y).map(|(x, y)| x * y).sum();
    total + (unmarked - x.len()) as f64
}

#[offload(reduction(+: total))]
fn dot_as_a_loop(x: &[f64], y: &[f64]) -> f64 {
    let mut total = -0.0;
    for (x, y) in x.iter().zip(y) {
        total += x * y;
    }
    total
}

#[test]
fn a_float_sum_has_the_bits_of_its_loop() {
    let (x, y) = (floats(LEN, 7), floats(LEN, 8));
    let expected = agreed(|| dot_as_a_loop(&x, &y));
    assert_eq!(agreed(|| [dot(&x, &y), marked_dot(&x, &y)]), [expected; 2]);
    assert_eq!(
        observe(|| Device::CPU.run(|| marked_dot(&x, &y)))
            .1
            .loops
            .len(),
        1
    );
}

#[test]
fn a_few_elements_launch_nothing() {
    for device in devices() {
        let (total, report) = device.run(|| observe(|| dot(&[1.0, 2.0], &[3.0, 4.0])));
        assert_eq!((total, report.launches), (11.0, 0));
    }
}

const FIRST_LINE: u32 = line!() + 3;
#[offload]
fn look_up(keys: &mut [usize], table: &[usize]) -> usize {
    keys.iter_mut().for_each(|key| *key = table[*key]);
    keys.par_iter().map(|&key| 100 / key).sum()
}

#[test]
fn a_report_and_a_panic_have_the_line_of_their_chain() {
    let (_, report) = run_on(&Device::EMULATED, || look_up(&mut [0; LEN], &[5]));
    assert!(
        report
            .loops
            .iter()
            .map(|row| row.line)
            .eq([FIRST_LINE, FIRST_LINE + 1]),
        "{report}"
    );
    assert_eq!(same_panic(|| look_up(&mut [1; LEN], &[5])).line, FIRST_LINE);
    assert_eq!(
        same_panic(|| look_up(&mut [0; LEN], &[0])).line,
        FIRST_LINE + 1
    );
}
