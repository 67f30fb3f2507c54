//! A compressible gas in two dimensions: a shear flow rolls up into the billows of Kelvin and
//! Helmholtz. It is plain Rust apart from `#[offload]`.
//!
//! The arguments are the grid's side, the time to reach, and the picture's path.

mod gas;
#[path = "../support/picture.rs"]
mod picture;
mod solver;

use hetacc::{Device, offload};
use solver::Solver;
use std::error::Error;
use std::time::Instant;

const TIMED_STEPS: u32 = 8;

/// The seconds of a step on the current device, and the picture after those steps.
#[offload]
fn time_steps(side: usize) -> (f64, Vec<f64>) {
    let mut solver = Solver::new(side);
    // The first steps load the kernels and move the fields.
    solver.step();
    solver.step();
    Device::current().wait();
    let start = Instant::now();
    for _ in 0..TIMED_STEPS {
        solver.step();
    }
    Device::current().wait();
    (
        start.elapsed().as_secs_f64() / f64::from(TIMED_STEPS),
        solver.picture(),
    )
}

#[offload]
fn main() -> Result<(), Box<dyn Error>> {
    let argument = |number| std::env::args().nth(number);
    let side: usize = argument(1).map_or(Ok(48), |text| text.parse())?;
    let end: f64 = argument(2).map_or(Ok(0.3), |text| text.parse())?;
    if side < 4 {
        return Err("the side is 4 or more".into());
    }

    let (serial, expected) = Device::SERIAL.run(|| time_steps(side));
    for device in [Device::SERIAL, Device::CPU, Device::current()] {
        let (seconds, found) = match device == Device::SERIAL {
            true => (serial, expected.clone()),
            false => device.run(|| time_steps(side)),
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
