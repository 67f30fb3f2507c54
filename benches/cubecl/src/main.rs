//! Times the kernels at the benchmark's sizes, checks their results, and prints JSON.

mod kernels;

use cubecl::cuda::CudaRuntime as Cuda;
use cubecl::prelude::*;
use cubecl::server::Handle;
use std::time::Instant;

const SIDE: usize = 1 << 14;
const N: usize = SIDE * SIDE;
/// The elements of a vector.
const WIDTH: usize = 4;
const UNITS: usize = 256;
const PLANE: usize = 32;
/// Enough to fill a large card.
const SUM_CUBES: usize = 1056;

type Client = ComputeClient<Cuda>;

fn main() {
    let client = Cuda::client(&Default::default());
    let a = quarters(1);
    let b = quarters(2);
    let [on_a, on_b] = [&a, &b].map(|host| client.create_from_slice(f32::as_bytes(host)));
    let output = client.empty(N * size_of::<f32>());

    let add_time = median(&client, || add(&client, &on_a, &on_b, &output));
    let c = client.read_one_unchecked(output.clone());
    let c = f32::from_bytes(&c);
    assert!((0..N).all(|i| c[i] == a[i] + b[i]), "add is wrong");

    let stencil_time = median(&client, || stencil(&client, &on_a, &output));
    let to = client.read_one_unchecked(output.clone());
    let to = f32::from_bytes(&to);
    let expected = |at: usize| match [at / SIDE, at % SIDE].map(|i| (1..SIDE - 1).contains(&i)) {
        [true, true] => 0.25 * (a[at - SIDE] + a[at + SIDE] + a[at - 1] + a[at + 1]),
        _ => c[at],
    };
    assert!((0..N).all(|at| to[at] == expected(at)), "stencil is wrong");

    let exact: f32 = a.iter().sum();
    let sum_time = median(&client, || assert_eq!(sum(&client, &on_a), exact));

    let row = |name, size, time| {
        format!(r#"  "{name}": {{"median_seconds": {time}, "size": "{size} f32"}}"#)
    };
    let rows = [
        row("add", N.to_string(), add_time),
        row("stencil2d", format!("{SIDE} x {SIDE}"), stencil_time),
        row("sum", N.to_string(), sum_time),
    ];
    println!("{{\n{}\n}}", rows.join(",\n"));
}

/// Random quarters from -1 to 1, whose sums are exact in any order.
fn quarters(seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..N).map(|_| f32::from(random.i8(-4..=4)) / 4.0).collect()
}

/// The seconds of one call, by the host's clock around enough of them to hide the wait.
fn median(client: &Client, call: impl Fn()) -> f64 {
    const CALLS: u32 = 40;
    let sample = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        cubecl::future::block_on(client.sync()).expect("the kernels run");
        start.elapsed() / CALLS
    };
    let mut samples: Vec<_> = (0..7).map(sample).collect();
    samples.sort();
    samples[samples.len() / 2].as_secs_f64()
}

fn argument(array: &Handle) -> ArrayArg<Cuda> {
    // SAFETY: the length is the buffer's own.
    unsafe {
        ArrayArg::from_raw_parts(
            array.clone(),
            array.size_in_used() as usize / size_of::<f32>(),
        )
    }
}

fn cubes(x: usize, y: usize) -> CubeCount {
    CubeCount::Static(x as u32, y as u32, 1)
}

fn units() -> CubeDim {
    CubeDim::new_1d(UNITS as u32)
}

fn add(client: &Client, a: &Handle, b: &Handle, c: &Handle) {
    let [a, b, c] = [a, b, c].map(argument);
    let count = cubes(N / WIDTH / UNITS, 1);
    // SAFETY: the three arrays have one length, which the kernel stays within.
    unsafe { kernels::add::launch_unchecked(client, count, units(), WIDTH, a, b, c) }
}

fn stencil(client: &Client, from: &Handle, to: &Handle) {
    let count = cubes(SIDE / UNITS, (SIDE - 2).div_ceil(kernels::ROWS_A_UNIT));
    // SAFETY: both arrays are `SIDE` squared, and the kernel leaves out the edge.
    unsafe {
        kernels::stencil::launch_unchecked(
            client,
            count,
            units(),
            argument(from),
            argument(to),
            SIDE,
        )
    }
}

/// Two passes leave one cube's sums, which the host adds.
fn sum(client: &Client, a: &Handle) -> f32 {
    let pass = |from: Handle, count: usize| {
        let sums = client.empty(count * UNITS / PLANE * WIDTH * size_of::<f32>());
        let from = argument(&from);
        let to = argument(&sums);
        // SAFETY: `sums` has a vector for each plane.
        unsafe {
            kernels::sum::launch_unchecked(client, cubes(count, 1), units(), WIDTH, from, to)
        };
        sums
    };
    let sums = [SUM_CUBES, 1].into_iter().fold(a.clone(), pass);
    f32::from_bytes(&client.read_one_unchecked(sums))
        .iter()
        .sum()
}
