//! A crystal melts: molecular dynamics on a `Vec` of particles, whose cell lists are rebuilt on the device in each step.
//! It is plain Rust apart from `#[offload]`.
//!
//! The arguments are the atoms along a side of the box, and the steps.

mod fluid;

use fluid::{Fluid, Particle};
use hetacc::{Device, offload};
use std::error::Error;

#[offload]
fn simulate(across: usize, steps: usize) -> Vec<Particle> {
    let mut fluid = Fluid::new(across);
    for _ in 0..steps {
        fluid.step();
    }
    fluid.particles
}

fn temperature(particles: &[Particle]) -> f32 {
    let squares = particles.iter().map(|it| it.velocity.length_squared());
    squares.sum::<f32>() / (3 * particles.len()) as f32
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |number| std::env::args().nth(number);
    let across = argument(1).map_or(Ok(12), |text| text.parse())?;
    let steps = argument(2).map_or(Ok(50), |text| text.parse())?;
    let (particles, report) = hetacc::observe(|| simulate(across, steps));
    println!("{report}");
    let [before, after] = [&Fluid::new(across).particles, &particles].map(|it| temperature(it));
    println!(
        "the temperature of {} atoms goes from {before:.3} to {after:.3}",
        particles.len()
    );
    assert!(particles == Device::SERIAL.run(|| simulate(across, steps)));
    println!("each bit is the serial program's");
    Ok(())
}
