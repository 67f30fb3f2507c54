//! A compressible gas in two dimensions: a shear flow rolls up into the billows of Kelvin and
//! Helmholtz. It is plain Rust apart from `#[offload]`, and `Array` in place of `Vec`.
//!
//! The arguments are the grid's side, the time to reach, and the picture's path.

mod gas;
#[path = "../support/picture.rs"]
mod picture;
mod solver;

use hetacc::Device;
use solver::Solver;
use std::error::Error;
use std::time::Instant;

const TIMED_STEPS: u32 = 8;

/// The seconds of a step on the device, and the picture after those steps.
fn time_steps(device: &Device, side: usize) -> (f64, Vec<f64>) {
    device.run(|| {
        let mut solver = Solver::new(side);
        // The first steps load the kernels and move the fields.
        (0..2).for_each(|_| solver.step());
        device.wait();
        let start = Instant::now();
        (0..TIMED_STEPS).for_each(|_| solver.step());
        device.wait();
        (
            start.elapsed().as_secs_f64() / f64::from(TIMED_STEPS),
            solver.picture(),
        )
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |number| std::env::args().nth(number);
    let side: usize = argument(1).map_or(Ok(48), |text| text.parse())?;
    let end: f64 = argument(2).map_or(Ok(0.3), |text| text.parse())?;
    if side < 4 {
        return Err("the side is 4 or more".into());
    }

    let (serial, expected) = time_steps(&Device::SERIAL, side);
    for device in [Device::SERIAL, Device::CPU, Device::current()] {
        let (seconds, found) = match device == Device::SERIAL {
            true => (serial, expected.clone()),
            false => time_steps(&device, side),
        };
        assert!(found == expected, "{device} gives other bits");
        println!(
            "{device:10}{:10.3} ms a step, {:6.1} times as fast as one core",
            seconds * 1e3,
            serial / seconds
        );
    }

    let mut solver = Solver::new(side);
    let before = solver.totals();
    while solver.time < end {
        solver.step();
    }
    for (name, (after, before)) in ["mass", "energy", "dye"]
        .iter()
        .zip(solver.totals().iter().zip(before))
    {
        let change = after / before - 1.0;
        println!("the {name} has changed by {change:.1e} of itself");
        assert!(change.abs() < 1e-13, "that is more than rounding");
    }
    let colours = solver
        .picture()
        .into_iter()
        .map(|dye| [dye, 0.15 + 0.6 * dye * dye, 0.45 - 0.3 * dye]);
    picture::write(3, "flow_solver.png", side, colours)
}
