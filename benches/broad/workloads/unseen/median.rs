//! A 3 by 3 median filter.

use super::prelude::*;

fn sorted([a, b, c]: [f32; 3]) -> [f32; 3] {
    [
        a.min(b).min(c),
        a.min(b).max(a.max(b).min(c)),
        a.max(b).max(c),
    ]
}

fn median(rows: [[f32; 3]; 3]) -> f32 {
    let [a, b, c] = rows.map(sorted);
    sorted([
        a[0].max(b[0]).max(c[0]),
        sorted([a[1], b[1], c[1]])[1],
        a[2].min(b[2]).min(c[2]),
    ])[1]
}

#[offload]
fn index(image: &Array<f32>, out: &mut Array<f32>, n: usize) {
    for y in 1..n - 1 {
        for x in 1..n - 1 {
            let mut window = [[0.0; 3]; 3];
            for v in 0..3 {
                for u in 0..3 {
                    window[v][u] = image[(y + v - 1) * n + x + u - 1];
                }
            }
            out[y * n + x] = median(window);
        }
    }
}

fn by_hand(image: &[f32], out: &mut [f32], n: usize) {
    out[n..n * n - n]
        .par_chunks_mut(n)
        .enumerate()
        .for_each(|(top, row)| {
            for x in 1..n - 1 {
                row[x] =
                    median([0, 1, 2].map(|v| [0, 1, 2].map(|u| image[(top + v) * n + x + u - 1])));
            }
        });
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let n = rig.size(8192, 2048, 23);
    let image = random(n * n, 1);
    let mut contest = Contest::new(rig, Array::from_elem(n * n, 0.0), 0.0);
    contest.cuda(&[&image], &[n]);
    contest.rayon(|out| by_hand(&image, out, n));
    contest.spelling("index", |out| index(&image, out, n));
    contest.run()
}
