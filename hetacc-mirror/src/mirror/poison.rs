//! The text that takes the place of what does not compile for the device.

use crate::source::{File, Kind, NodeId, Tree};

const HOST_ONLY: &str = "hetacc_guard::HostOnly";

/// A body that fits any signature, and leaves `symbol` undefined in a kernel that runs it.
pub(super) fn stub(symbol: &str) -> String {
    format!("{{ unsafe extern \"C\" {{ safe fn {symbol}() -> !; }} {symbol}() }}")
}

/// Items with the names of a node, of which any use is an error. Were the names simply gone, they
/// could resolve to a glob import or a trait's default, or become bindings in a pattern.
pub(super) fn items(tree: &Tree, id: NodeId, symbol: &str) -> String {
    let (node, file) = (&tree.nodes[id], tree.file_of(id));
    let visibility = file.source(node.visibility.clone());
    let raw = |name: &str| {
        if ["self", "Self", "super", "crate"].contains(&name) {
            name.into()
        } else {
            format!("r#{name}")
        }
    };
    // A module is not a type, so not even its size can be asked for.
    let module = |name: &str| format!("{visibility} mod {} {{}} ", raw(name));
    let constant = |name: &str| {
        format!(
            "{visibility} const {}: {HOST_ONLY}<()> = hetacc_guard::HOST_ONLY; ",
            raw(name)
        )
    };
    let function = |name: &str, receiver: &str| {
        let unused = format!("_: {HOST_ONLY}<()>");
        format!(
            "{visibility} fn {}({receiver}{unused}) {} ",
            raw(name),
            stub(symbol)
        )
    };
    let name = node.name.as_str();
    match node.kind {
        Kind::Function => function(name, &receiver(file, node.keyword)),
        Kind::Value => constant(name),
        Kind::Import { .. } => {
            let namesakes = || node_namesakes(tree, id);
            let is_type = |kind: &Kind| {
                matches!(
                    kind,
                    Kind::Module { .. } | Kind::Type | Kind::Trait | Kind::Alias
                )
            };
            let as_type = if namesakes().any(is_type) {
                String::new()
            } else {
                module(name)
            };
            if namesakes().any(|kind| matches!(kind, Kind::Function | Kind::Value)) {
                as_type
            } else if name.starts_with(char::is_uppercase) {
                as_type + &constant(name)
            } else {
                as_type + &function(name, "")
            }
        }
        Kind::Opaque => {
            let open = file
                .level(node.keyword)
                .find(|&index| !file.inside(index).is_empty());
            let visible = open
                .into_iter()
                .flat_map(|open| file.level(open + 1))
                .filter_map(|index| {
                    let name =
                        index + 1 + usize::from(["mut", "ref"].contains(&file.at(index + 1)));
                    match file.at(index) {
                        "fn" => Some(function(file.word(name)?, &receiver(file, index))),
                        "static" | "const" if file.at(name + 1) == ":" => {
                            Some(constant(file.word(name)?))
                        }
                        _ => None,
                    }
                });
            let is_public = tree.parent(id).kind != Kind::Trait;
            visible
                .map(|item| {
                    if is_public {
                        format!("pub{item}")
                    } else {
                        item
                    }
                })
                .collect()
        }
        _ => module(name),
    }
}

fn node_namesakes(tree: &Tree, id: NodeId) -> impl Iterator<Item = &Kind> {
    let node = &tree.nodes[id];
    tree.children(node.parent)
        .filter(|other| other.name == node.name)
        .map(|other| &other.kind)
}

/// How a method takes `self`, so that its poison is found at the same step of method lookup.
fn receiver(file: &File, keyword: usize) -> String {
    let open = file.generics(keyword + 2).end;
    let first = file.arguments(open).into_iter().next().unwrap_or_default();
    let has = |text| first.clone().take(4).any(|index| file.at(index) == text);
    match (has("self") && !has("::"), has("&"), has("mut")) {
        (false, ..) => "",
        (_, true, true) => "&mut self, ",
        (_, true, false) => "&self, ",
        (_, false, _) => "self, ",
    }
    .to_owned()
}

/// The type of a field that only the host has. It uses all the parameters of the type it is in.
pub(super) fn field(tree: &Tree, id: NodeId) -> String {
    let file = tree.file_of(id);
    let generics = file.generics(tree.parent(id).keyword + 2);
    let inside = generics.start + 1..generics.end.saturating_sub(1);
    let used = |parameter: crate::source::Tokens| match file.at(parameter.start) {
        "const" | "#" => String::new(),
        lifetime if lifetime.starts_with('\'') => format!("&{lifetime} (),"),
        name => format!("*const {name},"),
    };
    let parameters: String = file
        .split(inside.clone(), file.type_level(inside.start))
        .into_iter()
        .map(used)
        .collect();
    format!("{HOST_ONLY}<({parameters})>")
}
