//! The place of each row's first greatest element, as in picking a classifier's labels.

use super::prelude::*;

fn by_hand(scores: &[f32], labels: &mut [u32], n: usize) {
    labels
        .par_iter_mut()
        .zip(scores.par_chunks(n))
        .for_each(|(label, row)| {
            let mut best = f32::NEG_INFINITY;
            for (j, &score) in (0..).zip(row) {
                if score > best {
                    best = score;
                    *label = j;
                }
            }
        });
}

#[offload]
fn index(scores: &Array<f32>, labels: &mut Array<u32>, n: usize) {
    for i in 0..labels.len() {
        let mut best = f32::NEG_INFINITY;
        let mut label = 0;
        for j in 0..n {
            if scores[i * n + j] > best {
                best = scores[i * n + j];
                label = j;
            }
        }
        labels[i] = label as u32;
    }
}

#[offload]
fn iter(scores: &Array<f32>, labels: &mut Array<u32>, n: usize) {
    for (label, row) in labels.iter_mut().zip(scores.chunks(n)) {
        let best = row
            .iter()
            .enumerate()
            .reduce(|best, next| if next.1 > best.1 { next } else { best });
        *label = best.map_or(0, |(j, _)| j as u32);
    }
}

#[offload]
fn grid(scores: &Grid<f32>, labels: &mut Array<u32>) {
    for i in 0..scores.rows {
        let mut label = 0;
        for j in 1..scores.columns {
            if scores[(i, j)] > scores[(i, label)] {
                label = j;
            }
        }
        labels[i] = label as u32;
    }
}

#[offload]
fn ji(scores: &Array<f32>, labels: &mut Array<u32>, n: usize) {
    let mut best = vec![f32::NEG_INFINITY; labels.len()];
    for j in 0..n {
        for i in 0..labels.len() {
            if scores[i * n + j] > best[i] {
                best[i] = scores[i * n + j];
                labels[i] = j as u32;
            }
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [rows, n] = rig.size([65_536, 1000], [16_384, 1000], [37, 50]);
    let scores = Grid::random(rows, n, 1);
    let mut contest = Contest::new(rig, Array::from_elem(rows, u32::MAX), 0.0);
    contest.cuda(&[&scores.cells], &[rows, n]);
    contest.rayon(|labels| by_hand(&scores.cells, labels, n));
    contest.spelling("index", |labels| index(&scores.cells, labels, n));
    contest.spelling("iter", |labels| iter(&scores.cells, labels, n));
    contest.spelling("grid", |labels| grid(&scores, labels));
    contest.spelling("ji", |labels| ji(&scores.cells, labels, n));
    contest.run()
}
