//! Loops that go through a program's own types, with no derive or trait asked of it.

use crate::harness::*;
use grid::Grid;
use hetacc::{Device, observe, offload};

mod grid {
    use std::ops::{Index, IndexMut};

    #[derive(Debug)]
    pub(super) struct Grid {
        columns: usize,
        cells: Vec<f32>,
    }

    impl Grid {
        pub(super) fn square(side: usize, seed: u64) -> Grid {
            Grid {
                columns: side,
                cells: super::singles(side * side, seed),
            }
        }

        pub(super) fn side(&self) -> usize {
            self.columns
        }
    }

    impl Index<(usize, usize)> for Grid {
        type Output = f32;

        fn index(&self, (r, c): (usize, usize)) -> &f32 {
            assert!(c < self.columns, "column {c} of {}", self.columns);
            &self.cells[r * self.columns + c]
        }
    }

    impl IndexMut<(usize, usize)> for Grid {
        fn index_mut(&mut self, (r, c): (usize, usize)) -> &mut f32 {
            &mut self.cells[r * self.columns + c]
        }
    }
}

#[offload]
fn smooth(from: &Grid, to: &mut Grid, reach: usize) {
    for r in 1..to.side() - 1 {
        for c in 1..to.side() - 1 {
            to[(r, c)] =
                from[(r - 1, c)] + from[(r + 1, c)] + from[(r, c - 1)] + from[(r, c + reach)];
        }
    }
}

#[test]
fn a_grid_with_private_fields_is_read_and_written() {
    same_at_depth(2, || {
        let mut to = Grid::square(37, 2);
        smooth(&Grid::square(37, 1), &mut to, 1);
        to
    });
}

#[test]
fn a_helpers_message_has_the_fields_that_it_names() {
    for device in single_devices() {
        let panic = panic_on(&device, || {
            smooth(&Grid::square(37, 1), &mut Grid::square(37, 2), 2)
        });
        assert!(panic.message.starts_with("column 37 of 37"), "{panic:?}");
    }
}

#[derive(Debug)]
struct Particle {
    position: f32,
    pull: f32,
}

#[offload]
fn attract(particles: &mut [Particle]) {
    for i in 0..particles.len() {
        for j in 0..particles.len() {
            particles[i].pull += particles[j].position - particles[i].position;
        }
    }
}

#[test]
fn one_field_is_written_while_another_is_read_everywhere() {
    same(|| {
        let mut particles = Vec::from_iter(singles(70, 1).into_iter().map(|position| Particle {
            position,
            pull: 0.0,
        }));
        attract(&mut particles);
        particles
    });
}

#[offload]
fn down_the_columns(table: &mut [[[u32; 7]; 20]; 9]) {
    for c in 0..20 {
        for k in 0..7 {
            for r in 1..9 {
                table[r][c][k] ^= table[r - 1][c][k].rotate_left((c + k) as u32);
            }
        }
    }
}

#[test]
fn nested_arrays_are_parallel_in_any_independent_loop() {
    same(|| {
        let mut table = [[[5; 7]; 20]; 9];
        down_the_columns(&mut table);
        table
    });
}

#[offload]
fn mirror_with<T>(values: &mut [T], change: impl Fn(&mut T)) {
    let len = values.len();
    for i in 0..len / 2 {
        values.swap(i, len - 1 - i);
        change(&mut values[i]);
    }
}

#[test]
fn a_closure_is_part_of_its_instance() {
    let step = 3;
    same(|| {
        written(&integers(301, 1), |values| {
            mirror_with(values, |value| *value ^= step)
        })
    });
}

#[offload]
fn first_of_each(rows: &[Vec<u32>], out: &mut [u32], read: impl Fn(&[Vec<u32>], usize) -> u32) {
    for i in 0..out.len() {
        out[i] = read(rows, i);
    }
}

#[test]
fn an_effect_makes_its_instance_serial() {
    let (rows, calls) = (vec![vec![4]; 100], std::cell::Cell::new(0));
    same(|| filled(0, 100, |out| first_of_each(&rows, out, |_, i| i as u32)));
    same(|| {
        filled(0, 100, |out| {
            first_of_each(&rows, out, |rows, i| rows[i][0])
        })
    });
    let child = Child::of(|| {
        let (counted, report) = observe(|| {
            filled(0, 100, |out| {
                first_of_each(&rows, out, |_, _| calls.replace(calls.get() + 1))
            })
        });
        assert_eq!(counted, Vec::from_iter(0..100));
        assert_ran_on(&Device::SERIAL, &report);
    });
    child.succeeds(&[("HETACC_DEVICE", "cpu")]);
}

#[offload]
fn mark_words(text: &[u8], word: &[u8], found: &mut [i8]) {
    for i in 0..found.len() {
        let here = &text[i..i + word.len()];
        found[i] = i8::from(here == word) * 4 + here.cmp(word) as i8;
    }
}

#[test]
fn bytes_are_compared() {
    let text = b"abracadabra".repeat(20);
    same(|| filled(0, 200, |found| mark_words(&text, b"bra", found)));
}

#[offload]
fn number_from(limits: &[usize], out: &mut [usize]) {
    for i in 0..out.len() {
        assert!(i < limits[i], "too far");
        out[i] = i;
    }
}

#[test]
fn after_a_panic_on_the_cpu_all_earlier_writes_are_there() {
    let mut out = vec![7; 70_000];
    panic_on(&Device::CPU, || {
        number_from(&vec![60_000; 70_000], &mut out)
    });
    assert!((0..60_000).all(|i| out[i] == i) && out[60_000..].iter().all(|&value| value == 7));
}

#[offload]
fn filter_rows(x: &[[f32; 8]], out: &mut [[f32; 8]]) {
    let (mut last, mut steps);
    for r in 0..x.len() {
        (last, steps) = (0.0, 1 << 40);
        for c in 0..8 {
            last = 0.5 * last + x[r][c];
            steps += 1;
            out[r][c] = last + (steps % 7) as f32;
        }
    }
    for r in 0..x.len() {
        steps = r as u64;
        out[r][0] += steps as f32;
    }
}

#[test]
fn a_variable_with_no_value_before_the_loop_is_each_iterations_own() {
    same(|| filled([0.0; 8], 50, |out| filter_rows(&[[1.5; 8]; 50], out)));
}
