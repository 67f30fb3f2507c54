//! A step of particles on springs, in place in an array of structs.

use super::prelude::*;
use crate::check::Element;

const STEP: f32 = 0.01;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    velocity: [f32; 3],
    mass: f32,
}

impl Particle {
    fn advance(&mut self) {
        for (position, velocity) in self.position.iter_mut().zip(&mut self.velocity) {
            *velocity -= STEP * *position / self.mass;
            *position += STEP * *velocity;
        }
    }
}

impl Element for Particle {
    fn numbers(self) -> impl Iterator<Item = f64> {
        [self.position, self.velocity]
            .numbers()
            .chain(self.mass.numbers())
    }
}

#[offload]
fn index(particles: &mut Array<Particle>) {
    for i in 0..particles.len() {
        for d in 0..3 {
            particles[i].velocity[d] -= STEP * particles[i].position[d] / particles[i].mass;
            particles[i].position[d] += STEP * particles[i].velocity[d];
        }
    }
}

#[offload]
fn di(particles: &mut Array<Particle>) {
    for d in 0..3 {
        for i in 0..particles.len() {
            particles[i].velocity[d] -= STEP * particles[i].position[d] / particles[i].mass;
            particles[i].position[d] += STEP * particles[i].velocity[d];
        }
    }
}

#[offload]
fn iter(particles: &mut Array<Particle>) {
    particles.iter_mut().for_each(|particle| particle.advance());
}

#[offload]
fn grid(particles: &mut Grid<Particle>) {
    for cell in 0..particles.rows {
        for slot in 0..particles.columns {
            particles[(cell, slot)].advance();
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [cells, slots] = rig.size([1 << 17, 64], [1 << 15, 64], [37, 20]);
    let particles = Grid::new(cells, slots, |i| Particle {
        position: [1, 2, 3].map(|seed| uniform(seed, i)),
        velocity: [4, 5, 6].map(|seed| uniform(seed, i)),
        mass: 2.0 + uniform::<f32>(7, i),
    });
    let mut contest = Contest::new(rig, particles, 0.0);
    contest.cuda(&[], &[]);
    contest.rayon(|particles| particles.par_iter_mut().for_each(Particle::advance));
    contest.spelling("index", |particles| index(&mut particles.cells));
    contest.spelling("iter", |particles| iter(&mut particles.cells));
    contest.spelling("grid", grid);
    contest.spelling("di", |particles| di(&mut particles.cells));
    contest.run()
}
