//! A five-point stencil on one device, then on two and so on, with narrow and wide halos.
//!
//! It uses every GPU, or the list in `HETACC_DEVICE`: try `0,0` or `emulated,emulated`. The arguments
//! are the plate's side and the picture's path.

#[path = "../support/picture.rs"]
mod picture;
mod plate;

use hetacc::{Device, observe};
use plate::Plate;
use std::error::Error;
use std::time::Instant;

/// A multiple of each halo's width.
const STEPS: u32 = 48;
const ROUNDS: usize = 5;

struct Run {
    plate: Vec<f64>,
    /// Each for one step.
    seconds: f64,
    bytes: f64,
    bytes_through_host: f64,
    exchanges: f64,
}

fn simulate(device: &Device, side: usize) -> Run {
    let mut plate = Plate::new(side, 0..side);
    let mut round = || {
        let start = Instant::now();
        device.run(|| (0..STEPS).for_each(|_| plate.step()));
        device.wait();
        start.elapsed().as_secs_f64()
    };
    // The first round uploads the plate.
    let fastest = (0..ROUNDS).map(|_| round()).fold(f64::INFINITY, f64::min);
    let (_, report) = observe(round);
    let each = |count: u64| count as f64 / f64::from(STEPS);
    Run {
        plate: plate.now.into_vec(),
        seconds: fastest / f64::from(STEPS),
        bytes: each(report.bytes_between_devices),
        bytes_through_host: each(report.bytes_through_host),
        exchanges: each(report.exchanges),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let side = plate::side();
    let members = match Device::current() {
        gpu if gpu == Device::GPU && gpu.is_available() => Device::ALL.members(),
        other => other.members(),
    };
    let names = Vec::from_iter(members.iter().map(Device::to_string));

    println!("each step of {side} by {side} cells:");
    println!("devices  halo        ms  speed-up  exchanges       bytes  through the host");
    let mut alone: Option<Run> = None;
    for count in 1..=names.len() {
        let device: Device = names[..count].join(",").parse()?;
        for halo in if count == 1 { &[1][..] } else { &[1, 4] } {
            let run = simulate(&device.clone().with_halo(*halo), side);
            let first = alone.as_ref().unwrap_or(&run);
            assert!(run.plate == first.plate, "{device} gives other bits");
            println!(
                "{count:7}  {halo:4}  {:8.4}  {:8.3}  {:9.2}  {:10.0}  {:16.0}",
                run.seconds * 1e3,
                first.seconds / run.seconds,
                run.exchanges,
                run.bytes,
                run.bytes_through_host,
            );
            alone.get_or_insert(run);
        }
    }
    let plate = alone.ok_or("there is no device")?.plate;
    println!("all runs on {} give the same bits", names.join(", "));

    let stride = side.div_ceil(1024);
    let rows = plate.chunks(side).step_by(stride);
    let cells = rows.flat_map(|row| row.iter().step_by(stride));
    let colours = cells.map(|heat| [3.0 * heat, 3.0 * heat - 1.0, 3.0 * heat - 2.2]);
    picture::write(2, "heat.png", side.div_ceil(stride), colours)
}
