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
    /// The Rust type of its totals. An integer's is signed only where the operator needs that.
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
    Min,
    Max,
}

impl Reduction {
    /// Whether the grouping changes the bits.
    pub(crate) fn is_ordered(&self) -> bool {
        self.total.starts_with('f') && matches!(self.operator, Operator::Sum | Operator::Product)
    }

    /// The type in `hetacc_kernels::fold` that joins its totals.
    pub(crate) fn fold(&self) -> String {
        match self.operator {
            Operator::Min | Operator::Max => {
                format!("{:?}::<{}, false>", self.operator, self.total)
            }
            _ => format!("{:?}::<{}>", self.operator, self.total),
        }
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
            op => {
                let found = update(op, has).ok_or(site)?;
                if *operator.get_or_insert(found) != found {
                    return Err(site);
                }
                updates.push(site);
            }
        }
    }
    let (operator, is_signed) = operator.ok_or(root.site)?;
    let total = match ty {
        Type::Float(bits @ (32 | 64)) => format!("f{bits}"),
        Type::Int(bits @ (8 | 16 | 32 | 64 | 128)) => {
            format!("{}{bits}", if is_signed { 'i' } else { 'u' })
        }
        _ => return Err(root.site),
    };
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

/// The operator by which `op` combines one value of a chain with another value, and whether it is signed.
fn update(op: &Op, has: impl Fn(&Value) -> bool) -> Option<(Operator, bool)> {
    let (name, left, right) = match op {
        Op::Binary {
            opcode,
            left,
            right,
            ..
        } => (opcode.as_str(), left, right),
        Op::Call { callee, arguments } if arguments.len() == 2 => {
            let name = callee.strip_prefix("llvm.")?.rsplit_once('.')?.0;
            (name, &arguments[0].1, &arguments[1].1)
        }
        _ => return None,
    };
    let operator = match name {
        "add" | "fadd" => Operator::Sum,
        "sub" | "fsub" if has(left) => Operator::Sum,
        "mul" | "fmul" => Operator::Product,
        "and" => Operator::And,
        "or" => Operator::Or,
        "xor" => Operator::Xor,
        "smin" | "umin" | "minnum" | "minimumnum" => Operator::Min,
        "smax" | "umax" | "maxnum" | "maximumnum" => Operator::Max,
        _ => return None,
    };
    (has(left) != has(right)).then_some((operator, matches!(name, "smin" | "smax")))
}
