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

fn region(all: &mut [f64], n: usize) -> f64 {
    let (mut time, row) = (0.0, &mut all[..n]);
    #[offload(data)]
    {
        for _ in 0..5 {
            #[offload]
            for i in 0..n {
                row[i] += 1.0;
            }
            time += 0.5;
        }
        time += all[1];
    }
    time
}

fn with_a_macro_from_outside(all: &mut [f64]) -> f64 {
    macro_rules! first {
        () => {
            all[0]
        };
    }
    let mut seen = 0.0;
    #[offload(data)]
    for _ in 0..2 {
        #[offload]
        for i in 0..all.len() {
            all[i] += 1.0;
        }
        seen += first!();
    }
    seen
}

fn main() {
    let (time, report) = hetacc::observe(|| region(&mut [0.0; 10], 10));
    assert_eq!((time, report.bytes_to_device), (7.5, 80));
    assert_eq!(with_a_macro_from_outside(&mut [0.0; 10]), 3.0);
    let ((out, sum), report) = hetacc::observe(|| halve_and_sum(&[1.0, 2.0, 3.0]));
    println!("{out:?} {sum} after {} launches", report.launches);
}
