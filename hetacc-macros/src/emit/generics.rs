//! The generic parameters that a kernel depends on, and types as the device crate names them.

use crate::errors::Errors;
use crate::function::{Function, Marked};
use crate::model::Model;
use crate::syntax::{self, Body};
use hetacc_mirror::{Enclosing, Index};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, GenericParam, Type, WherePredicate, parse_quote};

#[derive(Clone, Default)]
pub(crate) struct Generics {
    pub(super) parameters: Vec<GenericParam>,
    pub(super) predicates: Vec<WherePredicate>,
    pub(super) self_type: Option<Type>,
    /// Each choice of arguments for the parameters that gets a kernel.
    pub(super) instances: Vec<Vec<GenericArgument>>,
    root_names: BTreeSet<String>,
    /// Types declared in a function have its name in their paths.
    functions: BTreeSet<String>,
}

fn name_of(parameter: &GenericParam) -> Option<&Ident> {
    match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        GenericParam::Lifetime(_) => None,
    }
}

impl Generics {
    /// All that is in scope in the function, without lifetimes.
    pub(crate) fn in_scope(function: &Function, around: &Enclosing, index: &Index) -> Generics {
        let parse = |generics: &str, clause: &str| syn::Generics {
            where_clause: syn::parse_str(clause).ok(),
            ..syn::parse_str(generics).unwrap_or_default()
        };
        let own = function.head.as_ref().map_or_else(
            || parse(&around.fn_generics, &around.fn_where_clause),
            |head| head.sig.generics.clone(),
        );
        let mut generics = Generics {
            self_type: around
                .self_type
                .as_ref()
                .and_then(|ty| syn::parse_str(ty).ok()),
            root_names: index.root_names().iter().cloned().collect(),
            functions: index.function_scopes().clone(),
            ..Generics::default()
        };
        for mut part in [parse(&around.generics, &around.where_clause), own] {
            Unborrow.visit_generics_mut(&mut part);
            generics.parameters.extend(
                part.params
                    .into_iter()
                    .filter(|parameter| name_of(parameter).is_some()),
            );
            let predicates = part
                .where_clause
                .into_iter()
                .flat_map(|clause| clause.predicates);
            generics.predicates.extend(
                predicates.filter(|predicate| matches!(predicate, WherePredicate::Type(_))),
            );
        }
        generics
            .self_type
            .iter_mut()
            .for_each(|ty| Unborrow.visit_type_mut(ty));
        generics
    }

    pub(crate) fn names(&self) -> BTreeSet<String> {
        self.parameters
            .iter()
            .filter_map(name_of)
            .map(Ident::to_string)
            .collect()
    }

    pub(super) fn arguments(&self) -> Vec<&Ident> {
        self.parameters.iter().filter_map(name_of).collect()
    }

    /// Only what the loop mentions, with the instances that its clauses list.
    pub(crate) fn of_loop(
        &self,
        marked: &Marked<'_>,
        body: &Body<'_>,
        model: &Model<'_>,
        errors: &mut Errors,
    ) -> Generics {
        let mut generics = self.clone();
        let types: BTreeSet<_> = model
            .captures
            .witnesses
            .iter()
            .flat_map(|(_, ty)| syntax::identifiers(ty))
            .collect();
        let mut mentioned = &syntax::identifiers(body.block) | &types;
        mentioned.extend(
            model
                .terms
                .inputs
                .iter()
                .flat_map(|input| syntax::identifiers(&input.kernel)),
        );
        generics.self_type = generics.self_type.filter(|_| mentioned.contains("Self"));
        mentioned.extend(syntax::identifiers(&generics.self_type));
        let is_mentioned = |parameter: &GenericParam, mentioned: &BTreeSet<String>| {
            name_of(parameter).is_some_and(|name| mentioned.contains(&name.to_string()))
        };
        for _ in &self.parameters {
            let bounds: Vec<_> = self
                .parameters
                .iter()
                .filter(|parameter| is_mentioned(parameter, &mentioned))
                .flat_map(syntax::identifiers)
                .collect();
            mentioned.extend(bounds);
        }
        generics
            .parameters
            .retain(|parameter| is_mentioned(parameter, &mentioned));
        let mut dropped = &self.names() - &generics.names();
        dropped.extend(generics.self_type.is_none().then(|| String::from("Self")));
        generics
            .predicates
            .retain(|predicate| syntax::identifiers(predicate).is_disjoint(&dropped));
        for (name, _) in marked
            .clauses
            .instances
            .iter()
            .filter(|(name, _)| !self.names().contains(&name.to_string()))
        {
            errors.add(
                name,
                format!("`{name}` is no generic parameter of this function"),
                "name a type or const parameter, as in `instances(T = f32)`",
            );
        }
        // A trait's `Self` and an `impl Trait` cannot be listed.
        let is_nameable = !types.contains("Self") && !types.contains("impl");
        generics.instances = generics.arguments().into_iter().fold(
            Vec::from_iter(is_nameable.then(Vec::new)),
            |instances, name| {
                let listed = || {
                    marked
                        .clauses
                        .instances
                        .iter()
                        .filter(|(own, _)| own == name)
                        .map(|(_, argument)| argument)
                };
                instances
                    .iter()
                    .flat_map(|earlier| {
                        listed()
                            .map(|argument| [&earlier[..], std::slice::from_ref(argument)].concat())
                    })
                    .collect()
            },
        );
        generics
    }

    /// Which instance this call is, if any.
    pub(super) fn current_instance(&self) -> TokenStream {
        self.instances.iter().enumerate().rfold(quote!(::core::option::Option::None), |otherwise,
            (number, arguments)| {
            let tests = self.parameters.iter().zip(arguments).map(|(parameter, argument)| match parameter {
                GenericParam::Const(syn::ConstParam { ident, .. }) => quote!(#ident == (#argument)),
                other => {
                    let name = name_of(other);
                    quote!(__hetacc::same_type::<#name, #argument>())
                }
            });
            quote!(if true #(&& #tests)* { ::core::option::Option::Some(#number) } else { #otherwise })
        })
    }

    /// Items that give the parameters' names to an instance's arguments.
    pub(super) fn aliases(&self, instance: &[GenericArgument]) -> TokenStream {
        let alias = |(parameter, argument): (&GenericParam, &GenericArgument)| match parameter {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                quote!(const #ident: #ty = #argument;)
            }
            other => {
                let name = name_of(other);
                quote!(type #name = #argument;)
            }
        };
        self.parameters.iter().zip(instance).map(alias).collect()
    }

    /// The type in an instance, where it is just a parameter.
    pub(super) fn resolve<'t>(&self, ty: &'t Type, instance: &'t [GenericArgument]) -> &'t Type {
        let text = ty.to_token_stream().to_string();
        match self
            .arguments()
            .into_iter()
            .zip(instance)
            .find(|(name, _)| **name == text)
        {
            Some((_, GenericArgument::Type(argument))) => argument,
            _ => ty,
        }
    }

    /// rustc prints a path from the root of its crate, with nothing to say which crate that is.
    pub(super) fn for_device(&self, printed: &Type) -> Type {
        let mut ty = printed.clone();
        Qualify(self).visit_type_mut(&mut ty);
        ty
    }
}

/// Lifetimes mean nothing to a kernel.
struct Unborrow;

impl VisitMut for Unborrow {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = parse_quote!('static);
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        if bound.lifetimes.is_none() {
            visit_mut::visit_trait_bound_mut(self, bound);
        }
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        if predicate.lifetimes.is_none() {
            visit_mut::visit_predicate_type_mut(self, predicate);
        }
    }

    fn visit_type_param_mut(&mut self, parameter: &mut syn::TypeParam) {
        (parameter.eq_token, parameter.default) = (None, None);
        visit_mut::visit_type_param_mut(self, parameter);
    }
}

struct Qualify<'g>(&'g Generics);

impl VisitMut for Qualify<'_> {
    fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
        visit_mut::visit_type_path_mut(self, ty);
        let names: Vec<_> = ty
            .path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        if let Some(function) = names[..names.len() - 1]
            .iter()
            .rposition(|name| self.0.functions.contains(name))
            .filter(|_| {
                self.0.root_names.contains(&names[0]) || self.0.functions.contains(&names[0])
            })
        {
            *ty = syn::TypePath {
                qself: None,
                path: syn::Path {
                    leading_colon: None,
                    segments: ty
                        .path
                        .segments
                        .iter()
                        .skip(function + 1)
                        .cloned()
                        .collect(),
                },
            };
        } else if self.0.root_names.contains(&names[0]) && !self.0.names().contains(&names[0]) {
            ty.path.segments.insert(0, parse_quote!(crate));
            ty.qself.iter_mut().for_each(|qself| qself.position += 1);
        } else if names.len() > 1 {
            ty.path.leading_colon = Some(Default::default());
        }
    }
}
