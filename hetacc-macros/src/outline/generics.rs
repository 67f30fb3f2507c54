//! Has a library instantiate a generic function for what its `instances` list, for callers that have no mark.
//!
//! A method can be named only with its `impl`, which the attribute is not given. So that is read from the file.

use crate::errors::Errors;
use crate::function::{Function, Marks};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, ImplItem, ItemFn, ItemImpl, Signature};

/// An item that names each instance. `None` unless all generic parameters are listed.
pub(crate) fn instances(function: &Function, marks: &Marks<'_>) -> Option<TokenStream> {
    let listed = Vec::from_iter(
        marks
            .loops
            .iter()
            .flat_map(|marked| &marked.clauses.instances),
    );
    let signature = &function.head.as_ref().filter(|_| !listed.is_empty())?.sig;
    let owners = owners(signature)?;
    let (name, own) = (
        &signature.ident,
        parameters(&signature.generics).map(|(name, _)| name),
    );
    let (arguments, mut uses) = (quote!(#(#own),*), Vec::new());
    for (owner, generics) in owners {
        let mut combinations = vec![TokenStream::new()];
        for (name, parameter) in parameters(&generics).chain(parameters(&signature.generics)) {
            let mut values = Vec::from_iter(
                listed
                    .iter()
                    .filter(|(known, _)| known == name)
                    .map(|(_, value)| value),
            );
            values.dedup();
            let alias = |value| match parameter {
                GenericParam::Const(syn::ConstParam { ty, .. }) => {
                    quote!(const #name: #ty = #value;)
                }
                _ => quote!(type #name = #value;),
            };
            let aliases = Vec::from_iter(values.into_iter().map(alias));
            combinations = combinations
                .iter()
                .flat_map(|known| aliases.iter().map(move |alias| quote!(#known #alias)))
                .collect();
        }
        uses.extend(combinations.iter().map(|aliases| quote!({ #aliases ::core::hint::black_box(#owner #name::<#arguments> as *const ()); })));
    }
    let is_named = !crate::syntax::identifiers(&signature.inputs).contains("impl");
    (is_named && !uses.is_empty()).then(|| quote!(fn __hetacc_instances() { #(#uses)* }))
}

/// Refuses a name that is no parameter of the function or of its `impl`.
pub(crate) fn check_instances(function: &Function, marks: &Marks<'_>, errors: &mut Errors) {
    let listed = Vec::from_iter(
        marks
            .loops
            .iter()
            .flat_map(|marked| &marked.clauses.instances),
    );
    let Some(signature) = function
        .head
        .as_ref()
        .filter(|_| !listed.is_empty())
        .map(|head| &head.sig)
    else {
        return;
    };
    let owners = owners(signature).unwrap_or_default();
    let all = || {
        owners
            .iter()
            .map(|(_, generics)| generics)
            .chain([&signature.generics])
            .flat_map(parameters)
    };
    if let Some((name, _)) = listed
        .iter()
        .find(|(name, _)| !owners.is_empty() && all().all(|(known, _)| known != name))
    {
        errors.add(
            name,
            format!("`{name}` is no generic parameter of this function"),
            "check the name, or remove it",
        );
    }
}

/// The `found` of a [`Finder`] in the attribute's file.
fn owners(signature: &Signature) -> Option<Vec<(TokenStream, Generics)>> {
    let mut finder = Finder {
        signature,
        found: Vec::new(),
    };
    finder.visit_file(
        &syn::parse_file(&std::fs::read_to_string(Span::call_site().local_file()?).ok()?).ok()?,
    );
    Some(finder.found)
}

/// Other than lifetimes.
fn parameters(generics: &Generics) -> impl Iterator<Item = (&syn::Ident, &GenericParam)> {
    generics
        .params
        .iter()
        .filter_map(|parameter| match parameter {
            GenericParam::Type(syn::TypeParam { ident, .. })
            | GenericParam::Const(syn::ConstParam { ident, .. }) => Some((ident, parameter)),
            GenericParam::Lifetime(_) => None,
        })
}

/// Looks for the functions with a signature.
struct Finder<'s> {
    signature: &'s Signature,
    /// What comes before the name of each in its path, and the parameters of its `impl`.
    found: Vec<(TokenStream, Generics)>,
}

impl Visit<'_> for Finder<'_> {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.found
            .extend((function.sig == *self.signature).then(Default::default));
        visit::visit_item_fn(self, function);
    }

    fn visit_item_impl(&mut self, block: &ItemImpl) {
        if block
            .items
            .iter()
            .any(|item| matches!(item, ImplItem::Fn(method) if method.sig == *self.signature))
        {
            let mut block = block.clone();
            Static.visit_item_impl_mut(&mut block);
            let (ty, of_trait) = (&block.self_ty, block.trait_.iter().map(|(_, path, _)| path));
            self.found
                .push((quote!(<#ty #(as #of_trait)*>::), block.generics.clone()));
        }
        visit::visit_item_impl(self, block);
    }
}

/// Makes each lifetime `'static`.
struct Static;

impl VisitMut for Static {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::Lifetime::new("'static", Span::call_site());
    }
}
