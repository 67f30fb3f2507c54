//! An ideal gas, and what crosses a face between two of its states.

use std::ops::{Add, Mul, Sub};

const GAMMA: f64 = 1.4;

/// Mass, momentum and energy in a unit of volume, or their flux.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Conserved {
    pub(crate) mass: f64,
    pub(crate) momentum: [f64; 2],
    pub(crate) energy: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Primitive {
    pub(crate) density: f64,
    pub(crate) velocity: [f64; 2],
    pub(crate) pressure: f64,
}

impl Conserved {
    fn zip(self, other: Conserved, join: impl Fn(f64, f64) -> f64) -> Conserved {
        Conserved {
            mass: join(self.mass, other.mass),
            momentum: [0, 1].map(|axis| join(self.momentum[axis], other.momentum[axis])),
            energy: join(self.energy, other.energy),
        }
    }

    pub(crate) fn primitive(self) -> Primitive {
        let velocity = self.momentum.map(|component| component / self.mass);
        let kinetic = 0.5 * (self.momentum[0] * velocity[0] + self.momentum[1] * velocity[1]);
        Primitive {
            density: self.mass,
            velocity,
            pressure: (GAMMA - 1.0) * (self.energy - kinetic),
        }
    }

    /// Its image in a floor or a ceiling.
    pub(crate) fn mirrored(self) -> Conserved {
        Conserved {
            momentum: [self.momentum[0], -self.momentum[1]],
            ..self
        }
    }
}

impl Add for Conserved {
    type Output = Conserved;

    fn add(self, other: Conserved) -> Conserved {
        self.zip(other, |a, b| a + b)
    }
}

impl Sub for Conserved {
    type Output = Conserved;

    fn sub(self, other: Conserved) -> Conserved {
        self.zip(other, |a, b| a - b)
    }
}

impl Mul<f64> for Conserved {
    type Output = Conserved;

    fn mul(self, factor: f64) -> Conserved {
        self.zip(self, |component, _| component * factor)
    }
}

/// The slope through a cell, by the monotonised central limiter.
pub(crate) fn slope(before: f64, middle: f64, after: f64) -> f64 {
    let left = middle - before;
    let right = after - middle;
    let size = (2.0 * left.abs().min(right.abs())).min(0.5 * (left + right).abs());
    if left * right > 0.0 {
        size.copysign(left)
    } else {
        0.0
    }
}

impl Primitive {
    pub(crate) fn conserved(self) -> Conserved {
        let [u, v] = self.velocity;
        Conserved {
            mass: self.density,
            momentum: self.velocity.map(|component| component * self.density),
            energy: self.pressure / (GAMMA - 1.0) + 0.5 * self.density * (u * u + v * v),
        }
    }

    pub(crate) fn sound_speed(self) -> f64 {
        (GAMMA * self.pressure / self.density).sqrt()
    }

    pub(crate) fn slopes(self, before: Primitive, after: Primitive) -> Primitive {
        Primitive {
            density: slope(before.density, self.density, after.density),
            velocity: [0, 1].map(|axis| {
                slope(
                    before.velocity[axis],
                    self.velocity[axis],
                    after.velocity[axis],
                )
            }),
            pressure: slope(before.pressure, self.pressure, after.pressure),
        }
    }

    /// Its state so many cells from its centre.
    pub(crate) fn along(self, slopes: Primitive, cells: f64) -> Primitive {
        Primitive {
            density: self.density + cells * slopes.density,
            velocity: [0, 1].map(|axis| self.velocity[axis] + cells * slopes.velocity[axis]),
            pressure: self.pressure + cells * slopes.pressure,
        }
    }
}

/// The HLLC flux along an axis, between the states on a face's two sides.
pub(crate) fn flux(left: Primitive, right: Primitive, axis: usize) -> Conserved {
    let sound = left.sound_speed().max(right.sound_speed());
    let u_left = left.velocity[axis];
    let u_right = right.velocity[axis];
    let slowest = u_left.min(u_right) - sound;
    let fastest = u_left.max(u_right) + sound;
    let swept_left = left.density * (slowest - u_left);
    let swept_right = right.density * (fastest - u_right);
    let contact = (right.pressure - left.pressure + swept_left * u_left - swept_right * u_right)
        / (swept_left - swept_right);

    let (side, wave, swept) = if contact >= 0.0 {
        (left, slowest, swept_left)
    } else {
        (right, fastest, swept_right)
    };
    let state = side.conserved();
    let speed = side.velocity[axis];
    let mut outer = state * speed;
    outer.momentum[axis] += side.pressure;
    outer.energy += side.pressure * speed;
    if slowest >= 0.0 || fastest <= 0.0 {
        return outer;
    }
    let mass = swept / (wave - contact);
    let mut velocity = side.velocity;
    velocity[axis] = contact;
    let energy = mass
        * (state.energy / side.density + (contact - speed) * (contact + side.pressure / swept));
    let inner = Conserved {
        mass,
        momentum: velocity.map(|component| component * mass),
        energy,
    };
    outer + (inner - state) * wave
}
