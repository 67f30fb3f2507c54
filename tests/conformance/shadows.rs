//! Arrays whose writes go through a shadow: those of `private`, and slices of floats in a `reduction`.

use crate::harness::*;
use hetacc::offload;

/// Each pixel leaves the accumulator as it found it.
#[offload(private(sum), collapse(2))]
fn blur(image: &[u8], width: usize, sum: &mut [f32], out: &mut [u8]) {
    let channels = sum.len();
    for y in 0..image.len() / channels / width {
        for x in 0..width {
            for near in x.saturating_sub(1)..width.min(x + 2) {
                for (total, &value) in sum.iter_mut().zip(&image[(y * width + near) * channels..]) {
                    *total += f32::from(value);
                }
            }
            for (channel, total) in sum.iter_mut().enumerate() {
                out[(y * width + x) * channels + channel] = (*total / 3.0) as u8;
                *total = 0.0;
            }
        }
    }
}

#[test]
fn a_private_array_may_be_read_if_it_is_left_as_it_was() {
    let image = Vec::from_iter(integers(20 * 30 * 3, 1).into_iter().map(|x| x as u8));
    let case = |first| {
        let mut sum = vec![first; 3];
        (
            filled(0, image.len(), |out| blur(&image, 20, &mut sum, out)),
            sum,
        )
    };
    same_at_depth(2, || case(0.0));
    for device in single_devices() {
        let (panic, _) = catch(|| device.run(|| case(1.0)));
        assert!(
            panic.message.contains("`sum` is not `private`"),
            "{panic:?}"
        );
    }
}

#[offload(private(stacks, marked))]
fn rising(rows: &[[i32; 12]], stacks: &mut [Vec<(i32, u8)>], out: &mut [i32]) -> usize {
    let mut marked = 0;
    for (i, row) in rows.iter().enumerate() {
        let mut depth = 0;
        for (place, &value) in (0..).zip(row) {
            while depth > 0 && stacks[1][depth - 1].0 >= value {
                depth -= 1;
            }
            stacks[1][depth] = (value, place);
            depth += 1;
            if value % 3 == 0 {
                marked = i + depth;
            }
        }
        out[i] = stacks[1][depth / 2].0;
        if row[5] % 3 == 0 {
            out[i] += marked as i32;
        }
    }
    marked
}

#[test]
fn each_element_of_a_private_array_ends_as_its_last_writer_left_it() {
    let values = integers(12 * 900, 2);
    for rows in [&values[..0], &values] {
        same(|| {
            let mut stacks = vec![vec![(-1, 99); 14]; 2];
            let mut out = vec![0; 900];
            (
                rising(rows.as_chunks().0, &mut stacks, &mut out),
                stacks,
                out,
            )
        });
    }
}

#[offload(reduction(+: means, weights))]
fn gather(points: &[f64], groups: &[usize], means: &mut [Vec<f64>], weights: &mut [(u32, f32)]) {
    for (point, &group) in points.chunks_exact(3).zip(groups) {
        for axis in 0..point.len() {
            means[group][axis] += point[axis];
        }
        weights[group].0 += 1;
        weights[group].1 -= point[0] as f32;
    }
}

#[test]
fn a_sum_into_a_slice_is_exact() {
    let groups = indices(1000, 5, 3);
    let mut points = Vec::from_iter(integers(3000, 4).into_iter().map(f64::from));
    let case = |points: &[f64]| {
        let mut means = vec![vec![0.5; 3]; 6];
        let mut weights = vec![(1, 0.25); 6];
        gather(points, &groups, &mut means, &mut weights);
        (means, weights)
    };
    // Small whole numbers add exactly in any order.
    let (means, _) = same(|| case(&points));
    let twin = 1 + groups[1..].iter().position(|&it| it == groups[0]).unwrap();
    let lost = points[1] + points[3 * twin + 1];
    points[1] = 1e300;
    points[3 * twin + 1] = -1e300;
    assert_eq!(
        agreed(|| case(&points)).0[groups[0]][1],
        means[groups[0]][1] - lost
    );
}

/// Its uses of `stages` are too many to be checked in line.
#[offload(private(stages))]
fn many_stages(x: &[u32], stages: &mut [u32], out: &mut [u32]) {
    for (&x, out) in x.iter().zip(out) {
        macro_rules! stages {
            ($($stage:literal)*) => {
                $(stages[(x as usize + $stage) % 20] = x.rotate_left($stage);)*
                $(*out ^= stages[$stage];)*
            };
        }
        stages!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    }
}

#[test]
fn a_private_array_may_have_many_uses() {
    let x = Vec::from_iter(integers(300, 4).into_iter().map(i32::unsigned_abs));
    same(|| {
        let mut stages = [7; 21];
        (
            filled(0, 300, |out| many_stages(&x, &mut stages, out)),
            stages,
        )
    });
}
