//! The same programs for `rayon`.

use crate::fluid::{Particle, Space, TIME_STEP, force_at};
use crate::graph::{DAMPING, Graph, UNREACHED};
use glam::{IVec3, Vec3};
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The counting sort is serial, and takes a small part of the time.
pub(crate) fn step(particles: &mut [Particle], space: Space) {
    let cells = Vec::from_par_iter(
        particles
            .par_iter()
            .map(|it| space.number(space.cell_of(it.position)) as u32),
    );
    let mut starts = vec![0_u32; space.cells.pow(3) as usize + 1];
    cells
        .iter()
        .for_each(|&cell| starts[cell as usize + 1] += 1);
    (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
    let mut next = starts.clone();
    let mut sorted = vec![Vec3::ZERO; particles.len()];
    for (particle, cell) in particles.iter().zip(cells) {
        sorted[next[cell as usize] as usize] = particle.position;
        next[cell as usize] += 1;
    }
    particles.par_iter_mut().for_each(|particle| {
        let home = space.cell_of(particle.position);
        particle.force = Vec3::ZERO;
        for near in 0..27 {
            let (cell, shift) =
                space.image(home + IVec3::new(near % 3, near / 3 % 3, near / 9) - 1);
            let others = &sorted[starts[cell] as usize..starts[cell + 1] as usize];
            let position = particle.position - shift;
            particle.force = others.iter().fold(particle.force, |force, &other| {
                force + force_at(position - other)
            });
        }
        particle.velocity += particle.force * TIME_STEP;
        particle.position = space.wrap(particle.position + particle.velocity * TIME_STEP);
    });
}

pub(crate) fn distances(graph: &Graph) -> Vec<u32> {
    let distances = Vec::from_iter((0..graph.len()).map(|_| AtomicU32::new(UNREACHED)));
    distances[0].store(0, Relaxed);
    let mut frontier = vec![0];
    let mut distance = 0;
    while !frontier.is_empty() {
        distance += 1;
        let takes = |vertex: &u32| {
            let its = &distances[*vertex as usize];
            its.load(Relaxed) == UNREACHED && its.swap(distance, Relaxed) == UNREACHED
        };
        let edges = frontier
            .par_iter()
            .flat_map_iter(|&vertex| graph.neighbours(vertex as usize));
        frontier = edges.copied().filter(takes).collect();
    }
    distances.into_iter().map(AtomicU32::into_inner).collect()
}

pub(crate) fn ranks(graph: &Graph, steps: usize) -> Vec<f32> {
    let count = graph.len();
    let mut ranks = vec![1.0 / count as f32; count];
    let mut shares = vec![0.0; count];
    for _ in 0..steps {
        shares
            .par_iter_mut()
            .enumerate()
            .for_each(|(vertex, share)| {
                *share = ranks[vertex] / graph.neighbours(vertex).len().max(1) as f32;
            });
        ranks.par_iter_mut().enumerate().for_each(|(vertex, rank)| {
            let sum: f32 = graph
                .neighbours(vertex)
                .iter()
                .map(|&it| shares[it as usize])
                .sum();
            *rank = (1.0 - DAMPING) / count as f32 + DAMPING * sum;
        });
    }
    ranks
}
