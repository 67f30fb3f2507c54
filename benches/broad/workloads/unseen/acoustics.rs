//! Sound on a staggered grid, with a point source.

use super::prelude::*;

const COURANT: f32 = 0.5;

fn pulse(step: usize) -> f32 {
    (step % 16) as f32 - 7.5
}

#[offload]
fn index(p: &mut Array<f32>, n: usize, steps: usize) {
    let mut u = Array::<f32>::zeros(n * n);
    let mut v = Array::<f32>::zeros(n * n);
    for step in 0..steps {
        for y in 0..n - 1 {
            for x in 0..n - 1 {
                u[y * n + x] -= COURANT * (p[y * n + x + 1] - p[y * n + x]);
                v[y * n + x] -= COURANT * (p[(y + 1) * n + x] - p[y * n + x]);
            }
        }
        for y in 1..n {
            for x in 1..n {
                let at = y * n + x;
                p[at] -= COURANT * (u[at] - u[at - 1] + v[at] - v[at - n]);
            }
        }
        p[n / 2 * n + n / 2] += pulse(step);
    }
}

fn by_hand(p: &mut [f32], n: usize, steps: usize) {
    let mut u = vec![0.0; n * n];
    let mut v = vec![0.0; n * n];
    for step in 0..steps {
        let rows = u.par_chunks_mut(n).zip(v.par_chunks_mut(n)).take(n - 1);
        rows.enumerate().for_each(|(y, (u, v))| {
            let p = &p[y * n..];
            for x in 0..n - 1 {
                u[x] -= COURANT * (p[x + 1] - p[x]);
                v[x] -= COURANT * (p[n + x] - p[x]);
            }
        });
        p.par_chunks_mut(n).enumerate().skip(1).for_each(|(y, p)| {
            for x in 1..n {
                let at = y * n + x;
                p[x] -= COURANT * (u[at] - u[at - 1] + v[at] - v[at - n]);
            }
        });
        p[n / 2 * n + n / 2] += pulse(step);
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [n, steps] = rig.size([2048, 200], [1024, 40], [19, 5]);
    let mut contest = Contest::new(rig, random(n * n, 1), 0.0);
    contest.cuda(&[], &[n, steps]);
    contest.rayon(|p| by_hand(p, n, steps));
    contest.spelling("index", |p| index(p, n, steps));
    contest.run()
}
