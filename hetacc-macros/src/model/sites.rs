//! The places where a body uses what it captured.

use super::captures::Outer;
use super::shape::{Core, Shape};
use super::terms::{Int, Kind, TermId};
use super::{Access, Edit, Position, Reader, Scope, Site, Target, Touch};
use crate::probe::Fact;
use crate::probe::reach::Callee;
use crate::syntax::{generated, peel};
use hetacc_footprint::{Effect, Operator, Relation};
use quote::quote;
use std::ptr::from_ref;
use syn::visit::Visit;
use syn::{Expr, ExprIndex, ExprMethodCall, RangeLimits};

impl<'a> Reader<'a> {
    /// An outer place that is not indexed here.
    pub(super) fn use_place(&mut self, expr: &'a Expr, callee: Option<&Callee>) {
        let Some(outer) = Outer::of(self.cx, expr) else {
            return;
        };
        let is_function = outer.fact.ty.ends_with('}') && outer.fact.ty.contains("fn(");
        if is_function && crate::syntax::variable(expr).is_some()
            || self.use_fold_variable(expr, &outer)
        {
            return;
        }
        let (name, is_array) = (
            &outer.key,
            outer
                .shape()
                .is_some_and(|shape| !matches!(shape.core, Core::Other(_))),
        );
        if outer.fact.is_mutated && is_array {
            let help = format!(
                "write elements by index, as `{name}[i]`, or pass a helper the iteration's own part, as `&mut {name}[i * n..(i + 1) * n]`"
            );
            self.errors.add(expr, format!("all of `{name}` is borrowed mutably here, so iterations could write the same element"), help);
        } else if outer.fact.is_mutated {
            let help = format!(
                "add `reduction(+: {name})` to `#[offload]`, with the operator that fits, or declare `{name}` inside the loop"
            );
            self.errors.add(
                expr,
                format!("iterations of this loop share `{name}`"),
                help,
            );
        } else if (is_array || !self.written.contains(name))
            && let Some(tokens) = self.whole(&outer, callee, expr)
        {
            self.model.edits.insert(expr, Edit::Capture(tokens));
        }
    }

    /// An array that is read as a whole, by a helper or a method.
    pub(super) fn read_whole(
        &mut self,
        outer: &Outer<'a>,
        shape: &Shape,
        at: &'a Expr,
    ) -> Option<usize> {
        let array = self.array(outer, shape, outer.fact)?;
        if self.model.captures.arrays[array].is_written {
            let name = &outer.key;
            let help = format!(
                "index it in the loop, as `{name}[i]`, or read from one array and write to another"
            );
            self.errors.add(
                at,
                format!("all of `{name}` can be read here, while other iterations write it"),
                help,
            );
            return None;
        }
        let index = self.unknown(at, Int::USIZE);
        self.access(Target::Array(array), index, Effect::Read, false, at);
        self.touches.insert(
            at,
            Touch {
                array: Some(array),
                writes: false,
                is_bulk: true,
            },
        );
        Some(array)
    }

    /// A length or a shape, which the host knows.
    pub(super) fn read_shape_query(&mut self, expr: &'a Expr, call: &'a ExprMethodCall) -> bool {
        let outer = Outer::of(self.cx, &call.receiver).filter(|_| call.args.is_empty());
        let Some((shape, outer)) = outer.and_then(|outer| Some((outer.shape()?, outer))) else {
            return false;
        };
        let method = &call.method;
        let tokens = match (&shape.core, method.to_string().as_str()) {
            (Core::Other(_), _) => return false,
            (_, query @ ("len" | "is_empty")) => {
                let len = generated("value", self.length(&outer, &shape));
                if query == "len" {
                    quote!(#len)
                } else {
                    quote!((#len == 0))
                }
            }
            (&Core::Ndarray(_, Some(axes)), "nrows" | "ncols" | "dim" | "shape" | "ndim") => {
                let shape = generated("value", self.axes(&outer, &shape, axes));
                quote!(#shape.#method())
            }
            _ => return false,
        };
        self.model.edits.insert(expr, Edit::Capture(tokens));
        true
    }

    pub(super) fn use_local(&mut self, expr: &'a Expr) {
        let Some(local) = self.cx.body.local(expr) else {
            return;
        };
        self.check_not_inner_fold(expr, local);
        for &access in self.aliases.get(&from_ref(local)).into_iter().flatten() {
            let Target::Array(array) = self.model.accesses[access].target else {
                continue;
            };
            let writes = self.cx.place_fact(expr).is_none_or(|fact| fact.is_mutated);
            self.touches.insert(
                expr,
                Touch {
                    array: Some(array),
                    writes,
                    is_bulk: false,
                },
            );
            self.unused_aliases.remove(&access);
        }
    }

    /// `*item = ..`, which saves an upload if it is the item's first use.
    pub(super) fn overwrite_alias(&mut self, item: &Expr) {
        if let Some(&[access]) = self
            .cx
            .body
            .local(item)
            .and_then(|local| self.aliases.get(&from_ref(local)))
            .map(Vec::as_slice)
            && self.unused_aliases.contains(&access)
            && self.at.is_certain
            && self.at.scope == self.depth - 1
        {
            self.model.accesses[access].effect = Effect::Overwrite;
        }
    }

    /// `outer[index]`
    pub(super) fn read_site(&mut self, expr: &'a Expr, index: &'a ExprIndex, is_assigned: bool) {
        let cx = self.cx;
        let (Some(outer), Some(element), Some(operand)) = (
            Outer::of(cx, &index.expr),
            cx.place_fact(expr),
            cx.value_fact(&index.index),
        ) else {
            return;
        };
        self.visit_expr(&index.index);
        let name = &outer.key;
        if self.use_fold_variable(&index.expr, &outer) {
            return;
        }
        if self.atomics.contains(name) {
            let help = format!(
                "use `{name}[..]` only with `+= -= &= |= ^=`, `min` or `max`, and read it after the loop"
            );
            return self.errors.add(
                expr,
                format!("`{name}` is `atomic`, and this is not one of the updates that allows"),
                help,
            );
        }
        let effect = match element.is_mutated {
            false => Effect::Read,
            true if is_assigned && self.at.is_certain => Effect::Overwrite,
            true => Effect::Update,
        };
        let is_range = operand.ty.contains("::ops::Range");
        let shape = outer.shape().filter(|shape| !self.is_value(&outer, shape));
        let edit = match shape.filter(|shape| {
            matches!(shape.core, Core::Ndarray(..)) || is_range || operand.ty == "usize"
        }) {
            Some(shape) if is_range => self
                .read_subslice(expr, &index.index, &outer, &shape, effect)
                .map(Edit::Subslice),
            Some(shape) => self
                .read_element(expr, &index.index, &outer, &shape, element, effect)
                .map(Edit::Element),
            None if element.is_mutated => {
                let cause = format!(
                    "hetacc cannot tell which elements the `IndexMut` of `{}` writes",
                    outer.fact.ty
                );
                return self.errors.add(
                    expr,
                    cause,
                    format!(
                        "index the slice or `Vec` inside it, as `{name}.data[..]`, with a `usize`"
                    ),
                );
            }
            None => {
                return self.use_place(&index.expr, Some(&Callee::Method(String::from("index"))));
            }
        };
        self.model
            .edits
            .extend(edit.map(|edit| (from_ref(expr), edit)));
    }

    pub(super) fn read_element(
        &mut self,
        expr: &'a Expr,
        operand: &'a Expr,
        outer: &Outer<'a>,
        shape: &Shape,
        element: &Fact,
        effect: Effect,
    ) -> Option<Site<'a>> {
        let array = match shape.core {
            Core::Ndarray(_, axes) if axes.is_none() || !cfg!(feature = "ndarray") => {
                let help = "turn on hetacc's feature `ndarray`, and use a fixed number of axes, as `Array2` has";
                self.errors.add(
                    &outer.tokens,
                    format!(
                        "`{}` is an `ndarray` array that cannot cross to a device",
                        outer.key
                    ),
                    help,
                );
                return None;
            }
            Core::Ndarray(..) => self.array(outer, shape, element)?,
            _ => self.array(outer, shape, outer.fact)?,
        };
        let is_mutable = effect != Effect::Read;
        self.touches.insert(
            expr,
            Touch {
                array: Some(array),
                writes: is_mutable,
                is_bulk: false,
            },
        );
        // Where no write can race, an index from data just means any element.
        let needs_structure = self.model.captures.arrays[array].is_written
            && effect != Effect::Shared
            && self.vouched() == 0;
        let mut at = self.at;
        let index = match self.model.captures.arrays[array].shape {
            Some((_, axes)) => self.flat_index(operand, outer, axes, needs_structure, &mut at),
            None => self.confirmed_index(operand, needs_structure),
        };
        let index = index.unwrap_or_else(|| self.unknown(expr, Int::USIZE));
        let mut site = Site {
            array,
            index: operand,
            proven: None,
            taken: None,
            is_mutable,
        };
        if self.read_by_scan(array, index, effect, expr) {
            return Some(site);
        }
        site.proven = self.is_modelled(index).then_some(index);
        let index = if self.follows_scan(index) {
            self.unknown(expr, Int::USIZE)
        } else {
            index
        };
        if !self.replaced.contains(&(array, index)) {
            let effect = if effect == Effect::Overwrite && site.proven.is_none() {
                Effect::Update
            } else {
                effect
            };
            self.within(at, |reader| {
                reader.access(
                    Target::Array(array),
                    index,
                    effect,
                    site.proven.is_some(),
                    expr,
                )
            });
            self.replaced
                .extend((effect == Effect::Overwrite).then_some((array, index)));
        }
        Some(site)
    }

    /// Whether the footprint can know the term's value in each iteration.
    pub(super) fn is_modelled(&self, term: TermId) -> bool {
        !self.model.terms[term].is_from_data && !self.follows_scan(term)
    }

    fn confirmed_index(&mut self, expr: &'a Expr, needs_structure: bool) -> Option<TermId> {
        let term = self.term(expr, Some(Int::USIZE))?;
        let is_bare_data = matches!(self.model.terms[term].kind, Kind::Unknown(_));
        if self.is_modelled(term) || needs_structure && !is_bare_data {
            self.model.confirmed.insert(expr, term);
            return Some(term);
        }
        None
    }

    /// `a[[i, j]]`, in row-major order. Each axis has a bounds check of its own.
    fn flat_index(
        &mut self,
        operand: &'a Expr,
        outer: &Outer<'a>,
        axes: usize,
        needs_structure: bool,
        at: &mut Position,
    ) -> Option<TermId> {
        let parts: Vec<_> = match peel(operand) {
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. }) => elems.iter().collect(),
            _ if self.cx.value_fact(operand)?.ty == "usize" => vec![operand],
            _ => return None,
        };
        let mut flat = None;
        for (axis, part) in parts.into_iter().enumerate().take(axes) {
            let len = self.axis(outer, axis)?;
            let along = match self.confirmed_index(part, false) {
                Some(along) => {
                    self.model.phantoms.push((outer.key.to_string(), len));
                    self.access(
                        Target::Phantom(self.model.phantoms.len() - 1),
                        along,
                        Effect::Read,
                        true,
                        part,
                    );
                    along
                }
                None if needs_structure => {
                    let left = self.unknown(part, Int::USIZE);
                    at.scope = self.new_scope(Scope::Guard {
                        parent: at.scope,
                        left,
                        relation: Relation::Less,
                        right: len,
                    });
                    left
                }
                None => return None,
            };
            let mut bounded = |left, op, right| {
                self.model.terms.add(
                    Kind::Binary {
                        op,
                        left,
                        right,
                        is_bounded: true,
                    },
                    Some(Int::USIZE),
                )
            };
            flat = Some(flat.map_or(along, |outer_axes| {
                let row = bounded(outer_axes, Operator::Mul, len);
                bounded(row, Operator::Add, along)
            }));
        }
        flat
    }

    fn read_subslice(
        &mut self,
        expr: &'a Expr,
        operand: &'a Expr,
        outer: &Outer<'a>,
        shape: &Shape,
        effect: Effect,
    ) -> Option<Site<'a>> {
        let array = self.array(outer, shape, outer.fact)?;
        let is_mutable = effect != Effect::Read;
        self.touches.insert(
            expr,
            Touch {
                array: Some(array),
                writes: is_mutable,
                is_bulk: true,
            },
        );
        let (zero, len) = (
            self.model.terms.constant(0),
            self.model.captures.arrays[array].len,
        );
        let taken = self
            .takes
            .get(&from_ref(expr))
            .copied()
            .and_then(|count| self.term(count, Some(Int::USIZE)));
        let taken = taken.filter(|&count| self.is_modelled(count));
        let mut ends = || {
            let Expr::Range(range) = peel(operand) else {
                return None;
            };
            let first = range
                .start
                .as_ref()
                .map_or(Some(zero), |start| self.confirmed_index(start, false))?;
            let end = range
                .end
                .as_ref()
                .map_or(Some(len), |end| self.confirmed_index(end, false))?;
            let end = self.model.terms.exact_with(
                end,
                Operator::Add,
                i128::from(matches!(range.limits, RangeLimits::Closed(_))),
            );
            let span = taken.unwrap_or_else(|| self.model.terms.exact(end, Operator::Sub, first));
            Some(self.each_of(first, span))
        };
        let (scope, index) =
            ends().unwrap_or_else(|| (self.at.scope, self.unknown(expr, Int::USIZE)));
        self.within(Position { scope, ..self.at }, |reader| {
            reader.access(Target::Array(array), index, effect, false, expr)
        });
        Some(Site {
            array,
            index: operand,
            proven: None,
            taken,
            is_mutable,
        })
    }

    pub(super) fn access(
        &mut self,
        target: Target,
        index: TermId,
        effect: Effect,
        is_hoisted: bool,
        at: &'a Expr,
    ) {
        let Position { scope, is_certain } = self.at;
        let is_guarded = self
            .model
            .enclosing(scope)
            .any(|scope| matches!(self.model.scopes[scope], Scope::Guard { .. }));
        self.model.accesses.push(Access {
            target,
            scope,
            index,
            effect,
            is_hoisted,
            is_unconditional: is_certain && !is_guarded,
            at,
        });
    }
}
