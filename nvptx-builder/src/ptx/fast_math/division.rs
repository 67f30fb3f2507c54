//! Approximates `f32` division and square root.
//!
//! The unit that does so has an eighth of the others' throughput. So a division by a power of a
//! root, as in `x / s.sqrt()` or `m / (s * s.sqrt())`, uses it once, for the inverse root. `ptxas`
//! removes what is then dead, and shares the inverse of a common divisor.

use std::collections::HashMap;

use crate::ptx::line::{Line, Temporaries};

/// Above this, a second approximation is cheaper than the products.
const HIGHEST_POWER: u32 = 8;

/// `base.sqrt().powi(power)`
#[derive(Clone, Copy)]
struct Root<'a> {
    base: &'a str,
    power: u32,
}

/// The registers that hold a power of a root, at one place in a run of code without labels.
#[derive(Default)]
struct Roots<'a>(HashMap<&'a str, Root<'a>>);

impl<'a> Roots<'a> {
    fn product(&self, left: &str, right: &str) -> Option<Root<'a>> {
        let root = *self.0.get(left)?;
        let power = match self.0.get(right) {
            _ if right == root.base => root.power + 2,
            Some(other) if other.base == root.base => root.power + other.power,
            _ => return None,
        };
        (power <= HIGHEST_POWER).then_some(Root { power, ..root })
    }

    fn step_over(&mut self, line: &Line<'a>) {
        let result = match (line.opcode, &line.operands[..]) {
            ("sqrt.rn.f32", &[_, base]) => Some(Root { base, power: 1 }),
            ("mul.rn.f32", &[_, a, b]) => self.product(a, b).or_else(|| self.product(b, a)),
            _ => None,
        };
        if line.is_label() {
            self.0.clear();
        }
        for written in line.written() {
            self.0
                .retain(|&register, root| register != written && root.base != written);
        }
        if let Some(root) = result.filter(|root| root.base != line.operands[0]) {
            self.0.insert(line.operands[0], root);
        }
    }
}

pub(super) fn approximate(lines: &[Line<'_>], temporaries: &mut Temporaries) -> String {
    let (mut roots, mut code) = (Roots::default(), Vec::new());
    for line in lines {
        let mut divide = |result, dividend, divisor| {
            let inverse = temporaries.fresh("f32");
            let (opcode, operand, power) = match roots.0.get(divisor) {
                Some(root) => ("rsqrt", root.base, root.power),
                None => ("rcp", divisor, 1),
            };
            let mut code = format!("\t{opcode}.approx.ftz.f32 {inverse}, {operand};");
            let mut product = String::from(dividend);
            for _ in 1..power {
                let next = temporaries.fresh("f32");
                code += &format!("\n\tmul.rn.f32 {next}, {product}, {inverse};");
                product = next;
            }
            code + &format!("\n\tmul.rn.f32 {result}, {product}, {inverse};")
        };
        code.push(match (line.opcode, &line.operands[..]) {
            ("div.rn.f32", &[result, dividend, divisor]) => divide(result, dividend, divisor),
            ("rcp.rn.f32", &[result, divisor]) => divide(result, "0f3F800000", divisor),
            ("sqrt.rn.f32", _) => line.text.replacen(".rn", ".approx.ftz", 1),
            _ => line.text.to_owned(),
        });
        roots.step_over(line);
    }
    code.join("\n")
}
