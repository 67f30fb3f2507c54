//! The shapes that kernels take at sizes large enough for them. Most are used only without overflow
//! checks, and only a GPU runs their own code.

use crate::harness::*;
use hetacc::{Array, Device, View, ViewMut, offload};
use std::ops::{AddAssign, Mul};

#[offload(reduction(max: largest), reduction(+: count))]
fn smooth(from: &[f32], to: &mut [f32], [rows, columns]: [usize; 2]) -> (f32, u32) {
    let (mut largest, mut count) = (0.0f32, 0);
    for r in 1..rows - 1 {
        for c in 1..columns - 1 {
            let at = r * columns + c;
            to[at] += from[at - columns] + from[at + 1];
            largest = largest.max(to[at]);
            count += 1;
        }
    }
    (largest, count)
}

#[test]
fn tiles_take_each_iteration_once() {
    for shape @ [rows, columns] in [
        [523, 517],
        [10, 34_000],
        [9000, 34],
        [90_001, 5],
        [4, 70_001],
    ] {
        let from = singles(rows * columns, 1);
        alike(false, || {
            let mut to = vec![1.0; rows * columns];
            let (largest, count) = smooth(&from, &mut to, shape);
            to.extend([largest, count as f32]);
            to
        });
    }
}

#[offload(reduction(^: mixed), reduction(+: count))]
fn mix(rows: u32, columns: u32) -> Vec<u32> {
    let (mut mixed, mut count) = (0, 0);
    for r in 0..rows {
        for c in 0..columns {
            mixed ^= r
                .wrapping_mul(0x9e37_79b9)
                .wrapping_add(c)
                .wrapping_mul(c | 1);
            count += 1;
        }
    }
    vec![mixed, count]
}

#[test]
fn a_block_takes_several_tiles_to_keep_totals_few() {
    for (rows, columns) in [(2100, 2051), (9, 500_000), (3, 200_000)] {
        alike(false, || mix(rows, columns));
    }
}

#[offload]
fn by_columns(from: &[i32], to: &mut [i32], [depth, rows, columns]: [usize; 3]) {
    for z in 0..depth {
        for c in 0..columns {
            for r in 0..rows {
                let at = (z * rows + r) * columns + c;
                to[at] = to[at].wrapping_add(from[at]).wrapping_add((z ^ r) as i32);
            }
        }
    }
}

#[test]
fn threads_follow_memory_whichever_way_the_nest_is_written() {
    for shape @ [depth, rows, columns] in [[1, 701, 403], [13, 150, 141], [300, 9, 100]] {
        let from = integers(depth * rows * columns, 1);
        alike(false, || written(&from, |to| by_columns(&from, to, shape)));
    }
}

/// Each element of `a` is read, overwritten and read again, and its first value goes to `old`.
#[offload]
fn update<T: Copy + AddAssign + Send + Sync>(
    a: &mut [T],
    old: &mut [T],
    by: &[T],
    [rows, columns]: [usize; 2],
) {
    for i in 1..rows {
        for j in 0..columns - 1 {
            let first = a[i * columns + j];
            a[i * columns + j] = by[i + j];
            old[i * columns + j] += first;
            a[i * columns + j] += a[j];
        }
    }
}

#[test]
fn tiles_that_update_in_place_do_so_in_each_iterations_order() {
    fn check<T: Copy + AddAssign + Send + Sync + PartialEq>(values: &[T], sides: [usize; 2]) {
        alike(false, || {
            let mut old = values.to_vec();
            [written(values, |a| update(a, &mut old, values, sides)), old].concat()
        });
    }
    check(&singles(523 * 1013, 1), [523, 1013]);
    check(&floats(523 * 509, 2), [523, 509]);
}

#[offload(instances(T = u8, T = f32, T = f64))]
fn transpose<T: Copy + Send + Sync>(from: &[T], to: &mut [T], [rows, columns]: [usize; 2]) {
    for r in 0..rows {
        for c in 0..columns {
            to[c * rows + r] = from[r * columns + c];
        }
    }
}

#[offload]
fn symmetrise(a: &[f32], b: &[f32], both: &mut [f32], crossed: &mut [f32], n: usize) {
    #[offload]
    for r in 0..n {
        for c in 0..n {
            both[r * n + c] = a[r * n + c] + b[c * n + r];
        }
    }
    let scale = both[1];
    #[offload]
    for r in 0..n {
        for c in 0..n {
            crossed[c * n + r] += a[r * n + c] * b[r * n + c] * scale;
        }
    }
}

#[test]
fn an_access_may_run_across_the_others() {
    for shape @ [rows, columns] in [[768, 704], [771, 709], [17, 32_000], [13_001, 41]] {
        let from = floats(rows * columns, 1);
        let (singles, bytes): (Vec<_>, Vec<_>) =
            from.iter().map(|&x| (x as f32, x.to_bits() as u8)).unzip();
        alike(false, || written(&from, |to| transpose(&from, to, shape)));
        alike(false, || {
            written(&singles, |to| transpose(&singles, to, shape))
        });
        alike(false, || written(&bytes, |to| transpose(&bytes, to, shape)));
    }
    let (n, a, b) = (741, singles(741 * 741, 1), singles(741 * 741, 2));
    alike(false, || {
        let (mut both, mut crossed) = (vec![0.0; n * n], a.clone());
        symmetrise(&a, &b, &mut both, &mut crossed, n);
        [both, crossed].concat()
    });
}

#[offload(atomic(counts, weights))]
fn tally(keys: &[usize], counts: &mut [i64], weights: &mut [f32]) {
    #[offload]
    for &key in keys {
        counts[key] = counts[key].wrapping_add(3);
        counts[key / 2] = counts[key / 2].wrapping_sub(1);
    }
    let half = counts.len() / 2;
    #[offload]
    for &key in keys {
        weights[half + key / 2] += 0.25;
    }
}

#[test]
fn copies_of_an_atomic_array_add_up_to_it() {
    for bins in [1, 3, 256, 1000] {
        let keys = indices(520_003, bins, 1);
        alike(false, || {
            let (mut counts, mut weights) = (vec![7; bins], vec![-0.0; bins]);
            tally(&keys, &mut counts, &mut weights);
            counts.extend(weights.iter().map(|weight| i64::from(weight.to_bits())));
            counts
        });
    }
}

#[test]
fn the_lowest_panic_is_found_among_copies() {
    let mut keys = indices(520_003, 256, 1);
    (keys[300_065], keys[300_096]) = (300, 400);
    let panic = same_panic(|| tally(&keys, &mut [0; 256], &mut [0.0; 256]));
    assert!(panic.message.ends_with("index is 300"), "{panic:?}");
}

#[offload(instances(T = f32, T = f64), scan(+: total))]
fn running<T: Copy + Default + AddAssign + Send + Sync>(x: View<'_, T>, mut sums: ViewMut<'_, T>) {
    let mut total = T::default();
    for i in 0..sums.len() {
        total += x[i];
        sums[i] = total;
    }
}

#[test]
fn a_scan_has_the_same_bits_with_and_without_vectors() {
    fn case<T: Copy + Default + AddAssign + Send + Sync>(x: &Array<T>, first: usize) -> Vec<T> {
        let mut sums = x.clone();
        running(x.view(first..), sums.view_mut(first..));
        sums.into_vec()
    }
    let (doubles, singles) = (
        Array::from(floats(70_003, 1)),
        Array::from(singles(70_003, 2)),
    );
    for first in [0, 1] {
        alike(true, || case(&doubles, first));
        alike(true, || case(&singles, first));
    }
}

#[offload(scan(+: total))]
fn accumulate(mut x: ViewMut<'_, f32>) -> f32 {
    let mut total = 0.25;
    for i in 0..x.len() {
        total += x[i];
        x[i] = total;
    }
    total
}

#[test]
fn a_scan_has_the_same_bits_in_one_pass_as_in_two() {
    // The largest has more sections than are measured ahead, and four in each part.
    for len in [1, 4096, 4097, 300_001, 4_200_001] {
        let x = singles(len, 1);
        let scanned = |mut x: Vec<f32>, total: f32| {
            x.push(total);
            x
        };
        let (in_two, _) = run_on(&Device::CPU, || {
            let mut x = x.clone();
            let total = accumulate(x.as_mut_slice().into());
            scanned(x, total)
        });
        for device in devices_with_memory() {
            let (result, report) = run_on(&device, || {
                let mut x = Array::from(x.clone());
                x.upload();
                let total = accumulate(x.view_mut(..));
                scanned(x.into_vec(), total)
            });
            assert!(result == in_two, "{len} on {device}");
            assert_eq!(report.launches, if device == Device::GPU { 1 } else { 2 });
        }
    }
}

#[offload(scan(+: total))]
fn offsets(sizes: &[u8], starts: &mut [u32]) {
    let mut total = 0;
    for i in 0..sizes.len() {
        starts[i] = total;
        total += u32::from(sizes[i]);
    }
}

#[offload(scan(+: count))]
fn ranks(flags: &[u8], out: &mut [u8]) {
    let mut count = 0u32;
    for i in 0..flags.len() {
        count += u32::from(flags[i] & 1);
        out[i] = count as u8;
    }
}

#[test]
fn a_scans_parts_hold_its_widest_tiles() {
    let bytes: Vec<_> = (0..70_003u32).map(|i| (i % 251) as u8).collect();
    alike(false, || {
        let (mut starts, mut out) = (vec![0; bytes.len()], vec![0; bytes.len()]);
        offsets(&bytes, &mut starts);
        ranks(&bytes, &mut out);
        starts.into_iter().zip(out).collect()
    });
}

#[offload(instances(T = f32, T = f64), reduction(+: sum))]
fn weighted<T>(x: View<'_, T>, weights: View<'_, u16>) -> T
where
    T: Copy + Default + AddAssign + Mul<Output = T> + From<u16> + Send + Sync,
{
    let mut sum = T::default();
    for i in 0..x.len() {
        sum += x[i] * T::from(weights[i]);
    }
    sum
}

#[offload(reduction(^: hash))]
fn hashed(x: View<'_, u32>) -> u32 {
    let mut hash = 0;
    for i in 0..x.len() {
        hash ^= x[i].wrapping_mul(i as u32 | 1);
    }
    hash
}

/// Of two polynomials, each its value and a power of its base. It does not commute.
fn append((value, power): (u32, u32), (next, scale): (u32, u32)) -> (u32, u32) {
    (
        value.wrapping_mul(scale).wrapping_add(next),
        power.wrapping_mul(scale),
    )
}

#[offload(reduction(append: hash))]
fn hashed_in_order(x: View<'_, u32>) -> u32 {
    let mut hash = (0, 1);
    for i in 0..x.len() {
        hash = append(hash, (x[i], 31));
    }
    hash.0
}

#[test]
fn a_fold_takes_several_vectors_at_any_alignment() {
    const LEN: u32 = 70_001;
    alike(true, || {
        let keys: Array<u32> = (0..LEN).map(|i| i.wrapping_mul(2_654_435_761)).collect();
        let weights: Array<u16> = keys.iter().map(|key| (key >> 24) as u16).collect();
        let singles: Array<f32> = keys.iter().map(|&key| (key as f32).sqrt()).collect();
        let doubles: Array<f64> = keys.iter().map(|&key| f64::from(key).sqrt()).collect();
        let totals = |first| {
            [
                f64::from(hashed(keys.view(first..))),
                f64::from(hashed_in_order(keys.view(first..))),
                f64::from(weighted(singles.view(first..), weights.view(first..))),
                weighted(doubles.view(first..), weights.view(first..)),
            ]
        };
        (0..9).flat_map(totals).collect()
    });
}
