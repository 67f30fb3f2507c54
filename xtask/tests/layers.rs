//! In each package, modules import only downwards, and no type is spread over many files.

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MOST_FILES_OF_A_TYPE: usize = 2;

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// The folder of each crate's root module.
fn roots() -> Vec<PathBuf> {
    let packages = entries(workspace()).chain(entries(&workspace().join("tools")));
    let sources = packages.map(|package| package.join("src"));
    let others = ["src", "benches/compare"].map(|folder| workspace().join(folder));
    sources
        .filter(|folder| folder.is_dir())
        .chain(others)
        .collect()
}

/// Each file, without its tests, which may import anything.
fn sources(path: &Path) -> Vec<(PathBuf, syn::File)> {
    if path.is_dir() {
        return entries(path).flat_map(|entry| sources(&entry)).collect();
    } else if path.extension().is_none_or(|ending| ending != "rs") || path.ends_with("tests.rs") {
        return Vec::new();
    }
    let mut file = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap();
    file.items
        .retain(|item| !matches!(item, syn::Item::Mod(module) if module.ident == "tests"));
    vec![(path.to_owned(), file)]
}

/// The names that follow one of the `prefixes` and `::`, also in a list in braces.
fn names_after(prefixes: &[&str], tokens: TokenStream, names: &mut BTreeSet<String>) {
    let is_comma = |token: &TokenTree| token.to_string() == ",";
    let tokens = Vec::from_iter(tokens);
    for (at, token) in tokens.iter().enumerate() {
        match (token, tokens.get(at + 1), tokens.get(at + 3)) {
            (TokenTree::Group(group), ..) => names_after(prefixes, group.stream(), names),
            (TokenTree::Ident(prefix), Some(TokenTree::Punct(colon)), Some(next))
                if colon.as_char() == ':' && prefixes.iter().any(|wanted| prefix == wanted) =>
            {
                let list = match next {
                    TokenTree::Group(list) => Vec::from_iter(list.stream()),
                    single => vec![single.clone()],
                };
                let firsts = list.split(is_comma).filter_map(<[_]>::first);
                names.extend(firsts.map(TokenTree::to_string));
            }
            _ => {}
        }
    }
}

/// For each of a crate's top modules, the others that it uses, itself or through the root's imports.
fn imports(root: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let mut named = BTreeMap::<_, BTreeSet<_>>::new();
    let mut root_imports = TokenStream::new();
    for (path, file) in sources(root) {
        let inside = path.strip_prefix(root).unwrap().with_extension("");
        let module = inside.iter().next().unwrap().to_str().unwrap().to_owned();
        if ["lib", "main"].contains(&&*module) {
            let uses = file
                .items
                .iter()
                .filter(|item| matches!(item, syn::Item::Use(_)));
            root_imports = quote::quote!(#(#uses)*);
            continue;
        }
        let is_top = inside == Path::new(&module) || inside == Path::new(&module).join("mod");
        let prefixes = &["crate", "super"][..1 + usize::from(is_top)];
        names_after(
            prefixes,
            quote::quote!(#file),
            named.entry(module).or_default(),
        );
    }
    let exported = |module: &String| {
        let mut names = BTreeSet::new();
        names_after(&[module], root_imports.clone(), &mut names);
        // A function may have the name of a module.
        names.retain(|name| !named.contains_key(name));
        names.insert(module.clone());
        names
    };
    let used = |(module, names): (&String, &BTreeSet<String>)| {
        let is_used = |other: &&String| *other != module && !exported(other).is_disjoint(names);
        (
            module.clone(),
            named.keys().filter(is_used).cloned().collect(),
        )
    };
    named.iter().map(used).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    for root in roots() {
        let imports = imports(&root);
        let edges = imports
            .iter()
            .flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
        let groups = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(edges));
        let groups = groups.iter().filter(|group| group.len() > 1);
        circles.extend(groups.map(|group| format!("{}: {group:?}", root.display())));
    }
    assert_eq!(circles, [""; 0]);
}

#[test]
fn the_runtime_has_the_layers_that_the_docs_list() {
    let docs = fs::read_to_string(workspace().join("docs/internals.md")).unwrap();
    let lines = docs
        .lines()
        .skip_while(|line| !line.starts_with("| Runtime module "));
    let rows = lines.skip(2).take_while(|line| line.starts_with('|'));
    let names = |row: &'_ str| -> Vec<String> {
        let first_cell = row.split('|').nth(1).unwrap();
        first_cell
            .split('`')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect()
    };
    let listed = Vec::from_iter(rows.flat_map(names));
    let imports = imports(&workspace().join("hetacc-runtime/src"));
    assert_eq!(BTreeSet::from_iter(&listed), imports.keys().collect());
    for (at, module) in listed.iter().enumerate() {
        let upwards = listed[..at]
            .iter()
            .filter(|above| imports[module].contains(*above));
        assert_eq!(
            Vec::from_iter(upwards),
            [""; 0],
            "`{module}` imports upwards"
        );
    }
}

#[test]
fn a_types_methods_are_in_few_files() {
    for root in roots() {
        let mut definitions = BTreeMap::<_, usize>::new();
        let mut files = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, file) in sources(&root) {
            for item in file.items {
                match item {
                    syn::Item::Struct(syn::ItemStruct { ident, .. })
                    | syn::Item::Enum(syn::ItemEnum { ident, .. }) => {
                        *definitions.entry(ident).or_default() += 1
                    }
                    syn::Item::Impl(block) if block.trait_.is_none() => {
                        if let syn::Type::Path(name) = *block.self_ty {
                            let name = name.path.segments.last().unwrap().ident.clone();
                            files.entry(name).or_default().insert(path.clone());
                        }
                    }
                    _ => {}
                }
            }
        }
        // Types of one name are counted together.
        for (name, files) in files {
            let most = MOST_FILES_OF_A_TYPE + definitions.get(&name).map_or(0, |count| count - 1);
            assert!(files.len() <= most, "`{name}` has methods in {files:#?}");
        }
    }
}
