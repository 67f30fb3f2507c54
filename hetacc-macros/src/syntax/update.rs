//! The ways to write "combine this place with that operand".

use super::{assigns, peel};

use syn::{BinOp, Expr, Stmt};

#[derive(Clone, PartialEq)]
pub(crate) enum Operator {
    Add,
    Mul,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Custom(syn::ExprPath),
}

#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    pub(crate) target: &'a Expr,
    pub(crate) operand: &'a Expr,
    pub(crate) form: Form<'a>,
    /// Whether the operand is written first, as in `v = e + v`.
    pub(crate) is_reversed: bool,
    /// Whether it is written as in `v = f(&v, e)`.
    borrows_target: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    /// `v += e`
    Compound(&'a BinOp),
    /// `v = v + e`
    Binary(&'a BinOp),
    /// `v = v.max(e)`
    Method(&'a syn::Ident),
    /// `v = f(v, e)`
    Call(&'a syn::ExprPath),
    /// `if v < e { v = e }`
    Compare(&'a BinOp),
}

/// What a `&` is applied to.
fn borrowed(expr: &Expr) -> Option<&Expr> {
    match peel(expr) {
        Expr::Reference(reference) if reference.mutability.is_none() => Some(peel(&reference.expr)),
        _ => None,
    }
}

impl<'a> Update<'a> {
    /// Whether a function takes the target by reference, and whether it so takes the operand.
    pub(crate) fn borrows(&self) -> [bool; 2] {
        let is_function = matches!(self.form, Form::Call(_) | Form::Method(_));
        [
            self.borrows_target,
            self.borrows_target || is_function && borrowed(self.operand).is_some(),
        ]
    }

    pub(crate) fn of(expr: &'a Expr) -> Option<Update<'a>> {
        let (target, form, first, second): (_, _, &Expr, &Expr) = match expr {
            Expr::Binary(binary) if assigns(&binary.op) => (
                &binary.left,
                Form::Compound(&binary.op),
                &binary.left,
                &binary.right,
            ),
            Expr::Assign(syn::ExprAssign { left, right, .. }) => match peel(right) {
                Expr::Binary(binary) => {
                    (left, Form::Binary(&binary.op), &binary.left, &binary.right)
                }
                Expr::MethodCall(call) if call.args.len() == 1 => (
                    left,
                    Form::Method(&call.method),
                    &call.receiver,
                    &call.args[0],
                ),
                Expr::Call(syn::ExprCall { func, args, .. }) if args.len() == 2 => {
                    let Expr::Path(function) = &**func else {
                        return None;
                    };
                    (left, Form::Call(function), &args[0], &args[1])
                }
                _ => return None,
            },
            Expr::If(syn::ExprIf {
                cond,
                then_branch,
                else_branch: None,
                ..
            }) => {
                let (Expr::Binary(test), [Stmt::Expr(Expr::Assign(assignment), _)]) =
                    (peel(cond), &then_branch.stmts[..])
                else {
                    return None;
                };
                if ![&test.left, &test.right]
                    .into_iter()
                    .any(|side| peel(side) == peel(&assignment.right))
                {
                    return None;
                }
                (
                    &assignment.left,
                    Form::Compare(&test.op),
                    &test.left,
                    &test.right,
                )
            }
            _ => return None,
        };
        let target = peel(target);
        let is_target = |operand: &Expr| {
            peel(operand) == target
                || matches!(form, Form::Call(_) | Form::Method(_))
                    && borrowed(operand) == Some(target)
        };
        let (operand, is_reversed) = match (is_target(first), is_target(second)) {
            (true, _) => (second, false),
            (_, true) => (first, true),
            _ => return None,
        };
        Some(Update {
            target,
            operand,
            form,
            is_reversed,
            borrows_target: borrowed(if is_reversed { second } else { first }).is_some(),
        })
    }

    /// The built-in operator that it spells, if any.
    pub(crate) fn operator(&self) -> Option<Operator> {
        use BinOp::*;
        let named = |name: &syn::Ident| match name.to_string().as_str() {
            "min" => Some(Operator::Min),
            "max" => Some(Operator::Max),
            _ => None,
        };
        Some(match self.form {
            Form::Method(name) => named(name)?,
            Form::Call(function) => named(&function.path.segments.last()?.ident)?,
            Form::Compare(Lt(_) | Le(_)) if self.is_reversed => Operator::Min,
            Form::Compare(Gt(_) | Ge(_)) if self.is_reversed => Operator::Max,
            Form::Compare(Lt(_) | Le(_)) => Operator::Max,
            Form::Compare(Gt(_) | Ge(_)) => Operator::Min,
            Form::Compare(_) => return None,
            Form::Compound(op) | Form::Binary(op) => match op {
                Add(_) | AddAssign(_) => Operator::Add,
                Mul(_) | MulAssign(_) => Operator::Mul,
                BitAnd(_) | BitAndAssign(_) => Operator::BitAnd,
                BitOr(_) | BitOrAssign(_) => Operator::BitOr,
                BitXor(_) | BitXorAssign(_) => Operator::BitXor,
                And(_) => Operator::And,
                Or(_) => Operator::Or,
                _ => return None,
            },
        })
    }

    pub(crate) fn subtracts(&self) -> bool {
        let is_subtraction = matches!(
            self.form,
            Form::Compound(BinOp::SubAssign(_)) | Form::Binary(BinOp::Sub(_))
        );
        is_subtraction && !self.is_reversed
    }

    /// Whether it is an update of a reduction with that operator.
    pub(crate) fn applies(&self, wanted: &Operator) -> bool {
        let last = |function: &syn::ExprPath| {
            function
                .path
                .segments
                .last()
                .map(|segment| segment.ident.clone())
        };
        match (wanted, self.form) {
            (Operator::Custom(wanted), Form::Call(function)) => last(function) == last(wanted),
            (Operator::Custom(wanted), Form::Method(name)) => Some(name) == last(wanted).as_ref(),
            (Operator::And, _) if self.operator() == Some(Operator::BitAnd) => true,
            (Operator::Or, _) if self.operator() == Some(Operator::BitOr) => true,
            (Operator::Add, _) if self.subtracts() => true,
            _ => self.operator().as_ref() == Some(wanted),
        }
    }
}
