//! Leaves the suffix on the variables and labels that a definition binds, and on nothing else.
//!
//! Transcription put it on every name from the definition, since only the syntax tree shows which
//! are variables. Names from the caller never had it.

mod calls;

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Member, Pat, Stmt, Type};

use super::Expansion;
use super::names::{self, Suffix};
use super::token::Token;

pub(super) fn resolve(
    mut statements: Vec<Stmt>,
    suffix: &Suffix,
    arguments: &[Token],
) -> Option<Expansion> {
    let mut resolver = Resolver {
        suffix,
        arguments,
        variables: Vec::new(),
        labels: Vec::new(),
        free: BTreeSet::new(),
        refutable: false,
        understood: true,
    };
    statements
        .iter_mut()
        .for_each(|statement| resolver.visit_stmt_mut(statement));
    resolver.understood.then_some(Expansion {
        statements,
        free: resolver.free,
    })
}

struct Resolver<'a> {
    suffix: &'a Suffix,
    arguments: &'a [Token],
    /// Those in scope.
    variables: Vec<Ident>,
    labels: Vec<Ident>,
    free: BTreeSet<String>,
    /// Whether an upper-case name in the current pattern is a constant, and not a variable.
    refutable: bool,
    understood: bool,
}

impl Resolver<'_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (variables, labels) = (self.variables.len(), self.labels.len());
        visit(self);
        self.variables.truncate(variables);
        self.labels.truncate(labels);
    }

    fn bind(&mut self, pattern: &mut Pat, refutable: bool) {
        let outer = std::mem::replace(&mut self.refutable, refutable);
        self.visit_pat_mut(pattern);
        self.refutable = outer;
    }

    fn is_unbound(&self, name: &Ident) -> bool {
        self.suffix.is_on(name) && !self.variables.contains(name)
    }

    fn value(&mut self, name: &Ident) -> Ident {
        if !self.is_unbound(name) {
            return name.clone();
        }
        let name = self.suffix.remove(name);
        if names::is_lower_case(&name) {
            self.free.insert(name.to_string());
        }
        name
    }

    fn jump(&self, label: &mut syn::Lifetime) {
        if !self.labels.contains(&label.ident) {
            label.ident = self.suffix.remove(&label.ident);
        }
    }
}

impl VisitMut for Resolver<'_> {
    /// Reached only where a name is no variable: a field, a method, a type or an item.
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        *name = names::plain(name);
    }

    fn visit_lit_str_mut(&mut self, text: &mut syn::LitStr) {
        if let syn::Lit::Str(plain) =
            syn::Lit::new(names::map_placeholders(&text.token(), names::plain))
        {
            *text = plain;
        }
    }

    fn visit_token_stream_mut(&mut self, tokens: &mut TokenStream) {
        *tokens = calls::plain(tokens.clone());
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.visit_path_mut(&mut call.path);
        self.understood &= self.call(call).is_some();
    }

    fn visit_item_macro_mut(&mut self, item: &mut syn::ItemMacro) {
        self.understood &= item.ident.is_none();
        visit_mut::visit_item_macro_mut(self, item);
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        self.scoped(|this| visit_mut::visit_item_mut(this, item));
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.visit_attributes_mut(&mut local.attrs);
        local
            .init
            .iter_mut()
            .for_each(|init| self.visit_local_init_mut(init));
        self.bind(
            &mut local.pat,
            local
                .init
                .as_ref()
                .is_some_and(|init| init.diverge.is_some()),
        );
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            this.visit_attributes_mut(&mut arm.attrs);
            this.bind(&mut arm.pat, true);
            arm.guard
                .iter_mut()
                .for_each(|(_, guard)| this.visit_expr_mut(guard));
            this.visit_expr_mut(&mut arm.body);
        });
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        let is_bare =
            pattern.mutability.is_none() && pattern.by_ref.is_none() && pattern.subpat.is_none();
        if self.refutable && is_bare && !names::is_lower_case(&pattern.ident) {
            self.visit_ident_mut(&mut pattern.ident);
        } else {
            self.variables.push(pattern.ident.clone());
        }
        pattern
            .subpat
            .iter_mut()
            .for_each(|(_, inner)| self.visit_pat_mut(inner));
    }

    fn visit_label_mut(&mut self, label: &mut syn::Label) {
        self.labels.push(label.name.ident.clone());
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        visit_mut::visit_field_pat_mut(self, field);
        if let (Member::Named(member), Pat::Ident(pattern)) = (&field.member, &*field.pat)
            && *member != pattern.ident
        {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        visit_mut::visit_field_value_mut(self, field);
        if let (Member::Named(member), Expr::Path(value)) = (&field.member, &field.expr)
            && !value.path.is_ident(member)
        {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        while let Type::Group(group) = ty {
            let elem = group.elem.clone();
            *ty = match *elem {
                Type::TraitObject(_) | Type::ImplTrait(_) => Type::Paren(syn::TypeParen {
                    paren_token: Default::default(),
                    elem,
                }),
                _ => *elem,
            };
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // The tree has the precedence now, and syn prints the parentheses that it takes.
        while let Expr::Group(group) = expr {
            *expr = std::mem::replace(&mut group.expr, Expr::PLACEHOLDER);
        }
        match expr {
            Expr::Path(value) if value.qself.is_none() && value.path.get_ident().is_some() => {
                self.visit_attributes_mut(&mut value.attrs);
                let name = &mut value.path.segments[0].ident;
                *name = self.value(name);
            }
            Expr::Let(condition) => {
                self.visit_expr_mut(&mut condition.expr);
                self.bind(&mut condition.pat, true);
            }
            Expr::If(branch) => {
                self.visit_attributes_mut(&mut branch.attrs);
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::ForLoop(each) => self.scoped(|this| {
                this.visit_attributes_mut(&mut each.attrs);
                this.visit_expr_mut(&mut each.expr);
                each.label
                    .iter_mut()
                    .for_each(|label| this.visit_label_mut(label));
                this.bind(&mut each.pat, false);
                this.visit_block_mut(&mut each.body);
            }),
            Expr::Break(syn::ExprBreak {
                attrs,
                label,
                expr: value,
                ..
            }) => {
                self.visit_attributes_mut(attrs);
                label.iter_mut().for_each(|label| self.jump(label));
                value
                    .iter_mut()
                    .for_each(|value| self.visit_expr_mut(value));
            }
            Expr::Continue(syn::ExprContinue { attrs, label, .. }) => {
                self.visit_attributes_mut(attrs);
                label.iter_mut().for_each(|label| self.jump(label));
            }
            Expr::Block(_) | Expr::Closure(_) | Expr::Loop(_) | Expr::While(_) => {
                self.scoped(|this| visit_mut::visit_expr_mut(this, expr));
            }
            Expr::Verbatim(tokens) => self.understood &= tokens.is_empty(),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
