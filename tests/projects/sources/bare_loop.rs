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

#[allow(non_snake_case)]
fn region(A: &mut [f64], n: usize) -> (f64, f64) {
    let (mut time, row) = (0.0, &mut A[..n]);
    macro_rules! first {
        () => {
            A[0]
        };
    }
    let seen;
    #[offload(data)]
    {
        for _ in 0..5 {
            #[offload]
            for i in 0..n {
                row[i] += 1.0;
            }
            time += 0.5;
        }
        seen = first!();
        for _ in 0..5 {
            #[offload]
            for i in 0..n {
                A[i] += 1.0;
            }
        }
        time += A[1];
    }
    (seen, time)
}

fn main() {
    let (found, report) = hetacc::observe(|| region(&mut [0.0; 10], 10));
    assert_eq!((found, report.bytes_to_device), ((5.0, 12.5), 160));
    let ((out, sum), report) = hetacc::observe(|| halve_and_sum(&[1.0, 2.0, 3.0]));
    println!("{out:?} {sum} after {} launches", report.launches);
}
