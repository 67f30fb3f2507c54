//! Ten batches of normal values with some NaN: the CPU cleans each, the device transforms it, and the
//! CPU sums it up, all at once.
//!
//! The argument is a file of `f64`s in this machine's byte order, as `benches/cupy/batches.py` gives
//! it. Without one, a batch has five million values on a GPU, and fewer where the CPU does it all.

use hetacc::flow::{self, Pipeline, PipelineReport, Pool, Side};
use hetacc::{Array, Device, Pinned, offload};
use std::error::Error;
use std::f64::consts::TAU;

const BATCHES: usize = 10;

/// The mean, the standard deviation, the minimum and the maximum.
type Summary = [f64; 4];

fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

/// The mean and the standard deviation, with NaN as 0.
#[offload]
fn moments(x: &[f64]) -> (f64, f64) {
    let mut sum = 0.0;
    let mut squares = 0.0;
    #[offload(reduction(+: sum))]
    for i in 0..x.len() {
        sum += or_zero(x[i]);
    }
    let mean = sum / x.len() as f64;
    #[offload(reduction(+: squares))]
    for i in 0..x.len() {
        let deviation = or_zero(x[i]) - mean;
        squares += deviation * deviation;
    }
    (mean, (squares / x.len() as f64).sqrt())
}

#[offload]
fn clean(raw: &[f64], x: &mut Array<f64>) {
    let (mean, deviation) = moments(raw);
    for i in 0..x.len() {
        x[i] = ((or_zero(raw[i]) - mean) / (deviation + 1e-8)).clamp(-3.0, 3.0);
    }
}

#[offload(scan(+: sum))]
fn transform(x: &mut Array<f64>) {
    let mut sum = 0.0;
    for i in 0..x.len() {
        let value = x[i];
        sum += value.sin() * (value / 2.0).cos();
        x[i] = sum / (i + 1) as f64;
    }
}

#[offload(reduction(min: least), reduction(max: most))]
fn summarise(x: &[f64]) -> Summary {
    let mut least = f64::INFINITY;
    let mut most = f64::NEG_INFINITY;
    for i in 0..x.len() {
        least = least.min(x[i]);
        most = most.max(x[i]);
    }
    let (mean, deviation) = moments(x);
    [mean, deviation, least, most]
}

fn run(
    raw: &[f64],
    pool: &Pool<Array<f64>>,
) -> Result<(Vec<Summary>, PipelineReport), flow::Error> {
    let mut results = Vec::new();
    let report = Pipeline::new(raw.chunks_exact(raw.len() / BATCHES))
        .stage("clean", Side::Cpu, |raw| {
            let mut x = pool.take();
            clean(raw, &mut x);
            x
        })
        .stage("transform", Side::Device, |mut x| {
            transform(&mut x);
            x.download();
            x
        })
        .stage("summarise", Side::Cpu, |x| summarise(&x))
        .for_each(|result| results.push(result))?;
    Ok((results, report))
}

fn input() -> Result<Vec<f64>, Box<dyn Error>> {
    if let Some(path) = std::env::args_os().nth(1) {
        let bytes = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        return match bytes.as_chunks() {
            (values, []) if !values.is_empty() && values.len() % BATCHES == 0 => Ok(values
                .iter()
                .map(|&value| f64::from_ne_bytes(value))
                .collect()),
            _ => Err(format!("{} is not {BATCHES} equal batches of `f64`", path.display()).into()),
        };
    }
    let on_gpu = Device::current() == Device::GPU && Device::GPU.is_available();
    let mut random = fastrand::Rng::with_seed(1);
    let value = |_| match (random.u8(..100), 1.0 - random.f64(), random.f64()) {
        (0, ..) => f64::NAN,
        (_, radius, angle) => (-2.0 * radius.ln()).sqrt() * (TAU * angle).cos(),
    };
    Ok((0..BATCHES * if on_gpu { 5_000_000 } else { 50_000 })
        .map(value)
        .collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let raw = input()?;
    let len = raw.len() / BATCHES;
    let pool = Pool::new(|| Array::from(Pinned::from(vec![0.0; len])));
    // The first runs start the device and make the buffers.
    let mut runs = (0..7)
        .map(|_| run(&raw, &pool))
        .collect::<Result<Vec<_>, _>>()?
        .split_off(2);
    runs.sort_by_key(|(_, report)| report.time);
    let (results, report) = &runs[2];

    let mut x = pool.take();
    let serial = Device::SERIAL.run(|| {
        clean(&raw[..len], &mut x);
        transform(&mut x);
        summarise(&x)
    });
    assert!(
        serial
            .iter()
            .zip(results[0])
            .all(|(a, b)| (a - b).abs() < 1e-9),
        "not {serial:?}"
    );

    println!("the median of five runs:\n{report}\nmean, standard deviation, minimum and maximum:");
    results.iter().for_each(|result| println!("{result:?}"));
    println!("seconds: {}", report.time.as_secs_f64());
    Ok(())
}
