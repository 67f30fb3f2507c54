//! Spreads particles' charges over the four nearest nodes of a grid: cloud in cell.

use super::prelude::*;

#[offload(atomic(density))]
fn index(places: &Array<[f32; 2]>, density: &mut Array<f32>, n: usize) {
    for particle in 0..places.len() {
        let [x, y] = places[particle];
        let at = y as usize * n + x as usize;
        let right = x - x.floor();
        let down = y - y.floor();
        density[at] += (1.0 - right) * (1.0 - down);
        density[at + 1] += right * (1.0 - down);
        density[at + n] += (1.0 - right) * down;
        density[at + n + 1] += right * down;
    }
}

fn by_hand(places: &[[f32; 2]], density: &mut [f32], n: usize) {
    let share = places.len().div_ceil(rayon::current_num_threads());
    let copies = places.par_chunks(share).map(|places| {
        let mut own = vec![0.0; n * n];
        for &[x, y] in places {
            for (row, weight) in [(0, 1.0 - y.fract()), (n, y.fract())] {
                let at = y as usize * n + row + x as usize;
                own[at] += (1.0 - x.fract()) * weight;
                own[at + 1] += x.fract() * weight;
            }
        }
        own
    });
    for own in copies.collect::<Vec<_>>() {
        density
            .iter_mut()
            .zip(own)
            .for_each(|(all, own)| *all += own);
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [count, n] = rig.size([1 << 24, 1024], [1 << 21, 512], [500, 9]);
    let places = array(count, |i| {
        [1, 2].map(|seed| (uniform::<f32>(seed, i) + 1.0) * 0.499 * (n - 1) as f32)
    });
    let mut contest = Contest::new(rig, Array::from_elem(n * n, 0.0), 1e-4);
    contest.cuda(&[&places], &[count, n]);
    contest.rayon(|density| by_hand(&places, density, n));
    contest.spelling("index", |density| index(&places, density, n));
    contest.run()
}
