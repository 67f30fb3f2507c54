//! An `Array` goes wherever a slice does in a marked loop, and stays on the device.

use crate::support::*;
use hetacc::{Array, offload};
use std::ops::Mul;

#[offload]
fn headers(x: &Array<f64>, y: &mut Array<f64>) {
    for (to, from) in y.iter_mut().zip(x.iter().rev()) {
        *to = *from;
    }
    for value in &mut *y {
        *value *= 2.0;
    }
    for (i, (row, window)) in y.chunks_mut(4).zip(x.windows(3)).enumerate() {
        row[0] += window[2] + i as f64;
    }
    for value in y[10..20].iter_mut() {
        *value = 0.0;
    }
}

#[test]
fn headers_move_nothing() {
    moves(0, 0, || {
        let mut y = Array::from(vec![OLD; N]);
        headers(&resident(N), &mut y);
        y
    });
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn last(values: &Array<f64>) -> f64 {
    values[values.len() - 1]
}

#[offload]
fn with_helpers(x: &Array<f64>, y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] = mean(x) + mean(&x[i..i + 2]) + last(x) + x.get(i + 3).unwrap_or(&0.0);
    }
}

#[test]
fn helpers_take_an_array_as_itself_or_as_a_slice() {
    let y = moves(0, 0, || {
        let mut y = resident(3);
        with_helpers(&resident(5), &mut y);
        y
    });
    assert_eq!(y, [9.5, 11.5, 8.5]);
}

#[derive(Debug)]
struct Field {
    width: usize,
    now: Array<f64>,
    next: Array<f64>,
    unused: Array<f64>,
    weights: Vec<f64>,
}

impl Field {
    fn at(&self, row: usize, column: usize) -> f64 {
        self.now[row * self.width + column]
    }

    #[offload]
    fn step(&mut self) {
        for row in 0..self.width {
            for column in 0..self.width {
                self.next[row * self.width + column] = self.at(column, row) * self.weights[row];
            }
        }
        std::mem::swap(&mut self.now, &mut self.next);
    }
}

#[test]
fn a_structs_arrays_stay_between_calls_while_its_vec_goes_up_each_time() {
    let field = moves((100 + 3 * 10) * ONE, 0, || {
        let [now, next, unused] = [0, 1, 2].map(|seed| floats(100, seed).into());
        let mut field = Field {
            width: 10,
            now,
            next,
            unused,
            weights: ramp(1, 10),
        };
        (0..3).for_each(|_| field.step());
        field
    });
    assert_eq!(field.unused, floats(100, 2));
}

#[offload(instances(T = u8, T = f32))]
fn square<T: Copy + Mul<Output = T> + Send + Sync>(x: &mut Array<T>) {
    for i in 0..x.len() {
        x[i] = x[i] * x[i];
    }
}

#[test]
fn generic_loops_and_fills_serve_elements_of_any_size() {
    let (bytes, singles) = moves(7 + 8, 0, || {
        let (mut bytes, mut singles) = (Array::from([2u8; 7]), Array::from([0.5f32, 3.0]));
        square(&mut bytes);
        bytes.view_mut(1..6).fill(3);
        square(&mut bytes);
        square(&mut singles);
        (bytes, singles)
    });
    assert_eq!(bytes, [16, 9, 9, 9, 9, 9, 16]);
    assert_eq!(singles, [0.25, 9.0]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Particle {
    position: [f32; 3],
    alive: bool,
}

#[offload(reduction(+: count))]
fn advance(particles: &mut Array<Particle>, marks: &mut Array<()>) -> usize {
    let mut count = 0;
    for (particle, mark) in particles.iter_mut().zip(marks.iter_mut()) {
        particle.position[1] += f32::from(particle.alive);
        *mark = ();
        count += 1;
    }
    count
}

#[test]
fn elements_may_have_padding_or_no_size() {
    let at = |y, alive| Particle {
        position: [1.0, y, 3.0],
        alive,
    };
    let size = size_of::<Particle>();
    let seen = moves(N * size, 2 * size, || {
        let (mut particles, mut marks) = (Array::from([at(0.0, true); N]), Array::from([(); N]));
        advance(&mut particles, &mut marks);
        particles.view_mut(1..).fill(at(7.0, false));
        marks.fill(());
        let count = advance(&mut particles, &mut marks.clone());
        (
            count,
            particles[0],
            particles[N - 1],
            marks[5],
            marks.into_vec().len(),
        )
    });
    assert_eq!(seen, (N, at(2.0, true), at(7.0, false), (), N));
}

#[test]
fn reductions_and_scans_have_the_same_bits_wherever_a_view_starts() {
    let x = floats(5 * N, 1);
    let expected = agreed(|| {
        let mut y = vec![OLD; 5 * N - 3];
        (
            dot(&x[3..], &x[..5 * N - 3]),
            running_sum(&x[3..], &mut y),
            y,
        )
    });
    everywhere(|| {
        let (x, mut y) = (Array::from(x.clone()), Array::from(vec![OLD; 5 * N - 2]));
        let sum = dot(x.view(3..), x.view(..5 * N - 3));
        let total = running_sum(x.view(3..), y.view_mut(1..));
        assert_eq!((sum, total, y[1..].to_vec()), expected);
    });
}

#[test]
fn a_filter_keeps_the_tail_that_it_does_not_reach() {
    let (kept, y) = same(|| {
        let mut y = Array::from(vec![OLD; 5]);
        (positive(&resident(4), &mut y), y)
    });
    assert_eq!((kept, y.into_vec()), (3, vec![1.0, 2.0, 3.0, OLD, OLD]));
}

#[test]
fn atomics_add_up_on_the_device_across_calls() {
    let bins = moves(ALL + 7 * 8, 0, || {
        let (x, mut bins) = (Array::from(floats(N, 1)), Array::from([1; 9]));
        (0..3).for_each(|_| histogram(&x, bins.view_mut(1..8)));
        bins
    });
    assert_eq!(bins.iter().sum::<u64>(), 3 * N as u64 + 9);
}

#[offload]
fn span(x: &[f64], y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] = x[i + 900] - x[i];
    }
}

#[test]
fn a_slice_parameter_is_a_host_access_and_each_index_has_its_own_range() {
    let y = moves(20 * ONE, ALL, || {
        let mut y = resident(10);
        span(&resident(N), &mut y);
        y
    });
    assert_eq!(y, [900.0; 10]);
}
