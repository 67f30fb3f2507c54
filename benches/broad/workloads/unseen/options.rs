//! The Black-Scholes prices of European calls.

use super::prelude::*;

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

/// The logistic approximation of the normal distribution.
fn normal(x: f32) -> f32 {
    1.0 / (1.0 + (-x * (1.5976 + 0.070566 * x * x)).exp())
}

fn price(spot: f32, strike: f32, years: f32) -> f32 {
    let spread = VOLATILITY * years.sqrt();
    let d = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
    spot * normal(d) - strike * (-RATE * years).exp() * normal(d - spread)
}

#[offload]
fn index(spots: &Array<f32>, strikes: &Array<f32>, years: &Array<f32>, prices: &mut Array<f32>) {
    for i in 0..prices.len() {
        prices[i] = price(spots[i], strikes[i], years[i]);
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let n = rig.size(1 << 25, 1 << 21, 300);
    let [spots, strikes, years] = [1, 2, 3].map(|seed| array(n, |i| 2.0 + uniform::<f32>(seed, i)));
    let mut contest = Contest::new(rig, Array::from_elem(n, f32::NAN), 1e-4);
    contest.cuda(&[&spots, &strikes, &years], &[n]);
    contest.rayon(|prices| {
        let terms = (&spots[..], &strikes[..], &years[..]).into_par_iter();
        prices
            .par_iter_mut()
            .zip(terms)
            .for_each(|(it, (&spot, &strike, &years))| *it = price(spot, strike, years));
    });
    contest.spelling("index", |prices| index(&spots, &strikes, &years, prices));
    contest.run()
}
