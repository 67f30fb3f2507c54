//! Finds a loop's induction variables: those that each iteration moves by the same amount.
//!
//! Two of `std`'s iterators move by another amount at their last step. `a..=b` stays at `b` and sets a
//! flag, and `chunks` takes what is left. No iteration sees the result of that step, so it is enough
//! that a variable moves evenly *whenever the loop goes on*.

use super::body::{Body, Carried, Induction};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Offset, Op, Type, Value};
use std::collections::HashMap;

/// One of the conditions that must all hold for an iteration to start.
pub(super) enum Test<'a> {
    /// That this has the value `holds`.
    Plain { condition: &'a Value, holds: bool },
    /// That a flag has the value `holds`. After `first`, it has if the last iteration gave `next` its own value.
    Flag {
        first: &'a Value,
        holds: bool,
        next: (&'a Value, bool),
    },
    /// That something is left of `first`, of which each iteration takes up to `size`.
    Remainder {
        first: &'a Value,
        size: &'a Value,
        bits: u32,
    },
}

pub(super) struct Progress<'a> {
    pub(super) inductions: Vec<Induction>,
    /// Empty if neither the header nor the latch decides between an iteration and the end.
    pub(super) tests: Vec<Test<'a>>,
    /// Whether they come after each iteration, as in a slice's `fold`, and not before it.
    pub(super) is_rotated: bool,
}

/// What some values are in each iteration but the last.
type Facts<'a> = HashMap<&'a str, Value>;

pub(super) fn progress<'a>(body: &Body<'a>, id: LoopId) -> Progress<'a> {
    let natural = body.cfg.loops[id];
    let test_in = |block: BlockId| {
        // A branch to a panic is a check. As a test it would seem to pass in every iteration.
        let is_check =
            (body.function.blocks[block].successors.iter()).any(|&to| body.cfg.is_doomed[to]);
        body.condition(block, |to| body.cfg.contains(id, to))
            .filter(|_| !is_check)
    };
    let test = test_in(natural.header).filter(|_| body.only_tests(natural.header));
    let is_rotated = test.is_none();
    let test = test.or_else(|| test_in(natural.latch));
    let conjuncts = test.map_or(Vec::new(), |(condition, holds)| {
        body.conjuncts(condition, holds)
    });
    let mut facts = Facts::new();
    let mut inductions = Vec::new();
    let mut tests = Vec::new();
    for (condition, holds) in conjuncts {
        if is_rotated {
            tests.push(Test::Plain { condition, holds });
        } else if let Some((test @ Test::Flag { next, .. }, induction)) =
            flag(body, id, condition, holds)
        {
            let implied = body.conjuncts(next.0, next.1).into_iter();
            facts.extend(implied.filter_map(|(value, holds)| Some((value.local()?, truth(holds)))));
            inductions.push(induction);
            tests.push(test);
        } else if let Some((test @ Test::Remainder { size, .. }, taken)) =
            remainder(body, id, condition, holds)
        {
            facts.insert(taken, size.clone());
            tests.push(test);
        } else {
            facts.extend(condition.local().map(|name| (name, truth(holds))));
            tests.push(Test::Plain { condition, holds });
        }
    }
    inductions.extend(Vec::from_iter(
        body.carried(id)
            .filter(|carried| inductions.iter().all(|flag| flag.name != carried.name))
            .filter_map(|carried| induction(body, id, &carried, &facts)),
    ));
    Progress {
        inductions,
        tests,
        is_rotated,
    }
}

fn truth(holds: bool) -> Value {
    Value::Int(-i128::from(holds))
}

/// The test of a `bool` that the loop carries, as a bit or as a byte, and its value in every iteration.
fn flag<'a>(
    body: &Body<'a>,
    id: LoopId,
    condition: &'a Value,
    holds: bool,
) -> Option<(Test<'a>, Induction)> {
    let (carried, ty, next) = match body.definition(condition)?.1 {
        Op::Cast {
            from: Type::Int(8),
            value,
            ..
        } => {
            let carried = body.carried_as(id, value)?;
            let Op::Select {
                condition,
                then,
                otherwise,
                ..
            } = body.definition(carried.next)?.1
            else {
                return None;
            };
            let goes_on = |arm: &Value| match arm {
                Value::Int(byte @ (0 | 1)) => Some((*byte == 1) == holds),
                _ => (arm == value).then_some(true),
            };
            let takes_then = goes_on(then)?;
            (takes_then != goes_on(otherwise)?).then_some((
                carried,
                Type::Int(8),
                (condition, takes_then),
            ))?
        }
        _ => {
            let carried = body.carried_as(id, condition)?;
            let next = (carried.next, holds);
            (carried, Type::Int(1), next)
        }
    };
    let first = if ty == Type::Int(1) {
        truth(holds)
    } else {
        Value::Int(holds.into())
    };
    Some((
        Test::Flag {
            first: carried.first,
            holds,
            next,
        },
        Induction {
            name: carried.name.to_owned(),
            ty,
            first,
            steps: Vec::new(),
        },
    ))
}

/// For `while left != 0 { let taken = min(size, left); left -= taken; .. }`, its test and `taken`.
fn remainder<'a>(
    body: &Body<'a>,
    id: LoopId,
    condition: &Value,
    holds: bool,
) -> Option<(Test<'a>, &'a str)> {
    let Op::Compare {
        predicate,
        ty: Type::Int(bits),
        left,
        right: Value::Int(0),
    } = body.definition(condition)?.1
    else {
        return None;
    };
    let Carried { first, next, .. } = body.carried_as(id, left)?;
    let Op::Binary {
        opcode,
        left: before,
        right: taken,
        ..
    } = body.definition(next)?.1
    else {
        return None;
    };
    let Op::Call { callee, arguments } = body.definition(taken)?.1 else {
        return None;
    };
    let size = match &arguments[..] {
        [(_, size), (_, other)] | [(_, other), (_, size)] if other == left => size,
        _ => return None,
    };
    let is_it = predicate == if holds { "ne" } else { "eq" }
        && opcode == "sub"
        && before == left
        && callee.starts_with("llvm.umin.")
        && body.is_defined_outside(id, size);
    is_it.then_some((
        Test::Remainder {
            first,
            size,
            bits: *bits,
        },
        taken.local()?,
    ))
}

fn simplified<'a>(body: &Body<'a>, value: &Value, facts: &Facts<'_>) -> Value {
    let fact = |value: &Value| facts.get(value.local()?);
    let holds = |condition: &'a Value| match body.conjuncts(condition, true)[..] {
        [(value, holds)] => Some(*fact(value)? == truth(holds)),
        _ => None,
    };
    let found = match body.definition(value).map(|(_, op)| op) {
        Some(Op::Select {
            condition,
            then,
            otherwise,
            ..
        }) => holds(condition).map(|holds| if holds { then } else { otherwise }.clone()),
        Some(Op::Cast {
            opcode,
            from: Type::Int(1),
            value,
            ..
        }) => match opcode.as_str() {
            "zext" => holds(value).map(|holds| Value::Int(holds.into())),
            "sext" => holds(value).map(truth),
            _ => None,
        },
        _ => None,
    };
    found.unwrap_or_else(|| fact(value).unwrap_or(value).clone())
}

fn is_not_zero(body: &Body<'_>, value: &Value, facts: &Facts<'_>) -> bool {
    facts.iter().any(|(name, fact)| {
        matches!(body.site_of(name).map(|site| &body.function[site].op),
            Some(Op::Compare { predicate, left, right: Value::Int(0), .. })
            if left == value && ["eq", "ne"].contains(&predicate.as_str()) && *fact == truth(predicate == "ne"))
    })
}

/// Follows a variable's next value back to itself, through additions of what the loop does not change.
fn induction(
    body: &Body<'_>,
    id: LoopId,
    carried: &Carried<'_>,
    facts: &Facts<'_>,
) -> Option<Induction> {
    let Op::Phi { ty, .. } = &body.function[carried.site].op else {
        return None;
    };
    let simplified = |value: &Value| simplified(body, value, facts);
    let step = |index: &Value, scale| Offset {
        ty: ty.clone(),
        index: simplified(index),
        scale,
    };
    let mut value = simplified(carried.next);
    let mut steps = Vec::new();
    while value.local() != Some(carried.name) {
        let (opcode, left, right) = match body.definition(&value)?.1 {
            Op::Address { base, offsets } => {
                steps.extend(offsets.iter().map(|it| Offset {
                    index: simplified(&it.index),
                    ..it.clone()
                }));
                value = simplified(base);
                continue;
            }
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } => (opcode.as_str(), left, right),
            Op::Extract {
                aggregate,
                index: 0,
            } => {
                let (name, _, [left, right]) = body.overflowing(aggregate)?;
                (&name[1..], left, right)
            }
            // A range that runs backwards stays at 0 once it has ended.
            Op::Call { callee, arguments } if callee.starts_with("llvm.usub.sat.") => {
                match &arguments[..] {
                    [(_, left), (_, right @ Value::Int(1))] if is_not_zero(body, left, facts) => {
                        ("sub", left, right)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        let (before, step) = match opcode {
            "add" if body.is_defined_outside(id, &simplified(left)) => (right, step(left, 1)),
            "add" => (left, step(right, 1)),
            "sub" => (left, step(right, -1)),
            _ => return None,
        };
        steps.push(step);
        value = simplified(before);
    }
    let is_invariant = steps
        .iter()
        .all(|step| body.is_defined_outside(id, &step.index));
    (is_invariant && ty.integer_bits().is_some()).then(|| Induction {
        name: carried.name.to_owned(),
        ty: ty.clone(),
        first: carried.first.clone(),
        steps,
    })
}
