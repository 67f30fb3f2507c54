//! The header of a parallel loop. Each of its sources moves by a fixed step with the loop's counter.

use super::captures::Outer;
use super::evaluate::{Env, Symbol};
use super::shape::{Core, Shape};
use super::terms::{Holder, Int, Kind, TermId};
use super::{Access, Level, Reader, Scope, Target};
use crate::syntax::{self, Items, Key, Style, Walk, generated};
use hetacc_footprint::{Effect, Operator::*};
use proc_macro2::TokenStream;
use quote::quote;
use syn::visit::Visit;
use syn::{Expr, ExprForLoop, Pat, RangeLimits, Type};

/// How the host holds a part of the outermost header.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hoist {
    Value,
    Count,
    Borrowed { mutable: bool },
}

/// What the loop's pattern is matched against.
pub(crate) enum Item {
    Leaf(usize),
    Pair(Box<Item>, Box<Item>),
}

/// A source whose position is `first + step * counter`.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) level: usize,
    pub(crate) first: TermId,
    pub(crate) step: TermId,
    pub(crate) ty: Int,
    pub(crate) holder: usize,
    pub(crate) yields: Yield,
    is_endless: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Yield {
    Position,
    Copy {
        array: usize,
    },
    Element {
        array: usize,
        mutable: bool,
    },
    /// `size` elements, or as many as there are before `end`.
    Chunk {
        array: usize,
        mutable: bool,
        size: TermId,
        end: Option<TermId>,
    },
}

impl Item {
    pub(crate) fn leaves(&self) -> Vec<usize> {
        match self {
            Item::Leaf(leaf) => vec![*leaf],
            Item::Pair(left, right) => [left.leaves(), right.leaves()].concat(),
        }
    }
}

impl Leaf {
    pub(super) fn invariants(&self) -> Vec<TermId> {
        match self.yields {
            Yield::Chunk { size, end, .. } => [self.first, self.step, size]
                .into_iter()
                .chain(end)
                .collect(),
            _ => vec![self.first, self.step],
        }
    }
}

/// The items of a header, and how many there are.
type Walked = Option<(Item, TermId)>;

impl<'a> Reader<'a> {
    /// Reads the next loop of the nest. An inner one's header must be the same for all outer
    /// iterations. `None` when the header is not understood.
    pub(super) fn read_level(&mut self, expr: &'a Expr, source: &'a ExprForLoop) -> Option<()> {
        let (level, earlier_bounds) = (self.model.levels.len(), self.scope_terms.len());
        let (item, count) = self.walk(&Walk::of(&source.expr))?;
        let step = self.model.terms.constant(1);
        self.model.scopes[level] = Scope::Loop {
            parent: level.checked_sub(1),
            span: count,
            step,
        };
        for leaf in item.leaves() {
            let Leaf {
                first,
                step,
                ty,
                is_endless,
                ..
            } = self.model.leaves[leaf];
            if is_endless {
                // `0u8..` overflows when it steps past its last value.
                let beyond = self.model.terms.exact_with(count, Add, 1);
                let beyond = self.model.terms.after(first, step, beyond);
                self.require(beyond, ty);
            }
        }
        let bounds = self.scope_terms[earlier_bounds..]
            .iter()
            .filter(|(scope, ..)| *scope == level)
            .map(|&(_, bound, _)| bound)
            .collect();
        self.bind_item(Some(&source.pat), &item, &source.expr, &[]);
        self.model.levels.push(Level {
            expr,
            source,
            item,
            count,
            bounds,
        });
        Some(())
    }

    fn require(&mut self, term: TermId, ty: Int) {
        let typed = self.model.terms.add(Kind::Cast(term), Some(ty));
        self.model.requirements.push(typed);
    }

    fn walk(&mut self, walk: &Walk<'a>) -> Walked {
        let (inner, amount) = match walk {
            Walk::Range(expr, range) => return self.range(expr, range),
            Walk::Items(items) => return self.items(items),
            Walk::Zip(left, right) => {
                let ((left, one), (right, other)) = (self.walk(left)?, self.walk(right)?);
                return Some((
                    Item::Pair(Box::new(left), Box::new(right)),
                    self.model.terms.exact(one, Min, other),
                ));
            }
            Walk::Enumerate(inner) | Walk::Rev(inner) | Walk::Copied(inner) => (inner, None),
            Walk::StepBy(inner, amount) | Walk::Skip(inner, amount) | Walk::Take(inner, amount) => {
                (inner, Some(*amount))
            }
        };
        let (item, count) = self.walk(inner)?;
        let (zero, one) = (self.model.terms.constant(0), self.model.terms.constant(1));
        let amount = amount.map_or(Some(one), |amount| self.amount(amount))?;
        let terms = &mut self.model.terms;
        let (skipped, factor, count) = match walk {
            Walk::Enumerate(_) => {
                let number = self.leaf(zero, one, Int::USIZE, Yield::Position);
                return Some((Item::Pair(Box::new(number), Box::new(item)), count));
            }
            Walk::Rev(_) => (terms.exact(count, Sub, one), terms.constant(-1), count),
            Walk::Take(..) => (zero, one, terms.exact(count, Min, amount)),
            Walk::StepBy(..) => (zero, amount, self.divide_up(count, amount)),
            Walk::Skip(..) => {
                let rest = terms.exact(count, Sub, amount);
                (amount, one, terms.exact(rest, Max, zero))
            }
            _ => (zero, one, count),
        };
        for leaf in item.leaves() {
            let (leaf, terms) = (&mut self.model.leaves[leaf], &mut self.model.terms);
            (leaf.first, leaf.step) = (
                terms.after(leaf.first, leaf.step, skipped),
                terms.exact(leaf.step, Mul, factor),
            );
            match (walk, leaf.yields) {
                (Walk::Copied(_), Yield::Element { array, .. }) => {
                    leaf.yields = Yield::Copy { array }
                }
                (Walk::Copied(_), _) => return None,
                _ => {}
            }
        }
        Some((item, count))
    }

    /// A size of zero divides by zero, which leaves the loop to panic as it is written.
    fn divide_up(&mut self, count: TermId, size: TermId) -> TermId {
        let terms = &mut self.model.terms;
        let spare = terms.exact_with(size, Sub, 1);
        let padded = terms.exact(count, Add, spare);
        terms.exact(padded, Div, size)
    }

    fn leaf(&mut self, first: TermId, step: TermId, ty: Int, yields: Yield) -> Item {
        let (level, holder) = (self.model.levels.len(), self.new_holder());
        self.model.leaves.push(Leaf {
            level,
            first,
            step,
            ty,
            holder,
            yields,
            is_endless: false,
        });
        Item::Leaf(self.model.leaves.len() - 1)
    }

    fn is_outermost(&self) -> bool {
        self.model.levels.is_empty()
    }

    fn hoist(&mut self, expr: &'a Expr, hoist: Hoist) -> TokenStream {
        self.model.hoisted.push((expr, hoist));
        let name = generated("header", self.model.hoisted.len() - 1);
        if let Hoist::Borrowed { .. } = hoist {
            quote!((*#name))
        } else {
            quote!(#name)
        }
    }

    fn bound(&mut self, expr: &'a Expr, ty: Int) -> Option<TermId> {
        self.visit_expr(expr);
        let term = self
            .known_term(expr, Some(ty))
            .filter(|&term| !self.model.terms[term].varies)?;
        self.scope_terms.push((self.model.levels.len(), expr, term));
        Some(term)
    }

    fn amount(&mut self, expr: &'a Expr) -> Option<TermId> {
        if let Some(literal) = syntax::integer_literal(expr) {
            return Some(self.model.terms.constant(literal));
        }
        if !self.is_outermost() {
            return self.bound(expr, Int::USIZE);
        }
        let held = self.hoist(expr, Hoist::Count);
        Some(
            self.model
                .terms
                .input(quote!(#held as ::core::primitive::i128), None),
        )
    }

    /// The first value and the count, from a call that gives both.
    fn first_and_count(
        &mut self,
        call: TokenStream,
        range: Option<&syn::ExprRange>,
    ) -> (TermId, TermId) {
        let terms = &mut self.model.terms;
        let first = match range.and_then(|range| {
            range
                .start
                .as_deref()
                .map_or(Some(0), syntax::integer_literal)
        }) {
            Some(literal) => terms.constant(literal),
            None => terms.input(quote!(#call[0]), None),
        };
        (first, terms.input(quote!(#call[1]), None))
    }

    /// An inner range's first value, and its span, which may be negative.
    fn inner_range(
        &mut self,
        range: &'a syn::ExprRange,
        ty: Int,
        default_end: Option<TermId>,
    ) -> Option<(TermId, TermId)> {
        let zero = self.model.terms.constant(0);
        let first = range
            .start
            .as_ref()
            .map_or(Some(zero), |start| self.bound(start, ty))?;
        let end = range
            .end
            .as_ref()
            .map_or(default_end, |end| self.bound(end, ty))?;
        let end = self.model.terms.exact_with(
            end,
            Add,
            i128::from(matches!(range.limits, RangeLimits::Closed(_))),
        );
        Some((first, self.model.terms.exact(end, Sub, first)))
    }

    fn range(&mut self, expr: &'a Expr, range: &'a syn::ExprRange) -> Walked {
        let shape = Shape::of(&self.cx.value_fact(expr)?.ty)?;
        if self.is_outermost() {
            let held = self.hoist(expr, Hoist::Value);
            return self.numbers(&held, &shape, Some(range));
        }
        let (ty, _) = shape.range()?;
        let (first, span) = self.inner_range(range, ty, None)?;
        let one = self.model.terms.constant(1);
        Some((
            self.leaf(first, one, ty, Yield::Position),
            self.model.terms.exact_with(span, Max, 0),
        ))
    }

    fn numbers(
        &mut self,
        held: &TokenStream,
        shape: &Shape,
        range: Option<&syn::ExprRange>,
    ) -> Walked {
        let (ty, is_endless) = shape.range()?;
        let (first, count) =
            self.first_and_count(quote!(__hetacc::Numbers::first_and_count(&#held)), range);
        let one = self.model.terms.constant(1);
        let item = self.leaf(first, one, ty, Yield::Position);
        self.model.leaves.last_mut()?.is_endless = is_endless;
        Some((item, count))
    }

    fn items(
        &mut self,
        &Items {
            source,
            part,
            style,
        }: &Items<'a>,
    ) -> Walked {
        let fact = self.cx.place_fact(source)?;
        let shape = Shape::of(&fact.ty)?;
        let mutable = match (style, &shape.whole) {
            (Style::Itself, Type::Reference(reference)) => reference.mutability.is_some(),
            (Style::Elements { mutable } | Style::Chunks { mutable, .. }, _) => mutable,
            _ => false,
        };
        let outer = match Outer::of(self.cx, source) {
            _ if !self.is_outermost() && (mutable || shape.range().is_some()) => return None,
            Some(outer) => outer,
            None if !self.is_outermost() => return None,
            None => {
                let hoist = if let Style::Itself = style {
                    Hoist::Value
                } else {
                    Hoist::Borrowed { mutable }
                };
                let key = Key::of(&generated("header", self.model.hoisted.len()));
                Outer {
                    key,
                    tokens: self.hoist(source, hoist),
                    fact,
                    origin: (0, Vec::new()),
                }
            }
        };
        let Core::Elements(..) = shape.core else {
            return matches!(style, Style::Itself)
                .then(|| self.numbers(&outer.tokens, &shape, None))?;
        };
        let array = self.array(&outer, &shape, fact)?;
        self.model.captures.arrays[array].is_written |= mutable;
        let (first, len) = self.subrange(array, part)?;
        let one = self.model.terms.constant(1);
        let (step, count, yields) = match style {
            Style::Itself if !matches!(shape.whole, Type::Reference(_)) => {
                (one, len, Yield::Copy { array })
            }
            Style::Itself | Style::Elements { .. } => (one, len, Yield::Element { array, mutable }),
            Style::Chunks { size, exact, .. } => {
                let size = self.amount(size)?;
                let end = (!exact).then(|| self.model.terms.exact(first, Add, len));
                let count = if exact {
                    self.model.terms.exact(len, Div, size)
                } else {
                    self.divide_up(len, size)
                };
                (
                    size,
                    count,
                    Yield::Chunk {
                        array,
                        mutable,
                        size,
                        end,
                    },
                )
            }
            Style::Windows { size } => {
                let size = self.amount(size)?;
                let overlap = self.model.terms.exact(size, Sub, one);
                self.require(overlap, Int::USIZE);
                let count = self.model.terms.exact(len, Sub, overlap);
                (
                    one,
                    self.model.terms.exact_with(count, Max, 0),
                    Yield::Chunk {
                        array,
                        mutable,
                        size,
                        end: None,
                    },
                )
            }
        };
        Some((self.leaf(first, step, Int::USIZE, yields), count))
    }

    fn subrange(&mut self, array: usize, part: Option<&'a Expr>) -> Option<(TermId, TermId)> {
        let whole = self.model.captures.arrays[array].len;
        let Some(part @ Expr::Range(range)) = part else {
            return Some((self.model.terms.constant(0), whole));
        };
        let (first, len) = if self.is_outermost() {
            let (held, host) = (
                self.hoist(part, Hoist::Value),
                &self.model.captures.arrays[array].host,
            );
            self.first_and_count(
                quote!(__hetacc::subrange(&#held, #host[..].len())),
                Some(range),
            )
        } else {
            self.inner_range(range, Int::USIZE, Some(whole))?
        };
        let end = self.model.terms.exact(first, Add, len);
        let after = self.model.terms.exact(whole, Sub, end);
        self.require(len, Int::USIZE);
        self.require(after, Int::USIZE);
        Some((first, len))
    }

    /// Adds the item's accesses, and gives the pattern's variables their meanings. `around` are
    /// the variables that hold a whole tuple with this item in it.
    fn bind_item(
        &mut self,
        pattern: Option<&'a Pat>,
        item: &Item,
        at: &'a Expr,
        around: &[&'a syn::PatIdent],
    ) {
        let variables = [around, &pattern.map(syntax::bindings).unwrap_or_default()].concat();
        let leaf = match (item, pattern) {
            (Item::Leaf(leaf), _) => self.model.leaves[*leaf],
            (Item::Pair(left, right), Some(Pat::Tuple(tuple)))
                if tuple.elems.len() == 2
                    && !tuple.elems.iter().any(|part| matches!(part, Pat::Rest(_))) =>
            {
                self.bind_item(Some(&tuple.elems[0]), left, at, around);
                return self.bind_item(Some(&tuple.elems[1]), right, at, around);
            }
            (Item::Pair(left, right), _) => {
                return [left, right]
                    .into_iter()
                    .for_each(|part| self.bind_item(None, part, at, &variables));
            }
        };
        let terms = &mut self.model.terms;
        let counter = terms.add(Kind::Counter(leaf.level), None);
        let position = terms.after(leaf.first, leaf.step, counter);
        let position = terms.add(Kind::Cast(position), Some(leaf.ty));
        let mut index = terms.add(
            Kind::Variable(Holder::Loop(leaf.holder), position),
            Some(leaf.ty),
        );
        let (mut scope, mut symbol) = (self.at.scope, None);
        let (array, mutable) = match leaf.yields {
            Yield::Position => (None, false),
            Yield::Copy { array } => (Some(array), false),
            Yield::Element { array, mutable } => (Some(array), mutable),
            Yield::Chunk {
                array,
                mutable,
                size,
                end,
            } => {
                let span = end.map_or(size, |end| {
                    let rest = terms.exact(end, Sub, index);
                    terms.exact(size, Min, rest)
                });
                (scope, index) = self.each_of(index, span);
                symbol = Some(Symbol::Chunk(size));
                (Some(array), mutable)
            }
        };
        if let Some(Pat::Ident(binding)) = pattern {
            self.bind(
                binding,
                if array.is_none() {
                    Some(Symbol::Term(index))
                } else {
                    symbol
                },
                &mut Env::default(),
            );
        }
        let Some(array) = array else { return };
        let (effect, access) = (
            if mutable {
                Effect::Update
            } else {
                Effect::Read
            },
            self.model.accesses.len(),
        );
        let is_hoisted = scope == self.at.scope;
        self.model.accesses.push(Access {
            target: Target::Array(array),
            scope,
            index,
            effect,
            is_hoisted,
            is_unconditional: true,
            at,
        });
        if mutable {
            variables
                .iter()
                .for_each(|variable| self.aliases.entry(*variable).or_default().push(access));
            if is_hoisted && matches!(pattern, Some(Pat::Ident(_))) {
                self.unused_aliases.insert(access);
            }
        }
    }

    /// A scope and an index that go over `span` elements from `first`.
    pub(super) fn each_of(&mut self, first: TermId, span: TermId) -> (usize, TermId) {
        let step = self.model.terms.constant(1);
        let scope = self.new_scope(Scope::Loop {
            parent: Some(self.at.scope),
            span,
            step,
        });
        let counter = self.model.terms.add(Kind::Counter(scope), None);
        (scope, self.model.terms.exact(first, Add, counter))
    }
}
