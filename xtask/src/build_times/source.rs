//! Programs with any number of different loops.

use std::fmt::Write;

/// Clauses, and a loop whose `NUMBER` makes it unlike every other. All values are whole numbers
/// that an `f64` holds exactly, so a reduction's order does not show.
const LOOPS: [(&str, &str); 4] = [
    (
        "copyin(a, b), copyout(c)",
        "for i in 0..c.len() { c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt() + NUMBER; }",
    ),
    (
        "",
        "for r in 1..n - 1 { for k in 1..n - 1 {
            let at = r * n + k;
            c[at] = a[at - n] + a[at + n] + b[at - 1] + NUMBER * b[at + 1];
        } }",
    ),
    (
        "reduction(+: sum)",
        "let mut sum = 0.0;
        for (x, y) in a.iter().zip(b) { sum += x * y + NUMBER; }
        c[0] = sum;",
    ),
    (
        "",
        "for r in 0..n {
            let mut sum = NUMBER;
            for k in 0..n { sum += a[r * n + k] * b[k]; }
            c[r] = sum;
        }",
    ),
];

/// A program that prints a sum of all its loops' results. Each `edit` changes the first loop.
pub(super) fn program(loops: usize, is_marked: bool, edit: usize) -> String {
    let mut functions = String::new();
    let mut calls = String::new();
    for (number, (clauses, body)) in LOOPS.iter().cycle().take(loops).enumerate() {
        let constant = if number == 0 {
            loops * (1 + edit)
        } else {
            1000 * loops + number
        };
        let body = body.replace("NUMBER", &format!("{constant}.0"));
        let mark = is_marked.then(|| format!("#[hetacc::offload({clauses})]"));
        let _ = writeln!(
            functions,
            "{}\nfn f{number}(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {{\n{body}\n}}",
            mark.unwrap_or_default(),
        );
        let _ = writeln!(
            calls,
            "f{number}(&a, &b, &mut c, 8); total += c.iter().sum::<f64>();"
        );
    }
    format!(
        "#![allow(unused_variables)]\n{functions}
        fn main() {{
            let (a, b, mut c) = std::hint::black_box(([3.0; 64], [4.0; 64], [0.0; 64]));
            let mut total = 0.0;
            {calls}
            print!(\"{{total}}\");
        }}"
    )
}
