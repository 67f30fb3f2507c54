//! Reads integer expressions as terms. It looks into helpers by name, so a term is only a proposal
//! until the kernel confirms it.

use super::Reader;
use super::captures::Outer;
use super::shape::{Core, Storage};
use super::terms::{Int, Kind, TermId};
use crate::probe::reach::{Callee, function_name, unborrowed};
use crate::syntax::{self, peel};
use hetacc_footprint::Operator;
use quote::{ToTokens, quote};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::{BinOp, Expr, ExprClosure, Local, Pat, PatIdent, Stmt, UnOp};

const DEEPEST_CALL: usize = 8;

/// What a variable stands for.
#[derive(Clone)]
pub(super) enum Symbol<'a> {
    Term(TermId),
    Place(Outer<'a>),
    Closure(&'a ExprClosure),
    /// A slice of at most this length.
    Chunk(TermId),
}

/// The code that an expression lies in.
#[derive(Clone, Default)]
pub(super) struct Env<'a> {
    /// A helper's variables by name, and the type that it belongs to. `None` in the loop itself.
    helper: Option<(HashMap<String, Option<Symbol<'a>>>, Option<String>)>,
    calls: usize,
}

impl<'a> Reader<'a> {
    /// An expression of the loop. Whatever is not understood is a value from data.
    pub(super) fn term(&mut self, expr: &Expr, expected: Option<Int>) -> Option<TermId> {
        self.evaluate(expr, expected, &Env::default())
    }

    /// The same, but only if no data enters it.
    pub(super) fn known_term(&mut self, expr: &Expr, expected: Option<Int>) -> Option<TermId> {
        self.term(expr, expected)
            .filter(|&term| !self.model.terms[term].is_from_data)
    }

    pub(super) fn unknown(&mut self, expr: &Expr, ty: Int) -> TermId {
        self.model
            .terms
            .add(Kind::Unknown(self.cx.body.tree.number(expr)), Some(ty))
    }

    fn evaluate(&mut self, expr: &Expr, expected: Option<Int>, env: &Env<'a>) -> Option<TermId> {
        let understood = self.understand(expr, expected, env);
        if understood.is_some() || env.calls > 0 {
            return understood;
        }
        let known = self
            .cx
            .value_fact(expr)
            .or_else(|| self.cx.binding_fact(self.cx.body.local(expr)?));
        let ty = known.map_or(expected, |fact| Int::printed(&fact.ty))?;
        Some(self.unknown(expr, ty))
    }

    fn understand(&mut self, expr: &Expr, expected: Option<Int>, env: &Env<'a>) -> Option<TermId> {
        if let Some(outer) = self.outer(expr, env) {
            return self.outer_term(&outer);
        }
        match expr {
            Expr::Paren(inner) => self.evaluate(&inner.expr, expected, env),
            Expr::Lit(syn::ExprLit {
                lit: syn::Lit::Int(literal),
                ..
            }) => {
                let ty = if literal.suffix().is_empty() {
                    expected
                } else {
                    Int::named(literal.suffix())
                };
                Some(
                    self.model
                        .terms
                        .add(Kind::Constant(literal.base10_parse().ok()?), Some(ty?)),
                )
            }
            Expr::Path(_) => match self.symbol(expr, env) {
                Some(Some(Symbol::Term(term))) => Some(term),
                Some(_) => None,
                None => self.constant(expr, env),
            },
            Expr::Unary(syn::ExprUnary {
                op: UnOp::Neg(_),
                expr: operand,
                ..
            }) => {
                let operand = self.evaluate(operand, expected, env)?;
                let zero = self
                    .model
                    .terms
                    .add(Kind::Constant(0), self.model.terms[operand].ty);
                self.binary(zero, Operator::Sub, operand, true)
            }
            Expr::Binary(binary) => {
                let op = operator(&binary.op)?;
                let (left, right) = match op {
                    Operator::Shl | Operator::Shr => (
                        self.evaluate(&binary.left, expected, env)?,
                        self.evaluate(&binary.right, Some(Int::U32), env)?,
                    ),
                    _ => self.pair(&binary.left, &binary.right, expected, env)?,
                };
                self.binary(
                    left,
                    op,
                    right,
                    matches!(op, Operator::Add | Operator::Sub | Operator::Mul),
                )
            }
            Expr::Cast(cast) => {
                let probed = env
                    .helper
                    .is_none()
                    .then(|| self.cx.value_fact(expr))
                    .flatten();
                let ty =
                    probed.map_or_else(|| Int::of_type(&cast.ty), |fact| Int::named(&fact.ty))?;
                let literal = syntax::integer_literal(&cast.expr).map(|_| ty);
                let operand = self.evaluate(&cast.expr, literal, env)?;
                self.cast(operand, ty)
            }
            Expr::Block(block) if block.label.is_none() && env.calls > 0 => {
                self.block(&block.block.stmts, expected, env.clone())
            }
            Expr::Index(_) | Expr::Field(_) => self.part(expr, env),
            Expr::MethodCall(call) => self.method(call, expected, env),
            Expr::Call(call) => self.call(call, expected, env),
            _ => None,
        }
    }

    /// Two operands of one type, which either may be the one to show.
    pub(super) fn pair(
        &mut self,
        left: &Expr,
        right: &Expr,
        expected: Option<Int>,
        env: &Env<'a>,
    ) -> Option<(TermId, TermId)> {
        let (left, right) = match self.evaluate(left, expected, env) {
            Some(left) => (left, self.evaluate(right, self.model.terms[left].ty, env)?),
            None if expected.is_some() => return None,
            None => {
                let right = self.evaluate(right, None, env)?;
                (self.evaluate(left, self.model.terms[right].ty, env)?, right)
            }
        };
        (self.model.terms[left].ty == self.model.terms[right].ty).then_some((left, right))
    }

    /// Data keeps its structure only through operators that the kernel may check for overflow.
    fn binary(
        &mut self,
        left: TermId,
        op: Operator,
        right: TermId,
        may_be_checked: bool,
    ) -> Option<TermId> {
        let terms = &mut self.model.terms;
        let is_from_data = terms[left].is_from_data || terms[right].is_from_data;
        (may_be_checked || !is_from_data).then(|| {
            terms.add(
                Kind::Binary {
                    op,
                    left,
                    right,
                    is_bounded: !is_from_data,
                },
                terms[left].ty,
            )
        })
    }

    fn cast(&mut self, operand: TermId, ty: Int) -> Option<TermId> {
        let term = self.model.terms[operand];
        let narrows = term.ty?.integer().bits > ty.integer().bits;
        (!term.is_from_data || term.varies && !narrows)
            .then(|| self.model.terms.add(Kind::Cast(operand), Some(ty)))
    }

    /// `None` if the expression is no variable, and `Some(None)` if it is one of unknown value.
    fn symbol(&self, expr: &Expr, env: &Env<'a>) -> Option<Option<Symbol<'a>>> {
        match &env.helper {
            Some((variables, _)) => variables
                .get(&syntax::variable(peel(expr))?.to_string())
                .cloned(),
            None => Some(
                self.symbols
                    .get(&from_ref(self.cx.body.local(expr)?))
                    .cloned(),
            ),
        }
    }

    fn outer(&self, expr: &Expr, env: &Env<'a>) -> Option<Outer<'a>> {
        if env.helper.is_none() {
            return Outer::of(self.cx, expr);
        }
        let (root, key) = syntax::place(expr)?;
        let Symbol::Place(outer) = self.symbol(root, env)?? else {
            return None;
        };
        key.fields()
            .iter()
            .try_fold(outer, |outer, field| outer.field(self.cx, field))
    }

    fn outer_term(&mut self, outer: &Outer<'a>) -> Option<TermId> {
        let ty = Int::printed(&outer.fact.ty)?;
        if self.written.iter().any(|key| key.overlaps(&outer.key)) {
            return self.running_value(outer, ty);
        }
        let value = self.value(outer, &outer.shape()?);
        Some(self.input(value, quote!(), ty))
    }

    /// In the loop the host evaluates a constant. In a helper it may be private, so its source is read.
    fn constant(&mut self, expr: &Expr, env: &Env<'a>) -> Option<TermId> {
        let input = |reader: &mut Self, ty| {
            reader.model.terms.input(
                quote!(#expr as ::core::primitive::i128),
                Some((quote!(#expr), ty)),
            )
        };
        let Some((_, owner)) = &env.helper else {
            return Some(input(self, Int::named(&self.cx.value_fact(expr)?.ty)?));
        };
        let (name, named_owner) = function_name(expr)?;
        if self.cx.generics.contains(&name) && named_owner.is_none() {
            return Some(input(self, Int::USIZE));
        }
        let owner = named_owner.and_then(|named| {
            if named == "Self" {
                owner.clone()
            } else {
                Some(named)
            }
        });
        let mut texts = self
            .cx
            .index
            .constants(&name)
            .filter(|found| found.owner == owner)
            .map(|found| found.text());
        let text = texts
            .next()
            .filter(|first| texts.all(|other| other == *first))?;
        let constant: syn::ItemConst = syn::parse_str(&text).ok()?;
        let env = Env {
            helper: Some((HashMap::new(), owner)),
            calls: deeper(env)?,
        };
        self.evaluate(&constant.expr, Some(Int::of_type(&constant.ty)?), &env)
    }

    /// `sizes[0]` of a small array, and `a.shape()[0]` or `a.dim().0` of an `ndarray` one.
    fn part(&mut self, expr: &Expr, env: &Env<'a>) -> Option<TermId> {
        let (base, position) = match expr {
            Expr::Index(index) => (
                &*index.expr,
                usize::try_from(syntax::integer_literal(&index.index)?).ok()?,
            ),
            Expr::Field(syn::ExprField {
                base,
                member: syn::Member::Unnamed(position),
                ..
            }) => (&**base, position.index as usize),
            _ => return None,
        };
        if let Expr::MethodCall(call) = peel(base)
            && (call.method == "shape" || call.method == "dim")
        {
            return self.axis(&self.outer(&call.receiver, env)?, position);
        }
        let outer = self.outer(base, env)?;
        let shape = outer.shape().filter(|shape| self.is_value(&outer, shape))?;
        let Core::Elements(element, Storage::Fixed(Some(len))) = &shape.core else {
            return None;
        };
        let ty = Int::of_type(element).filter(|_| (position as i128) < *len)?;
        let value = self.value(&outer, &shape);
        Some(self.input(value, quote!([#position]), ty))
    }

    pub(super) fn axis(&mut self, outer: &Outer<'a>, axis: usize) -> Option<TermId> {
        let shape = outer.shape()?;
        let Core::Ndarray(_, Some(axes)) = shape.core else {
            return None;
        };
        let value = (axis < axes).then(|| self.axes(outer, &shape, axes))?;
        Some(self.input(value, quote!(.0[#axis]), Int::USIZE))
    }

    fn method(
        &mut self,
        call: &syn::ExprMethodCall,
        expected: Option<Int>,
        env: &Env<'a>,
    ) -> Option<TermId> {
        let (name, receiver) = (call.method.to_string(), &*call.receiver);
        let arguments: Vec<_> = std::iter::once(receiver).chain(&call.args).collect();
        let Some(outer) = self
            .outer(receiver, env)
            .filter(|outer| Int::printed(&outer.fact.ty).is_none())
        else {
            return self.built_in(&name, &arguments, expected, env);
        };
        let shape = outer.shape()?;
        match (&shape.core, name.as_str()) {
            (Core::Other(owner), _) => {
                self.inline(&Callee::Method(name), owner.clone(), &arguments, env)
            }
            (_, "len") => {
                let length = self.length(&outer, &shape);
                Some(self.input(length, quote!(), Int::USIZE))
            }
            (_, "nrows") => self.axis(&outer, 0),
            (_, "ncols") => self.axis(&outer, 1),
            _ => None,
        }
    }

    fn built_in(
        &mut self,
        name: &str,
        arguments: &[&Expr],
        expected: Option<Int>,
        env: &Env<'a>,
    ) -> Option<TermId> {
        let op = match name {
            "min" => Operator::Min,
            "max" | "saturating_sub" | "clamp" => Operator::Max,
            "wrapping_add" => Operator::Add,
            "wrapping_sub" => Operator::Sub,
            "wrapping_mul" => Operator::Mul,
            "rem_euclid" => Operator::RemEuclid,
            _ => return None,
        };
        let (left, right) = self.pair(arguments.first()?, arguments.get(1)?, expected, env)?;
        let (result, ty) = (
            self.binary(left, op, right, false)?,
            self.model.terms[left].ty,
        );
        match (name, &arguments[2..]) {
            ("saturating_sub", []) if !ty?.integer().signed => {
                self.binary(result, Operator::Sub, right, false)
            }
            ("clamp", [most]) => {
                let most = self.evaluate(most, ty, env)?;
                self.binary(result, Operator::Min, most, false)
            }
            ("saturating_sub", _) | (_, [_, ..]) => None,
            _ => Some(result),
        }
    }

    fn call(
        &mut self,
        call: &syn::ExprCall,
        expected: Option<Int>,
        env: &Env<'a>,
    ) -> Option<TermId> {
        let arguments: Vec<_> = call.args.iter().collect();
        if let Some(variable) = self.symbol(&call.func, env) {
            let Symbol::Closure(closure) = variable? else {
                return None;
            };
            for (parameter, argument) in closure.inputs.iter().zip(arguments) {
                let [binding] = syntax::bindings(parameter)[..] else {
                    return None;
                };
                let ty = self
                    .cx
                    .binding_fact(binding)
                    .and_then(|fact| Int::named(&fact.ty));
                let term = self.evaluate(argument, ty.or(expected), env);
                self.bind(binding, term.map(Symbol::Term), &mut Env::default());
            }
            return self.evaluate(
                &closure.body,
                expected,
                &Env {
                    helper: None,
                    calls: deeper(env)?,
                },
            );
        }
        let (name, owner) = function_name(&call.func)?;
        let path = syntax::text(&call.func);
        if let Some((ty, "from")) = path.split_once("::") {
            let operand = self.evaluate(arguments.first()?, None, env)?;
            return self.cast(operand, Int::named(ty)?);
        }
        let owner = owner.map(|named| {
            env.helper
                .as_ref()
                .and_then(|(_, own)| own.clone())
                .filter(|_| named == "Self")
                .unwrap_or(named)
        });
        let callee = Callee::Function {
            name: name.clone(),
            owner: owner.clone(),
            position: 0,
        };
        match self.cx.index.functions(&name).next() {
            Some(_) if !path.contains("cmp::") => self.inline(&callee, owner, &arguments, env),
            _ if name == "min" || name == "max" => self.built_in(&name, &arguments, expected, env),
            _ => None,
        }
    }

    fn inline(
        &mut self,
        callee: &Callee,
        owner: Option<String>,
        arguments: &[&Expr],
        env: &Env<'a>,
    ) -> Option<TermId> {
        let definitions = callee.definitions(owner.as_deref(), self.cx.index);
        let function = definitions
            .first()
            .filter(|first| definitions.iter().all(|other| other.block == first.block))?;
        let syn::ReturnType::Type(_, output) = &function.sig.output else {
            return None;
        };
        let output =
            Int::of_type(output).filter(|_| function.sig.inputs.len() == arguments.len())?;
        let mut inner = Env {
            helper: Some((HashMap::new(), owner)),
            calls: deeper(env)?,
        };
        for (parameter, argument) in function.sig.inputs.iter().zip(arguments) {
            let (name, ty) = match parameter {
                syn::FnArg::Receiver(_) => (String::from("self"), None),
                syn::FnArg::Typed(typed) => (
                    typed.pat.to_token_stream().to_string(),
                    Int::of_type(&typed.ty),
                ),
            };
            let symbol = match ty {
                Some(_) => self.evaluate(argument, ty, env).map(Symbol::Term),
                None => self.outer(unborrowed(argument), env).map(Symbol::Place),
            };
            inner.helper.as_mut()?.0.insert(name, symbol);
        }
        self.block(&function.block.stmts, Some(output), inner)
    }

    /// Immutable `let`s and assertions, and then the result.
    fn block(
        &mut self,
        statements: &[Stmt],
        expected: Option<Int>,
        mut env: Env<'a>,
    ) -> Option<TermId> {
        let (last, before) = statements.split_last()?;
        for statement in before {
            match statement {
                Stmt::Local(local) if local.attrs.is_empty() => self.define(local, &mut env),
                Stmt::Macro(call) if syntax::text(&call.mac.path).contains("assert") => {}
                Stmt::Expr(Expr::Call(call), _) if matches!(*call.func, Expr::Verbatim(_)) => {}
                _ => return None,
            }
        }
        match last {
            Stmt::Expr(
                Expr::Return(syn::ExprReturn {
                    expr: Some(result), ..
                }),
                _,
            ) => self.evaluate(result, expected, &env),
            Stmt::Expr(result, None) => self.evaluate(result, expected, &env),
            _ => None,
        }
    }

    pub(super) fn define(&mut self, local: &Local, env: &mut Env<'a>) {
        let mut defined = Vec::new();
        if let Some(init) = &local.init {
            self.destructure(&local.pat, &init.expr, None, env, &mut defined);
        }
        for binding in syntax::bindings(&local.pat) {
            let symbol = defined.iter().find(|(own, _)| std::ptr::eq(*own, binding));
            self.bind(binding, symbol.map(|&(_, term)| Symbol::Term(term)), env);
        }
    }

    fn destructure<'p>(
        &mut self,
        pattern: &'p Pat,
        value: &Expr,
        ty: Option<Int>,
        env: &Env<'a>,
        defined: &mut Vec<(&'p PatIdent, TermId)>,
    ) {
        match (pattern, peel(value)) {
            (Pat::Type(typed), _) => {
                self.destructure(&typed.pat, value, Int::of_type(&typed.ty), env, defined)
            }
            (Pat::Tuple(patterns), Expr::Tuple(values))
                if patterns.elems.len() == values.elems.len() =>
            {
                for (pattern, value) in patterns.elems.iter().zip(&values.elems) {
                    self.destructure(pattern, value, None, env, defined);
                }
            }
            (Pat::Ident(binding), _) => {
                let ty = match env.helper {
                    Some(_) => ty,
                    None => match self
                        .cx
                        .binding_fact(binding)
                        .and_then(|fact| Int::named(&fact.ty))
                    {
                        None => return,
                        probed => probed,
                    },
                };
                defined.extend(self.evaluate(value, ty, env).map(|term| (binding, term)));
            }
            _ => {}
        }
    }

    /// Only a variable that cannot change stands for anything.
    pub(super) fn bind(
        &mut self,
        binding: &PatIdent,
        symbol: Option<Symbol<'a>>,
        env: &mut Env<'a>,
    ) {
        let symbol = symbol.filter(|_| {
            binding.mutability.is_none() && binding.by_ref.is_none() && binding.subpat.is_none()
        });
        match (&mut env.helper, symbol) {
            (Some((variables, _)), symbol) => {
                _ = variables.insert(binding.ident.to_string(), symbol)
            }
            (None, Some(symbol)) => _ = self.symbols.insert(binding, symbol),
            (None, None) => _ = self.symbols.remove(&from_ref(binding)),
        }
    }
}

fn deeper(env: &Env<'_>) -> Option<usize> {
    Some(env.calls + 1).filter(|&calls| calls <= DEEPEST_CALL)
}

fn operator(op: &BinOp) -> Option<Operator> {
    Some(match op {
        BinOp::Add(_) => Operator::Add,
        BinOp::Sub(_) => Operator::Sub,
        BinOp::Mul(_) => Operator::Mul,
        BinOp::Div(_) => Operator::Div,
        BinOp::Rem(_) => Operator::Rem,
        BinOp::BitAnd(_) => Operator::And,
        BinOp::Shl(_) => Operator::Shl,
        BinOp::Shr(_) => Operator::Shr,
        _ => return None,
    })
}
