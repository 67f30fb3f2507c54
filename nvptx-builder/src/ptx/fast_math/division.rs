//! Approximates `f32` division and square root.
//!
//! The unit that does so has an eighth of the others' throughput. So a division by a power of a
//! root, as in `x / s.sqrt()` or `m / (s * s.sqrt())`, uses it once, for the inverse root. `ptxas`
//! removes what is then dead, and shares the inverse of a common divisor.

use std::collections::HashMap;

use hetacc_ptx::{Operand, Statement};

use crate::ptx::code::{Temporaries, code, for_each_written};

/// Above this, a second approximation is cheaper than the products.
const HIGHEST_POWER: u32 = 8;

/// `base.sqrt().powi(power)`
#[derive(Clone, Copy)]
struct Root<'a> {
    base: &'a Operand,
    power: u32,
}

/// The registers that hold a power of a root, at one place in a run of code without labels.
#[derive(Default)]
struct Roots<'a>(HashMap<&'a str, Root<'a>>);

impl<'a> Roots<'a> {
    fn get(&self, operand: &Operand) -> Option<Root<'a>> {
        self.0.get(operand.name()?).copied()
    }

    fn product(&self, left: &Operand, right: &Operand) -> Option<Root<'a>> {
        let root = self.get(left)?;
        let power = match self.get(right) {
            _ if right == root.base => root.power + 2,
            Some(other) if other.base == root.base => root.power + other.power,
            _ => return None,
        };
        (power <= HIGHEST_POWER).then_some(Root { power, ..root })
    }

    fn step_over(&mut self, statement: &'a Statement) {
        let result = match statement.unguarded() {
            Some(("sqrt.rn.f32", [_, base])) => Some(Root { base, power: 1 }),
            Some(("mul.rn.f32", [_, a, b])) => self.product(a, b).or_else(|| self.product(b, a)),
            _ => None,
        };
        if let Statement::Label(_) = statement {
            self.0.clear();
        }
        for_each_written(statement, &mut |written| {
            let is_kept = |root: &Root<'_>| root.base.name() != Some(written);
            (self.0).retain(|&register, root| register != written && is_kept(root));
            self.0
                .extend(result.filter(is_kept).map(|root| (written, root)));
        });
    }
}

pub(super) fn approximate(body: &[Statement], temporaries: &mut Temporaries) -> Vec<Statement> {
    let mut roots = Roots::default();
    let mut rewritten = Vec::new();
    for statement in body {
        let mut divide = |result, dividend: &Operand, divisor| {
            let inverse = temporaries.fresh("f32");
            let (opcode, operand, power) = match roots.get(divisor) {
                Some(root) => ("rsqrt", root.base, root.power),
                None => ("rcp", divisor, 1),
            };
            let mut text = format!("{opcode}.approx.ftz.f32 {inverse}, {operand};");
            let mut product = dividend.to_string();
            for _ in 1..power {
                let next = temporaries.fresh("f32");
                text += &format!("mul.rn.f32 {next}, {product}, {inverse};");
                product = next;
            }
            code(&format!(
                "{text} mul.rn.f32 {result}, {product}, {inverse};"
            ))
        };
        let one = Operand::Single(1f32.to_bits());
        rewritten.extend(match statement.unguarded() {
            Some(("div.rn.f32", [result, dividend, divisor])) => divide(result, dividend, divisor),
            Some(("rcp.rn.f32", [result, divisor])) => divide(result, &one, divisor),
            Some(("sqrt.rn.f32", [result, base])) => {
                code(&format!("sqrt.approx.ftz.f32 {result}, {base};"))
            }
            _ => vec![statement.clone()],
        });
        roots.step_over(statement);
    }
    rewritten
}
