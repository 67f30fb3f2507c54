//! A loop that has passed its checks runs without them, until anything changes that they depend on.

use crate::harness::*;
use hetacc::{Array, Device, View, offload};

const LEN: usize = 90;

#[offload]
fn gather(table: View<f64>, places: View<usize>, shift: usize, scale: f64, out: &mut Array<f64>) {
    for i in 0..out.len() {
        out[i] += scale * table[places[i].wrapping_add(shift)];
    }
}

#[offload]
fn spoil(places: &mut Array<usize>) {
    for place in places.iter_mut().skip(70) {
        *place = LEN;
    }
}

struct Inputs {
    table: Array<f64>,
    places: Array<usize>,
    first: usize,
    shift: usize,
    table_len: usize,
}

/// Gathers five times, makes the `change`, and gathers once more.
fn after(change: fn(&mut Inputs)) -> Vec<f64> {
    let mut places = permutation(LEN, 2);
    places.push(LEN);
    let mut inputs = Inputs {
        table: Array::from(floats(LEN, 1)),
        places: Array::from(places),
        first: 0,
        shift: 0,
        table_len: LEN,
    };
    inputs.places.upload();
    let mut out = Array::from(vec![0.0; LEN]);
    for round in 0..6 {
        if round == 5 {
            change(&mut inputs);
        }
        let places = inputs.places.view(inputs.first..inputs.first + LEN);
        gather(
            inputs.table.view(..inputs.table_len),
            places,
            inputs.shift,
            round.into(),
            &mut out,
        );
    }
    out.to_vec()
}

#[test]
fn other_data_may_change_between_calls() {
    same(|| after(|inputs| inputs.table[3] = 7.0));
    same(|| after(|inputs| inputs.places.swap(0, 1)));
}

#[test]
fn a_check_is_made_again_once_what_it_depends_on_has_changed() {
    let changes: [fn(&mut Inputs); 7] = [
        |inputs| inputs.places[40] = LEN,
        |inputs| spoil(&mut inputs.places),
        |inputs| inputs.places.view_mut(5..9).fill(LEN),
        |inputs| {
            inputs.places = Array::from(vec![LEN; LEN + 1]);
            inputs.places.upload();
        },
        |inputs| inputs.first = 1,
        |inputs| inputs.shift = 1,
        |inputs| inputs.table_len = LEN - 1,
    ];
    for change in changes {
        let expected = Device::SERIAL.run(|| catch(|| after(change)).0);
        for device in devices_with_memory() {
            assert_eq!(
                device.run(|| catch(|| after(change)).0),
                expected,
                "on {device}"
            );
        }
    }
}

#[offload]
fn multiply(starts: &[u32], columns: &[u32], values: &[f32], x: &mut [f32], rounds: usize) -> f32 {
    let mut y = x.to_vec();
    let mut square = 0.0;
    for _ in 0..rounds {
        #[offload]
        for row in 0..y.len() {
            let mut sum = 0.0;
            #[offload(reduction(+: sum))]
            for k in starts[row] as usize..starts[row + 1] as usize {
                sum += values[k] * x[columns[k] as usize];
            }
            y[row] = sum;
        }
        #[offload(reduction(+: square))]
        for row in 0..y.len() {
            x[row] = y[columns[row] as usize];
            square += x[row] * x[row];
        }
    }
    square
}

#[test]
fn sums_keep_their_bits_without_the_checks() {
    let lengths = (0..LEN as u32).map(|row| if row % 31 == 7 { 300 } else { row % 9 });
    let ends = lengths.scan(0, |end, len| {
        *end += len;
        Some(*end)
    });
    let starts = Vec::from_iter([0].into_iter().chain(ends));
    let entries = starts[LEN] as usize;
    let columns = Vec::from_iter(indices(entries, LEN, 1).into_iter().map(|it| it as u32));
    let values = singles(entries, 2);
    agreed(|| {
        let mut x = singles(LEN, 3);
        (multiply(&starts, &columns, &values, &mut x, 5), x)
    });
}

#[offload]
fn chosen_products(rows: &[usize], a: &[f32], b: &[f32], c: &mut [f32], [m, p]: [usize; 2]) {
    for i in 0..rows.len() {
        for j in 0..p {
            let mut sum = 0.0;
            for k in 0..m {
                sum += a[rows[i] * m + k] * b[k * p + j];
            }
            c[i * p + j] += sum;
        }
    }
}

#[test]
fn a_large_product_has_its_checks_made_by_a_launch_of_their_own() {
    let shape @ [m, p] = [256, 512];
    let [a, b] = [(LEN * m, 1), (m * p, 2)].map(|(len, seed)| singles(len, seed));
    let mut rows = indices(520, LEN, 3);
    let product = |rows: &[usize], c: &mut [f32]| chosen_products(rows, &a, &b, c, shape);
    let mut expected = vec![1.0; rows.len() * p];
    Device::CPU.run(|| product(&rows, &mut expected));
    let devices = single_devices().into_iter().filter(|it| *it != Device::CPU);
    let devices = Vec::from_iter(devices.filter(|it| !uses_gpu(it) || is_fast(it)));
    for device in &devices {
        let (c, report) = run_on(device, || {
            filled(1.0, expected.len(), |c| product(&rows, c))
        });
        assert!(
            c == expected && report.launches == 2,
            "on {device}\n{report}"
        );
    }
    rows[3] = LEN;
    let panic = Device::SERIAL.run(|| catch(|| product(&rows, &mut expected.clone())).0);
    for device in &devices {
        let mut c = vec![1.0; expected.len()];
        assert_eq!(device.run(|| catch(|| product(&rows, &mut c)).0), panic);
        assert!(c[..3 * p] == expected[..3 * p], "on {device}");
    }
}

#[offload]
fn warp(image: &[f32], shifts: &[f32], out: &mut [f32], n: usize) {
    for y in 0..out.len() / n {
        for x in 0..n {
            out[y * n + x] += image[y * n + (x as f32 + shifts[y * n + x]) as usize];
        }
    }
}

#[test]
fn a_thread_with_several_rows_finishes_those_before_a_panic() {
    let n = 370;
    let image = singles(n * n, 1);
    let mut shifts = vec![0.5; n * n];
    alike(false, || {
        filled(1.0, n * n, |out| warp(&image, &shifts, out, n))
    });
    for (y, x) in [(203, 1), (202, 300), (201, 301), (300, 0)] {
        shifts[y * n + x] = (1_000_000 + x) as f32;
    }
    same_until_panic(&vec![1.0; n * n], 201 * n + 301, |out| {
        warp(&image, &shifts, out, n)
    });
}
