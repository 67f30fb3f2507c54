//! Decides by names alone which items a kernel may use. Keeping too much only costs time.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs;

use crate::source::{Input, Kind, Mark, NodeId, Tokens, Tree, words_in};

/// The items of several crates, numbered one after the other, with what brings each to life.
pub(crate) struct Reach<'a> {
    items: Vec<Item<'a>>,
    /// Where each crate's items start.
    offsets: Vec<usize>,
    names: HashMap<&'a str, usize>,
    /// For each name, the items whose rule has it.
    watchers: Vec<Vec<usize>>,
    /// What is alive with no kernel at all.
    base: Live,
}

struct Item<'a> {
    tree: &'a Tree,
    id: NodeId,
    rule: Rule<usize>,
    mentions: OnceCell<Vec<usize>>,
}

/// An item lives once one name of `any`, if there are some, and each of `all` has been mentioned.
#[derive(Default)]
struct Rule<Name> {
    any: Vec<Name>,
    all: Vec<Name>,
}

#[derive(Clone, Default)]
pub(crate) struct Live {
    mentioned: Vec<bool>,
    /// By the numbering of [`Reach::items`].
    pub(crate) items: Vec<bool>,
}

/// What the crates declare, in any module.
#[derive(Default)]
struct Declared<'a> {
    types: HashSet<&'a str>,
    traits: HashSet<&'a str>,
    values: HashSet<&'a str>,
    trait_methods: HashSet<(&'a str, &'a str)>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(trees: &[&'a Tree]) -> Reach<'a> {
        let declared = Declared::in_all(trees);
        let mut reach = Reach {
            items: vec![],
            offsets: vec![],
            names: HashMap::new(),
            watchers: vec![],
            base: Live::default(),
        };
        for &tree in trees {
            reach.offsets.push(reach.items.len());
            for id in 0..tree.nodes.len() {
                let Rule { any, all } = declared.rule(tree, id);
                let rule = Rule {
                    any: reach.watch(any),
                    all: reach.watch(all),
                };
                reach.items.push(Item {
                    tree,
                    id,
                    rule,
                    mentions: OnceCell::new(),
                });
            }
        }
        reach.offsets.push(reach.items.len());
        let nothing = Live {
            mentioned: vec![false; reach.watchers.len()],
            items: vec![false; reach.items.len()],
        };
        reach.base = reach.spread(nothing, (0..reach.items.len()).collect());
        let markers = trees
            .iter()
            .flat_map(|tree| &tree.markers)
            .map(String::as_str);
        reach.base = reach.from(markers.chain(["hetacc"]));
        reach
    }

    /// What lives once `seeds` are mentioned.
    pub(crate) fn from<'s>(&self, seeds: impl IntoIterator<Item = &'s str>) -> Live {
        let (mut live, mut pending) = (self.base.clone(), Vec::new());
        for &name in seeds
            .into_iter()
            .filter_map(|seed| self.names.get(seed.trim_start_matches("r#")))
        {
            self.mention(name, &mut live, &mut pending);
        }
        self.spread(live, pending)
    }

    /// Which nodes of the crate with this number are alive.
    pub(crate) fn of<'l>(&self, live: &'l Live, tree: usize) -> &'l [bool] {
        &live.items[self.offsets[tree]..self.offsets[tree + 1]]
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = (&'a Tree, NodeId)> {
        self.items.iter().map(|item| (item.tree, item.id))
    }

    fn watch(&mut self, names: Vec<&'a str>) -> Vec<usize> {
        let number = |name| {
            let next = self.names.len();
            let number = *self.names.entry(name).or_insert(next);
            self.watchers.resize_with(self.names.len(), Vec::new);
            self.watchers[number].push(self.items.len());
            number
        };
        names.into_iter().map(number).collect()
    }

    fn mention(&self, name: usize, live: &mut Live, pending: &mut Vec<usize>) {
        if !std::mem::replace(&mut live.mentioned[name], true) {
            pending.extend(&self.watchers[name]);
        }
    }

    fn spread(&self, mut live: Live, mut pending: Vec<usize>) -> Live {
        while let Some(number) = pending.pop() {
            let Item {
                tree,
                id,
                rule,
                mentions,
            } = &self.items[number];
            let (node, offset) = (&tree.nodes[*id], number - id);
            let is_part = !matches!(
                tree.parent(*id).kind,
                Kind::Module { .. } | Kind::Include { .. } | Kind::Block | Kind::Function
            );
            let is_mentioned = |&name: &usize| live.mentioned[name];
            if live.items[number]
                || (is_part && !live.items[offset + node.parent])
                || !(rule.any.is_empty() || rule.any.iter().any(is_mentioned))
                || !rule.all.iter().all(is_mentioned)
            {
                continue;
            }
            live.items[number] = true;
            pending.extend(node.children.iter().map(|child| offset + child));
            for &name in mentions.get_or_init(|| self.mentions(tree, *id)) {
                self.mention(name, &mut live, &mut pending);
            }
        }
        live
    }

    fn mentions(&self, tree: &Tree, id: NodeId) -> Vec<usize> {
        let (node, file, tokens) = (&tree.nodes[id], tree.file_of(id), own_tokens(tree, id));
        let mut names = Vec::new();
        let mut note = |word: &str| names.extend(self.names.get(word.trim_start_matches("r#")));
        if let Kind::Import { path } = &node.kind {
            path.iter()
                .chain([&node.name])
                .for_each(|segment| note(segment));
            return names;
        }
        for index in tokens.clone() {
            match file.word(index) {
                Some(word) => note(word),
                // A format string can capture a constant.
                None if file.at(index).ends_with(['"', '#']) && file.at(index).contains('{') => {
                    words_in(file.at(index)).for_each(&mut note)
                }
                None => {}
            }
        }
        for input in file.inputs_in(tokens) {
            if let Input::File(path) = input
                && path.extension().is_none_or(|extension| extension != "md")
            {
                words_in(&fs::read_to_string(path).unwrap_or_default()).for_each(&mut note);
            }
        }
        names
    }
}

/// The tokens of a node that are compiled whenever it lives, other than those of its own nodes.
pub(crate) fn own_tokens(tree: &Tree, id: NodeId) -> Tokens {
    let node = &tree.nodes[id];
    match node.kind {
        Kind::Function if node.mark != Mark::None => node.header(),
        Kind::Impl { .. } | Kind::Trait => node.tokens.start..node.header().end,
        Kind::Function
        | Kind::Type
        | Kind::Alias
        | Kind::Value
        | Kind::ExternCrate
        | Kind::Macro
        | Kind::Opaque => node.tokens.clone(),
        _ => 0..0,
    }
}

impl<'a> Declared<'a> {
    fn in_all(trees: &[&'a Tree]) -> Declared<'a> {
        let mut declared = Declared::default();
        for (tree, node) in trees
            .iter()
            .flat_map(|&tree| tree.nodes.iter().map(move |node| (tree, node)))
        {
            let parent = &tree.nodes[node.parent];
            match node.kind {
                Kind::Type => declared.types.insert(&node.name),
                Kind::Trait => declared.traits.insert(&node.name),
                Kind::Value | Kind::Alias => declared.values.insert(&node.name),
                Kind::Function if parent.kind == Kind::Trait => {
                    declared.trait_methods.insert((&parent.name, &node.name))
                }
                _ => false,
            };
        }
        declared
    }

    fn rule(&self, tree: &'a Tree, id: NodeId) -> Rule<&'a str> {
        let (node, file) = (&tree.nodes[id], tree.file_of(id));
        let (name, implemented) = (node.name.as_str(), tree.implemented_trait(id));
        let any = match &node.kind {
            // Operators, `for`, `?` and formatting call methods of foreign traits unnamed.
            Kind::Function
                if implemented
                    .is_some_and(|owner| !self.trait_methods.contains(&(owner, name))) =>
            {
                vec![]
            }
            Kind::Value | Kind::Alias
                if implemented.is_some() || tree.parent(id).kind == Kind::Trait =>
            {
                vec![]
            }
            Kind::Value
                if name == "_" && file.words(node.tokens.clone()).any(|word| word == "impl") =>
            {
                vec![]
            }
            Kind::Value if name == "_" => vec!["const _"],
            Kind::Macro if node.mark != Mark::None => vec![],
            Kind::Function | Kind::Value | Kind::Alias | Kind::Macro | Kind::Type => vec![name],
            Kind::Trait if tree.children(id).any(|member| member.kind == Kind::Opaque) => vec![],
            Kind::Trait => tree
                .children(id)
                .map(|member| member.name.as_str())
                .chain([name])
                .collect(),
            Kind::Import { path } => self.import_triggers(name, path),
            Kind::Impl {
                of_trait,
                self_type,
            } => {
                let generics = file.generics(node.keyword + 1);
                let is_parameter =
                    |word: &str| file.words(generics.clone()).any(|other| other == word);
                let types = file
                    .words(generics.end..self_type.end)
                    .filter(|word| self.types.contains(word) && !is_parameter(word));
                let own_trait = of_trait
                    .as_deref()
                    .filter(|owner| self.traits.contains(owner));
                return Rule {
                    any: vec![],
                    all: types.chain(own_trait).collect(),
                };
            }
            _ => vec![],
        };
        Rule { any, all: vec![] }
    }

    fn import_triggers(&self, name: &'a str, path: &'a [String]) -> Vec<&'a str> {
        let last = path.last().map_or("", |last| last.trim_start_matches("r#"));
        let is_declared = [&self.types, &self.traits, &self.values]
            .iter()
            .any(|names| names.contains(last));
        // Another crate's trait does its work without being named again.
        let may_be_trait = !is_declared && (last.starts_with(char::is_uppercase) || name == "_");
        if name == "*" || may_be_trait {
            vec![]
        } else if name == "_" || last == "self" {
            vec![if name == "_" { last } else { name }]
        } else {
            vec![name, last]
        }
    }
}
