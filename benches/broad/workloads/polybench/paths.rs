//! The shortest paths between all pairs of nodes.

use super::prelude::*;

/// Allows the first `via` nodes on the way, in place.
#[offload]
fn floyd_warshall(path: &mut Array<f64>, n: usize, via: usize) {
    for k in 0..via {
        for i in 0..n {
            for j in 0..n {
                path[i * n + j] = path[i * n + j].min(path[i * n + k] + path[k * n + j]);
            }
        }
    }
}

fn floyd_warshall_by_hand(path: &mut [f64], n: usize, via: usize) {
    for k in 0..via {
        let onwards = path[k * n..][..n].to_vec();
        path.par_chunks_mut(n).for_each(|row| {
            let there = row[k];
            row.iter_mut()
                .zip(&onwards)
                .for_each(|(path, on)| *path = path.min(there + on));
        });
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [n, via] = rig.size([5600, 500], [1400, 200], [21, 21]);
    let mut contest = Contest::new(
        rig,
        array(n * n, |at| 1.001 + uniform::<f64>(1, at)),
        TOLERANCE,
    );
    contest.cuda(&[], &[n, via]);
    contest.rayon(|path| floyd_warshall_by_hand(path, n, via));
    contest.spelling("index", |path| floyd_warshall(path, n, via));
    contest.run()
}
