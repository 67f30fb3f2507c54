//! Fuses a product into the sum or difference that is its only use.
//!
//! `ptxas` would also fuse a product with other uses, which then has two values: one rounded, and
//! one not. That breaks code that recovers a rounding error, and lets `(a * b).fract()` be negative.

use std::collections::HashMap;

use crate::ptx::line::{Line, Temporaries};

pub(super) fn fuse(lines: &[Line<'_>], temporaries: &mut Temporaries) -> String {
    let mut mentions = HashMap::new();
    for register in lines.iter().flat_map(Line::registers) {
        *mentions.entry(register).or_insert(0) += 1;
    }
    let mut code: Vec<_> = lines.iter().map(|line| line.text.to_owned()).collect();
    // The lines of the products that wait for their use.
    let mut products = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        let (Some((operation, float @ ("f32" | "f64"))), &[result, left, right]) =
            (line.opcode.split_once(".rn."), &line.operands[..])
        else {
            continue;
        };
        if operation == "mul" && mentions[result] == 2 {
            products.insert(result, at);
        }
        let second = match operation {
            "add" => "mov",
            "sub" => "neg",
            _ => continue,
        };
        let (product, product_sign, term, term_sign) =
            match (products.get(left), products.get(right)) {
                (Some(&product), _) => (product, "mov", right, second),
                (_, Some(&product)) => (product, second, left, "mov"),
                _ => continue,
            };
        // The factors' registers may change before the sum. Copies and signs cost nothing.
        let [a, b, c] = [(); 3].map(|()| temporaries.fresh(float));
        let factors = &lines[product].operands[1..];
        code[product] = format!(
            "\t{product_sign}.{float} {a}, {};\n\tmov.{float} {b}, {};",
            factors[0], factors[1]
        );
        code[at] = format!(
            "\t{term_sign}.{float} {c}, {term};\n\tfma.rn.{float} {result}, {a}, {b}, {c};"
        );
    }
    code.join("\n")
}
