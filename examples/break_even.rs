//! Sweeps a loop's size and its work for each element, and shows what `auto` chose beside the
//! measured times: for a `Vec`, which crosses in each call, and for an `Array`, which stays.
//!
//! Without a GPU an emulated device stands in, for a short sweep.

use hetacc::{Array, Device, ViewMut, observe, offload};
use std::time::{Duration, Instant};

const ROUNDS: usize = 15;

#[offload]
fn iterate(mut x: ViewMut<'_, f32>, work: u32) {
    for i in 0..x.len() {
        let mut value = x[i];
        for _ in 0..work {
            value = 3.7 * value * (1.0 - value);
        }
        x[i] = value;
    }
}

/// One device's calls on its own copy of the data.
struct Side<'a> {
    device: &'a Device,
    call: Box<dyn FnMut()>,
    /// The seconds of a call in each round.
    times: Vec<f64>,
}

impl<'a> Side<'a> {
    fn new(device: &'a Device, stays: bool, size: usize, work: u32) -> Side<'a> {
        let mut x = vec![0.3; size];
        let call: Box<dyn FnMut()> = if stays {
            let mut x = Array::from(x);
            Box::new(move || iterate(x.view_mut(..), work))
        } else {
            Box::new(move || iterate((&mut x).into(), work))
        };
        Side {
            device,
            call,
            times: Vec::new(),
        }
    }

    /// The seconds that each of so many calls takes.
    fn time(&mut self, calls: usize) -> f64 {
        let start = Instant::now();
        self.device.run(|| (0..calls).for_each(|_| (self.call)()));
        self.device.wait();
        start.elapsed().as_secs_f64() / calls as f64
    }

    /// Calls it for at least so long, and returns the calls that fill a twentieth of that.
    fn warm_up(&mut self, period: Duration) -> usize {
        let start = Instant::now();
        let mut calls = 4;
        loop {
            let each = self.time(calls);
            if start.elapsed() > period && calls > 4 {
                return (period.as_secs_f64() / 20.0 / each).ceil() as usize;
            }
            calls *= 2;
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let (device, largest, period) = match Device::current() {
        gpu if gpu == Device::GPU && gpu.is_available() => (gpu, 24, Duration::from_millis(60)),
        _ => (Device::EMULATED, 12, Duration::from_millis(2)),
    };
    let auto = format!("auto:{device}").parse().expect("that is a device");
    let devices = [Device::CPU, device, auto];

    println!(
        "data    elements  work  {:>12}{:>12}{:>12}  auto chose  against the better",
        "cpu us",
        format!("{} us", devices[1]),
        "auto us"
    );
    let mut worst = 0.0_f64;
    for (data, stays) in [("Vec", false), ("Array", true)] {
        for work in [1, 16, 256] {
            for size in (6..=largest).step_by(2).map(|bits| 1 << bits) {
                let mut sides = devices
                    .each_ref()
                    .map(|device| Side::new(device, stays, size, work));
                let calls = sides.each_mut().map(|side| side.warm_up(period));
                for _ in 0..ROUNDS {
                    for (side, calls) in sides.iter_mut().zip(calls) {
                        // The side before has taken the caches, and let this one's threads sleep.
                        side.time(calls.div_ceil(4));
                        let time = side.time(calls);
                        side.times.push(time);
                    }
                }
                let (_, report) = observe(|| sides[2].time(1));
                let [cpu, gpu, auto] = sides
                    .each_ref()
                    .map(|side| 1e6 * median(side.times.iter().copied()));
                // The machine's speed drifts, so each round is compared within itself.
                let pairs = sides[2]
                    .times
                    .iter()
                    .zip(&sides[usize::from(gpu < cpu)].times);
                let ratio = median(pairs.map(|(auto, better)| auto / better));
                let chosen = &report.loops[0].devices[0];
                println!(
                    "{data:6}{size:10}{work:6}  {cpu:12.2}{gpu:12.2}{auto:12.2}  {chosen:10}  {ratio:.2}"
                );
                worst = worst.max(ratio);
            }
        }
    }
    println!("at worst, auto takes {worst:.2} times as long as the better of the two");
}
