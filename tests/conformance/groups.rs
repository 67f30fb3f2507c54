//! Inner loops whose steps a group of threads shares, and structs that a warp stores together. Only a GPU runs that code.

use crate::harness::*;
use hetacc::offload;

/// Rows and columns for a thread, a small group and a warp, with whole rounds and parts of them.
const SHAPES: [(usize, usize); 6] = [(70, 1), (70, 11), (67, 13), (35, 64), (9, 300), (3, 1027)];

#[offload]
fn normalise(x: &[f32], out: &mut [f32], totals: &mut [f32], width: usize) {
    for ((row, out), total) in x
        .chunks_exact(width)
        .zip(out.chunks_exact_mut(width))
        .zip(totals)
    {
        let highest = row.iter().copied().fold(f32::MIN, f32::max);
        let mut sum = 0.0;
        for (out, x) in out.iter_mut().zip(row) {
            *out = 1.0 / (1.0 + highest - x);
            sum += *out;
        }
        *total += sum;
        let first = out[0];
        for out in out.iter_mut() {
            *out = (*out + first) / sum;
        }
    }
}

#[test]
fn a_row_goes_through_several_passes_with_its_sum_in_the_serial_order() {
    for (rows, width) in SHAPES {
        let x = singles(rows * width, 1);
        same(|| {
            let mut totals = vec![0.25; rows];
            (
                filled(0.0, x.len(), |out| normalise(&x, out, &mut totals, width)),
                totals,
            )
        });
    }
}

#[offload]
fn smooth(x: &mut [f64], rows: u32, width: u32) {
    for y in 0..rows {
        let (mut level, mut last) = (0.0, 1.0);
        for k in 0..width {
            let at = (y * width + k) as usize;
            let new = x[at];
            level = 0.75 * level + new;
            x[at] = level - last;
            last = new;
        }
    }
}

#[offload]
fn best_of_some(x: &[f64], out: &mut [(usize, f64, f64)], width: usize) {
    for (i, out) in out.iter_mut().enumerate() {
        let (mut at, mut best, mut sum) = (0, f64::MIN, 0.0);
        for j in 0..width {
            let value = x[i * width + j];
            if value > best {
                (at, best) = (j, value);
            }
            if j % 3 != i % 3 {
                sum += value.abs().sqrt() / (value * value + 1.0);
            }
        }
        *out = (at, best, sum);
    }
}

#[test]
fn a_recurrence_may_be_stored_may_pick_and_may_skip_steps() {
    for (rows, width) in SHAPES {
        let x = floats(rows * width, 1);
        same(|| written(&x, |x| smooth(x, rows as u32, width as u32)));
        let ties = Vec::from_iter(x.iter().map(|it| (it * 3.0).round()));
        same(|| filled((0, 0.0, 0.0), rows, |out| best_of_some(&ties, out, width)));
    }
}

#[offload(reduction(+: all))]
fn sparse_product(starts: &[usize], columns: &[usize], x: &[f32], y: &mut [f32]) -> f32 {
    let mut all = 0.0;
    for row in 0..y.len() {
        let mut sum = 0.0;
        for k in starts[row]..starts[row + 1] {
            sum += x[columns[k]];
            all += x[k % 7];
        }
        y[row] = sum;
    }
    all
}

fn starts(rows: usize, longest: usize) -> Vec<usize> {
    let mut end = 0;
    let ends = indices(rows, longest, 1).into_iter().map(|length| {
        end += length;
        end
    });
    [0].into_iter().chain(ends).collect()
}

#[test]
fn rows_may_have_any_lengths_and_feed_an_outer_reduction() {
    for (rows, longest) in [(301, 60), (41, 700)] {
        let starts = starts(rows, longest);
        let (columns, x) = (indices(starts[rows], 99, 2), singles(99, 3));
        let sums = || filled(0.0, rows, |y| _ = sparse_product(&starts, &columns, &x, y));
        same(sums);
        agreed(|| sparse_product(&starts, &columns, &x, &mut vec![0.0; rows]));
    }
}

#[test]
fn a_shared_loop_panics_at_its_first_bad_step() {
    let starts = starts(41, 700);
    let (mut columns, x) = (indices(starts[41], 99, 2), singles(99, 3));
    let first = (starts[20] + starts[21]) / 2;
    for (later, step) in [0, 1, 7, 32, 900].into_iter().enumerate() {
        columns[first + step] = 100 + later;
    }
    same_until_panic(&[0.0; 41], 20, |y| {
        _ = sparse_product(&starts, &columns, &x, y)
    });
}

#[offload]
fn row_sums(starts: &[usize], columns: &[usize], x: &[f32], y: &mut [f32]) {
    for (y, ends) in y.iter_mut().zip(starts.windows(2)) {
        *y = columns[ends[0]..ends[1]]
            .iter()
            .map(|&column| x[column])
            .sum();
    }
}

#[offload]
fn marked_row_sums(starts: &[usize], columns: &[usize], x: &[f32], y: &mut [f32]) {
    #[offload]
    for row in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in starts[row]..starts[row + 1] {
            sum += x[columns[k]];
        }
        y[row] = sum;
    }
}

/// Rows of up to `usual` steps, and some far longer ones: at both ends, side by side, and alone.
fn skewed(rows: usize, usual: usize) -> Vec<usize> {
    let mut starts = starts(rows, usual);
    for long in [0, 40, 41, 45, 70, rows - 1] {
        starts[long + 1..]
            .iter_mut()
            .for_each(|it| *it += 200 + long % 400);
    }
    starts
}

/// With these, a short row gets one thread, and a small group.
const SKEWS: [(usize, usize); 2] = [(16_400, 3), (16_400, 30)];

#[test]
fn a_warp_helps_with_the_long_rows_among_short_ones() {
    for (rows, usual) in SKEWS {
        let starts = skewed(rows, usual);
        let columns = indices(starts[rows], 99, 2);
        let x = singles(99, 3);
        alike(false, || {
            filled(0.0, rows, |y| row_sums(&starts, &columns, &x, y))
        });
        alike(true, || {
            filled(0.0, rows, |y| marked_row_sums(&starts, &columns, &x, y))
        });
    }
}

#[test]
fn a_panic_in_a_long_row_or_a_short_one_leaves_the_earlier_rows_of_both_kinds() {
    let x = singles(99, 3);
    for (rows, usual) in SKEWS {
        let mut starts = skewed(rows, usual);
        let mut columns = indices(starts[rows], 99, 2);
        let before = vec![0.0; rows];
        columns[starts[45] + 150] = 100;
        same_until_panic(&before, 45, |y| row_sums(&starts, &columns, &x, y));
        // This row ends before it starts, so it panics before its loop.
        starts[43] = starts[42] - 1;
        same_until_panic(&before, 42, |y| row_sums(&starts, &columns, &x, y));
    }
}

#[offload]
fn centre(x: &mut [f32], width: usize) {
    #[offload]
    for row in x.chunks_exact_mut(width) {
        for x in row.iter_mut() {
            *x *= *x;
        }
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in 0..width {
            sum += row[width - 1 - k];
        }
        for x in row.iter_mut() {
            *x -= sum;
        }
    }
}

#[test]
fn a_marked_reduction_is_shared_after_writes_too() {
    for (rows, width) in SHAPES {
        let x = singles(rows * width, 1);
        agreed(|| written(&x, |x| centre(x, width)));
    }
}

#[offload]
fn stream(from: &[[f32; 5]], to: &mut [[f32; 5]], is_wall: &[bool], width: usize) {
    for y in 1..from.len() / width {
        for x in 1..width {
            let at = y * width + x;
            if is_wall[at] {
                to[at][3] = from[at][1];
                continue;
            }
            for q in 0..5 {
                to[at][q] = from[at - q % 2 - q / 3 * width][q] * 0.5;
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Particle {
    position: [f64; 2],
    velocity: [f32; 2],
    mass: f32,
    flags: u16,
}

#[offload]
fn drift(particles: &mut [Particle]) {
    for particle in particles {
        particle.velocity[1] -= particle.mass * f32::from(particle.flags);
        particle.position[0] += f64::from(particle.velocity[0]);
        particle.position[1] += f64::from(particle.velocity[1]);
    }
}

#[test]
fn structs_keep_the_fields_and_elements_that_no_iteration_writes() {
    let (rows, width) = (9, 150);
    let from = singles(rows * width * 5, 1);
    let is_wall = Vec::from_iter(indices(rows * width, 4, 2).into_iter().map(|it| it == 0));
    same(|| {
        filled([7.0; 5], rows * width, |to| {
            stream(from.as_chunks().0, to, &is_wall, width)
        })
    });
    let particles = singles(1001, 3)
        .into_iter()
        .zip(0..)
        .map(|(mass, flags)| Particle {
            position: [mass.into(), 1.0],
            velocity: [2.0, -mass],
            mass,
            flags,
        });
    let particles = Vec::from_iter(particles);
    same(|| written(&particles, drift));
}

#[offload]
fn summarise(keys: &[usize], counts: &mut [u32], highest: &mut [i64], seen: &mut [u32]) {
    for (i, &key) in keys.iter().enumerate() {
        counts[key % 16] = counts[key % 16].wrapping_add(1);
        highest[key % 8] = highest[key % 8].max(-(i as i64));
        seen[key] |= 1 << (i % 32);
    }
}

#[test]
fn a_block_has_copies_of_each_atomic_array_that_is_small() {
    for distinct in [40, 5000] {
        let keys = indices(20_000, distinct, 1);
        same(|| {
            let (mut counts, mut highest, mut seen) =
                (vec![3; 16], vec![i64::MIN; 8], vec![0; distinct]);
            summarise(&keys, &mut counts, &mut highest, &mut seen);
            (counts, highest, seen)
        });
    }
}

#[offload]
fn down_columns(a: &[f32], x: &[f32], out: &mut [(f32, f32, u32)], rows: usize) {
    let columns = out.len();
    #[offload]
    for j in 0..columns {
        let mut sum = 0.0;
        for i in 0..rows - j % 3 * 20 {
            sum += a[i * columns + j] * x[i];
        }
        let mut spread = 0.0;
        #[offload(reduction(+: spread))]
        for i in 0..rows {
            spread += (a[i * columns + j] - sum).abs();
        }
        let mut above = 0_u32;
        for i in 0..rows {
            above = above.wrapping_add(u32::from(a[i * columns + j] > x[j % 7]));
        }
        out[j] = (sum, spread, above);
    }
}

#[test]
fn warps_share_the_columns_of_a_block() {
    for (rows, columns) in [(139, 517), (200, 9)] {
        let (a, x) = (singles(rows * columns, 1), singles(rows, 2));
        let all = || {
            filled((0.0, 0.0, 0), columns, |out| {
                down_columns(&a, &x, out, rows)
            })
        };
        agreed(all);
        same(|| Vec::from_iter(all().into_iter().map(|(sum, _, above)| (sum, above))));
    }
}

#[offload]
fn running_sums(x: &[f64], y: &mut [f64], rows: usize, width: usize) {
    for i in 0..rows {
        y[i * width] = x[i * width];
        for j in 1..width {
            y[i * width + j] = y[i * width + j - 1] + x[i * width + j];
        }
        for j in (0..width - 1).rev() {
            y[i * width + j] -= 0.5 * y[i * width + j + 1];
        }
    }
}

#[test]
fn a_recurrence_may_go_through_memory() {
    for (rows, width) in SHAPES {
        let x = floats(rows * width, 1);
        same(|| filled(0.0, x.len(), |y| running_sums(&x, y, rows, width)));
    }
}

#[offload]
fn look_up(table: &[[f32; 3]], keys: &[usize], out: &mut [[f32; 3]]) {
    for (out, &key) in out.iter_mut().zip(keys) {
        let [x, y, z] = table[key];
        (out[0], out[1], out[2]) = (z + 1.0, x * 2.0, y - 3.0);
    }
}

#[test]
fn a_panic_leaves_the_structs_of_earlier_iterations() {
    let (table, mut keys) = (singles(30, 1), indices(700, 10, 2));
    keys[301] = 10;
    same_until_panic(&[[0.0; 3]; 700], 301, |out| {
        look_up(table.as_chunks().0, &keys, out)
    });
}

#[offload]
fn mirror_shares(x: &mut [f64], width: usize) -> Vec<f64> {
    let mut kept = vec![0.0; width];
    for row in x.chunks_exact_mut(width) {
        let mut sum = 0.0;
        for j in 0..width {
            sum += row[j];
            kept[j] = sum;
        }
        for j in 0..width {
            row[j] = kept[width - 1 - j] / sum;
        }
    }
    kept
}

#[test]
fn a_group_has_one_copy_of_a_scratch_array() {
    for (rows, width) in SHAPES {
        same(|| {
            let mut x = floats(rows * width, 1);
            (mirror_shares(&mut x, width), x)
        });
    }
}

#[offload]
fn add_to_right(a: &[f32], totals: &mut [f32], width: usize) {
    for i in 0..totals.len() {
        for j in i + 1..width {
            totals[i] += a[i * width + j];
        }
    }
}

#[test]
fn a_group_has_read_an_element_before_one_thread_replaces_it_though_the_loop_is_empty() {
    let a = singles(40 * 37, 1);
    same(|| written(&a[..40], |totals| add_to_right(&a, totals, 37)));
}

/// Takes column `k`'s share out of each later column. Where rows overlap, as a short `pitch` has them, the steps meet.
#[offload]
fn project(a: &mut [f64], shares: &mut [f64], rows: usize, pitch: usize, k: usize) {
    for j in k + 1..shares.len() {
        shares[j] = 0.0;
        for i in 0..rows {
            shares[j] += a[i * pitch + k] * a[i * pitch + j];
        }
        for i in 0..rows {
            a[i * pitch + j] -= a[i * pitch + k] * shares[j];
        }
    }
}

#[test]
fn steps_that_read_another_column_of_the_array_that_they_write_are_shared() {
    for (columns, pitch, k) in [(9, 9, 2), (9, 11, 0), (4, 3, 2), (8, 4, 6), (2, 1, 0)] {
        same(|| {
            let mut a = floats(140 * pitch + columns, 1);
            let shares = filled(0.0, columns, |shares| {
                project(&mut a, shares, 140, pitch, k)
            });
            (a, shares)
        });
    }
}
