//! Turns each access, with the scopes around it, into a linear index over a [`Region`].

mod operators;
mod squares;

use crate::form::Form;
use crate::interval::Interval;
use crate::region::Region;
use crate::solver::Solver;
use crate::system::Empty;
use crate::{Access, Model, Node, NodeId, Operator, Relation, Scope, ScopeId};
use operators::Division;
use squares::Products;

/// Beyond these, a node is taken for unknown. They bound the stack and the time for one access.
const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 2_000;
/// By how many tests of [`Node::Select`] an access is split. Each can double its sites.
const MAX_SPLITS: usize = 2;

/// An access that may run, for one call's inputs. One whose index selects has a site for each case.
#[derive(Debug)]
pub(crate) struct Site {
    /// Its position in the model.
    pub(crate) id: usize,
    pub(crate) access: Access,
    pub(crate) region: Region,
    pub(crate) index: Form,
    /// Whether part of the index may wrap or have no value.
    pub(crate) wraps: bool,
    /// The indices that are in bounds.
    pub(crate) valid: Interval,
    /// Holds every element that it touches, by the variables' bounds alone. May be empty.
    pub(crate) reach: Interval,
}

/// What all accesses of one call share.
pub(crate) struct Call<'a> {
    pub(crate) model: &'a Model<'a>,
    pub(crate) constants: &'a [Option<i128>],
    pub(crate) lengths: &'a [i128],
    pub(crate) solver: &'a Solver,
}

/// The accesses that may run while the nest's counters are within `counters`.
pub(crate) fn sites(call: &Call<'_>, counters: &[Interval]) -> Vec<Site> {
    let model = call.model;
    let nest = Ok(Lowering {
        call,
        region: Region::new(counters),
        values: Vec::new(),
        divisions: Vec::new(),
        products: Products::default(),
        undecided: None,
    });
    let mut inner = Vec::with_capacity(model.scopes.len() - model.nest);
    let inside = |scope: Option<ScopeId>, inner: &[_]| {
        let at = scope.and_then(|scope| scope.checked_sub(model.nest));
        at.map_or(&nest, |at| &inner[at]).clone()
    };
    for (id, &scope) in model.scopes.iter().enumerate().skip(model.nest) {
        let parent = match scope {
            Scope::Loop { parent, .. } => parent,
            Scope::Guard { parent, .. } => Some(parent),
        };
        inner.push(inside(parent, &inner).and_then(|outer: Lowering<'_>| outer.enter(id, scope)));
    }
    let mut sites = Vec::with_capacity(model.accesses.len());
    for (id, &access) in model.accesses.iter().enumerate() {
        let scope = || inside(Some(access.scope), &inner);
        add_cases(&mut sites, id, access, &scope, 0);
    }
    sites
}

/// Adds the site of an access in `scope`, or one for each outcome of the tests that its index selects by.
fn add_cases<'a>(
    sites: &mut Vec<Site>,
    id: usize,
    access: Access,
    scope: &dyn Fn() -> Result<Lowering<'a>, Empty>,
    splits: usize,
) {
    let Ok(mut lowering) = scope() else { return };
    let Ok(index) = lowering.value(access.index, 0) else {
        return;
    };
    let Some(test) = lowering.undecided.filter(|_| splits < MAX_SPLITS) else {
        return sites.push(lowering.site(id, access, index));
    };
    for outcome in [Interval::at_least(1), Interval::at_most(0)] {
        let case = || scope()?.assuming(test, outcome);
        add_cases(sites, id, access, &case, splits + 1);
    }
}

#[derive(Clone)]
struct Value {
    form: Form,
    wraps: bool,
}

/// What is known at one place in the body. [`Empty`] means that it is never reached.
#[derive(Clone)]
struct Lowering<'a> {
    call: &'a Call<'a>,
    region: Region,
    values: Vec<(NodeId, Value)>,
    divisions: Vec<Division>,
    products: Products,
    /// The first test of a [`Node::Select`] that may go either way here.
    undecided: Option<NodeId>,
}

impl Lowering<'_> {
    fn enter(mut self, id: ScopeId, scope: Scope) -> Result<Self, Empty> {
        match scope {
            Scope::Loop { span, step, .. } => self.enter_loop(id, span, step)?,
            Scope::Guard {
                left,
                relation,
                right,
                ..
            } => self.enter_guard(left, relation, right)?,
        }
        // What may have wrapped outside this scope gets another chance inside it.
        self.values.retain(|(_, value)| !value.wraps);
        self.undecided = None;
        Ok(self)
    }

    fn enter_loop(&mut self, id: ScopeId, span: NodeId, step: NodeId) -> Result<(), Empty> {
        let span = self.value(span, 0)?.form;
        let step = self.value(step, 0)?.form.range(&self.region.bounds);
        self.region.exact &= step.only_value().is_some();
        let least_step = step.low.unwrap_or(1).max(1);
        let longest = self.region.narrow_range(&span, self.call.solver)?;
        if step.misses(Interval::at_least(1)) || longest.misses(Interval::at_least(1)) {
            return Err(Empty);
        }
        let high = longest.high.map(|span| (span - 1) / least_step);
        let counter = self.region.new_counter(id, Interval { low: Some(0), high });
        let left = self.sum(span, -least_step, &Form::variable(counter));
        self.region.restrict(left.within(Interval::at_least(1)))
    }

    fn enter_guard(
        &mut self,
        left: NodeId,
        relation: Relation,
        right: NodeId,
    ) -> Result<(), Empty> {
        let left = self.value(left, 0)?;
        let right = self.value(right, 0)?;
        let difference = self.sum(left.form, -1, &right.form);
        let range = match relation {
            Relation::NotEqual => return self.region.exclude_zero(difference),
            Relation::Equal => Interval::point(0),
            Relation::Less => Interval::at_most(-1),
            Relation::LessOrEqual => Interval::at_most(0),
        };
        self.region.restrict(difference.within(range))
    }

    fn assuming(mut self, test: NodeId, outcome: Interval) -> Result<Self, Empty> {
        let test = self.value(test, 0)?.form;
        self.region.restrict(test.within(outcome))?;
        Ok(self)
    }

    fn site(self, id: usize, access: Access, index: Value) -> Site {
        let Value { form, wraps } = index;
        let index = self.rejoined(form);
        let valid = Interval::new(0, self.call.lengths[access.array] - 1);
        let reach = index.range(&self.region.bounds).intersect(valid);
        Site {
            id,
            access,
            region: self.region,
            index,
            wraps,
            valid,
            reach,
        }
    }

    fn value(&mut self, id: NodeId, depth: usize) -> Result<Value, Empty> {
        let mut value = self.polynomial(id, depth)?;
        if let Some(form) =
            self.products
                .linearised(&value.form, &mut self.region, self.call.solver)
        {
            value.form = form;
        }
        Ok(value)
    }

    /// A value that may be only part of a sum, so that its products are still unknowns.
    fn polynomial(&mut self, id: NodeId, depth: usize) -> Result<Value, Empty> {
        let exact = |form| Value { form, wraps: false };
        if let Some(constant) = self.call.constants[id] {
            return Ok(exact(Form::constant(constant)));
        }
        if let Some((_, known)) = self.values.iter().find(|known| known.0 == id) {
            return Ok(known.clone());
        }
        if depth > MAX_DEPTH || self.values.len() > MAX_NODES {
            return Ok(self.wrapped(Interval::ALL));
        }
        let value = match self.call.model.nodes[id] {
            Node::Constant(_) | Node::Input(_) => unreachable!("these always have a value"),
            Node::Counter(scope) => match self.region.counter(scope) {
                Some(counter) => return Ok(exact(Form::variable(counter))),
                None => self.wrapped(Interval::ALL),
            },
            Node::Unknown(integer, _) => exact(self.unknown(Interval::around(integer))),
            Node::Binary(operator, a, b) => {
                let operand = match operator {
                    Operator::Add | Operator::Sub | Operator::Mul => Self::polynomial,
                    _ => Self::value,
                };
                let a = operand(self, a, depth + 1)?;
                let b = operand(self, b, depth + 1)?;
                match self.binary(operator, a.form, b.form) {
                    Some(form) => Value {
                        form,
                        wraps: a.wraps || b.wraps,
                    },
                    None => self.wrapped(Interval::ALL),
                }
            }
            Node::Select(test, then, otherwise) => self.select(test, then, otherwise, depth + 1)?,
            Node::Typed(integer, operand) => {
                let value = self.value(operand, depth + 1)?;
                if self.proves(&value.form, Interval::inside(integer)) {
                    value
                } else {
                    self.wrapped(Interval::around(integer))
                }
            }
            Node::Checked(integer, operand) => {
                let value = self.value(operand, depth + 1)?;
                self.region
                    .restrict(value.form.clone().within(Interval::around(integer)))?;
                value
            }
        };
        self.values.push((id, value.clone()));
        Ok(value)
    }

    fn select(
        &mut self,
        test: NodeId,
        then: NodeId,
        otherwise: NodeId,
        depth: usize,
    ) -> Result<Value, Empty> {
        let Value { form, wraps } = self.value(test, depth)?;
        let chosen = if self.proves(&form, Interval::at_least(1)) {
            then
        } else if self.proves(&form, Interval::at_most(0)) {
            otherwise
        } else {
            self.undecided.get_or_insert(test);
            return Ok(self.wrapped(Interval::ALL));
        };
        let mut value = self.polynomial(chosen, depth)?;
        value.wraps |= wraps;
        Ok(value)
    }

    fn proves(&self, form: &Form, range: Interval) -> bool {
        self.region.proves(form, range, self.call.solver)
    }

    fn unknown(&mut self, bounds: Interval) -> Form {
        Form::variable(self.region.new_variable(bounds))
    }

    fn wrapped(&mut self, bounds: Interval) -> Value {
        Value {
            form: self.unknown(bounds),
            wraps: true,
        }
    }

    /// `a + factor * b`, or an unknown where that overflows.
    fn sum(&mut self, a: Form, factor: i128, b: &Form) -> Form {
        a.plus(factor, b)
            .unwrap_or_else(|| self.unknown(Interval::ALL))
    }
}
