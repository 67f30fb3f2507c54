//! Numbers the nodes of a block, and prints it with some of them replaced.
//!
//! The block itself never changes, so an edit can refer to a node by its address, and every
//! pass gives the same node the same number.

use proc_macro2::TokenStream;
use quote::ToTokens;
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::Attribute;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Stmt};

#[derive(Clone, Copy)]
enum Node<'a> {
    Expr(&'a Expr),
    Stmt(&'a Stmt),
}

#[derive(Default)]
pub(crate) struct Tree<'a> {
    /// Parents before children, each with the number of the first node after its own.
    nodes: Vec<(Node<'a>, usize)>,
    exprs: HashMap<*const Expr, usize>,
    statements: HashMap<*const Stmt, usize>,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(block: &'a Block) -> Self {
        let mut tree = Tree::default();
        tree.visit_block(block);
        tree
    }

    pub(crate) fn number(&self, expr: &Expr) -> usize {
        self.exprs[&from_ref(expr)]
    }

    fn enter(&mut self, node: Node<'a>, children: impl FnOnce(&mut Self)) -> usize {
        let number = self.nodes.len();
        self.nodes.push((node, 0));
        children(self);
        self.nodes[number].1 = self.nodes.len();
        number
    }
}

impl<'a> Visit<'a> for Tree<'a> {
    fn visit_item(&mut self, _: &'a Item) {}

    fn visit_attribute(&mut self, _: &'a syn::Attribute) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let number = self.enter(Node::Expr(expr), |tree| visit::visit_expr(tree, expr));
        self.exprs.insert(expr, number);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let number = self.enter(Node::Stmt(statement), |tree| {
            visit::visit_stmt(tree, statement)
        });
        self.statements.insert(statement, number);
    }
}

/// Prints nodes of a tree without their marks. A replacement must bind as tightly as a call.
pub(crate) trait Rewrite<'a>: Sized {
    fn tree(&self) -> &Tree<'a>;

    fn replace_expr(&self, expr: &'a Expr) -> Option<TokenStream>;

    fn replace_statement(&self, _statement: &'a Stmt) -> Option<TokenStream> {
        None
    }

    fn expr(&self, expr: &'a Expr) -> TokenStream {
        self.replace_expr(expr).unwrap_or_else(|| self.inside(expr))
    }

    fn statements(&self, block: &'a Block) -> TokenStream {
        block
            .stmts
            .iter()
            .map(|statement| self.statement(statement))
            .collect()
    }

    fn statement(&self, statement: &'a Stmt) -> TokenStream {
        self.replace_statement(statement)
            .unwrap_or_else(|| self.inside_statement(statement))
    }

    /// The expression itself, with replacements only below it.
    fn inside(&self, expr: &'a Expr) -> TokenStream {
        let mut copy = expr.clone();
        let next = self.tree().number(expr) + 1;
        visit_mut::visit_expr_mut(
            &mut InStep {
                rewrite: self,
                next,
            },
            &mut copy,
        );
        copy.into_token_stream()
    }

    fn inside_statement(&self, statement: &'a Stmt) -> TokenStream {
        let mut copy = statement.clone();
        let next = self.tree().statements[&from_ref(statement)] + 1;
        visit_mut::visit_stmt_mut(
            &mut InStep {
                rewrite: self,
                next,
            },
            &mut copy,
        );
        copy.into_token_stream()
    }
}

/// Walks a copy, and counts along to know which original each node is.
struct InStep<'r, R> {
    rewrite: &'r R,
    next: usize,
}

impl<'a, R: Rewrite<'a>> InStep<'_, R> {
    fn replacement(&mut self) -> Option<TokenStream> {
        let (node, end) = self.rewrite.tree().nodes[self.next];
        let replacement = match node {
            Node::Expr(original) => self.rewrite.replace_expr(original),
            Node::Stmt(original) => self.rewrite.replace_statement(original),
        };
        self.next = if replacement.is_some() {
            end
        } else {
            self.next + 1
        };
        replacement
    }
}

impl<'a, R: Rewrite<'a>> VisitMut for InStep<'_, R> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        attributes.retain(|attribute| !is_mark(attribute));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match self.replacement() {
            Some(tokens) => *expr = Expr::Verbatim(tokens),
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        visit_mut::visit_field_value_mut(self, field);
        // `Name { field }` has no room for another expression.
        if matches!(field.expr, Expr::Verbatim(_)) {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match self.replacement() {
            Some(tokens) => *statement = Stmt::Expr(Expr::Verbatim(tokens), None),
            None => visit_mut::visit_stmt_mut(self, statement),
        }
    }
}

pub(crate) fn is_mark(attribute: &Attribute) -> bool {
    is_mark_path(attribute.path())
}

pub(crate) fn is_mark_path(path: &syn::Path) -> bool {
    let last = path.segments.last();
    last.is_some_and(|segment| segment.ident == "offload")
}
