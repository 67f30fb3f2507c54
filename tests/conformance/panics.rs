//! A panic in an iteration is one panic of the caller, and it is the serial loop's.

use crate::harness::*;
use hetacc::{Array, Device, Queue, offload};

const N: usize = 50_000;

#[offload]
fn copy(x: &[i32], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = x[i];
    }
}
const COPY_LINE: u32 = line!() - 3;

#[test]
fn an_index_out_of_bounds_names_its_file_and_line() {
    let panic = same_panic(|| copy(&[1; 1001], &mut [0; 5000]));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 1001 but the index is 1001"
    );
    assert_eq!((&*panic.file, panic.line), (file!(), COPY_LINE));
}

#[test]
fn earlier_iterations_have_written_and_the_next_loop_runs() {
    let x: Vec<_> = (0..N as i32).collect();
    for device in devices() {
        let mut out = vec![-1; N];
        panic_on(&device, || copy(&x[..N / 2], &mut out));
        assert!(
            out[..N / 2] == x[..N / 2] && out[N / 2..].iter().all(|&old| old == -1),
            "on {device}"
        );
        run_on(&device, || copy(&x, &mut out));
        assert!(out == x, "on {device}");
    }
}

#[test]
fn standard_error_shows_the_panic_once() {
    let child = Child::of(|| copy(&[1; 10], &mut vec![0; 20 * N]));
    for device in devices() {
        let stderr = child
            .panics(&[("HETACC_DEVICE", &device.to_string())])
            .stderr;
        assert_eq!(stderr.matches("panicked at").count(), 1, "{stderr}");
        assert!(
            stderr.contains(&format!("panicked at {}:{COPY_LINE}:", file!())),
            "{stderr}"
        );
        assert!(
            stderr.contains("the len is 10 but the index is 10\n"),
            "{stderr}"
        );
    }
}

#[offload]
fn check_signs(x: &[f64], out: &mut [f64]) {
    for i in 0..x.len() {
        assert!(
            x[i] >= 0.0,
            "x[{i}] is {}, or {:.2e}, in {:#06x}",
            x[i],
            x[i],
            x.len()
        );
        out[i] = x[i].sqrt();
    }
}

#[test]
fn the_lowest_iteration_gives_the_formatted_message() {
    let mut x = vec![1.0; N];
    x[20_000..].fill(-1.0);
    x[19_999] = -0.1;
    let panic = same_panic(|| check_signs(&x, &mut vec![0.0; N]));
    assert_eq!(panic.message, "x[19999] is -0.1, or -1.00e-1, in 0xc350");
}

#[offload]
fn check_grid(x: &[bool], rows: usize, columns: usize) {
    for r in (0..rows).rev() {
        for c in 0..columns {
            assert!(x[r * columns + c], "row {r}, column {c}");
        }
    }
}

#[test]
fn lowest_means_first_in_the_serial_order() {
    let mut x = vec![true; 200 * 300];
    for (r, c) in [(3, 0), (150, 299), (150, 170), (149, 1)] {
        x[r * 300 + c] = false;
    }
    assert_eq!(
        same_panic(|| check_grid(&x, 200, 300)).message,
        "row 150, column 170"
    );
}

#[offload]
fn fail_in_many_ways(ways: &[u8], x: &[i32], out: &mut [i32]) {
    for i in 0..ways.len() {
        let zero = x[i];
        match ways[i] {
            1 => out[i] = 1 / zero,
            2 => out[i] = i32::MIN % (zero - 1),
            3 => out[i] = 1_i32.checked_div(zero).unwrap(),
            4 => out[i] = 1_i32.checked_rem(zero).expect("a remainder"),
            5 => out[i] = u8::try_from(zero - 1).unwrap().into(),
            6 => out[i] = x[i..i + x.len()].len() as i32,
            7 => out[i] = [1, 2][zero as usize + 2],
            8 => assert_eq!(zero, 1),
            9 => unreachable!(),
            10 => panic!("a literal with ünïcödé"),
            _ => out[i] = 0,
        }
    }
}

#[test]
fn every_kind_of_panic_has_the_serial_payload_and_line() {
    let mut lines = Vec::new();
    for way in 1..=10 {
        // A later iteration fails too, on another line.
        let mut ways = [0; 300];
        (ways[100], ways[101]) = (way, 11 - way);
        lines.push(same_panic(|| fail_in_many_ways(&ways, &[0; 300], &mut [0; 300])).line);
    }
    assert!(
        lines.windows(2).all(|pair| pair[1] == pair[0] + 1),
        "{lines:?}"
    );
}

#[offload]
fn overflow(way: u8, x: &[u8], out: &mut [u8]) {
    for i in 0..x.len() {
        out[i] = match way {
            0 => x[i] + 200,
            1 => 50 - x[i],
            2 => x[i] * 3,
            _ => 1 << x[i],
        };
    }
}

#[test]
fn overflow_follows_the_crates_overflow_checks() {
    let operations = [
        ("add", 44),
        ("subtract", 206),
        ("multiply", 44),
        ("shift left", 16),
    ];
    for (way, (verb, wrapped)) in (0..).zip(operations) {
        let case = || filled(0, 2, |out| overflow(way, &[1, 100], out));
        if cfg!(debug_assertions) {
            assert_eq!(
                same_panic(case).message,
                format!("attempt to {verb} with overflow")
            );
        } else {
            assert_eq!(same(case)[1], wrapped);
        }
    }
}

fn entry(table: &[i32], key: i32) -> i32 {
    assert!(key >= 0, "the key {key} is negative");
    table[key as usize]
}

#[offload]
fn look_up(table: &[i32], keys: &[i32], out: &mut [i32]) {
    for i in 0..keys.len() {
        out[i] = entry(table, keys[i]);
    }
}

#[test]
fn a_helpers_panic_ends_with_its_own_place() {
    for keys in [[0, -4, 3], [0, 3, -4]] {
        let case = || look_up(&[1, 2], &keys, &mut [0; 3]);
        let (
            Panic {
                message,
                file,
                line,
                ..
            },
            column,
        ) = Device::SERIAL.run(|| catch(case));
        for device in devices() {
            let panic = panic_on(&device, case);
            assert_eq!(
                panic.message,
                format!("{message}\n  at {file}:{line}:{column}")
            );
            assert_eq!(panic.file, file!());
        }
    }
}

#[offload(reduction(+: sum))]
fn sum_of_quotients(x: &[i32]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += f64::from(1000 / x[i]);
    }
    sum
}

#[test]
fn a_panic_does_not_leave_a_reduction_waiting() {
    let mut x = vec![1000; N];
    x[12_345] = 0;
    assert_eq!(
        same_panic(|| sum_of_quotients(&x)).message,
        "attempt to divide by zero"
    );
    assert_eq!(same(|| sum_of_quotients(&x[..12_345])), 12_345.0);
}

#[offload]
fn count_halvings(values: &[u64], counts: &mut [u32]) {
    for i in 0..values.len() {
        assert!(values[i] != 3, "an odd one");
        let mut value = values[i];
        counts[i] = 0;
        while value != 1 {
            value /= 2;
            counts[i] = counts[i].wrapping_add(1);
        }
    }
}

#[test]
fn a_panic_ends_the_later_iterations_that_would_never_end() {
    let mut values = vec![0; 1 << 20];
    values[..1 << 18].fill(2);
    values[1 << 18] = 3;
    for device in devices() {
        let panic = panic_on(&device, || count_halvings(&values, &mut vec![0; 1 << 20]));
        assert_eq!(panic.message, "an odd one");
    }
}

#[offload]
fn look_up_and_add(table: &[u32], keys: &[u32], sums: &mut [u32], found: &mut [u32]) {
    for i in 0..keys.len() {
        found[i] = table[keys[i] as usize];
        sums[i] = sums[i].wrapping_add(found[i]);
    }
}

#[offload(async)]
fn look_up_later(table: &Array<u32>, keys: &Array<u32>, found: &mut Array<u32>) {
    for i in 0..keys.len() {
        found[i] = table[keys[i] as usize];
    }
}

#[offload(atomic(counts))]
fn tally(keys: &[u32], counts: &mut [u32]) {
    for &key in keys {
        counts[key as usize] = counts[key as usize].wrapping_add(1);
    }
}

#[test]
fn a_panic_keeps_updates_in_place_queued_writes_and_atomics_of_earlier_iterations() {
    const FIRST_BAD: usize = 30_003;
    let keys = Vec::from_iter((0..N).map(|i| if i < FIRST_BAD { i as u32 % 4 } else { 9 }));
    let table = [10, 20, 30, 40];
    let expected = |start: u32, rest: u32| {
        Vec::from_iter(
            keys.iter()
                .map(|&key| table.get(key as usize).map_or(rest, |value| start + value)),
        )
    };
    for device in devices() {
        let [mut sums, mut found] = [vec![1; N], vec![7; N]];
        panic_on(&device, || {
            look_up_and_add(&table, &keys, &mut sums, &mut found)
        });
        assert!(
            sums == expected(1, 1) && found == expected(0, 7),
            "on {device}"
        );

        let mut found = Array::from(vec![7; N]);
        panic_on(&device, || {
            look_up_later(&Array::from(table), &Array::from(&keys[..]), &mut found);
            Queue::current().wait();
        });
        assert!(found == expected(0, 7), "on {device}");

        let mut counts = [0; 4];
        panic_on(&device, || tally(&keys, &mut counts));
        assert_eq!(counts, [7501, 7501, 7501, 7500], "on {device}");
    }
}

#[offload]
fn count_to(end: u64, limit: u64) {
    for i in 0..end {
        assert!(i.wrapping_mul(i) < limit, "too large");
    }
}

#[test]
fn a_panic_ends_a_huge_loop_early() {
    assert_eq!(
        same_panic(|| count_to(1 << 40, 1 << 20)).message,
        "too large"
    );
}
