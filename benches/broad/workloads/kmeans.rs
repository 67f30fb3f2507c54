//! A step of k-means: each point goes to its nearest centre, and each centre to its points' mean.

use super::prelude::*;

const DIMS: usize = 16;

fn nearest(point: &[f32], centres: &[f32]) -> usize {
    let distance = |centre: &[f32]| -> f32 {
        point
            .iter()
            .zip(centre)
            .map(|(x, y)| (x - y) * (x - y))
            .sum()
    };
    let distances = centres.chunks_exact(DIMS).map(distance).enumerate();
    distances
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(c, _)| c)
}

fn by_hand(points: &[f32], centres: &[f32], next: &mut [f32]) {
    let empty = || vec![([0.0_f32; DIMS], 0_u32); centres.len() / DIMS];
    let add = |(sum, count): &mut ([f32; DIMS], u32), more: &[f32], many: u32| {
        sum.iter_mut().zip(more).for_each(|(sum, x)| *sum += x);
        *count += many;
    };
    let parts = points
        .par_chunks_exact(DIMS)
        .fold(empty, |mut clusters, point| {
            add(&mut clusters[nearest(point, centres)], point, 1);
            clusters
        });
    let clusters = parts.reduce(empty, |mut clusters, others| {
        for (cluster, (sum, count)) in clusters.iter_mut().zip(others) {
            add(cluster, &sum, count);
        }
        clusters
    });
    for (centre, (sum, count)) in next.chunks_exact_mut(DIMS).zip(clusters) {
        centre.copy_from_slice(&sum.map(|sum| sum / count.max(1) as f32));
    }
}

macro_rules! spellings {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            #[offload(atomic(sums) $(, $clause)?)]
            fn index(points: &Array<f32>, centres: &Array<f32>, next: &mut Array<f32>) {
                let k = centres.len() / DIMS;
                let mut sums = vec![0.0_f32; k * DIMS];
                let mut counts = vec![0_u32; k];
                for i in 0..points.len() / DIMS {
                    let mut nearest = 0;
                    let mut least = f32::INFINITY;
                    for c in 0..k {
                        let mut distance = 0.0;
                        for d in 0..DIMS {
                            let difference = points[i * DIMS + d] - centres[c * DIMS + d];
                            distance += difference * difference;
                        }
                        if distance < least {
                            least = distance;
                            nearest = c;
                        }
                    }
                    counts[nearest] += 1;
                    for d in 0..DIMS {
                        sums[nearest * DIMS + d] += points[i * DIMS + d];
                    }
                }
                for c in 0..k {
                    for d in 0..DIMS {
                        next[c * DIMS + d] = sums[c * DIMS + d] / counts[c].max(1) as f32;
                    }
                }
            }

            #[offload(atomic(sums) $(, $clause)?)]
            fn iter(points: &Array<f32>, centres: &Array<f32>, next: &mut Array<f32>) {
                let k = centres.len() / DIMS;
                let mut sums = vec![[0.0_f32; DIMS]; k];
                let mut counts = vec![0_u32; k];
                for point in points.chunks_exact(DIMS) {
                    let nearest = nearest(point, centres);
                    counts[nearest] += 1;
                    for (d, x) in point.iter().enumerate() {
                        sums[nearest][d] += x;
                    }
                }
                for ((centre, sum), &count) in next.chunks_exact_mut(DIMS).zip(&sums).zip(&counts) {
                    for (x, sum) in centre.iter_mut().zip(sum) {
                        *x = sum / count.max(1) as f32;
                    }
                }
            }

            #[offload(atomic(sums) $(, $clause)?)]
            fn grid(points: &Grid<f32>, centres: &Grid<f32>, next: &mut Grid<f32>) {
                let mut sums = Grid::filled(centres.rows, centres.columns, 0.0_f32);
                let mut counts = vec![0_u32; centres.rows];
                for i in 0..points.rows {
                    let mut nearest = 0;
                    let mut least = f32::INFINITY;
                    for c in 0..centres.rows {
                        let mut distance = 0.0;
                        for d in 0..points.columns {
                            let difference = points[(i, d)] - centres[(c, d)];
                            distance += difference * difference;
                        }
                        if distance < least {
                            least = distance;
                            nearest = c;
                        }
                    }
                    counts[nearest] += 1;
                    for d in 0..points.columns {
                        sums[(nearest, d)] += points[(i, d)];
                    }
                }
                for c in 0..next.rows {
                    for d in 0..next.columns {
                        next[(c, d)] = sums[(c, d)] / counts[c].max(1) as f32;
                    }
                }
            }

            pub(crate) fn run(rig: &Rig) -> Outcome {
                let [n, k] = rig.size([1 << 22, 64], [1 << 19, 64], [500, 19]);
                let points = Grid::random(n, DIMS, 1);
                let centres = Grid::random(k, DIMS, 2);
                // With fast math, a point that is almost as near to two centres may go to either.
                let mut contest = Contest::new(rig, Grid::filled(k, DIMS, f32::NAN), 2e-3);
                contest.cuda(&[&points.cells, &centres.cells], &[n]);
                contest.rayon(|c| by_hand(&points.cells, &centres.cells, c));
                contest.spelling("index", |c| {
                    index(&points.cells, &centres.cells, &mut c.cells)
                });
                contest.spelling("iter", |c| {
                    iter(&points.cells, &centres.cells, &mut c.cells)
                });
                contest.spelling("grid", |c| grid(&points, &centres, c));
                contest.run()
            }
        }
    };
}

spellings!(exact);
spellings!(fast, fast_math);
