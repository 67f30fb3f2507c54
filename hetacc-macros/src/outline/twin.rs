//! Compiles a library's loop that uses none of its function's unlisted generic parameters.
//!
//! rustc compiles a closure only for an instance of its whole function, and a library has none while any
//! parameter is left to the caller. So the IR pass gets a *twin*: the same closure in a nested function, which has
//! only the listed parameters, and variables of the same names and types. An instance that no build has seen runs
//! by its twin's plan.
//!
//! Invariant: rustc checks that a twin names nothing else, and that each variable has the original's type. The
//! types are only guessed from MIR.

use super::generics::{Generics, Owner, Static, name_of};
use crate::function::Marked;
use crate::syntax::{Declared, identifiers, words};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Type, WherePredicate, parse_quote};

/// How far the IR pass is with a crate's twins.
#[derive(Clone, Copy)]
pub(crate) enum Twins<'t> {
    None,
    /// Each loop that may have one shows its variables' types.
    Asked,
    /// By a loop's site, the types of its variables.
    Typed(&'t BTreeMap<u64, BTreeMap<usize, String>>),
}

/// A loop's closure, and what is around it.
pub(super) struct Original<'o> {
    pub(super) marked: &'o Marked<'o>,
    pub(super) site: u64,
    pub(super) mark: &'o Ident,
    pub(super) closure: &'o TokenStream,
    /// The variables that have the hoisted parts of its header.
    pub(super) hoisted: &'o [Ident],
}

impl Generics {
    fn only_owner(&self) -> Option<&Owner> {
        self.owners.first().filter(|_| self.owners.len() == 1)
    }

    /// `None` unless the caller chooses some parameter.
    pub(crate) fn open_parameters(&self) -> Option<OpenParameters> {
        let owner = self.only_owner()?;
        let listed = self
            .listed(owner)
            .map(|it| name_of(it).to_string())
            .collect();
        Some(OpenParameters {
            listed,
            unlisted: self.unlisted(owner),
        })
        .filter(|it| !it.unlisted.is_empty())
    }

    /// A type that has the listed arguments, after the items that it needs.
    pub(super) fn key(&self, mark: &Ident) -> (TokenStream, TokenStream) {
        let mut items = TokenStream::new();
        let listed = self
            .only_owner()
            .into_iter()
            .flat_map(|owner| self.listed(owner));
        let parts = Vec::from_iter(listed.map(|parameter| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                let value = format_ident!("{mark}Value{ident}");
                items.extend(
                    quote!(#[allow(non_camel_case_types)] struct #value<const VALUE: #ty>;),
                );
                quote!(#value<#ident>)
            }
            other => {
                let name = name_of(other);
                quote!(::core::marker::PhantomData<#name>)
            }
        }));
        (items, quote!((#(#parts,)*)))
    }

    /// The statements for just before the closure.
    pub(super) fn twin(&self, original: &Original<'_>, twins: Twins<'_>) -> Option<TokenStream> {
        let owner = self.only_owner()?;
        let unlisted = self.open_parameters()?.unlisted;
        let Original {
            site,
            mark,
            closure,
            ..
        } = original;
        let text = closure.to_string();
        let mentioned = BTreeSet::from_iter(words(&text));
        let is_open = |word: &&str| *word == "Self" || unlisted.contains(*word);
        let variables = variables(original, &mentioned);
        let types = match twins {
            _ if mentioned.iter().any(is_open) => return None,
            Twins::None => return None,
            Twins::Asked => {
                let numbers = 0..variables.len();
                return Some(
                    quote!(#(__hetacc::hooks::has_type::<#site, #numbers, _>(&raw const #variables);)*),
                );
            }
            Twins::Typed(all) => all.get(site)?,
        };
        let parameters = Vec::from_iter(self.listed(owner));

        let types =
            (0..variables.len()).map(|number| syn::parse_str::<Type>(types.get(&number)?).ok());
        let types = types.collect::<Option<Vec<_>>>()?;
        let mut predicates = Vec::new();
        for predicate in owner
            .generics
            .where_clause
            .iter()
            .flat_map(|it| &it.predicates)
        {
            if let WherePredicate::Type(predicate) = predicate
                && !identifiers(&predicate.bounded_ty)
                    .iter()
                    .any(|name| is_open(&&**name))
            {
                predicates.push(predicate);
            }
        }

        let mut receiver: Type = parse_quote!(());
        let mut lets = Vec::new();
        for (variable, ty) in variables.iter().zip(&types) {
            match variable == "self" {
                true => receiver = ty.clone(),
                false => lets.push(quote!(let mut #variable: #ty = __hetacc::hooks::anything();)),
            }
        }
        let own_self = variables
            .iter()
            .find(|it| *it == "self")
            .map_or(quote!(self), ToTokens::to_token_stream);
        let mut named = receiver.clone();
        Static.visit_type_mut(&mut named);
        let key = self.key(mark).1;
        let combinations = self.combinations(owner);
        Some(quote! {{
            #(__hetacc::hooks::is_of_type::<#types, _>(&raw const #variables);)*
            trait Twin<Key> { fn twin(self); }
            impl<#(#parameters),*> Twin<#key> for #receiver where #(#predicates),* {
                fn twin(mut #own_self) {
                    #(#lets)*
                    __hetacc::compile_twin::<_, #key, _>(#mark, #closure);
                }
            }
            fn instances() {
                #({ #combinations ::core::hint::black_box(<#named as Twin<#key>>::twin as *const ()); })*
            }
        }})
    }
}

/// Those from before the closure that it may capture.
fn variables(original: &Original<'_>, mentioned: &BTreeSet<&str>) -> Vec<Ident> {
    let mut found = BTreeMap::new();
    for declared in &original.marked.scope {
        match declared {
            Declared::Variable(binding, _) => {
                found.insert(binding.ident.to_string(), binding.ident.clone())
            }
            // Only a `self` of the loop's own is sure to have the right hygiene.
            Declared::Receiver => {
                own_self(original.closure).and_then(|it| found.insert(it.to_string(), it))
            }
            Declared::Item(_) | Declared::Block => None,
        };
    }
    found.retain(|name, _| mentioned.contains(name.trim_start_matches("r#")));
    found
        .into_values()
        .chain(original.hoisted.iter().cloned())
        .collect()
}

fn own_self(code: &TokenStream) -> Option<Ident> {
    let mut found = None;
    crate::syntax::each_token(code.clone(), &mut |token| {
        if let proc_macro2::TokenTree::Ident(name) = token
            && name == "self"
        {
            found = Some(name.clone());
        }
    });
    found
}

/// The generic parameters of a function whose loops may have twins.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OpenParameters {
    listed: BTreeSet<String>,
    unlisted: BTreeSet<String>,
}

impl OpenParameters {
    /// Makes a type as rustc prints it one that a twin can name, if it has no unlisted parameter.
    pub(crate) fn nameable(
        &self,
        printed: &str,
        is_crate: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let OpenParameters { listed, unlisted } = self;
        struct Qualify<'q, F>(F, &'q BTreeSet<String>);
        impl<F: Fn(&str) -> bool> VisitMut for Qualify<'_, F> {
            fn visit_path_mut(&mut self, path: &mut syn::Path) {
                syn::visit_mut::visit_path_mut(self, path);
                let first = path.segments[0].ident.to_string();
                let is_primitive =
                    path.segments.len() == 1 && first.starts_with(char::is_lowercase);
                if path.segments.len() > 1 && self.0(&first) {
                    path.leading_colon = Some(Default::default());
                } else if !is_primitive && !self.1.contains(&first) {
                    path.segments.insert(0, parse_quote!(crate));
                }
            }
        }
        let mut ty: Type = syn::parse_str(printed)
            .ok()
            .filter(|_| !words(printed).any(|word| unlisted.contains(word)))?;
        Qualify(is_crate, listed).visit_type_mut(&mut ty);
        Some(ty.to_token_stream().to_string())
    }
}
