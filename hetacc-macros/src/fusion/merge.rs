//! The source of a fused loop. Its types are those that the probe found in its parts.
//!
//! ```text
//! for index0 in rows { for index1 in columns {
//!     { let r = index0; let row = r * n; let c = index1; { .. } }
//!     { let y = index0; let x = index1; { .. } }
//! } }
//! ```

use crate::clauses::{Clauses, Direction};
use crate::emit::Loop;
use crate::function::Marked;
use crate::probe::{Fact, Facts, Subject};
use crate::syntax::{Body, Source, escaping_jumps, generated};
use proc_macro2::Span;
use std::ptr::from_ref;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprBlock, ExprForLoop, Lifetime, PatIdent, Stmt, parse_quote};

pub(super) struct Merged<'a> {
    pub(super) parts: &'a [Loop<'a>],
    pub(super) number: usize,
    pub(super) marked: Marked<'a>,
    pub(super) facts: Facts,
    source: Source,
}

impl<'a> Merged<'a> {
    pub(super) fn of(parts: &'a [Loop<'a>], number: usize) -> Merged<'a> {
        let first = &parts[0];
        let mut statements: Vec<_> = parts.iter().map(body_of).collect();
        for (depth, level) in first.model.levels.iter().enumerate().rev() {
            let index = generated("index", depth);
            let source = ExprForLoop {
                attrs: Vec::new(),
                label: None,
                pat: parse_quote!(#index),
                body: block(statements),
                ..level.source.clone()
            };
            statements = vec![Stmt::Expr(Expr::ForLoop(source), None)];
        }
        let closures = closures(parts).into_iter().map(|(_, own)| own.clone());
        let mut merged = Merged {
            parts,
            number,
            marked: Marked {
                own_clauses: Clauses::default(),
                clauses: clauses(parts),
                scope: first.marked.scope.clone(),
                ..*first.marked
            },
            facts: Facts::new(),
            source: Source::normalised(block(closures.chain(statements).collect())),
        };
        merged.facts = merged.facts();
        merged
    }

    pub(super) fn body(&self) -> Body<'_> {
        Body::new(&self.source, &self.marked, self.parts[0].cx.index)
    }

    /// Goes through the copies beside their originals.
    fn facts(&self) -> Facts {
        let body = self.body();
        let mut copier = Copier {
            body: &body,
            number: self.number,
            facts: Facts::from([(Subject::Loop.name(self.number), Fact::default())]),
        };
        for ((part, original), copy) in closures(self.parts).into_iter().zip(body.prelude) {
            copier.copy(part, Nodes::of(original), Nodes::of(copy));
        }
        let (first, nest) = (&self.parts[0], body.nest().collect::<Vec<_>>());
        for (level, copy) in first.model.levels.iter().zip(&nest) {
            let [original, copy] = [level.source, copy].map(|own| Nodes::of_expr(&own.expr));
            copier.copy(first, original, copy);
        }
        for (part, statement) in self.parts.iter().zip(&nest[nest.len() - 1].body.stmts) {
            let mut copies = inside(statement).iter();
            for (depth, level) in part.model.levels.iter().enumerate() {
                let variable = Nodes::of(copies.next().expect("each level has its `let`"));
                let ty = super::headers::number_type(part, level).expect("it is a range");
                for binding in variable.bindings {
                    copier.declare(binding, ty.name());
                }
                for (original, copy) in between(part, depth).iter().zip(&mut copies) {
                    copier.copy(part, Nodes::of(original), Nodes::of(copy));
                }
            }
            let copies = inside(copies.next().expect("the body is last"));
            for (original, copy) in innermost(part).iter().zip(copies) {
                copier.copy(part, Nodes::of(original), Nodes::of(copy));
            }
        }
        copier.facts
    }
}

/// What a part may not write is no limit for the others, and its folds are those that it updates.
fn clauses(parts: &[Loop<'_>]) -> Clauses {
    let data = parts.iter().flat_map(|part| &part.cx.clauses.data);
    let present = data.filter(|(direction, _)| *direction == Direction::Present);
    let folds = parts.iter().flat_map(|part| &part.model.folds);
    Clauses {
        data: present.cloned().collect(),
        reductions: (folds.map(|fold| (fold.op.clone(), fold.variable.clone()))).collect(),
        scans: Vec::new(),
        atomics: Vec::new(),
        collapse: None,
        ..parts[0].cx.clauses.clone()
    }
}

/// The definitions of the closures that the parts call, once each.
fn closures<'a>(parts: &'a [Loop<'a>]) -> Vec<(&'a Loop<'a>, &'a Stmt)> {
    let name = |definition: &Stmt| Nodes::of(definition).bindings[0].ident.clone();
    let mut all: Vec<(_, &Stmt)> = Vec::new();
    for part in parts {
        for definition in part.cx.body.prelude {
            if all.iter().all(|(_, known)| name(known) != name(definition)) {
                all.push((part, definition));
            }
        }
    }
    all
}

/// The statements between a parallel loop and the next.
fn between<'a>(part: &Loop<'a>, depth: usize) -> &'a [Stmt] {
    let statements = &part.model.levels[depth].source.body.stmts;
    match depth + 1 < part.model.levels.len() {
        true => &statements[..statements.len() - 1],
        false => &[],
    }
}

fn innermost<'a>(part: &Loop<'a>) -> &'a [Stmt] {
    let levels = &part.model.levels;
    &levels[levels.len() - 1].source.body.stmts
}

/// One iteration of a part, as a block.
fn body_of(part: &Loop<'_>) -> Stmt {
    let mut statements = Vec::new();
    for (depth, level) in part.model.levels.iter().enumerate() {
        let (pattern, index) = (&level.source.pat, generated("index", depth));
        statements.push(parse_quote!(let #pattern = #index;));
        statements.extend_from_slice(between(part, depth));
    }
    let mut body = block(innermost(part).to_vec());
    let jumps = escaping_jumps(&body.stmts);
    let mut skips = Skips {
        jumps: jumps.iter().map(|jump| from_ref(jump.0)).collect(),
        label: Lifetime::new("'__part", Span::mixed_site()),
    };
    skips.visit_block_mut(&mut body);
    statements.push(enclosed(
        body,
        (!skips.jumps.is_empty()).then_some(skips.label),
    ));
    enclosed(block(statements), None)
}

fn block(stmts: Vec<Stmt>) -> Block {
    let brace_token = Default::default();
    Block { brace_token, stmts }
}

fn enclosed(block: Block, label: Option<Lifetime>) -> Stmt {
    let (attrs, label) = (Vec::new(), label.map(|name| parse_quote!(#name:)));
    let block = ExprBlock {
        attrs,
        label,
        block,
    };
    Stmt::Expr(Expr::Block(block), Some(Default::default()))
}

fn inside(enclosed: &Stmt) -> &[Stmt] {
    let Stmt::Expr(Expr::Block(inner), _) = enclosed else {
        unreachable!("it was enclosed");
    };
    &inner.block.stmts
}

/// Makes each `continue` go on with the next part.
struct Skips {
    jumps: Vec<*const Expr>,
    label: Lifetime,
}

impl VisitMut for Skips {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (is_it, label) = (self.jumps.contains(&from_ref(expr)), &self.label);
        match expr {
            Expr::Continue(syn::ExprContinue { attrs, .. }) if is_it => {
                *expr = parse_quote!(#(#attrs)* break #label);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// The nodes that a fact can be about, in order.
#[derive(Default)]
struct Nodes<'a> {
    exprs: Vec<&'a Expr>,
    bindings: Vec<&'a PatIdent>,
}

impl<'a> Nodes<'a> {
    fn of(statement: &'a Stmt) -> Self {
        let mut nodes = Nodes::default();
        nodes.visit_stmt(statement);
        nodes
    }

    fn of_expr(expr: &'a Expr) -> Self {
        let mut nodes = Nodes::default();
        nodes.visit_expr(expr);
        nodes
    }
}

impl<'a> Visit<'a> for Nodes<'a> {
    fn visit_item(&mut self, _: &'a syn::Item) {}
    fn visit_attribute(&mut self, _: &'a syn::Attribute) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.exprs.push(expr);
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
        self.bindings.push(binding);
        visit::visit_pat_ident(self, binding);
    }
}

struct Copier<'b> {
    body: &'b Body<'b>,
    number: usize,
    facts: Facts,
}

impl Copier<'_> {
    fn copy(&mut self, part: &Loop<'_>, originals: Nodes<'_>, copies: Nodes<'_>) {
        let (old, new) = (&part.cx.body.tree, &self.body.tree);
        for (original, copy) in originals.exprs.into_iter().zip(copies.exprs) {
            let (from, to) = (old.number(original), new.number(copy));
            self.rename(part, Subject::Place(from, &[]), Subject::Place(to, &[]));
            self.rename(part, Subject::Value(from), Subject::Value(to));
        }
        for (original, copy) in originals.bindings.into_iter().zip(copies.bindings) {
            let (from, to) = (old.binding_number(original), new.binding_number(copy));
            self.rename(part, Subject::Binding(from), Subject::Binding(to));
        }
    }

    /// A place takes the facts about its fields along.
    fn rename(&mut self, part: &Loop<'_>, from: Subject<'_>, to: Subject<'_>) {
        let (from, to) = (from.name(part.cx.number), to.name(self.number));
        let later = part.cx.facts.range(from.clone()..);
        let alike = later.map_while(|(name, fact)| Some((name.strip_prefix(&from)?, fact)));
        let own = alike.filter(|(fields, _)| fields.is_empty() || fields.starts_with('_'));
        (self.facts).extend(own.map(|(fields, fact)| (format!("{to}{fields}"), fact.clone())));
    }

    fn declare(&mut self, binding: &PatIdent, ty: &str) {
        let subject = Subject::Binding(self.body.tree.binding_number(binding));
        let fact = Fact {
            ty: ty.to_owned(),
            ..Fact::default()
        };
        self.facts.insert(subject.name(self.number), fact);
    }
}
