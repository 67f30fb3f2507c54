//! Recognises reductions: variables that a loop only updates, with one associative operator.
//!
//! A *chain* is every value that the variable has in the loop. Each is an earlier one combined with
//! something that is not in the chain, or a choice among earlier ones.
//!
//! Invariant: nothing else uses a value of the chain, so an iteration can start from the identity.

use super::body::Body;
use crate::captures::{RESULT, input_name};
use crate::ir::{Op, Site, Type, Value};
use crate::refusal::{Cause, Located};
use std::collections::HashSet;

/// A captured variable whose updates may be made in any grouping.
#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    /// The variable's first value, among the inputs. The last goes to the same place.
    pub input: usize,
    /// How it is updated.
    pub operator: Operator,
    /// The Rust type of its totals. An integer's is unsigned, which wraps to the same bits.
    pub total: String,
}

/// The operator of a [`Reduction`], under the name of its fold in `hetacc-kernels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Sum,
    Product,
    And,
    Or,
    Xor,
}

impl Reduction {
    /// Whether the grouping changes the bits.
    pub(crate) fn is_ordered(&self) -> bool {
        self.total.starts_with('f')
    }
}

pub(super) struct Chain<'a> {
    pub(super) reduction: Reduction,
    pub(super) values: HashSet<&'a str>,
    pub(super) updates: Vec<Site>,
}

/// One for each captured variable that the function writes.
pub(super) fn chains<'a>(body: &Body<'a>, reordered: &[&str]) -> Result<Vec<Chain<'a>>, Located> {
    let mut chains = Vec::new();
    for (site, instruction) in body.instructions() {
        let Op::Call { callee, arguments } = &instruction.op else {
            continue;
        };
        let Some(Ok(input)) = callee.strip_prefix(RESULT).map(str::parse::<usize>) else {
            continue;
        };
        let name = &body.captures.inputs[input].name;
        let carried = |at: Site| Cause::Carried(Some(name.clone())).at(&body.function[at]);
        let chain = chain(body, input, &arguments[0], site).map_err(carried)?;
        if chain.reduction.is_ordered() && !reordered.contains(&name.as_str()) {
            return Err(Cause::Ordered(name.clone()).at(&body.function[chain.updates[0]]));
        }
        chains.push(chain);
    }
    Ok(chains)
}

/// The chain that ends with `last` at `result`, or the instruction that spoils it.
fn chain<'a>(
    body: &Body<'a>,
    input: usize,
    (ty, last): &'a (Type, Value),
    result: Site,
) -> Result<Chain<'a>, Site> {
    let outermost = body.cfg.children(None).flat_map(|id| body.carried(id));
    let root = outermost
        .into_iter()
        .find(|it| Some(it.name) == last.local())
        .ok_or(result)?;
    let (mut values, mut sites) = (HashSet::from([root.name]), vec![root.site]);
    let mut pending = vec![root.name];
    while let Some(name) = pending.pop() {
        for &user in body.users(name).iter().filter(|&&user| user != result) {
            let value = body.function[user].result.as_deref().ok_or(user)?;
            if values.insert(value) {
                pending.push(value);
                sites.push(user);
            }
        }
    }
    let has = |value: &Value| value.local().is_some_and(|name| values.contains(name));
    if root.first.local() != Some(&input_name(input)) || !has(root.next) {
        return Err(root.site);
    }
    let (mut operator, mut updates) = (None, Vec::new());
    for &site in &sites[1..] {
        match &body.function[site].op {
            Op::Phi { incoming, .. } if incoming.iter().all(|(value, _)| has(value)) => {}
            Op::Select {
                condition,
                then,
                otherwise,
                ..
            } if has(then) && has(otherwise) && !has(condition) => {}
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if has(left) != has(right) => {
                let found = match opcode.trim_start_matches('f') {
                    "add" => Operator::Sum,
                    "sub" if has(left) => Operator::Sum,
                    "mul" => Operator::Product,
                    "and" => Operator::And,
                    "or" => Operator::Or,
                    "xor" => Operator::Xor,
                    _ => return Err(site),
                };
                if *operator.get_or_insert(found) != found {
                    return Err(site);
                }
                updates.push(site);
            }
            _ => return Err(site),
        }
    }
    let total = match ty {
        Type::Float(bits @ (32 | 64)) => format!("f{bits}"),
        Type::Int(bits @ (8 | 16 | 32 | 64 | 128)) => format!("u{bits}"),
        _ => return Err(root.site),
    };
    let operator = operator.ok_or(root.site)?;
    Ok(Chain {
        reduction: Reduction {
            input,
            operator,
            total,
        },
        values,
        updates,
    })
}
