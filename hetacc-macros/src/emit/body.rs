//! One iteration of a loop: the user's code, with its uses of captures redirected.

use super::terms::{invariant, predicted};
use super::{Loop, list, nth};
use crate::model::shape::{Shape, primitive};
use crate::model::terms::{Holder, Int, Kind, TermId};
use crate::model::{Edit, InnerLoop, Item, Site, Step, Yield};
use crate::syntax::{self, Form, Rewrite, Tree, Update, generated};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::{Expr, ExprForLoop, Stmt};

/// Which of a loop's bodies this is.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) is_on_host: bool,
    /// The first pass of a scan.
    pub(super) measures: bool,
    /// The streams' elements are in registers.
    pub(super) is_packed: bool,
    /// A whole warp runs it.
    pub(super) is_spread: bool,
}

struct Emitter<'e, 'a> {
    of: &'e Loop<'a>,
    mode: Mode,
    /// The values from data that predictions build on, by the number of their expression.
    notes: HashMap<usize, TermId>,
}

impl Loop<'_> {
    /// The statements of a closure that has `frame`, `counters`, `checked` and the mode's own.
    pub(super) fn body(&self, mode: Mode) -> TokenStream {
        let terms = &self.model.terms;
        let parts = terms.reachable(self.model.confirmed.values().copied(), Kind::operands);
        let notes = parts.into_iter().filter_map(|id| {
            if let Kind::Unknown(number) = terms[id].kind {
                Some((number, id))
            } else {
                None
            }
        });
        let notes: Vec<_> = notes.collect();
        let notebooks = notes.iter().map(|&(_, id)| {
            let (name, ty) = (generated("note", id), terms[id].ty);
            quote!(let #name = ::core::cell::Cell::<#ty>::new(0);)
        });
        let scans = self
            .outer_folds(true)
            .into_iter()
            .filter(|_| !mode.measures)
            .map(|fold| {
                let (name, op, before) = (
                    generated("running", fold),
                    generated("op", fold),
                    self.total(fold, "before"),
                );
                let start = generated("value", self.model.folds[fold].start.unwrap_or(0));
                quote!(let mut #name = __kernels::fold::Reduce::finish(#op, #start, #before);)
            });
        let emitter = Emitter {
            of: self,
            mode,
            notes: notes.iter().copied().collect(),
        };
        let closures = self
            .cx
            .body
            .prelude
            .iter()
            .map(|definition| emitter.closure(definition));
        let (variables, places, nest) = (
            self.variables(),
            self.places(),
            emitter.expr(self.cx.body.top),
        );
        quote!(#variables #places #(#notebooks)* #(#scans)* #(#closures)* #nest; __kernels::index::Finished)
    }
}

impl<'a> Rewrite<'a> for Emitter<'_, 'a> {
    fn tree(&self) -> &Tree<'a> {
        &self.of.cx.body.tree
    }

    fn replace_expr(&self, expr: &'a Expr) -> Option<TokenStream> {
        let model = &self.of.model;
        let mut tokens = match model
            .levels
            .iter()
            .position(|level| std::ptr::eq(level.expr, expr))
        {
            Some(level) => Some(self.level(level)),
            None => model
                .edits
                .get(&from_ref(expr))
                .map(|edit| self.edit(expr, edit)),
        };
        if let Some(&note) = self.notes.get(&self.tree().number(expr)) {
            let (notebook, actual) = (
                generated("note", note),
                tokens.unwrap_or_else(|| self.inside(expr)),
            );
            tokens = Some(quote!(__kernels::index::note(&#notebook, #actual)));
        }
        if let Some(&term) = model
            .confirmed
            .get(&from_ref(expr))
            .filter(|_| syntax::integer_literal(expr).is_none())
        {
            let (actual, span) = (tokens.unwrap_or_else(|| self.inside(expr)), expr.span());
            let (predicted, ty) = (predicted(model, term, span), model.terms[term].ty);
            tokens =
                Some(quote_spanned!(span=> __kernels::index::agree::<#ty>(#actual, #predicted)));
        }
        // An operator reports a panic at its operands' span, so a replaced operand keeps the user's.
        let is_statement = matches!(expr, Expr::ForLoop(_) | Expr::If(_));
        tokens.map(|tokens| {
            if is_statement {
                tokens
            } else {
                quote_spanned!(expr.span()=> (#tokens))
            }
        })
    }

    fn replace_statement(&self, statement: &'a Stmt) -> Option<TokenStream> {
        if self.mode.measures && self.of.model.unmeasured.contains(&from_ref(statement)) {
            return Some(TokenStream::new());
        }
        (self.mode.is_spread && self.of.model.last_spread == Some(statement)).then(|| {
            let (statement, leads) = (self.inside_statement(statement), generated("leads", 0));
            quote!(#statement; if !#leads { return __kernels::index::Finished; })
        })
    }
}

impl<'a> Emitter<'_, 'a> {
    /// A closure from before the loop. The uses that fixed its types there may not be here.
    fn closure(&self, definition: &'a Stmt) -> TokenStream {
        let Stmt::Local(syn::Local {
            pat,
            init: Some(init),
            ..
        }) = definition
        else {
            unreachable!("the prelude defines closures")
        };
        let Expr::Closure(closure) = &*init.expr else {
            unreachable!("the prelude defines closures")
        };
        let named = |fact: Option<&crate::probe::Fact>| {
            let ty = Shape::of(&fact?.ty)?.whole;
            (!self.mode.is_on_host || primitive(&ty).is_some())
                .then(|| self.of.generics.for_device(&ty))
        };
        let inputs = closure.inputs.iter().map(|input| match input {
            syn::Pat::Ident(binding) => named(self.of.cx.binding_fact(binding))
                .map_or_else(|| quote!(#input), |ty| quote!(#input: #ty)),
            other => quote!(#other),
        });
        let result = named(self.of.cx.value_fact(&init.expr)).filter(|ty| primitive(ty).is_some());
        let (output, body) = (
            result.map_or_else(|| closure.output.to_token_stream(), |ty| quote!(-> #ty)),
            self.expr(&closure.body),
        );
        quote!(let #pat = |#(#inputs),*| #output { #body };)
    }

    fn level(&self, level: usize) -> TokenStream {
        let level = &self.of.model.levels[level];
        let bounds = level
            .bounds
            .iter()
            .filter(|bound| syntax::integer_literal(bound).is_none())
            .map(|bound| self.expr(bound));
        let (pattern, item, body) = (
            &level.source.pat,
            self.item(&level.item),
            self.statements(&level.source.body),
        );
        quote!({ #(let _ = #bounds;)* let #pattern = #item; { #body } })
    }

    fn item(&self, item: &Item) -> TokenStream {
        let model = &self.of.model;
        let leaf = match item {
            Item::Leaf(leaf) => model.leaves[*leaf],
            Item::Pair(left, right) => {
                let (left, right) = (self.item(left), self.item(right));
                return quote!((#left, #right));
            }
        };
        let position = generated("variable", leaf.holder);
        let element = |array, mutable: bool| {
            let is_it = |term: TermId| matches!(model.terms[term].kind, Kind::Variable(Holder::Loop(own), _) if own == leaf.holder);
            let (view, mutable) = (generated("array", array), mutable && !self.mode.measures);
            let at = if mutable { quote!(at_mut) } else { quote!(at) };
            self.packed(array, is_it, mutable)
                .unwrap_or_else(|| quote!(#view.#at(#position, false)))
        };
        match leaf.yields {
            Yield::Position => quote!(#position),
            Yield::Element { array, mutable } => element(array, mutable),
            Yield::Copy { array } => {
                let element = element(array, false);
                quote!(*#element)
            }
            Yield::Chunk {
                array,
                mutable,
                size,
                end,
            } => {
                let (view, size) = (
                    generated("array", array),
                    invariant(model, size, Int::USIZE),
                );
                let len = end.map(|end| invariant(model, end, Int::USIZE)).map_or(
                    quote!(#size),
                    |end| quote!(::core::cmp::min(#size, #end.wrapping_sub(#position))),
                );
                let slice = if mutable && !self.mode.measures {
                    quote!(slice_mut)
                } else {
                    quote!(slice)
                };
                quote!(#view.#slice(#position..#position.wrapping_add(#len)))
            }
        }
    }

    /// A reference to the register that holds the element, if the access is a stream's.
    fn packed(
        &self,
        array: usize,
        is_index: impl Fn(TermId) -> bool,
        mutable: bool,
    ) -> Option<TokenStream> {
        let mut streams = self.of.model.streams.iter();
        let path = nth(streams.position(|stream| {
            self.mode.is_packed && stream.array == array && is_index(stream.index)
        })?);
        let (packs, lane, mutable) = (
            generated("packs", 0),
            generated("lane", 0),
            mutable.then(|| quote!(mut)),
        );
        Some(quote!((&#mutable #packs #path [#lane])))
    }

    fn edit(&self, expr: &'a Expr, edit: &Edit<'a>) -> TokenStream {
        match edit {
            Edit::Capture(tokens) => tokens.clone(),
            Edit::Element(site) => {
                let reference =
                    self.element(expr, site, if site.is_mutable { "at_mut" } else { "at" });
                quote!((*#reference))
            }
            Edit::Subslice(site) => {
                let (view, range) = (generated("array", site.array), self.expr(site.index));
                let mut indices = quote_spanned!(expr.span()=> #view.indices(#range));
                if let Some(count) = site
                    .taken
                    .map(|count| predicted(&self.of.model, count, expr.span()))
                {
                    indices = quote!(__kernels::view::take(#indices, #count));
                }
                let indices = self.watched(site, indices, true, expr.span());
                let slice = if site.is_mutable {
                    quote!(slice_mut)
                } else {
                    quote!(slice)
                };
                quote!((*#view.#slice(#indices)))
            }
            Edit::Reduce {
                fold,
                indexes,
                update,
            } => self.update(*fold, indexes, *update),
            Edit::Scan { fold, update } if self.mode.measures => self.update(*fold, &[], *update),
            Edit::Scan { fold, update } => {
                let (running, operand) = (generated("running", *fold), self.expr(update.operand));
                match update.form {
                    Form::Binary(op) => {
                        quote_spanned!(expr.span()=> { #running = (#running) #op (#operand); })
                    }
                    _ => quote_spanned!(expr.span()=> { (#running) += #operand; }),
                }
            }
            Edit::Atomic {
                site,
                steps,
                update,
                operand,
            } => self.atomic(expr, site, steps, update, operand),
            Edit::Inner(inner) => {
                let Expr::ForLoop(source) = expr else {
                    unreachable!("an inner loop is a `for`")
                };
                self.inner_loop(source, inner)
            }
            Edit::Skip => quote!((return __kernels::index::Finished)),
        }
    }

    /// Calls one of the view's methods that take an index.
    fn element(&self, expr: &Expr, site: &Site<'a>, method: &str) -> TokenStream {
        let (span, mut index) = (expr.span(), self.expr(site.index));
        if let Some(register) = self.packed(
            site.array,
            |stream| site.proven == Some(stream),
            site.is_mutable,
        ) {
            return quote!({ let _ = #index; #register });
        }
        let mut checked = if site.proven.is_some() {
            generated("checked", 0).into_token_stream()
        } else {
            quote!(true)
        };
        if let Some((shape, _)) = self.of.model.captures.arrays[site.array].shape {
            let is_single = self
                .of
                .cx
                .value_fact(site.index)
                .is_some_and(|fact| fact.ty == "usize");
            let (shape, axes) = (
                generated("value", shape),
                if is_single { quote!([#index]) } else { index },
            );
            (index, checked) = (
                quote_spanned!(span=> #shape.flatten(#axes, #checked)),
                quote!(false),
            );
        }
        let (view, method) = (
            generated("array", site.array),
            format_ident!("{method}", span = span),
        );
        let index = if method == "address" {
            index
        } else {
            self.watched(site, index, false, span)
        };
        quote_spanned!(span=> #view.#method(#index, #checked))
    }

    /// Lets the emulated device check the claim of `unsafe(independent)`.
    fn watched(
        &self,
        site: &Site<'_>,
        index: TokenStream,
        is_range: bool,
        span: Span,
    ) -> TokenStream {
        let (array, vouched) = (
            &self.of.model.captures.arrays[site.array],
            crate::model::vouched(self.of.cx.clauses),
        );
        if !self.mode.is_on_host || self.mode.measures || vouched == 0 || !array.is_written {
            return index;
        }
        let (name, writes, held, counters) = (
            array.key.to_string(),
            site.is_mutable,
            generated("index", 0),
            generated("counters", 0),
        );
        let indices = if is_range {
            quote!(#held.clone())
        } else {
            quote!(#held..::core::primitive::usize::saturating_add(#held, 1))
        };
        let touch = quote_spanned!(span=> __hetacc::touch(#name, #indices, #writes, &#counters[..#vouched]));
        quote!({ let #held = #index; #touch; #held })
    }

    fn update(&self, fold: usize, indexes: &[&'a Expr], update: Update<'a>) -> TokenStream {
        let (whole, elements) = (
            generated("op", fold),
            indexes.iter().map(|_| syn::Index::from(0)),
        );
        let (op, operand, held) = (
            quote!(#whole #(.#elements)*),
            self.expr(update.operand),
            generated("operand", 0),
        );
        let operand = match update.form {
            Form::Compound(_) | Form::Binary(_) => {
                quote!(__kernels::fold::Reduce::operand(#op, #operand))
            }
            _ => quote!(__kernels::fold::Reduce::typed(#op, #operand)),
        };
        let total = indexes
            .iter()
            .fold(self.of.total(fold, "totals"), |total, index| {
                let (span, index) = (update.target.span(), self.expr(index));
                quote_spanned!(span=> (#total)[#index])
            });
        let is_custom = self
            .of
            .built_in(&self.of.model.folds[fold], update)
            .is_none();
        let counts = if is_custom && matches!(update.form, Form::Compare(_)) {
            quote!(__kernels::fold::comparable(&#held))
        } else {
            quote!(true)
        };
        quote!({ let #held = #operand; if #counts { __kernels::fold::Reduce::update(#op, #held, &mut #total); } })
    }

    fn atomic(
        &self,
        expr: &Expr,
        site: &Site<'a>,
        steps: &[Step<'a>],
        update: &syn::Ident,
        operand: &'a Expr,
    ) -> TokenStream {
        let (held, place, span) = (
            generated("operand", 0),
            generated("pointer", 0),
            expr.span(),
        );
        let (operand, element, checks) = (
            self.expr(operand),
            self.element(expr, site, "address"),
            self.of.cx.overflow_checks,
        );
        let steps = steps.iter().map(|step| match step {
            Step::Index(index) => {
                let index = self.expr(index);
                quote_spanned!(span=> __kernels::view::element(#place, #index))
            }
            // The reference makes rustc refuse a packed field, which may be misaligned.
            Step::Field(member) => quote!(unsafe { if false { let _ = &(*#place).#member; } &raw mut (*#place).#member }),
        });
        let call = quote_spanned!(span=> __kernels::atomic::update(#held, #place, __kernels::atomic::Update::#update, #checks));
        // SAFETY of the generated code: the place is in bounds, and the model allows no other use of it.
        quote!({ let #held = #operand; let #place = #element; #(let #place = #steps;)* unsafe { #call } })
    }

    fn inner_loop(&self, source: &'a ExprForLoop, inner: &InnerLoop) -> TokenStream {
        let ExprForLoop { label, pat, .. } = source;
        let (mut header, body, item) = (
            self.expr(&source.expr),
            self.statements(&source.body),
            generated("item", 0),
        );
        let variable = inner.variable.map(|(holder, limit)| match (generated("variable", holder), limit) {
            (name, None) => quote!(let #name = #item;),
            (name, Some(limit)) => {
                let limit = predicted(&self.of.model, limit, source.expr.span());
                quote!(let #name = #item.0; __kernels::index::agree::<bool>(#name < #limit, true);)
            }
        });
        let (mut before, mut each, mut after) =
            (TokenStream::new(), TokenStream::new(), TokenStream::new());
        let lanes = if self.mode.is_spread && inner.is_spread {
            quote!(__kernels::gpu::Warp)
        } else {
            quote!(__kernels::fold::OneThread)
        };
        for (position, &fold) in inner.folds.iter().enumerate() {
            let (op, own, number) = (generated("op", fold), generated("lanes", fold), 2 + fold);
            let (definition, ops, finish) = (
                self.of.define_op(fold),
                list([quote!(#op)]),
                self.of.finish(fold),
            );
            let (totals, total) = (generated("totals", number), generated("final", number));
            before.extend(quote!(#definition let mut #own = <#lanes<_> as __kernels::fold::Lanes<_>>::new(#ops);));
            each.extend(quote!(let #totals = __kernels::fold::Lanes::next_total(&mut #own);));
            after.extend(quote!(let #total = __kernels::fold::Lanes::total(#own); #finish));
            if position == 0 {
                header = quote!(<#lanes<_> as __kernels::fold::Lanes<_>>::share(#ops, #header));
            }
        }
        quote!({ #before #label for #item in (#header) { #variable #each let #pat = #item; { #body } } #after })
    }
}
