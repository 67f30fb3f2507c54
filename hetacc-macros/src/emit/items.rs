//! The items of a marked function's own body that a kernel needs.

use super::Generics;
use crate::function::Marked;
use crate::syntax::{Body, Declared, identifiers};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::{Item, UseTree, parse_quote};

/// Every name that a loop's kernels may mention, apart from the types of its captures.
pub(crate) fn context_names(
    generics: &Generics,
    marked: &Marked<'_>,
    body: &Body<'_>,
) -> BTreeSet<String> {
    let Generics {
        parameters,
        predicates,
        self_type,
        ..
    } = generics;
    let instances = marked
        .clauses
        .instances
        .iter()
        .map(|(_, argument)| argument);
    let mut names = identifiers(quote!(#(#parameters)* #(#predicates)* #self_type #(#instances)*));
    names.extend(identifiers(body.block));
    let declared = marked.scope.iter().filter_map(|declared| {
        if let Declared::Item(item) = declared {
            declared_name(item)
        } else {
            None
        }
    });
    let types: BTreeSet<_> = declared
        .filter(|name| name.starts_with(char::is_uppercase))
        .collect();
    names.extend(identifiers(needed_items(marked, &names | &types)));
    names
}

/// The items in scope at the loop that `names` lead to. The rest may be for the host alone.
pub(super) fn needed_items(marked: &Marked<'_>, mut names: BTreeSet<String>) -> TokenStream {
    let mut items: Vec<&Item> = Vec::new();
    for declared in &marked.scope {
        if let Declared::Item(item) = declared {
            // An inner block's item hides an outer one's.
            items.retain(|outer| {
                declared_name(outer).is_none_or(|name| Some(name) != declared_name(item))
            });
            items.push(item);
        }
    }
    loop {
        let needed: TokenStream = items
            .iter()
            .filter_map(|item| needed_part(item, &names))
            .collect();
        let known = names.len();
        names.extend(identifiers(&needed));
        if names.len() == known {
            return needed;
        }
    }
}

fn declared_name(item: &Item) -> Option<String> {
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

fn needed_part(item: &Item, names: &BTreeSet<String>) -> Option<TokenStream> {
    let is_named = declared_name(item).is_some_and(|name| names.contains(&name));
    match item {
        Item::Use(import) => {
            let tree = needed_imports(&import.tree, names, false)?;
            Some(
                syn::ItemUse {
                    tree,
                    ..import.clone()
                }
                .into_token_stream(),
            )
        }
        Item::Impl(block) => {
            (!identifiers(&block.self_ty).is_disjoint(names)).then(|| block.to_token_stream())
        }
        Item::Trait(_) => Some(item.to_token_stream()),
        // The mirror's guards refuse a static that could change.
        Item::Static(variable) if is_named => {
            let (ty, is_mutable) = (
                &variable.ty,
                matches!(variable.mutability, syn::StaticMutability::Mut(_)),
            );
            let guard = if is_mutable {
                quote!(StaticMut)
            } else {
                quote!(Static)
            };
            let guarded = quote::quote_spanned!(variable.ident.span()=> hetacc_guard::#guard<#ty>);
            Some(
                syn::ItemStatic {
                    ty: parse_quote!(#guarded),
                    ..variable.clone()
                }
                .into_token_stream(),
            )
        }
        _ => is_named.then(|| item.to_token_stream()),
    }
}

/// A trait is needed without being named, unless it is in a part of `std` that a device lacks.
fn needed_imports(tree: &UseTree, names: &BTreeSet<String>, is_host_only: bool) -> Option<UseTree> {
    const HOST_ONLY: [&str; 11] = [
        "io",
        "fs",
        "net",
        "os",
        "env",
        "path",
        "process",
        "thread",
        "time",
        "sync",
        "collections",
    ];
    let may_be_trait =
        |name: &syn::Ident| !is_host_only && name.to_string().starts_with(char::is_uppercase);
    match tree {
        UseTree::Path(path) => {
            let is_host_only = is_host_only || HOST_ONLY.iter().any(|module| path.ident == module);
            let tree = Box::new(needed_imports(&path.tree, names, is_host_only)?);
            Some(UseTree::Path(syn::UsePath {
                tree,
                ..path.clone()
            }))
        }
        UseTree::Group(group) => {
            let items: syn::punctuated::Punctuated<_, _> = group
                .items
                .iter()
                .filter_map(|tree| needed_imports(tree, names, is_host_only))
                .collect();
            (!items.is_empty()).then(|| {
                UseTree::Group(syn::UseGroup {
                    items,
                    ..group.clone()
                })
            })
        }
        UseTree::Glob(_) => (!is_host_only).then(|| tree.clone()),
        UseTree::Name(syn::UseName { ident }) => {
            (names.contains(&ident.to_string()) || may_be_trait(ident)).then(|| tree.clone())
        }
        UseTree::Rename(syn::UseRename { ident, rename, .. }) => {
            (names.contains(&rename.to_string()) || may_be_trait(ident)).then(|| tree.clone())
        }
    }
}
