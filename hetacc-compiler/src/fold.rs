//! What an update does to a variable, and the fold of `hetacc-kernels` that makes such updates in any grouping.

use crate::ir::{Op, Type, Value, relation};
use hetacc_footprint::Relation;

/// Starts the name of a function that stands for checked arithmetic, as `hetacc.checked.uadd.i64` does. It
/// takes the operands, the function that panics, and the place of the panic.
pub(crate) const CHECKED: &str = "hetacc.checked.";

/// An associative operator, under the name of its fold in `hetacc-kernels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Sum,
    Product,
    And,
    Or,
    Xor,
    Min,
    Max,
}

/// One update of a variable by an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operation {
    pub(crate) operator: Operator,
    pub(crate) subtracts: bool,
    /// Only where the operator or its check needs that.
    pub(crate) is_signed: bool,
    /// Whether it panics on overflow.
    pub(crate) is_checked: bool,
    /// Whether it picks a float by comparing, and so keeps a NaN that the variable starts with.
    pub(crate) compares: bool,
    /// Where the sign of a zero that is so picked matters, whether a later zero replaces an earlier one.
    pub(crate) takes_ties: Option<bool>,
}

/// How the totals of a variable's updates join.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fold {
    /// Its operation `subtracts` if any update does.
    BuiltIn(Operation, Type),
    Custom(Custom),
    /// The variable ends with one of the values of this type that are assigned to it.
    Picked(Order, Type),
}

/// Which assignment wins, by the key that each comes with.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Order {
    pub(crate) key: Type,
    /// The Rust type of that.
    pub(crate) number: String,
    pub(crate) is_max: bool,
    /// Whether the later of two equal keys does.
    pub(crate) takes_ties: bool,
}

impl Order {
    /// That of a `min` or a `max` of keys of this type.
    pub(crate) fn by(operation: Operation, key: &Type, takes_ties: bool) -> Option<Order> {
        Some(Order {
            key: key.clone(),
            number: operation.number(key).filter(|_| key.bytes() <= 8)?,
            is_max: operation.operator == Operator::Max,
            takes_ties,
        })
    }

    /// The last wins, where all keys are 0.
    pub(crate) fn last() -> Order {
        Order {
            key: Type::Int(8),
            number: "u8".to_owned(),
            is_max: true,
            takes_ties: true,
        }
    }
}

/// A function that the user claims to be associative.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Custom {
    /// The symbol of a function that updates its first operand, and takes both through pointers.
    pub(crate) join: String,
    pub(crate) bytes: u64,
    pub(crate) align: u64,
    /// Whether it compares floats.
    pub(crate) compares: bool,
    /// Whether the claim is tested.
    pub(crate) is_tested: bool,
    pub(crate) commutes: bool,
}

impl Operation {
    pub(crate) fn plain(operator: Operator) -> Operation {
        Operation {
            operator,
            subtracts: false,
            is_signed: false,
            is_checked: false,
            compares: false,
            takes_ties: None,
        }
    }

    /// An instruction's opcode, an intrinsic's name, or with `is_checked` one such as `uadd`.
    pub(crate) fn named(name: &str, is_checked: bool) -> Option<Operation> {
        let operator = match name {
            "add" | "fadd" | "sub" | "fsub" => Operator::Sum,
            "sadd" | "uadd" | "ssub" | "usub" if is_checked => Operator::Sum,
            "mul" | "fmul" => Operator::Product,
            "smul" | "umul" if is_checked => Operator::Product,
            "and" => Operator::And,
            "or" => Operator::Or,
            "xor" => Operator::Xor,
            "smin" | "umin" | "minnum" | "minimumnum" => Operator::Min,
            "smax" | "umax" | "maxnum" | "maximumnum" => Operator::Max,
            _ => return None,
        };
        let is_signed = name.starts_with('s') && name != "sub";
        Some(Operation {
            subtracts: name.ends_with("sub"),
            is_signed,
            is_checked,
            ..Operation::plain(operator)
        })
    }

    /// What an instruction does with its two operands.
    pub(crate) fn of(op: &Op) -> Option<(Operation, [&Value; 2])> {
        match op {
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } => Some((Operation::named(opcode, false)?, [left, right])),
            Op::Call { callee, arguments } if arguments.len() >= 2 => {
                let checked = callee.strip_prefix(CHECKED);
                let name = checked
                    .or(callee.strip_prefix("llvm."))?
                    .rsplit_once('.')?
                    .0;
                Some((
                    Operation::named(name, checked.is_some())?,
                    [&arguments[0].1, &arguments[1].1],
                ))
            }
            _ => None,
        }
    }

    /// Its operand, if just one of the two `is_old` and may stand where it does.
    pub(crate) fn operand<'v>(
        self,
        [left, right]: [&'v Value; 2],
        mut is_old: impl FnMut(&'v Value) -> bool,
    ) -> Option<&'v Value> {
        match (is_old(left), is_old(right)) {
            (true, false) => Some(right),
            (false, true) if !self.subtracts => Some(left),
            _ => None,
        }
    }

    /// That of taking `new` in place of `old` when the comparison has the value `holds`.
    pub(crate) fn picking(
        comparison: &Op,
        holds: bool,
        old: &Value,
        new: &Value,
    ) -> Option<Operation> {
        let (order, is_signed, operands, compares) = match comparison {
            Op::Compare {
                predicate,
                ty: Type::Int(_),
                left,
                right,
            } => {
                let (order, is_signed, operands) = relation(predicate, holds, [left, right])?;
                (order, is_signed, operands, false)
            }
            // A NaN must never be taken.
            Op::FloatCompare {
                predicate,
                left,
                right,
                ..
            } => {
                let predicate = predicate.strip_prefix(if holds { 'o' } else { 'u' })?;
                let (order, _, operands) = relation(predicate, holds, [left, right])?;
                (order, false, operands, true)
            }
            _ => return None,
        };
        let operator = match order {
            Relation::Less | Relation::LessOrEqual if operands == [new, old] => Operator::Min,
            Relation::Less | Relation::LessOrEqual if operands == [old, new] => Operator::Max,
            _ => return None,
        };
        Some(Operation {
            is_signed,
            compares,
            ..Operation::plain(operator)
        })
    }

    /// The name of the `atomic::Update` that joins two copies which it has updated.
    pub(crate) fn join(self) -> String {
        match self.operator {
            Operator::Sum => "Add".to_owned(),
            other => format!("{other:?}"),
        }
    }

    /// The Rust for the value that such a copy starts with.
    pub(crate) fn identity(self, ty: &Type) -> Option<String> {
        let number = self.number(ty)?;
        Some(match (self.operator, ty) {
            (Operator::Sum, Type::Float(_)) => "-0.0".to_owned(),
            (_, Type::Float(_)) => format!("{number}::NAN"),
            (Operator::Min, _) => format!("{number}::MAX"),
            (Operator::Max, _) => format!("{number}::MIN"),
            (Operator::And, _) => "!0".to_owned(),
            _ => "0".to_owned(),
        })
    }

    /// The Rust type that it works on.
    pub(crate) fn number(self, ty: &Type) -> Option<String> {
        match ty {
            Type::Int(1)
                if matches!(self.operator, Operator::And | Operator::Or | Operator::Xor) =>
            {
                Some("bool".to_owned())
            }
            Type::Int(bits @ (8 | 16 | 32 | 64 | 128)) => {
                Some(format!("{}{bits}", if self.is_signed { 'i' } else { 'u' }))
            }
            Type::Float(bits @ (32 | 64)) => Some(format!("f{bits}")),
            _ => None,
        }
    }
}

impl Fold {
    /// `None` unless the operations differ at most in whether they subtract.
    pub(crate) fn of(ty: &Type, operations: impl IntoIterator<Item = Operation>) -> Option<Fold> {
        let mut operations = operations.into_iter();
        let first = operations.next()?;
        let all = operations.try_fold(first, |all, next| {
            let subtracts = all.subtracts || next.subtracts;
            Some(Operation { subtracts, ..next }).filter(|it| *it == Operation { subtracts, ..all })
        })?;
        let is_too_wide = all.is_checked && all.subtracts && ty.bytes() > 8;
        all.number(ty)
            .filter(|_| !is_too_wide)
            .map(|_| Fold::BuiltIn(all, ty.clone()))
    }

    /// Whether it is a sum or a product of floats, whose bits only a clause may change.
    pub(crate) fn rounds(&self) -> bool {
        matches!(
            self,
            Fold::BuiltIn(
                Operation {
                    operator: Operator::Sum | Operator::Product,
                    ..
                },
                Type::Float(_)
            )
        )
    }

    /// Whether its total is more than a value of the variable's, and may panic when it is applied.
    pub(crate) fn is_wide(&self) -> bool {
        !matches!(
            self,
            Fold::BuiltIn(
                Operation {
                    is_checked: false,
                    ..
                },
                _
            )
        )
    }

    /// Whether it keeps the extremes of the serial loop's values.
    pub(crate) fn is_running(&self) -> bool {
        matches!(self, Fold::BuiltIn(it, ty) if it.is_checked && ty.bytes() <= 8
            && (it.is_signed || it.subtracts || it.operator == Operator::Product))
    }

    /// Whether the shape of the tree, or the order of its leaves, matters.
    pub(crate) fn is_ordered(&self) -> bool {
        self.rounds()
            || self.is_running()
            || matches!(
                self,
                Fold::Custom(Custom {
                    commutes: false,
                    ..
                }) | Fold::Picked(..)
                    | Fold::BuiltIn(
                        Operation {
                            takes_ties: Some(_),
                            ..
                        },
                        _
                    )
            )
    }

    /// The size of the variable, or of one of its elements.
    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Fold::BuiltIn(_, ty) | Fold::Picked(_, ty) => ty.bytes(),
            Fold::Custom(custom) => custom.bytes,
        }
    }

    /// How a clause spells it.
    pub(crate) fn symbol(&self) -> &'static str {
        let operation = match self {
            Fold::BuiltIn(operation, _) => operation,
            Fold::Custom(_) => return "a function",
            Fold::Picked(..) => return "an assignment",
        };
        match operation.operator {
            Operator::Sum => "+",
            Operator::Product => "*",
            Operator::And => "&",
            Operator::Or => "|",
            Operator::Xor => "^",
            Operator::Min => "min",
            Operator::Max => "max",
        }
    }
}
