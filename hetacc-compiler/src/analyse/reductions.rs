//! Recognises reductions and scans: variables that a loop only updates, with one associative operator.
//!
//! Invariant: nothing else uses a value of a reduction's chain, so an iteration can start from the identity.

use super::body::{Body, Carried};
use super::chains::{Chain, Update, chain};
use super::flags;
use crate::captures::{Place, RESULT, Source};
use crate::cfg::LoopId;
use crate::directive::{Directive, names};
use crate::fold::{Fold, Operation, Operator};
use crate::ir::{Op, Site, Type, Value};
use crate::refusal::{Cause, Located, Problems};

/// A captured variable whose updates may be made in any grouping.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reduction {
    pub(crate) name: String,
    pub(crate) place: Place,
    /// The runtime's `DataType` of it.
    pub(crate) data_type: String,
    pub(crate) fold: Fold,
    /// The number of its elements, if it is an array.
    pub(crate) count: Option<u64>,
    /// For a scan, the input that it starts from.
    pub(crate) scanned: Option<usize>,
    pub(crate) updates: Vec<Update>,
}

impl Reduction {
    /// Whether more than a float's rounding depends on the order of its updates.
    pub(super) fn shows_order(&self) -> bool {
        self.scanned.is_some()
            || !matches!(
                self.fold,
                Fold::BuiltIn(
                    Operation {
                        takes_ties: None,
                        ..
                    },
                    _
                )
            )
    }

    /// If it is a sum of constants and truth values, the most that one innermost iteration adds.
    pub(super) fn most_added(&self, body: &Body<'_>, innermost: LoopId) -> Option<u64> {
        let most = |update: &Update| match (&update.operand, body.definition(&update.operand)) {
            _ if update.subtracts || body.cfg.loop_of[update.site.block] != Some(innermost) => None,
            (Value::Int(count), _) => u32::try_from(*count).ok().map(u64::from),
            (_, Some((_, Op::Cast { opcode, from, .. })))
                if opcode == "zext" && from.integer_bits() == Some(1) =>
            {
                Some(1)
            }
            _ => None,
        };
        self.updates.iter().map(most).sum()
    }
}

/// One for each captured variable that the function writes.
pub(super) fn chains<'a>(
    body: &Body<'a>,
    directive: &Directive,
    problems: &mut Problems,
) -> Vec<(Reduction, Chain<'a>)> {
    let results = body.instructions().filter_map(|(site, instruction)| {
        let (callee, [(ty, last)]) = instruction.call()? else {
            return None;
        };
        let input = callee.strip_prefix(RESULT)?.parse().ok()?;
        of_variable(body, directive, input, site, ty, last)
            .map_err(|problem| problems.push(problem))
            .ok()
    });
    results.collect()
}

/// That of the input with this number, whose `last` value is handed on at `site`.
fn of_variable<'a>(
    body: &Body<'a>,
    directive: &Directive,
    number: usize,
    site: Site,
    ty: &Type,
    last: &Value,
) -> Result<(Reduction, Chain<'a>), Located> {
    let input = &body.captures.inputs[number];
    let is_scan = match body.captures.is_pushed_length(number) {
        true => directive.inferred.scans_pushes,
        false => names(&directive.scanned, &input.name),
    };
    let is_named = names(&directive.reduced, &input.name);
    let spoiled = |at: Site| {
        directive
            .cause_of_carrying(&input.name)
            .at(&body.function[at])
    };
    let starts_there = |carried: &Carried<'_>| {
        let first = match body.definition(carried.first) {
            Some((
                _,
                Op::Cast {
                    to: Type::Int(1),
                    value,
                    ..
                }
                | Op::Compare { left: value, .. },
            )) => value,
            _ => carried.first,
        };
        first.local() == Some(&crate::captures::input_name(number))
    };
    let mut outermost = body.cfg.children(None).flat_map(|id| body.carried(id));
    let root = outermost
        .find(|it| Some(it.name) == last.local() && starts_there(it))
        .ok_or_else(|| spoiled(site))?;
    let chain = match chain(body, &root, ty, &|user| is_scan || user == site) {
        Err(at) if *ty == Type::Int(1) => flags::chain(body, &root).ok_or(at),
        other => other,
    };
    let mut chain = chain.map_err(spoiled)?;
    let is_settled = is_named || chain.settle_ties(body);
    let is_sum = matches!(
        chain.fold,
        Fold::BuiltIn(
            Operation {
                operator: Operator::Sum,
                ..
            },
            _
        )
    );
    if is_scan && !is_sum {
        return Err(spoiled(chain.root));
    } else if !is_settled || chain.fold.rounds() && !is_named && !is_scan {
        let clause = format!("reduction({}: {})", chain.fold.symbol(), input.name);
        return Err(
            Cause::Ordered(input.name.clone(), clause).at(&body.function[chain.updates[0].site])
        );
    }
    let Source::Bytes(place, _) = &input.source else {
        unreachable!("a variable is at a place")
    };
    let reduction = Reduction {
        name: input.name.clone(),
        place: place.clone(),
        data_type: input.data_type.clone(),
        // A scan's own additions check themselves, from the serial loop's values.
        fold: if is_scan {
            Fold::BuiltIn(Operation::plain(Operator::Sum), ty.clone())
        } else {
            chain.fold.clone()
        },
        count: None,
        scanned: is_scan.then_some(number),
        updates: chain.updates.clone(),
    };
    Ok((reduction, chain))
}

/// One for each variable that has its updates in memory.
pub(super) fn in_memory(body: &Body<'_>) -> Result<Vec<Reduction>, Located> {
    let found = &body.captures.updates;
    let reduction = |(number, variable): (usize, &crate::captures::Variable)| {
        let folds = Vec::from_iter(
            found
                .all
                .iter()
                .filter(|it| it.variable == Some(number))
                .map(|it| &it.fold),
        );
        let operation = |fold: &&Fold| match fold {
            Fold::BuiltIn(operation, _) if fold.bytes() == folds[0].bytes() => Some(*operation),
            _ => None,
        };
        let fold = match folds[0] {
            Fold::BuiltIn(_, ty) => folds
                .iter()
                .map(operation)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| Fold::of(ty, all)),
            custom => Some(custom.clone()).filter(|_| folds.iter().all(|it| *it == custom)),
        };
        let fold = fold.ok_or_else(|| Cause::Misused(variable.name.clone()))?;
        let updates = body
            .updates()
            .filter(|(_, update, _)| update.variable == Some(number));
        let updates = updates.map(|(site, update, operand)| Update {
            site,
            operand: operand.clone(),
            subtracts: matches!(
                update.fold,
                Fold::BuiltIn(
                    Operation {
                        subtracts: true,
                        ..
                    },
                    _
                )
            ),
            comparison: None,
        });
        Ok(Reduction {
            name: variable.name.clone(),
            place: variable.place.clone(),
            data_type: variable.data_type.clone(),
            count: Some(variable.bytes / fold.bytes()).filter(|&count| count > 1),
            fold,
            scanned: None,
            updates: updates.collect(),
        })
    };
    found.variables.iter().enumerate().map(reduction).collect()
}
