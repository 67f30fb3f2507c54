//! A function's generic parameters, and the instances that a library makes for callers that have no mark.
//!
//! Those of an `impl` or a trait are not given to the attribute, so they are read from the file.

use crate::errors::Errors;
use crate::function::{Function, Marks};
use crate::syntax::identifiers;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{
    GenericArgument, GenericParam, ImplItem, ItemFn, ItemImpl, ItemTrait, Signature, TraitItem,
};

/// Stands for the type of an `impl Trait` argument among the names of parameters.
const ANONYMOUS: &str = "impl";

/// What is generic about a marked function.
#[derive(Default)]
pub(crate) struct Generics {
    listed: Vec<(Ident, GenericArgument)>,
    /// Each function of the file that has its signature. One that a macro makes has none.
    pub(super) owners: Vec<Owner>,
}

/// A function with the `impl` or the trait around it.
pub(super) struct Owner {
    /// How it is named, without its own arguments. A trait's default method cannot be.
    path: Option<TokenStream>,
    /// Those of the `impl` or the trait, and then its own.
    pub(super) generics: syn::Generics,
    arguments: Vec<Ident>,
    has_anonymous_parameter: bool,
}

impl Generics {
    /// Unless `instances` lists any, the file is read only if all `are_needed`.
    pub(crate) fn of(function: &Function, marks: &Marks<'_>, are_needed: bool) -> Generics {
        let listed = Vec::from_iter(
            marks
                .loops
                .iter()
                .flat_map(|marked| marked.clauses.instances.clone()),
        );
        let head = function
            .head
            .as_ref()
            .filter(|_| are_needed || !listed.is_empty());
        Generics {
            owners: head.map(|head| owners(&head.sig)).unwrap_or_default(),
            listed,
        }
    }

    /// Refuses a name that is no parameter of the function or of its `impl`.
    pub(crate) fn check(&self, errors: &mut Errors) {
        let is_parameter = |name: &Ident| {
            self.owners
                .iter()
                .any(|owner| owner.generics.params.iter().any(|it| name_of(it) == name))
        };
        if let Some((name, _)) = self
            .listed
            .iter()
            .find(|(name, _)| !self.owners.is_empty() && !is_parameter(name))
        {
            errors.add(
                name,
                format!("`{name}` is no generic parameter of this function"),
                "check the name, or remove it",
            );
        }
    }

    pub(super) fn lists_any(&self) -> bool {
        !self.listed.is_empty()
    }

    pub(super) fn listed<'o>(&self, owner: &'o Owner) -> impl Iterator<Item = &'o GenericParam> {
        owner
            .generics
            .params
            .iter()
            .filter(|it| self.listed.iter().any(|(name, _)| name == name_of(it)))
    }

    /// The names of the types and the constants that are left to the caller.
    pub(super) fn unlisted(&self, owner: &Owner) -> BTreeSet<String> {
        let is_open = |it: &&GenericParam| {
            !matches!(it, GenericParam::Lifetime(_))
                && self.listed.iter().all(|(name, _)| name != name_of(it))
        };
        let named = owner
            .generics
            .params
            .iter()
            .filter(is_open)
            .map(|it| name_of(it).to_string());
        let implicit = [
            owner.path.is_none().then_some("Self"),
            owner.has_anonymous_parameter.then_some(ANONYMOUS),
        ];
        named
            .chain(implicit.into_iter().flatten().map(String::from))
            .collect()
    }

    /// For each combination of the listed arguments, items that give them the parameters' names.
    pub(super) fn combinations(&self, owner: &Owner) -> Vec<TokenStream> {
        self.listed(owner)
            .fold(vec![TokenStream::new()], |combinations, parameter| {
                let name = name_of(parameter);
                let mut values = Vec::new();
                for (_, value) in self.listed.iter().filter(|(known, _)| known == name) {
                    if !values.contains(&value) {
                        values.push(value);
                    }
                }
                let alias = |value| match parameter {
                    GenericParam::Const(syn::ConstParam { ty, .. }) => {
                        quote!(const #name: #ty = #value;)
                    }
                    _ => quote!(type #name = #value;),
                };
                let aliases = Vec::from_iter(values.into_iter().map(alias));
                combinations
                    .iter()
                    .flat_map(|known| aliases.iter().map(move |alias| quote!(#known #alias)))
                    .collect()
            })
    }

    /// An item that names each instance of the whole function, if all its parameters are listed.
    pub(crate) fn instances(&self) -> Option<TokenStream> {
        let mut uses = Vec::new();
        for owner in self
            .owners
            .iter()
            .filter(|owner| self.lists_any() && self.unlisted(owner).is_empty())
        {
            let Owner {
                path, arguments, ..
            } = owner;
            let named = |aliases| quote!({ #aliases ::core::hint::black_box(#path::<#(#arguments),*> as *const ()); });
            uses.extend(self.combinations(owner).into_iter().map(named));
        }
        (!uses.is_empty()).then(|| quote!(fn __hetacc_instances() { #(#uses)* }))
    }
}

pub(super) fn name_of(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => ident,
        GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
    }
}

fn owners(signature: &Signature) -> Vec<Owner> {
    // Tokens do not outlast an expansion, so this has text.
    static FILES: Mutex<BTreeMap<PathBuf, Vec<Surroundings>>> = Mutex::new(BTreeMap::new());
    let (Some(path), Ok(mut files)) = (Span::call_site().local_file(), FILES.lock()) else {
        return Vec::new();
    };
    let functions = files.entry(path).or_insert_with_key(|path| {
        let mut finder = Finder(Vec::new());
        let file = std::fs::read_to_string(path)
            .ok()
            .and_then(|text| syn::parse_file(&text).ok());
        file.inspect(|file| finder.visit_file(file));
        finder.0
    });
    let wanted = without_spaces(signature);
    let owner = |found: &Surroundings| {
        let around: ItemFn = syn::parse_str(&found.generics).ok()?;
        let mut generics = around.sig.generics;
        generics
            .params
            .extend(signature.generics.params.iter().cloned());
        let predicates = signature
            .generics
            .where_clause
            .iter()
            .flat_map(|it| it.predicates.iter().cloned());
        generics.make_where_clause().predicates.extend(predicates);
        let declared = signature
            .generics
            .params
            .iter()
            .filter(|it| !matches!(it, GenericParam::Lifetime(_)));
        Some(Owner {
            path: found
                .prefix
                .as_ref()
                .and_then(|prefix| format!("{prefix}{}", signature.ident).parse().ok()),
            generics,
            arguments: declared.map(|it| name_of(it).clone()).collect(),
            has_anonymous_parameter: identifiers(&signature.inputs).contains(ANONYMOUS),
        })
    };
    functions
        .iter()
        .filter(|found| found.signature == wanted)
        .filter_map(owner)
        .collect()
}

fn without_spaces(signature: &Signature) -> String {
    signature
        .to_token_stream()
        .to_string()
        .replace(char::is_whitespace, "")
}

/// What is around one function of a file.
struct Surroundings {
    signature: String,
    /// What comes before its name in a path.
    prefix: Option<String>,
    /// An empty function with the generics of its `impl` or its trait.
    generics: String,
}

struct Finder(Vec<Surroundings>);

impl Finder {
    fn add(
        &mut self,
        signature: &Signature,
        prefix: Option<TokenStream>,
        generics: &syn::Generics,
    ) {
        let predicates = &generics.where_clause;
        self.0.push(Surroundings {
            signature: without_spaces(signature),
            prefix: prefix.map(|prefix| prefix.to_string()),
            generics: quote!(fn around #generics() #predicates {}).to_string(),
        });
    }
}

impl Visit<'_> for Finder {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.add(
            &function.sig,
            Some(TokenStream::new()),
            &syn::Generics::default(),
        );
        visit::visit_item_fn(self, function);
    }

    fn visit_item_impl(&mut self, block: &ItemImpl) {
        let mut ty = (*block.self_ty).clone();
        let mut of_trait = block.trait_.as_ref().map(|(path, _)| path.clone());
        Static.visit_type_mut(&mut ty);
        of_trait
            .iter_mut()
            .for_each(|path| Static.visit_path_mut(path));
        let of_trait = of_trait.map(|path| quote!(as #path));
        for item in &block.items {
            if let ImplItem::Fn(method) = item {
                self.add(
                    &method.sig,
                    Some(quote!(<#ty #of_trait>::)),
                    &block.generics,
                );
            }
        }
        visit::visit_item_impl(self, block);
    }

    fn visit_item_trait(&mut self, definition: &ItemTrait) {
        for item in &definition.items {
            if let TraitItem::Fn(method) = item
                && method.default.is_some()
            {
                self.add(&method.sig, None, &definition.generics);
            }
        }
        visit::visit_item_trait(self, definition);
    }
}

/// Makes each lifetime `'static`.
pub(super) struct Static;

impl VisitMut for Static {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::Lifetime::new("'static", Span::call_site());
    }
}
