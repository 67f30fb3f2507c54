//! The NAS CG benchmark, as small functions over `Vec`s, which stay on the device between them.
//!
//! The argument is the class: `S`, the default, or `W`.

mod matrix;
mod solver;

use matrix::Matrix;

const ROUNDS: usize = 15;

fn main() {
    let (n, per_vector, shift, published) = match std::env::args().nth(1).as_deref() {
        None | Some("S") => (1400, 7, 10.0, 8.5971775078648),
        Some("W") => (7000, 8, 12.0, 10.362595087124),
        Some(other) => panic!("the class is S or W, and not {other}"),
    };
    let a = Matrix::generate(n, per_vector, shift);

    let (zeta, report) = hetacc::observe(|| shift + solver::eigenvalue(&a, ROUNDS));
    println!("{report}");

    println!("{n} rows, {} nonzeros: zeta = {zeta:.13}", a.values.len());
    assert!((zeta / published - 1.0).abs() < 1e-10, "not {published}");
    println!("that is the published value, to a relative 1e-10");
}
