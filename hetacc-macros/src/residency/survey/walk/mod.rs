//! Goes through host code in the order of the source.

mod expressions;
mod marks;
mod mentions;
mod order;

use super::{Anchor, Binding, Event, EventCode, Frame, Root, Step, Survey, Tick, Unit, Use};
use crate::chains::Producers;
use crate::function::{Function, Marks};
use crate::residency::Formats;
use crate::residency::macros::raw_places;
use crate::syntax;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Block, Expr, Local, Macro, Pat, PatIdent, Stmt};

pub(super) fn survey<'f>(
    function: &'f Function,
    marks: &Marks<'f>,
    formats: &'f Formats,
) -> Survey<'f> {
    let signature = function.head.as_ref().map(|head| &head.sig);
    let block = &function.block;
    let mut roots = HashMap::new();
    syntax::walk_scopes_and_macros(
        signature,
        block,
        &|call| formats.arguments(call),
        &mut |expr, scope| {
            roots
                .extend(syntax::variable(expr).map(|name| (from_ref(expr), Root::of(scope, name))));
            true
        },
    );
    let mut walker = Walker {
        marks,
        formats,
        producers: &function.chains.producers,
        roots,
        references: HashSet::new(),
        raw_names: syntax::identifiers(quote::quote!(#signature #block)),
        is_function: signature.is_some(),
        survey: Survey::default(),
        open: Vec::new(),
        tick: 0,
        is_hoisted: false,
        is_unsafe: signature.is_some_and(|it| syntax::identifiers(&it.safety).contains("unsafe")),
    };
    walker.raw_names.retain(|name| name.starts_with("r#"));
    for input in signature.iter().flat_map(|signature| &signature.inputs) {
        walker.parameter(input);
    }
    let suspends = match signature {
        Some(signature) => signature.asyncness.is_some() && order::may_await(&walker, block),
        // Before any macro that could hide one, everything comes to the host.
        None => syntax::identifiers(block).contains("await"),
    };
    let frame = Frame {
        is_function: signature.is_some(),
        suspends,
        ..Frame::default()
    };
    walker.frame(frame, |walker| walker.visit_block(block));
    walker.survey
}

struct Walker<'w, 'f> {
    marks: &'w Marks<'f>,
    formats: &'f Formats,
    producers: &'f Producers,
    roots: HashMap<*const Expr, Root>,
    /// The parameters that own nothing.
    references: HashSet<Root>,
    raw_names: BTreeSet<String>,
    /// False for a mark on a statement, around which nothing is in sight.
    is_function: bool,
    survey: Survey<'f>,
    /// The frames around this place, innermost last.
    open: Vec<Open<'f>>,
    tick: Tick,
    /// Whether this is the header of a marked loop, which is printed from a copy.
    is_hoisted: bool,
    is_unsafe: bool,
}

struct Open<'f> {
    frame: Frame<'f>,
    unit: Option<usize>,
    steps: Vec<Step<'f>>,
}

impl<'f> Walker<'_, 'f> {
    fn next(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    fn top(&mut self) -> &mut Open<'f> {
        self.open.last_mut().expect("the function is a frame")
    }

    fn frame(&mut self, frame: Frame<'f>, walk: impl FnOnce(&mut Self)) {
        let start = self.next();
        let body = if frame.body == 0 { start } else { frame.body };
        self.open.push(Open {
            frame: Frame {
                start,
                body,
                ..frame
            },
            unit: None,
            steps: Vec::new(),
        });
        walk(self);
        let closed = self.open.pop().map(|open| open.frame);
        self.survey.frames.extend(closed);
    }

    fn unit(&mut self, anchor: Anchor<'f>, walk: impl FnOnce(&mut Self)) {
        if self.is_hoisted {
            return walk(self);
        }
        let top = self.top();
        let outer = top.unit.replace(top.frame.units.len());
        let around = outer.map_or_else(Vec::new, |number| {
            let outer = &top.frame.units[number];
            outer
                .around
                .iter()
                .copied()
                .chain((!order::is_settled(outer.anchor, anchor)).then_some(number))
                .collect()
        });
        top.frame.units.push(Unit {
            anchor,
            steps: top.steps.clone(),
            around,
        });
        if self.is_unsafe {
            mentions::mention(self, proc_macro2::Span::call_site(), Use::Unsafe);
        }
        walk(self);
        self.top().unit = outer;
    }

    fn event(&mut self, code: EventCode<'f>, walk: impl FnOnce(&mut Self)) {
        let top = self.top();
        let number = top.frame.events.len();
        let Some(unit) = top.unit else {
            return walk(self);
        };
        top.frame.events.push(Event { code, unit, end: 0 });
        walk(self);
        self.top().frame.events[number].end = self.next();
    }

    fn ticks_of(&mut self, walk: impl FnOnce(&mut Self)) -> Range<Tick> {
        let start = self.next();
        walk(self);
        start..self.next()
    }

    fn bind(&mut self, pattern: &'f Pat, local: Option<&'f Local>, source: Option<Range<Tick>>) {
        for variable in syntax::bindings(pattern) {
            let binding = Binding {
                name: &variable.ident,
                next: None,
                tick: self.next(),
                is_mutable: matches!(
                    variable,
                    PatIdent {
                        mutability: Some(_),
                        by_ref: None,
                        ..
                    }
                ),
                local,
                source: source.clone(),
                is_parameter: self.open.is_empty(),
            };
            self.survey.bindings.insert(variable, binding);
            self.survey.names.insert(variable.ident.to_string());
        }
    }

    fn parameter(&mut self, input: &'f syn::FnArg) {
        let is_reference = |ty: &syn::Type| matches!(ty, syn::Type::Reference(_));
        if let syn::FnArg::Receiver(receiver) = input {
            self.survey.receiver = Some(proc_macro2::Ident::new("self", receiver.self_token.span));
            self.survey.is_receiver_mutable = receiver.mutability.is_some();
        }
        let (is_borrowed, root) = match input {
            syn::FnArg::Receiver(receiver) => match &receiver.kind {
                syn::ReceiverKind::Typed(_, ty) => (is_reference(ty), Root::Receiver),
                kind => (
                    matches!(kind, syn::ReceiverKind::Reference(..)),
                    Root::Receiver,
                ),
            },
            syn::FnArg::Typed(typed) => {
                self.bind(&typed.pat, None, None);
                let Pat::Ident(variable) = &*typed.pat else {
                    return;
                };
                (is_reference(&typed.ty), Root::Binding(variable))
            }
        };
        if is_borrowed {
            self.references.insert(root);
        }
    }
}

impl<'f> Visit<'f> for Walker<'_, 'f> {
    fn visit_item(&mut self, _: &'f syn::Item) {}
    fn visit_attribute(&mut self, _: &'f syn::Attribute) {}
    fn visit_type(&mut self, _: &'f syn::Type) {}
    fn visit_generic_argument(&mut self, _: &'f syn::GenericArgument) {}

    fn visit_block(&mut self, block: &'f Block) {
        for (position, statement) in block.stmts.iter().enumerate() {
            let next = block.stmts.get(position + 1);
            let start = self.next();
            let repeats = false;
            mentions::operands(self, statement);
            self.top().steps.push(Step {
                block,
                statement,
                repeats,
            });
            self.unit(Anchor::Statement(statement), |walker| match statement {
                Stmt::Local(local) => walker.event(EventCode::Local(local, next), |walker| {
                    walker.visit_local(local)
                }),
                _ => walker.visit_stmt(statement),
            });
            if let (Stmt::Local(local), Some(statement)) = (statement, next) {
                let next = (
                    self.top().frame.start,
                    Step {
                        block,
                        statement,
                        repeats,
                    },
                );
                for variable in syntax::bindings(&local.pat) {
                    self.survey
                        .bindings
                        .entry(variable)
                        .and_modify(|binding| binding.next = Some(next));
                }
            }
            self.top().steps.pop();
            let ticks = start..self.next();
            self.survey.statements.insert(statement, ticks);
        }
    }

    fn visit_local(&mut self, local: &'f Local) {
        let start = self.next();
        if let Some(init) = &local.init {
            match &local.pat {
                Pat::Ident(PatIdent { by_ref: None, .. }) => self.visit_expr(&init.expr),
                Pat::Type(typed)
                    if matches!(*typed.pat, Pat::Ident(PatIdent { by_ref: None, .. })) =>
                {
                    self.visit_expr(&init.expr)
                }
                _ => expressions::matched(self, &init.expr),
            }
            init.diverge
                .iter()
                .for_each(|(_, otherwise)| self.visit_expr(otherwise));
        }
        let source = local.init.as_ref().map(|_| start..self.next());
        self.bind(&local.pat, Some(local), source);
    }

    fn visit_stmt_macro(&mut self, call: &'f syn::StmtMacro) {
        self.visit_macro(&call.mac);
        if self.formats.may_declare(&call.mac) {
            for name in syntax::identifiers(&call.mac.tokens) {
                mentions::mention(self, call.span(), Use::Declares(name));
            }
        }
    }

    fn visit_macro(&mut self, call: &'f Macro) {
        mentions::tokens(self, raw_places(call, &self.raw_names));
        if let Some(parsed) = self.formats.parsed(call) {
            self.survey.formats.push((call, parsed));
            return self
                .formats
                .arguments(call)
                .into_iter()
                .for_each(|argument| self.visit_expr(argument));
        }
        mentions::tokens(self, self.formats.places(call));
        // Around a statement, the user's macro may be defined where it sees the variables.
        if !self.formats.is_hygienic(call) || !self.is_function && self.formats.is_users(call) {
            mentions::mention(self, call.span(), Use::Anything);
        }
    }

    fn visit_expr(&mut self, expr: &'f Expr) {
        // One that cannot be a closure is an error, unless a call inside it shows that it is the host's.
        if let Some(number) = self
            .marks
            .loop_at(expr)
            .filter(|&number| crate::function::can_be_outlined(self.marks.loops[number].source))
        {
            marks::marked_loop(self, expr, number, &self.marks.loops[number]);
        } else if let Some(number) = self.marks.region_at(expr) {
            marks::region(self, expr, number);
        } else {
            expressions::host_expr(self, expr);
        }
    }
}
