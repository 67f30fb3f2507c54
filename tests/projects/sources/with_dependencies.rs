use ndarray::{Array2, ArrayViewMut2};
use num_complex::Complex64;

#[hetacc::offload]
fn power(signal: &Array2<Complex64>, mut out: ArrayViewMut2<f64>) {
    for r in 0..signal.nrows() {
        for c in 0..signal.ncols() {
            out[[r, c]] = signal[[r, c]].norm_sqr() + f64::from(own::platform() + helper::checks());
        }
    }
}

fn main() {
    let signal = Array2::from_shape_fn((2, 2), |(r, c)| Complex64::new((r + r * c) as f64, c.max(r) as f64));
    let mut out = Array2::zeros((2, 2));
    let (_, report) = hetacc::observe(|| power(&signal, out.view_mut().reversed_axes()));
    println!("{:?} on {}", out.as_slice().unwrap(), report.loops[0].devices[0]);
}
