//! A cloud of stars collapses under its own gravity: structs, operators, methods and inner loops.

use hetacc::offload;
use std::ops::{Add, Mul, Sub};

const BODIES: usize = 1024;
const STEPS: usize = 50;
const TIME_STEP: f64 = 0.01;
/// Keeps the force finite when two bodies meet.
const SOFTENING: f64 = 0.1;

#[derive(Clone, Copy, Default)]
struct Vector(f64, f64, f64);

impl Vector {
    fn length_squared(self) -> f64 {
        self.0 * self.0 + self.1 * self.1 + self.2 * self.2
    }
}

impl Add for Vector {
    type Output = Vector;

    fn add(self, other: Vector) -> Vector {
        Vector(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

impl Sub for Vector {
    type Output = Vector;

    fn sub(self, other: Vector) -> Vector {
        Vector(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

impl Mul<f64> for Vector {
    type Output = Vector;

    fn mul(self, factor: f64) -> Vector {
        Vector(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

#[derive(Clone, Copy)]
struct Body {
    position: Vector,
    mass: f64,
}

impl Body {
    fn distance_to(&self, other: &Body) -> f64 {
        ((other.position - self.position).length_squared() + SOFTENING * SOFTENING).sqrt()
    }

    fn acceleration_towards(&self, other: &Body) -> Vector {
        let distance = self.distance_to(other);
        (other.position - self.position) * (other.mass / (distance * distance * distance))
    }

    fn drift(&mut self, velocity: Vector, time: f64) {
        self.position = self.position + velocity * time;
    }
}

#[offload]
fn kick(bodies: &[Body], velocities: &mut [Vector], time: f64) {
    for (body, velocity) in bodies.iter().zip(velocities) {
        let mut acceleration = Vector::default();
        for other in bodies {
            acceleration = acceleration + body.acceleration_towards(other);
        }
        *velocity = *velocity + acceleration * time;
    }
}

#[offload]
fn drift(bodies: &mut [Body], velocities: &[Vector], time: f64) {
    for i in 0..bodies.len() {
        bodies[i].drift(velocities[i], time);
    }
}

/// The kinetic and the potential energy.
#[offload(reduction(+: kinetic, potential))]
fn energy(bodies: &[Body], velocities: &[Vector]) -> (f64, f64) {
    let mut kinetic = 0.0;
    let mut potential = 0.0;
    for i in 0..bodies.len() {
        kinetic += 0.5 * bodies[i].mass * velocities[i].length_squared();
        for j in 0..i {
            potential += -bodies[i].mass * bodies[j].mass / bodies[i].distance_to(&bodies[j]);
        }
    }
    (kinetic, potential)
}

fn main() {
    let mut random = fastrand::Rng::with_seed(1);
    let body = |_| Body {
        position: Vector(random.f64(), random.f64(), random.f64()),
        mass: 2.0 * random.f64() / BODIES as f64,
    };
    let mut bodies: Vec<Body> = (0..BODIES).map(body).collect();
    let mut velocities = vec![Vector::default(); BODIES];

    let ((at_rest, (kinetic, potential)), report) = hetacc::observe(|| {
        let (_, at_rest) = energy(&bodies, &velocities);
        for _ in 0..STEPS {
            drift(&mut bodies, &velocities, TIME_STEP / 2.0);
            kick(&bodies, &mut velocities, TIME_STEP);
            drift(&mut bodies, &velocities, TIME_STEP / 2.0);
        }
        (at_rest, energy(&bodies, &velocities))
    });
    println!("{report}");

    let change = ((kinetic + potential) / at_rest - 1.0).abs();
    println!("energy at rest: {at_rest:.6}");
    println!("after {STEPS} steps: {kinetic:.6} kinetic, {potential:.6} potential");
    // Bodies that never moved would keep their energy too.
    assert!(kinetic > 0.5 * at_rest.abs(), "the cloud did not collapse");
    assert!(
        change < 1e-3,
        "the energy changed by {change:.1e} of itself"
    );
    println!("the energy is conserved to {change:.1e} of itself");
}
