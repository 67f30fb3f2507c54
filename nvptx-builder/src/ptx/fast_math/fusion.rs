//! Fuses a product into the sum or difference that is its only use.
//!
//! `ptxas` would also fuse a product with other uses, which then has two values: one rounded, and
//! one not. That breaks code that recovers a rounding error, and lets `(a * b).fract()` be negative.

use std::collections::HashMap;

use hetacc_ptx::{Operand, Statement};

use crate::ptx::code::{Temporaries, code};

pub(super) fn fuse(body: &[Statement], temporaries: &mut Temporaries) -> Vec<Statement> {
    let mut mentions = HashMap::new();
    for statement in body {
        statement.for_each_name(&mut |name| *mentions.entry(name).or_insert(0) += 1);
    }
    let mut replacements = HashMap::new();
    // By their registers, the places and the factors of the products that wait for their use.
    let mut products = HashMap::new();
    for (at, statement) in body.iter().enumerate() {
        let Some((opcode, [Operand::Name(result), left, right])) = statement.unguarded() else {
            continue;
        };
        let Some((operation, float @ ("f32" | "f64"))) = opcode.split_once(".rn.") else {
            continue;
        };
        if operation == "mul" && mentions[result.as_str()] == 2 {
            products.insert(result.as_str(), (at, left, right));
        }
        let second = match operation {
            "add" => "mov",
            "sub" => "neg",
            _ => continue,
        };
        let product_in = |operand: &Operand| products.get(operand.name()?).copied();
        let ((product, x, y), product_sign, term, term_sign) =
            match (product_in(left), product_in(right)) {
                (Some(product), _) => (product, "mov", right, second),
                (_, Some(product)) => (product, second, left, "mov"),
                _ => continue,
            };
        // The factors' registers may change before the sum. Copies and signs cost nothing.
        let [a, b, c] = [(); 3].map(|()| temporaries.fresh(float));
        let copies = format!("{product_sign}.{float} {a}, {x}; mov.{float} {b}, {y};");
        let sum =
            format!("{term_sign}.{float} {c}, {term}; fma.rn.{float} {result}, {a}, {b}, {c};");
        replacements.extend([(product, copies), (at, sum)]);
    }
    let rewritten = |(at, statement): (usize, &Statement)| match replacements.get(&at) {
        Some(text) => code(text),
        None => vec![statement.clone()],
    };
    body.iter().enumerate().flat_map(rewritten).collect()
}
