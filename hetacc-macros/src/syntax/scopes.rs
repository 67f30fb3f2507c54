//! Which names are in scope at each expression.

use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Block, Expr, FnArg, Item, Local, Pat, PatIdent, Signature, Stmt};

#[derive(Clone, Copy)]
pub(crate) enum Declared<'a> {
    Variable(&'a PatIdent, Option<&'a Local>),
    Receiver,
    Item(&'a Item),
    /// What follows is in an inner block.
    Block,
}

impl Declared<'_> {
    pub(crate) fn is_variable(&self, name: &str) -> bool {
        match self {
            Declared::Variable(binding, _) => binding.ident == name,
            Declared::Receiver => name == "self",
            Declared::Item(_) | Declared::Block => false,
        }
    }

    /// Whether it is a variable of that name from the same expansion of a macro, or from none.
    fn is_exactly(&self, name: &Ident) -> bool {
        // Stable Rust shows a span's hygiene only in its debug form, `#7 bytes(1..2)`.
        let hygiene = |name: &Ident| {
            format!("{:?}", name.span())
                .split(' ')
                .next()
                .map(String::from)
        };
        matches!(self, Declared::Variable(binding, _)
            if binding.ident == *name && hygiene(&binding.ident) == hygiene(name))
    }

    /// Where in `scope` the variable that `name` means is.
    pub(crate) fn find(scope: &[Self], name: &Ident) -> Option<usize> {
        let text = name.to_string();
        let exact = scope.iter().rposition(|declared| declared.is_exactly(name));
        exact.or_else(|| {
            scope
                .iter()
                .rposition(|declared| declared.is_variable(&text))
        })
    }
}

pub(crate) fn declared_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(syn::ItemConst { ident, .. })
        | Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Mod(syn::ItemMod { ident, .. })
        | Item::Static(syn::ItemStatic { ident, .. })
        | Item::Struct(syn::ItemStruct { ident, .. })
        | Item::Trait(syn::ItemTrait { ident, .. })
        | Item::Type(syn::ItemType { ident, .. })
        | Item::Union(syn::ItemUnion { ident, .. }) => ident,
        Item::Fn(function) => &function.sig.ident,
        Item::Macro(definition) => definition.ident.as_ref()?,
        _ => return None,
    };
    Some(name.to_string())
}

/// The variables that a pattern binds.
pub(crate) fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    struct Bindings<'a>(Vec<&'a PatIdent>);

    impl<'a> Visit<'a> for Bindings<'a> {
        fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
            self.0.push(binding);
            visit::visit_pat_ident(self, binding);
        }

        // A guard is part of its pattern, and binds nothing of the pattern's.
        fn visit_expr(&mut self, _: &'a Expr) {}
    }

    let mut found = Bindings(Vec::new());
    found.visit_pat(pattern);
    found.0
}

/// The condition after an arm's `if`.
pub(crate) fn guard_of(arm: &syn::Arm) -> Option<&Expr> {
    match &arm.pat {
        Pat::Guard(guarded) => Some(&guarded.guard),
        _ => None,
    }
}

type Listener<'l, 'a> = dyn FnMut(&'a Expr, &[Declared<'a>]) -> bool + 'l;

/// Shows `listener` each expression with its scope, and goes inside those that it returns true for.
pub(crate) fn walk_scopes<'a>(
    signature: Option<&'a Signature>,
    block: &'a Block,
    listener: &mut Listener<'_, 'a>,
) {
    walk_scopes_and_macros(signature, block, &|_| Vec::new(), listener);
}

/// The same, also for the expressions that `arguments` gives for a macro.
pub(crate) fn walk_scopes_and_macros<'a>(
    signature: Option<&'a Signature>,
    block: &'a Block,
    arguments: &dyn Fn(&syn::Macro) -> Vec<&'a Expr>,
    listener: &mut Listener<'_, 'a>,
) {
    let scope = signature.map(parameters).unwrap_or_default();
    Walker {
        scope,
        arguments,
        listener,
    }
    .visit_block(block);
}

pub(crate) fn parameters(signature: &Signature) -> Vec<Declared<'_>> {
    let declared = |parameter| match parameter {
        &FnArg::Receiver(_) => vec![Declared::Receiver],
        FnArg::Typed(typed) => {
            let variables = bindings(&typed.pat).into_iter();
            variables
                .map(|binding| Declared::Variable(binding, None))
                .collect()
        }
    };
    signature.inputs.iter().flat_map(declared).collect()
}

struct Walker<'w, 'l, 'a> {
    scope: Vec<Declared<'a>>,
    arguments: &'w dyn Fn(&syn::Macro) -> Vec<&'a Expr>,
    listener: &'w mut Listener<'l, 'a>,
}

impl<'a> Walker<'_, '_, 'a> {
    /// Where a pattern may fail, a capitalised name is a constant or a variant, such as `None`,
    /// unless a variable has it.
    fn bind(&mut self, pattern: &'a Pat, local: Option<&'a Local>, may_fail: bool) {
        let is_constant = |binding: &PatIdent| {
            may_fail
                && (binding.subpat.is_none()
                    && binding.mutability.is_none()
                    && binding.by_ref.is_none())
                && binding.ident.to_string().starts_with(char::is_uppercase)
                && Declared::find(&self.scope, &binding.ident).is_none()
        };
        let mut variables = bindings(pattern);
        variables.retain(|binding| !is_constant(binding));
        (self.scope).extend(
            variables
                .into_iter()
                .map(|binding| Declared::Variable(binding, local)),
        );
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.scope.len();
        walk(self);
        self.scope.truncate(outer);
    }
}

impl<'a> Visit<'a> for Walker<'_, '_, 'a> {
    fn visit_attribute(&mut self, _: &'a syn::Attribute) {}
    fn visit_type(&mut self, _: &'a syn::Type) {}
    fn visit_generic_argument(&mut self, _: &'a syn::GenericArgument) {}
    fn visit_pat(&mut self, _: &'a Pat) {}

    fn visit_macro(&mut self, call: &'a syn::Macro) {
        (self.arguments)(call)
            .into_iter()
            .for_each(|argument| self.visit_expr(argument));
    }

    /// A `macro_rules!` is in scope from where it stands, and any other item in its whole block.
    fn visit_item(&mut self, item: &'a Item) {
        if let Item::Macro(_) = item {
            self.scope.push(Declared::Item(item));
        }
    }

    fn visit_block(&mut self, block: &'a Block) {
        self.scoped(|walker| {
            walker.scope.push(Declared::Block);
            walker
                .scope
                .extend(block.stmts.iter().filter_map(|statement| match statement {
                    Stmt::Item(item) if !matches!(item, Item::Macro(_)) => {
                        Some(Declared::Item(item))
                    }
                    _ => None,
                }));
            visit::visit_block(walker, block);
        });
    }

    fn visit_local(&mut self, local: &'a Local) {
        visit::visit_local(self, local);
        let may_fail = local
            .init
            .as_ref()
            .is_some_and(|init| init.diverge.is_some());
        self.bind(&local.pat, Some(local), may_fail);
    }

    fn visit_arm(&mut self, arm: &'a syn::Arm) {
        self.scoped(|walker| {
            walker.bind(&arm.pat, None, true);
            guard_of(arm).inspect(|guard| walker.visit_expr(guard));
            walker.visit_expr(&arm.body);
        });
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        if !(self.listener)(expr, &self.scope) {
            return;
        }
        match expr {
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            Expr::Let(test) => {
                self.visit_expr(&test.expr);
                self.bind(&test.pat, None, true);
            }
            Expr::If(choice) => {
                self.scoped(|walker| {
                    walker.visit_expr(&choice.cond);
                    walker.visit_block(&choice.then_branch);
                });
                choice
                    .else_branch
                    .iter()
                    .for_each(|(_, other)| self.visit_expr(other));
            }
            Expr::While(_) => self.scoped(|walker| visit::visit_expr(walker, expr)),
            Expr::ForLoop(source) => {
                self.visit_expr(&source.expr);
                self.scoped(|walker| {
                    walker.bind(&source.pat, None, false);
                    walker.visit_block(&source.body);
                });
            }
            Expr::Closure(closure) => self.scoped(|walker| {
                closure
                    .inputs
                    .iter()
                    .for_each(|input| walker.bind(input, None, false));
                walker.visit_expr(&closure.body);
            }),
            _ => visit::visit_expr(self, expr),
        }
    }
}
