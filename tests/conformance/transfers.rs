//! What is copied to a device and back, to the byte.

use crate::harness::*;
use hetacc::offload;

const N: usize = 1000;

#[offload(copyin(a), copyin(b), copyout(c))]
fn add(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

#[test]
fn inputs_go_up_and_outputs_come_down() {
    let (a, b) = (singles(N, 1), singles(N, 2));
    moves(8 * N, 4 * N, || filled(-1.0, N, |c| add(&a, &b, c)));
}

#[test]
fn the_unused_tail_of_an_input_stays_home() {
    let (a, b) = (singles(N, 1), singles(2 * N, 2));
    moves(80, 40, || filled(-1.0, 10, |c| add(&a, &b, c)));
}

#[test]
fn an_empty_loop_moves_nothing() {
    moves(0, 0, || add(&[1.0], &[2.0], &mut []));
}

#[test]
fn a_large_array_arrives_whole() {
    let n = 5_000_011;
    let a: Vec<_> = (0..n).map(|i| i as f32).collect();
    for device in devices_with_memory() {
        let (c, report) = run_on(&device, || filled(-1.0, n, |c| add(&a, &a, c)));
        assert!(c.iter().zip(&a).all(|(c, a)| *c == 2.0 * a), "on {device}");
        assert_eq!(report.bytes_to_host, 4 * n as u64);
    }
}

#[offload(copy(y))]
fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

#[test]
fn an_updated_array_goes_both_ways() {
    let (x, y) = (floats(N, 1), floats(N, 2));
    moves(16 * N, 8 * N, || written(&y, |y| axpy(0.3, &x, y)));
}

#[test]
fn what_the_host_writes_between_calls_is_seen() {
    let y = moves(64, 32, || {
        let (mut x, mut y) = ([1.0, 2.0], [0.0; 2]);
        axpy(1.0, &x, &mut y);
        (x[0], y[1]) = (10.0, 20.0);
        axpy(1.0, &x, &mut y);
        y
    });
    assert_eq!(y, [11.0, 22.0]);
}

#[offload]
fn differences(x: &[i32], shape: &[u8], out: &mut [i32], from: usize, to: usize) {
    for i in from..to {
        out[i] = x[i + 1] - x[i - 1] + shape.len() as i32;
    }
}

#[test]
fn without_clauses_only_the_used_ranges_move() {
    let x = integers(N, 1);
    moves(4 * 102, 4 * 100, || {
        filled(9, N, |out| differences(&x, &[0; 77], out, 300, 400))
    });
}

#[offload(copyout(out))]
fn double_then_set(out: &mut [i32]) {
    for i in 0..out.len() {
        let before = out[i];
        out[i] = 2 * before;
    }
}

#[test]
fn copyout_reads_the_hosts_value_before_the_write() {
    assert_eq!(
        moves(4 * N, 4 * N, || filled(21, N, double_then_set)),
        [42; N]
    );
}

#[offload(copyout(out))]
fn set_where(mask: &[bool], out: &mut [u16]) {
    for i in 0..out.len() {
        if mask[i] {
            out[i] = 1;
        }
    }
}

#[test]
fn copyout_keeps_what_a_condition_skips() {
    let mask: Vec<_> = integers(N, 1).iter().map(|&x| x > 0).collect();
    moves(3 * N, 2 * N, || filled(9, N, |out| set_where(&mask, out)));
}

#[offload(copyout(out))]
fn set_every(stride: usize, count: usize, out: &mut [u8]) {
    for i in 0..count {
        out[stride * i] = 0;
    }
}

#[test]
fn copyout_keeps_the_gaps_of_a_stride() {
    assert_eq!(
        same(|| filled(9, 8, |out| set_every(3, 3, out))),
        [0, 9, 9, 0, 9, 9, 0, 9]
    );
    moves(0, 5, || filled(9, 8, |out| set_every(1, 5, out)));
}

#[offload(reduction(+: sum))]
fn sum_at(table: &[i32], keys: &[usize]) -> i32 {
    let mut sum = 0;
    for i in 0..keys.len() {
        sum += table[keys[i]];
    }
    sum
}

#[test]
fn an_index_from_data_needs_the_whole_array_and_a_total_is_no_element() {
    let (table, keys) = (integers(N, 1), indices(10, N, 2));
    moves(4 * N + size_of_val(&keys[..]), 0, || sum_at(&table, &keys));
}

struct Fields {
    used: Vec<f32>,
    unused: Vec<f32>,
}

#[offload(copy(fields.used))]
fn halve(fields: &mut Fields) {
    for i in 0..fields.used.len() {
        fields.used[i] *= 0.5;
    }
}

#[test]
fn one_field_moves_alone() {
    moves(4 * N, 4 * N, || {
        let mut fields = Fields {
            used: singles(N, 1),
            unused: singles(N, 2),
        };
        halve(&mut fields);
        (fields.used, fields.unused)
    });
}
