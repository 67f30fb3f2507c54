//! Finds the squares among products of variables, and writes each with a triangular number.
//!
//! A model has its polynomials multiplied out: with `j = i + k`, `j * (j + 1)` is `i*i + 2*i*k + k*k + i + k`.
//! So each product is first an unknown, and the sum of them is looked at once it is complete. Where that is
//! no multiple of one square, they stay unknown.

use std::collections::BTreeMap;

use crate::form::{Form, Variable, gcd};
use crate::region::Region;
use crate::solver::Solver;
use crate::triangular::{self, Triangular};

/// `variable = left * right`
#[derive(Clone)]
struct Product {
    variable: Variable,
    left: Form,
    right: Form,
}

/// A quadratic form: the coefficient of each pair of variables, the lower one first. None is zero.
#[derive(Default, PartialEq)]
struct Quadratic(BTreeMap<[Variable; 2], i128>);

impl Quadratic {
    /// Adds `factor * left * right`, without the constants of those.
    fn add(&mut self, factor: i128, left: &Form, right: &Form) -> Option<()> {
        for &(first, a) in &left.terms {
            for &(second, b) in &right.terms {
                let pair = [first.min(second), first.max(second)];
                let sum = self.0.entry(pair).or_default();
                *sum = sum.checked_add(factor.checked_mul(a)?.checked_mul(b)?)?;
            }
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        Some(())
    }

    /// It as `factor * root * root`. The root's coefficients have no common divisor, and the first is positive.
    fn as_square(&self) -> Option<(i128, Form)> {
        let (&[first, _], &leading) = self.0.first_key_value()?;
        // The derivative by the first variable is a multiple of the root.
        let mut root = Form::default();
        for (&[_, other], &coefficient) in self.0.iter().take_while(|(pair, _)| pair[0] == first) {
            root.add_term(
                other,
                coefficient.checked_mul(1 + i128::from(other == first))?,
            )?;
        }
        let divisor = leading.signum() * root.terms.iter().fold(0, |all, term| gcd(term.1, all));
        for (_, coefficient) in &mut root.terms {
            *coefficient = coefficient.checked_div(divisor)?;
        }
        let factor = leading.checked_div(root.coefficient(first).checked_pow(2)?)?;
        let mut square = Quadratic::default();
        square.add(factor, &root, &root)?;
        (square == *self).then_some((factor, root))
    }
}

/// The unknowns of a region that are products.
#[derive(Clone, Default)]
pub(super) struct Products(Vec<Product>);

impl Products {
    /// A new unknown of `region` that is the product of the two.
    pub(super) fn add(&mut self, left: Form, right: Form, region: &mut Region) -> Form {
        let bounds = left
            .range(&region.bounds)
            .times(right.range(&region.bounds));
        let variable = region.new_variable(bounds);
        self.0.push(Product {
            variable,
            left,
            right,
        });
        Form::variable(variable)
    }

    /// The same value with a triangular number in place of its products, if those add up to a square.
    pub(super) fn linearised(
        &self,
        form: &Form,
        region: &mut Region,
        solver: &Solver,
    ) -> Option<Form> {
        if self.0.is_empty() {
            return None;
        }
        let mut linear = form.clone();
        let mut quadratic = Quadratic::default();
        for Product {
            variable,
            left,
            right,
        } in &self.0
        {
            let weight = form.coefficient(*variable);
            if weight != 0 {
                quadratic.add(weight, left, right)?;
                let constant = left.constant.checked_mul(right.constant)?;
                let rest = (left.clone().scaled(right.constant)?)
                    .plus(left.constant, right)?
                    .plus(-1, &Form::constant(constant))?
                    .plus(-1, &Form::variable(*variable))?;
                linear = linear.plus(weight, &rest)?;
            }
        }
        if quadratic.0.is_empty() {
            return Some(linear);
        }
        let (factor, root) = quadratic.as_square()?;
        // Completing the square leaves the least outside it, so that intervals alone bound the sum well.
        let (first, scale) = root.terms[0];
        let slope = (linear.coefficient(first) / scale).checked_div(factor)?;
        let completed = Form {
            terms: root.terms.clone(),
            constant: slope.checked_add(1)?.div_euclid(2),
        };
        let Triangular {
            value, argument, ..
        } = triangular_of(completed, region, solver)?;
        // With `x = root + shift`, `2 * T(x) = root * root + (2 * shift - 1) * root + shift * (shift - 1)`.
        let shift = argument.constant;
        let square = (value.scaled(2)?)
            .plus(1_i128.checked_sub(shift.checked_mul(2)?)?, &root)?
            .plus(shift, &Form::constant(1_i128.checked_sub(shift)?))?;
        linear.plus(factor, &square)
    }
}

/// The triangular number of `argument`, or a known one whose argument differs from that by a constant.
fn triangular_of(argument: Form, region: &mut Region, solver: &Solver) -> Option<Triangular> {
    let mut known = region.triangulars.iter();
    if let Some(known) = known.find(|known| known.argument.terms == argument.terms) {
        return Some(known.clone());
    }
    let range = region.narrow_range(&argument, solver).ok()?;
    let (low, high) = range.ends().filter(|_| !range.is_empty())?;
    let triangular = Triangular {
        value: Form::variable(region.new_variable(triangular::values(low, high)?)),
        argument,
        low,
        high,
    };
    for bound in triangular.envelope() {
        region.define(bound, None);
    }
    region.triangulars.push(triangular.clone());
    Some(triangular)
}
