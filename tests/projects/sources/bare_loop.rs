#![feature(stmt_expr_attributes, proc_macro_hygiene)]

use hetacc::offload;

fn halve_and_sum(x: &[f64]) -> (Vec<f64>, f64) {
    let factor = 0.5;
    let mut out = vec![0.0; x.len()];
    #[offload(copyin(x), copyout(out))]
    for i in 0..x.len() {
        out[i] = factor * x[i];
    }
    let mut sum = 0.0;
    #[offload(reduction(+: sum))]
    for value in &out {
        sum += value;
    }
    (out, sum)
}

fn main() {
    let ((out, sum), report) = hetacc::observe(|| halve_and_sum(&[1.0, 2.0, 3.0]));
    println!("{out:?} {sum} after {} launches", report.launches);
}
