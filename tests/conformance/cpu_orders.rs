//! The CPU's threads go through a loop in tiles, in turns and with private copies. None of that
//! changes a result or the panic.

use crate::harness::*;
use hetacc::{Device, offload};
use rayon::ThreadPoolBuilder;

/// Also on one thread, whose parts are the largest.
fn on_any_threads(case: impl Fn() + Sync) {
    for threads in [1, 3] {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(&case);
    }
}

#[offload(reduction(+: sum))]
fn add_transposed(from: &[usize], to: &mut [usize], rows: usize, columns: usize) -> usize {
    let mut sum = 0;
    for r in 0..rows {
        for c in 0..columns {
            let value = from[r * columns + c];
            assert!(value < 1000, "at {r}, {c}");
            to[c * rows + r] += value;
            sum += value;
        }
    }
    sum
}

#[test]
fn tiles_cover_a_nest_once() {
    for (rows, columns) in [(1, 20_001), (20_001, 1), (7_001, 3), (131, 257), (700, 131)] {
        let from = indices(rows * columns, 1000, 1);
        let case = || {
            let mut to = vec![1; from.len()];
            (add_transposed(&from, &mut to, rows, columns), to)
        };
        on_any_threads(|| drop(same_at_depth(2, case)));
    }
}

#[test]
fn a_later_tile_may_hold_the_lowest_panic() {
    let (rows, columns) = (700, 131);
    for places in [
        [(2, 130), (5, 60), (9, 0)],
        [(0, 99), (1, 0), (1, 50)],
        [(130, 1), (130, 9), (131, 0)],
    ] {
        let mut from = vec![1; rows * columns];
        places
            .iter()
            .for_each(|(r, c)| from[r * columns + c] = 1000);
        on_any_threads(|| {
            let case = |to: &mut [usize]| _ = add_transposed(&from, to, rows, columns);
            let panic = same_panic(|| filled(0, from.len(), case));
            assert_eq!(
                panic.message,
                format!("at {}, {}", places[0].0, places[0].1)
            );
            let to = filled(0, from.len(), |to| _ = panic_on(&Device::CPU, || case(to)));
            assert!(to.iter().all(|&value| value <= 1), "an iteration ran twice");
        });
    }
}

#[offload(reduction(+: near))]
fn attract(places: &[[f32; 2]], pulls: &mut [[f32; 2]]) -> usize {
    let mut near = 0;
    for i in 0..places.len() {
        let own = places[i];
        let (mut pull, mut count) = ([0.0f32; 2], 0u8);
        for j in 0..places.len() {
            if i == j {
                continue;
            }
            let [x, y] = [places[j][0] - own[0], places[j][1] - own[1]];
            let square = x * x + y * y;
            pull = [pull[0] + x / square, pull[1] + y / square];
            count = count.saturating_add(u8::from(square < 0.01));
        }
        pulls[i] = [pulls[i][0] + pull[0], pull[1]];
        near += usize::from(count);
    }
    near
}

#[offload]
fn weigh(points: &[f64], weights: &[f64], out: &mut [f64]) {
    for (point, out) in points.iter().zip(out) {
        let mut sum = 0.5;
        for (k, weight) in weights.iter().enumerate() {
            sum = sum * 0.75 + weight * (point + k as f64);
        }
        *out = sum;
    }
}

#[offload]
fn multiply(a: &[f32], b: &[f32], c: &mut [f32], [rows, inner, columns]: [usize; 3]) {
    for i in 0..rows {
        for j in 0..columns {
            let mut sum = 0.0;
            for k in (0..inner).rev().step_by(2) {
                sum += a[i * inner + k] * b[k * columns + j];
            }
            c[i * columns + j] = sum;
        }
    }
}

#[test]
fn iterations_that_take_turns_keep_their_own_order() {
    on_any_threads(|| {
        for len in [0, 7, 8, 531] {
            let (numbers, points) = (singles(2 * len, 1), floats(len, 2));
            same(|| {
                let mut pulls = vec![[1.0; 2]; len];
                (attract(numbers.as_chunks().0, &mut pulls), pulls)
            });
            for weights in [floats(0, 3), floats(37, 3)] {
                same(|| filled(0.0, len, |out| weigh(&points, &weights, out)));
            }
        }
        let (a, b) = (singles(45 * 33, 1), singles(33 * 21, 2));
        same(|| filled(0.0, 45 * 21, |c| multiply(&a, &b, c, [45, 33, 21])));
    });
}

/// Iteration `i` panics in step `limits[i]`, or after its steps if that is their number.
#[offload]
fn count_up(limits: &[usize], steps: usize, out: &mut [usize]) {
    for i in 0..limits.len() {
        let mut sum = 0;
        for step in 0..steps {
            sum += 100 / (limits[i] ^ step).min(1);
        }
        assert!(limits[i] != steps, "after the steps of {i}");
        out[i] += sum;
    }
}

#[test]
fn a_later_turn_may_hold_the_lowest_panic() {
    const STEPS: usize = 20;
    for [first, second] in [[STEPS, 0], [STEPS, STEPS], [0, STEPS], [STEPS - 1, 0]] {
        let mut limits = vec![99; 2000];
        (limits[10], limits[13]) = (first, second);
        on_any_threads(|| {
            let case = |out: &mut [usize]| count_up(&limits, STEPS, out);
            same_panic(|| filled(0, limits.len(), case));
            let out = filled(0, limits.len(), |out| {
                _ = panic_on(&Device::CPU, || case(out))
            });
            assert!(out.iter().all(|sum| [0, 100 * STEPS].contains(sum)));
        });
    }
}

#[offload(atomic(sums, low, high, bits, all, mixed))]
fn gather(
    keys: &[usize],
    sums: &mut [[f32; 3]],
    (low, high): (&mut [i8], &mut [f64]),
    (bits, all): (&mut [u16], &mut [bool]),
    mixed: &mut [u32],
) {
    for i in 0..keys.len() {
        let key = keys[i];
        sums[key][i % 2] += 2.0;
        sums[key][1] -= 0.5;
        low[key] = low[key].min((i % 101) as i8 + key as i8);
        high[key] = high[key].max(-1.0 - i as f64);
        bits[key] ^= i as u16;
        all[key] &= key != 2;
        mixed[2 * key] |= 1 << (i % 7);
        mixed[2 * key + 1] = mixed[2 * key + 1].max(i as u32);
    }
}

#[test]
fn private_copies_change_only_what_was_updated() {
    for len in [100, 70_001] {
        let keys = indices(len, 5, 1);
        on_any_threads(|| {
            same(|| {
                let (mut sums, mut low) = (vec![[-0.0; 3]; 7], vec![3; 7]);
                let (mut high, mut bits) = (vec![f64::NEG_INFINITY; 7], vec![5; 7]);
                let (mut all, mut mixed) = (vec![true; 7], vec![256; 14]);
                let (extremes, flags) = ((&mut *low, &mut *high), (&mut *bits, &mut *all));
                gather(&keys, &mut sums, extremes, flags, &mut mixed);
                (sums, low, high, bits, all, mixed)
            });
        });
    }
}

#[offload(instances(T = f32), reduction(+: sum, squares))]
fn moments<T: num_traits::Float + Send + Sync>(values: &[T]) -> (T, T) {
    let (mut sum, mut squares) = (T::zero(), T::zero());
    for &value in values {
        sum = sum + value;
        squares = squares + value * value;
    }
    (sum, squares)
}

/// The tree of a reduction, by its definition.
fn by_neighbours(values: &[f32]) -> f32 {
    match *values {
        [only] => only,
        _ => {
            let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
            by_neighbours(left) + by_neighbours(right)
        }
    }
}

#[test]
fn batches_of_any_length_follow_the_tree() {
    for len in [1, 3, 31, 32, 100, 256, 257, 2047, 2048, 4500, 50_001] {
        let values = singles(len, 1);
        let squares: Vec<_> = values.iter().map(|value| value * value).collect();
        let expected = (by_neighbours(&values), by_neighbours(&squares));
        assert_eq!(agreed(|| moments(&values)), expected, "{len} values");
    }
}

#[offload]
fn row_sums(values: &[f32], len: usize, last: usize, out: &mut [f32]) {
    #[offload]
    for row in 0..out.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in 0..len {
            if k < last {
                sum += values[row * len + k];
            }
        }
        out[row] = sum;
    }
}

#[test]
fn rounds_of_an_inner_reduction_follow_the_lanes() {
    for (len, last) in [(0, 0), (31, 99), (32, 99), (77, 99), (77, 40), (77, 70)] {
        let values = singles(len, 1);
        let mut lanes = [-0.0; 32];
        (0..len.min(last)).for_each(|k| lanes[k % 32] += values[k]);
        for half in [16, 8, 4, 2, 1] {
            (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
        }
        let sums = agreed(|| filled(1.0, 1, |out| row_sums(&values, len, last, out)));
        assert_eq!(sums, [lanes[0]]);
    }
}

#[offload(scan(+: total))]
fn running(values: &[f32], out: &mut [f32], rows: usize, columns: usize) {
    let mut total = 0.0;
    for r in 0..rows {
        for c in 0..columns {
            out[r * columns + c] = total;
            total += values[r * columns + c];
        }
    }
}

#[test]
fn a_scan_adds_runs_then_a_tree_then_tiles_then_sections() {
    let values = singles(9000, 1);
    let mut expected = Vec::new();
    let mut at_section = -0.0;
    for section in values.chunks(4096) {
        let mut at_tile = at_section;
        for tile in section.chunks(128) {
            for (number, run) in tile.chunks(4).enumerate() {
                let halves = [4, 8, 16, 32, 64].into_iter();
                let halves = halves.filter(|half| (4 * number) & half != 0);
                let left =
                    |half: usize| by_neighbours(&tile[(4 * number) & !(2 * half - 1)..][..half]);
                let mut total = at_tile + halves.fold(-0.0, |before, half| left(half) + before);
                for value in run {
                    expected.push(total);
                    total += value;
                }
            }
            at_tile += by_neighbours(tile);
        }
        at_section += by_neighbours(section);
    }
    let sums = agreed(|| filled(0.0, 9000, |out| running(&values, out, 1, 9000)));
    assert_eq!(sums, expected);
    for (rows, columns) in [(900, 5), (33, 129)] {
        let ones = vec![1.0; rows * columns];
        same(|| filled(0.0, ones.len(), |out| running(&ones, out, rows, columns)));
    }
}

/// Sixteen of these would overflow a thread's stack.
const PRIVATE: usize = 17_000;

#[offload]
fn scatter_privately(x: &[u64], out: &mut [u64]) {
    for i in 0..out.len() {
        let mut own = [0; PRIVATE];
        for k in 0..x.len() {
            own[(k * 1700 + i) % PRIVATE] += x[k];
        }
        out[i] = own[i] + own[i + 1700];
    }
}

#[test]
fn iterations_with_large_arrays_take_no_turns() {
    // A GPU would keep that much for each of its threads, and take it from the other tests.
    let x = Vec::from_iter(0..20);
    for device in [Device::CPU, Device::EMULATED] {
        let case = || filled(0, 300, |out| scatter_privately(&x, out));
        on_any_threads(|| assert_eq!(run_on(&device, case).0, [22; 300]));
    }
}

#[offload]
fn sums_until(values: &[f32], limit: f32, out: &mut [f32]) {
    #[offload]
    for row in 0..out.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for &value in &values[row..] {
            if value > limit {
                break;
            }
            sum += value;
        }
        out[row] = sum;
    }
}

#[test]
fn an_inner_reduction_that_can_stop_early_keeps_its_order() {
    let values = singles(300, 1);
    same(|| filled(1.0, 100, |out| sums_until(&values, 0.95, out)));
}
