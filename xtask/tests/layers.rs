//! In each package, sibling modules at any depth import only downwards, and no type is spread over many files.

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

/// The names on the way from a crate's root to a module or an item.
type ModulePath = Vec<String>;

/// The paths in one file, as they are written.
#[derive(Default)]
struct Module {
    /// Each name that a `use` brings in, with its path.
    aliases: BTreeMap<String, ModulePath>,
    /// Each path that is mentioned, in a macro's arguments too.
    mentions: Vec<ModulePath>,
}

impl Module {
    fn new(file: &syn::File) -> Module {
        let mut module = Module::default();
        for item in &file.items {
            match item {
                syn::Item::Use(import) => module.add_use(&import.tree, Vec::new()),
                _ => module.add_mentions(quote::quote!(#item)),
            }
        }
        module
    }

    fn add_use(&mut self, tree: &syn::UseTree, mut path: ModulePath) {
        let (name, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path);
            }
            syn::UseTree::Group(group) => {
                return (group.items.iter()).for_each(|tree| self.add_use(tree, path.clone()));
            }
            syn::UseTree::Glob(_) => return self.mentions.push(path),
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        // A trait is used without being named.
        self.mentions.push(path.clone());
        let alias = alias.unwrap_or_else(|| path.last().unwrap().clone());
        self.aliases.insert(alias, path);
    }

    fn add_mentions(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = after;
            match token {
                TokenTree::Group(group) => self.add_mentions(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    let tree = rest.iter().take_while(|token| token.to_string() != ";");
                    if let Ok(tree) = syn::parse2(tree.cloned().collect()) {
                        self.add_use(&tree, Vec::new());
                    }
                }
                TokenTree::Ident(first) => {
                    let mut path = vec![first.to_string()];
                    while let [
                        TokenTree::Punct(a),
                        TokenTree::Punct(b),
                        TokenTree::Ident(next),
                        after @ ..,
                    ] = rest
                        && [a.as_char(), b.as_char()] == [':'; 2]
                    {
                        path.push(next.to_string());
                        rest = after;
                    }
                    self.mentions.extend((path.len() > 1).then_some(path));
                }
                _ => {}
            }
        }
    }
}

/// A crate's modules, one for each file.
struct Modules(BTreeMap<ModulePath, Module>);

impl Modules {
    fn read(root: &Path) -> Modules {
        let modules = sources(root).into_iter().map(|(path, file)| {
            let inside = path.strip_prefix(root).unwrap().with_extension("");
            let mut names = Vec::from_iter(inside.iter().map(|name| name.display().to_string()));
            if names.ends_with(&["mod".into()]) || names == ["lib"] || names == ["main"] {
                names.pop();
            }
            (names, Module::new(&file))
        });
        Modules(modules.collect())
    }

    /// The module that defines what `path` names in the module `from`, through all imports and re-exports.
    /// What is not a module of the crate, or in one, counts as defined in `from`.
    fn definer(&self, from: &[String], path: &[String]) -> ModulePath {
        let [name, rest @ ..] = path else {
            return from.to_vec();
        };
        let child = [from, &path[..1]].concat();
        let alias = self.0.get(from).and_then(|module| module.aliases.get(name));
        match (name.as_str(), alias) {
            ("crate", _) => self.definer(&[], rest),
            ("self", _) => self.definer(from, rest),
            ("super", _) => self.definer(&from[..from.len().saturating_sub(1)], rest),
            _ if self.0.contains_key(&child) => self.definer(&child, rest),
            (_, Some(alias)) if alias[0] != *name => self.definer(from, &[alias, rest].concat()),
            _ => from.to_vec(),
        }
    }

    /// For each module directly inside `parent`, the siblings that it or any module inside it uses.
    fn imports(&self, parent: &[String]) -> BTreeMap<String, BTreeSet<String>> {
        let child_around = |path: &[String]| path.strip_prefix(parent)?.first().cloned();
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, module) in &self.0 {
            let Some(child) = child_around(path) else {
                continue;
            };
            let used = (module.mentions.iter())
                .filter_map(|mention| child_around(&self.definer(path, mention)))
                .filter(|sibling| *sibling != child);
            imports.entry(child.clone()).or_default().extend(used);
        }
        imports
    }

    /// Each group of siblings that all reach each other, after the path of their parent.
    fn circles(&self) -> Vec<String> {
        let mut circles = Vec::new();
        for parent in self.0.keys() {
            let imports = self.imports(parent);
            let edges = imports
                .iter()
                .flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
            let groups = tarjan_scc(&DiGraphMap::<_, ()>::from_edges(edges));
            let groups = groups.into_iter().filter(|group| group.len() > 1);
            circles.extend(
                groups.map(|group| {
                    format!("{}: {:?}", parent.join("::"), BTreeSet::from_iter(group))
                }),
            );
        }
        circles
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = String::new();
    for root in roots() {
        for circle in Modules::read(&root).circles() {
            circles += &format!("{} {circle}\n", root.display());
        }
    }
    assert!(circles.is_empty(), "{circles}");
}

#[test]
fn a_circle_is_found_at_any_depth_and_through_re_exports() {
    let circles_if_b_is = |source: &str| {
        let files = [
            ("", "mod outer; pub use outer::A;"),
            ("outer", "mod a; mod b; pub use a::A; pub struct Shared;"),
            (
                "outer/a",
                "use super::{Shared, b::B}; pub struct A(B, Shared);",
            ),
            ("outer/b", source),
        ];
        let modules = files.map(|(path, source)| {
            let path = path.split_terminator('/').map(String::from).collect();
            (path, Module::new(&syn::parse_file(source).unwrap()))
        });
        Modules(modules.into()).circles()
    };
    for source in [
        "use super::a::A;",
        "use super::A as Renamed;",
        "use crate::A;",
        "use crate::outer::a::*;",
        "fn f() { use super::{Shared, a::{self}}; }",
        "use crate::outer; fn f() { vec![outer::A::new()]; }",
    ] {
        assert_eq!(
            circles_if_b_is(source),
            [r#"outer: {"a", "b"}"#],
            "{source}"
        );
    }
    assert_eq!(circles_if_b_is("use super::Shared; use other::a;"), [""; 0]);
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
    let imports = Modules::read(&workspace().join("hetacc-runtime/src")).imports(&[]);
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
