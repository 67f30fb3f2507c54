//! Expands calls from text, and compares the printed result with what it should mean.

mod hygiene;
mod matching;

use quote::quote;
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};

use super::{Expansion, Origin, Rules};

fn rules(text: &str) -> Option<Rules> {
    Rules::parse(&syn::parse_str(&format!("macro_rules! m {{ {text} }}")).unwrap())
}

fn expand(definition: &str, arguments: &str) -> Option<Expansion> {
    let call = syn::parse_str(&format!("m!({arguments})")).unwrap();
    rules(definition).unwrap().expand(&call, Origin::Module, 7)
}

/// Expands `m!(arguments)` and then each call of `m!` in the result, from serial number 8 on.
fn expand_all(definition: &str, arguments: &str) -> Option<Vec<syn::Stmt>> {
    struct Expander {
        rules: Rules,
        serial: usize,
        failed: bool,
    }
    impl VisitMut for Expander {
        fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
            while let syn::Expr::Macro(call) = expr
                && call.mac.path.is_ident("m")
            {
                self.serial += 1;
                let Some(expansion) = self.rules.expand(&call.mac, Origin::Module, self.serial)
                else {
                    self.failed = true;
                    return;
                };
                *expr = match &expansion.statements[..] {
                    [syn::Stmt::Expr(only, None)] => only.clone(),
                    statements => syn::parse_quote!({ #(#statements)* }),
                };
            }
            visit_mut::visit_expr_mut(self, expr);
        }
    }
    let mut expander = Expander {
        rules: rules(definition).unwrap(),
        serial: 7,
        failed: false,
    };
    let mut statements = expand(definition, arguments)?.statements;
    statements
        .iter_mut()
        .for_each(|statement| expander.visit_stmt_mut(statement));
    (!expander.failed).then_some(statements)
}

/// In `expected`, `t__7` is short for `t` with the suffix of expansion 7.
#[track_caller]
fn check(definition: &str, arguments: &str, expected: &str) {
    let statements = expand_all(definition, arguments).expect("the call expands");
    let normal = |text: &str| {
        let statements = syn::Block::parse_within.parse_str(text).unwrap();
        quote!(#(#statements)*).to_string().replace(' ', "")
    };
    let printed = quote!(#(#statements)*).to_string();
    assert_eq!(normal(&printed), normal(&expected.replace("__", "_hetacc")));
}

#[track_caller]
fn check_refused(definition: &str, arguments: &str) {
    assert!(expand_all(definition, arguments).is_none());
}
