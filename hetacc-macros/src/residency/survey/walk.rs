//! Goes through host code in the order of the source.

use super::{
    Anchor, Binding, Form, Frame, Mention, Place, Placed, Root, Step, Survey, Tick, Unit, Use,
};
use crate::function::{Function, Marked, Marks};
use crate::probe::reach::unborrowed;
use crate::residency::Formats;
use crate::syntax::{self, Code, Items, Walk, peel};
use proc_macro2::Span;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Local, Macro, Pat, PatIdent, Stmt};

pub(super) fn survey<'f>(
    function: &'f Function,
    marks: &Marks<'f>,
    formats: &'f Formats,
) -> Survey<'f> {
    let signature = function.head.as_ref().map(|head| &head.sig);
    let block = &function.block;
    let mut roots = HashMap::new();
    syntax::walk_scopes(signature, &function.block, &mut |expr, scope| {
        roots.extend(syntax::variable(expr).map(|name| (from_ref(expr), Root::of(scope, name))));
        true
    });
    let mut walker = Walker {
        marks,
        formats,
        roots,
        references: HashSet::new(),
        raw_names: syntax::identifiers(quote::quote!(#signature #block)),
        is_function: signature.is_some(),
        survey: Survey::default(),
        open: Vec::new(),
        tick: 0,
        is_hoisted: false,
    };
    walker.raw_names.retain(|name| name.starts_with("r#"));
    for input in signature.iter().flat_map(|signature| &signature.inputs) {
        walker.parameter(input);
    }
    let suspends = match signature {
        Some(signature) => signature.asyncness.is_some() && walker.may_await(block),
        // Before any macro that could hide one, everything comes home.
        None => syntax::identifiers(block).contains("await"),
    };
    let frame = Frame {
        is_function: signature.is_some(),
        suspends,
        ..Frame::default()
    };
    walker.frame(frame, |walker| walker.visit_block(&function.block));
    walker.survey
}

struct Walker<'w, 'f> {
    marks: &'w Marks<'f>,
    formats: &'f Formats,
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

    fn unit(&mut self, anchor: Anchor<'f>, is_orderly: bool, walk: impl FnOnce(&mut Self)) {
        if self.is_hoisted {
            return walk(self);
        }
        let top = self.top();
        let outer = top.unit.replace(top.frame.units.len());
        top.frame.units.push(Unit { anchor, is_orderly });
        walk(self);
        self.top().unit = outer;
    }

    /// An expression that may not be evaluated, and whose temporaries end with it.
    fn perhaps(&mut self, expr: &'f Expr) {
        if has_let(expr) {
            return self.visit_expr(expr);
        }
        let is_orderly = self.is_orderly(expr);
        self.unit(Anchor::Expr(expr), is_orderly, |walker| {
            walker.visit_expr(expr)
        });
    }

    /// A closure may run at any time while it lives, so to the frames around it a mention in it is
    /// one of the whole place, where the closure is made.
    fn mention(&mut self, span: Span, what: Use<'f>) -> Tick {
        let (tick, innermost) = (self.next(), self.open.len() - 1);
        for depth in 0..=innermost {
            let taken = self.taken(depth, &what);
            let what = match what.clone() {
                what if depth == innermost && !self.is_hoisted => what,
                Use::Place(place, Form::Indexed(site, _)) => {
                    Use::Place(place, Form::Whole(Some(site)))
                }
                Use::Place(place, Form::Swapped(_)) => Use::Place(place, Form::Whole(None)),
                Use::Swap(..) => continue,
                what => what,
            };
            let Open { frame, unit, .. } = &mut self.open[depth];
            for what in [what].into_iter().chain(taken) {
                frame.mentions.extend(unit.map(|unit| Mention {
                    tick,
                    unit,
                    span,
                    what,
                }));
            }
        }
        tick
    }

    /// What the closures inside the frame at `depth` may capture by value for this mention.
    fn taken(&self, depth: usize, what: &Use<'f>) -> Option<Use<'f>> {
        let Use::Place(Place { root, key }, form) = what else {
            return None;
        };
        let mut inner = self.open[depth + 1..].iter().map(|open| &open.frame);
        let is_in_closure = self.open.last()?.frame.body != self.open[depth].frame.body;
        let field = match *form {
            _ if self.references.contains(root) => return None,
            _ if inner.any(|frame| frame.moves) => None,
            Form::Whole(site) if is_in_closure && !key.fields().is_empty() => site,
            _ => return None,
        };
        let (root, key) = (*root, key.variable());
        Some(Use::Place(Place { root, key }, Form::Taken(field)))
    }

    fn number(&mut self, expr: &Expr) {
        let number = self.survey.numbers.len();
        self.survey.numbers.entry(expr).or_insert(number);
    }

    fn place(&self, expr: &Expr) -> Option<Place> {
        let (variable, key) = syntax::place(expr)?;
        let root = self
            .roots
            .get(&from_ref(variable))
            .copied()
            .unwrap_or(Root::Unknown);
        let name = key.root();
        let is_item = matches!(name, "None" | "Self")
            || self.is_function
                && name.starts_with(char::is_uppercase)
                && !self.survey.names.contains(name);
        (!is_item).then_some(Place { root, key })
    }

    /// False, with nothing done, if the expression is no place.
    fn use_place(&mut self, expr: &'f Expr, form: Form<'f>) -> bool {
        let Some(place) = self.place(expr) else {
            return false;
        };
        form.site().into_iter().for_each(|site| self.number(site));
        self.mention(expr.span(), Use::Place(place, form));
        true
    }

    /// A place that a pattern binds into or that is assigned, where the probe cannot stand in for it.
    fn unprobed(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|part| self.unprobed(part)),
            _ if self.use_place(expr, Form::Whole(None)) => {}
            _ => self.visit_expr(expr),
        }
    }

    fn bind(
        &mut self,
        pattern: &'f Pat,
        local: Option<(&'f Local, std::ops::Range<Tick>)>,
        is_parameter: bool,
    ) {
        for variable in syntax::bindings(pattern) {
            let binding = Binding {
                tick: self.next(),
                is_mutable: matches!(
                    variable,
                    PatIdent {
                        mutability: Some(_),
                        by_ref: None,
                        ..
                    }
                ),
                local: local.clone(),
                is_parameter,
            };
            self.survey.bindings.insert(variable, binding);
            self.survey.names.insert(variable.ident.to_string());
        }
    }

    fn parameter(&mut self, input: &'f syn::FnArg) {
        let (ty, root) = match input {
            syn::FnArg::Receiver(receiver) => (&receiver.ty, Root::Receiver),
            syn::FnArg::Typed(typed) => {
                self.bind(&typed.pat, None, true);
                let Pat::Ident(variable) = &*typed.pat else {
                    return;
                };
                (&typed.ty, Root::Binding(variable))
            }
        };
        if let syn::Type::Reference(_) = **ty {
            self.references.insert(root);
        }
    }

    /// Whether it can leave an array stale that the host has just been given.
    fn outdates(&self, expr: &Expr) -> bool {
        self.marks.loop_at(expr).is_some() || self.swapped(expr).is_some()
    }

    fn has_outdating(&self, code: &impl Code) -> bool {
        code.any_expr(|expr| self.outdates(expr))
    }

    fn is_orderly(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Block(_) | Expr::Unsafe(_) | Expr::Loop(_) => true,
            Expr::ForLoop(source) => !self.has_outdating(&*source.expr),
            Expr::While(source) => !self.has_outdating(&*source.cond),
            Expr::If(choice) => {
                let mut otherwise = choice.else_branch.iter();
                !self.has_outdating(&*choice.cond)
                    && otherwise.all(|(_, other)| self.is_orderly(other))
            }
            Expr::Match(choice) => {
                let mut guards = choice.arms.iter().filter_map(|arm| arm.guard.as_ref());
                !self.has_outdating(&*choice.expr)
                    && guards.all(|(_, guard)| !self.has_outdating(&**guard))
            }
            // A closure's loops cannot keep anything of this frame's.
            _ => !expr.any_expr(|part| {
                !std::ptr::eq(part, expr) && self.outdates(part) && !in_closure(expr, part)
            }),
        }
    }

    fn may_await(&self, code: &impl quote::ToTokens) -> bool {
        let mut calls = Calls(self.formats, false);
        if let Ok(block) = syn::parse2::<Expr>(code.to_token_stream()) {
            calls.visit_expr(&block);
        }
        calls.1 || syntax::identifiers(code).contains("await")
    }

    fn marked_loop(&mut self, expr: &'f Expr, number: usize, marked: &Marked<'f>) {
        self.unit(Anchor::Expr(expr), true, |walker| {
            let was_hoisted = std::mem::replace(&mut walker.is_hoisted, true);
            walker.clauses(&marked.clauses);
            walker.header(&Walk::of(&marked.source.expr));
            walker.is_hoisted = was_hoisted;
            let tick = walker.mention(marked.source.for_token.span, Use::Loop(number));
            let top = walker.top();
            let steps = top.steps.clone();
            top.frame.loops.push(Placed {
                number,
                tick,
                steps,
            });
        });
    }

    /// The expressions in clauses are printed as they are written, so they count as a macro's do.
    fn clauses(&mut self, clauses: &crate::clauses::Clauses) {
        for expr in clauses.conditions.iter().chain(&clauses.device) {
            self.tokens(crate::residency::macros::places_in(expr));
        }
    }

    fn tokens(&mut self, places: Vec<(proc_macro2::Ident, syntax::Key, bool)>) {
        for (name, key, is_length) in places {
            let form = if is_length {
                Form::Length(None)
            } else {
                Form::Whole(None)
            };
            self.mention(
                name.span(),
                Use::Place(
                    Place {
                        root: Root::Unknown,
                        key,
                    },
                    form,
                ),
            );
        }
    }

    /// What the host evaluates of a header. The arrays that it iterates are the loop's.
    fn header(&mut self, walk: &Walk<'f>) {
        match walk {
            Walk::Range(range, _) => self.visit_expr(range),
            Walk::Items(Items {
                source,
                part,
                style,
            }) => {
                if syntax::place(source).is_none() {
                    self.visit_expr(source);
                }
                part.iter()
                    .chain(&style.size())
                    .for_each(|expr| self.visit_expr(expr));
            }
            Walk::Zip(left, right) => [left, right].into_iter().for_each(|own| self.header(own)),
            Walk::Enumerate(inner) | Walk::Rev(inner) | Walk::Copied(inner) => self.header(inner),
            Walk::StepBy(inner, amount) | Walk::Skip(inner, amount) | Walk::Take(inner, amount) => {
                self.header(inner);
                self.visit_expr(amount);
            }
        }
    }

    fn region(&mut self, expr: &'f Expr, number: usize) {
        let start = self.next();
        self.clauses(&self.marks.regions[number].clauses);
        if self.top().frame.suspends && !self.may_await(expr) {
            let frame = Frame {
                body: self.top().frame.body,
                ..Frame::default()
            };
            self.frame(frame, |walker| walker.host_expr(expr));
        } else {
            self.host_expr(expr);
        }
        let ticks = start..self.next();
        self.survey.regions.insert(number, ticks);
    }

    fn repeated(&mut self, walk: impl FnOnce(&mut Self)) {
        let step = self.top().steps.len().checked_sub(1);
        let set = |walker: &mut Self, repeats| {
            step.map(|step| std::mem::replace(&mut walker.top().steps[step].repeats, repeats))
        };
        let before = set(self, true);
        walk(self);
        set(self, before.unwrap_or_default());
    }

    /// The parts of a [`Use::Swap`], if the expression looks like one.
    fn swapped<'e>(&self, expr: &'e Expr) -> Option<(&'e Expr, [Place; 2])> {
        let (told, operands) = match expr {
            Expr::Call(call) => {
                let Expr::Path(path) = &*call.func else {
                    return None;
                };
                let is_swap = path.path.segments.last()?.ident == "swap";
                (&*call.func, is_swap.then_some(&call.args)?)
            }
            Expr::Assign(assignment) => match (&*assignment.left, &*assignment.right) {
                (Expr::Tuple(left), right @ Expr::Tuple(values))
                    if left.elems.iter().eq(values.elems.iter().rev()) =>
                {
                    (right, &left.elems)
                }
                _ => return None,
            },
            _ => return None,
        };
        let places = operands.iter().map(|own| self.place(unborrowed(own)));
        let [one, other] = places.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        (!one.overlaps(&other)).then_some((told, [one, other]))
    }

    /// False, with nothing done, if the expression is no swap.
    fn swap(&mut self, expr: &'f Expr) -> bool {
        let Some((told, places)) = self.swapped(expr) else {
            return false;
        };
        self.number(told);
        let tick = self.mention(expr.span(), Use::Swap(told, places.clone()));
        for place in places {
            self.mention(expr.span(), Use::Place(place, Form::Swapped(tick)));
        }
        true
    }

    fn host_expr(&mut self, expr: &'f Expr) {
        match expr {
            _ if self.use_place(expr, Form::Whole(Some(expr))) || self.swap(expr) => {}
            Expr::Reference(syn::ExprReference {
                mutability: None,
                expr,
                ..
            }) if self.use_place(expr, Form::Borrowed(expr)) => {}
            Expr::MethodCall(call)
                if (call.method == "len" || call.method == "is_empty")
                    && call.args.is_empty()
                    && self.use_place(&call.receiver, Form::Length(Some(&call.receiver))) => {}
            Expr::Index(index) if self.place(&index.expr).is_some() => {
                self.visit_expr(&index.index);
                self.number(&index.index);
                self.use_place(&index.expr, Form::Indexed(&index.expr, &index.index));
            }
            Expr::Call(call) => {
                match self.place(&call.func) {
                    Some(Place {
                        root: Root::Unknown,
                        ..
                    }) => {}
                    _ => self.unprobed(&call.func),
                }
                call.args
                    .iter()
                    .for_each(|argument| self.visit_expr(argument));
            }
            Expr::Assign(assignment) => {
                self.visit_expr(&assignment.right);
                self.unprobed(&assignment.left);
            }
            Expr::Binary(syn::ExprBinary {
                left,
                op: BinOp::And(_) | BinOp::Or(_),
                right,
                ..
            }) => {
                self.visit_expr(left);
                self.perhaps(right);
            }
            Expr::Let(test) => {
                self.unprobed(&test.expr);
                self.bind(&test.pat, None, false);
            }
            Expr::If(choice) => {
                self.perhaps(&choice.cond);
                self.visit_block(&choice.then_branch);
                choice
                    .else_branch
                    .iter()
                    .for_each(|(_, other)| self.visit_expr(other));
            }
            Expr::Match(choice) => {
                self.unprobed(&choice.expr);
                for arm in &choice.arms {
                    self.bind(&arm.pat, None, false);
                    arm.guard.iter().for_each(|(_, guard)| self.perhaps(guard));
                    self.perhaps(&arm.body);
                }
            }
            Expr::ForLoop(source) => {
                self.visit_expr(&source.expr);
                self.bind(&source.pat, None, false);
                self.repeated(|walker| walker.visit_block(&source.body));
            }
            Expr::While(source) => self.repeated(|walker| {
                let is_orderly = walker.is_orderly(expr);
                walker.unit(Anchor::Turn(expr), is_orderly, |walker| {
                    walker.perhaps(&source.cond)
                });
                walker.visit_block(&source.body);
            }),
            Expr::Loop(source) => self.repeated(|walker| walker.visit_block(&source.body)),
            Expr::Closure(closure) => {
                closure
                    .inputs
                    .iter()
                    .for_each(|input| self.bind(input, None, false));
                let suspends = closure.asyncness.is_some() && self.may_await(&closure.body);
                self.frame(
                    Frame {
                        suspends,
                        moves: closure.capture.is_some(),
                        ..Frame::default()
                    },
                    |walker| walker.visit_expr(&closure.body),
                );
            }
            Expr::Async(block) => {
                let suspends = self.may_await(&block.block);
                self.frame(
                    Frame {
                        suspends,
                        moves: block.capture.is_some(),
                        ..Frame::default()
                    },
                    |walker| walker.visit_block(&block.block),
                );
            }
            Expr::Await(wait) => {
                self.visit_expr(&wait.base);
                let tick = self.next();
                self.top().frame.awaits.push((tick, wait.await_token.span));
            }
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            _ => visit::visit_expr(self, expr),
        }
    }
}

impl<'f> Visit<'f> for Walker<'_, 'f> {
    fn visit_item(&mut self, _: &'f syn::Item) {}
    fn visit_attribute(&mut self, _: &'f syn::Attribute) {}
    fn visit_type(&mut self, _: &'f syn::Type) {}
    fn visit_generic_argument(&mut self, _: &'f syn::GenericArgument) {}

    fn visit_block(&mut self, block: &'f Block) {
        for statement in &block.stmts {
            let is_orderly = match statement {
                Stmt::Expr(expr, _) => self.is_orderly(expr),
                Stmt::Local(Local {
                    init: Some(init), ..
                }) => self.is_orderly(&init.expr),
                _ => true,
            };
            let (start, repeats) = (self.next(), false);
            self.top().steps.push(Step {
                block,
                statement,
                repeats,
            });
            self.unit(Anchor::Statement(statement), is_orderly, |walker| {
                walker.visit_stmt(statement)
            });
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
                _ => self.unprobed(&init.expr),
            }
            init.diverge
                .iter()
                .for_each(|(_, otherwise)| self.visit_expr(otherwise));
        }
        let ticks = start..self.next();
        self.bind(&local.pat, Some((local, ticks)), false);
    }

    /// The shorthand `Name { field }` has no expression to stand in for.
    fn visit_field_value(&mut self, field: &'f syn::FieldValue) {
        match field.colon_token {
            Some(_) => self.visit_expr(&field.expr),
            None => self.unprobed(&field.expr),
        }
    }

    fn visit_stmt_macro(&mut self, call: &'f syn::StmtMacro) {
        self.visit_macro(&call.mac);
        if self.formats.may_declare(&call.mac) {
            for name in syntax::identifiers(&call.mac.tokens) {
                self.mention(call.span(), Use::Declares(name));
            }
        }
    }

    fn visit_macro(&mut self, call: &'f Macro) {
        self.tokens(crate::residency::macros::raw_places(call, &self.raw_names));
        if let Some(parsed) = self.formats.parsed(call) {
            self.survey.formats.push((call, parsed));
            return parsed.stmts.iter().for_each(|only| self.visit_stmt(only));
        }
        self.tokens(self.formats.places(call));
        // Around a statement, the user's macro may be defined where it sees the variables.
        if !self.formats.is_hygienic(call) || !self.is_function && self.formats.is_users(call) {
            self.mention(call.span(), Use::Anything);
        }
    }

    fn visit_expr(&mut self, expr: &'f Expr) {
        if let Some(number) = self.marks.loop_at(expr) {
            self.marked_loop(expr, number, &self.marks.loops[number]);
        } else if let Some(number) = self.marks.region_at(expr) {
            self.region(expr, number);
        } else {
            self.host_expr(expr);
        }
    }
}

/// Whether it is a condition that declares variables.
fn has_let(expr: &Expr) -> bool {
    match expr {
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        other => matches!(other, Expr::Let(_)),
    }
}

fn in_closure(outer: &Expr, inner: &Expr) -> bool {
    let has_it = |closure: &Expr| closure.any_expr(|part| std::ptr::eq(part, inner));
    outer.any_expr(|part| matches!(part, Expr::Closure(_) | Expr::Async(_)) && has_it(part))
}

/// Looks for a macro that could hide an `.await`.
struct Calls<'f>(&'f Formats, bool);

impl Visit<'_> for Calls<'_> {
    fn visit_macro(&mut self, call: &Macro) {
        self.1 |= self.0.may_declare(call);
    }
}
