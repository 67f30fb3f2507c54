//! A long signal's autocorrelation at a few lags.

use super::prelude::*;

#[offload]
fn index(signal: &Array<f32>, sums: &mut Array<f32>) {
    #[offload]
    for lag in 0..sums.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for t in lag..signal.len() {
            sum += signal[t] * signal[t - lag];
        }
        sums[lag] = sum;
    }
}

fn by_hand(signal: &[f32], sums: &mut [f32]) {
    sums.par_iter_mut().enumerate().for_each(|(lag, sum)| {
        let blocks = signal[lag..].chunks(1024).zip(signal.chunks(1024));
        *sum = blocks
            .map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>())
            .sum();
    });
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [len, lags] = rig.size([1 << 22, 256], [1 << 19, 64], [700, 9]);
    let signal = random(len, 1);
    let mut contest = Contest::new(rig, Array::from_elem(lags, f32::NAN), 1e-3);
    contest.cuda(&[&signal], &[len, lags]);
    contest.rayon(|sums| by_hand(&signal, sums));
    contest.spelling("index", |sums| index(&signal, sums));
    contest.run()
}
