//! An undirected graph, and two ways to go through all of it.

use hetacc::offload;

pub(crate) const UNREACHED: u32 = u32::MAX;
pub(crate) const DAMPING: f32 = 0.85;

/// In compressed sparse rows.
pub(crate) struct Graph {
    pub(crate) starts: Vec<u32>,
    pub(crate) targets: Vec<u32>,
}

impl Graph {
    /// An R-MAT graph with 2^`scale` vertices and 8 edges for each. A few hubs have most of those.
    pub(crate) fn skewed(scale: u32) -> Graph {
        let mut random = fastrand::Rng::with_seed(1);
        let count = 1 << scale;
        let mut names = Vec::from_iter(0..count);
        random.shuffle(&mut names[1..]);
        let mut rows = vec![Vec::new(); names.len()];
        for _ in 0..8 * count {
            let (one, other) = (0..scale).fold((0, 0), |(one, other), _| match random.u8(..100) {
                0..57 => (2 * one, 2 * other),
                57..76 => (2 * one, 2 * other + 1),
                76..95 => (2 * one + 1, 2 * other),
                _ => (2 * one + 1, 2 * other + 1),
            });
            rows[names[one] as usize].push(names[other]);
            rows[names[other] as usize].push(names[one]);
        }
        let mut starts = vec![0];
        for row in &rows {
            starts.push(starts[starts.len() - 1] + row.len() as u32);
        }
        Graph {
            starts,
            targets: rows.concat(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn neighbours(&self, vertex: usize) -> &[u32] {
        &self.targets[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }

    /// Each vertex's distance from the source, by breadth-first search.
    #[offload]
    pub(crate) fn distances(&self, source: usize) -> Vec<u32> {
        let mut distances = vec![UNREACHED; self.len()];
        let mut is_reached = vec![false; self.len()];
        is_reached[source] = true;
        for distance in 0.. {
            let mut frontier = Vec::new();
            for vertex in 0..distances.len() {
                if is_reached[vertex] && distances[vertex] == UNREACHED {
                    distances[vertex] = distance;
                    frontier.push(vertex as u32);
                }
            }
            if frontier.is_empty() {
                break;
            }
            for &vertex in &frontier {
                for &neighbour in self.neighbours(vertex as usize) {
                    is_reached[neighbour as usize] = true;
                }
            }
        }
        distances
    }

    /// PageRank, after so many steps of power iteration.
    #[offload]
    pub(crate) fn ranks(&self, steps: usize) -> Vec<f32> {
        let count = self.len();
        let mut ranks = vec![1.0 / count as f32; count];
        let mut shares = vec![0.0; count];
        for _ in 0..steps {
            #[offload]
            for vertex in 0..count {
                shares[vertex] = ranks[vertex] / self.neighbours(vertex).len().max(1) as f32;
            }
            #[offload]
            for (vertex, rank) in ranks.iter_mut().enumerate() {
                let mut sum = 0.0;
                #[offload(reduction(+: sum))]
                for &neighbour in self.neighbours(vertex) {
                    sum += shares[neighbour as usize];
                }
                *rank = (1.0 - DAMPING) / count as f32 + DAMPING * sum;
            }
        }
        ranks
    }
}
