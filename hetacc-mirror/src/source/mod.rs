//! A crate's module tree, read as far as the mirror needs it: where each item and its parts are.

mod attributes;
mod file;
mod items;
mod lexer;
mod loader;
mod marks;
mod parts;

use std::ops::RangeInclusive;

pub(crate) use attributes::Cfgs;
pub(crate) use file::{File, Input, Tokens, words_in};
pub(crate) use loader::Settings;

/// An index into [`Tree::nodes`]. A node comes after its parent.
pub(crate) type NodeId = usize;

pub(crate) const ROOT: NodeId = 0;

/// The items of a crate whose `cfg`s hold.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) files: Vec<File>,
    pub(crate) nodes: Vec<Node>,
    /// `offload`, and the names that it is imported as.
    pub(crate) markers: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) kind: Kind,
    /// For an `impl`, that of its self type.
    pub(crate) name: String,
    pub(crate) parent: NodeId,
    pub(crate) children: Vec<NodeId>,
    pub(crate) file: usize,
    /// All of it, with its attributes.
    pub(crate) tokens: Tokens,
    /// The contents of its attributes, with each `cfg_attr` resolved.
    pub(crate) attributes: Vec<Tokens>,
    /// Empty for a private item, but still where the attributes end.
    pub(crate) visibility: Tokens,
    /// The index of `fn`, `struct` or the like.
    pub(crate) keyword: usize,
    /// The index of the brace that opens its body.
    pub(crate) body: Option<usize>,
    pub(crate) mark: Mark,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    /// With the file that holds its items unless it is inline, and its inner attributes.
    Module {
        file: Option<usize>,
        inner: Vec<Tokens>,
    },
    /// An `include!` of items.
    Include {
        file: usize,
    },
    Function,
    Impl {
        of_trait: Option<String>,
        self_type: Tokens,
    },
    Trait,
    /// A struct, an enum or a union.
    Type,
    Alias,
    /// A `const` or a `static`.
    Value,
    /// One name of a `use`, with its whole path. A glob's name is `*`.
    Import {
        path: Vec<String>,
    },
    ExternCrate,
    Macro,
    /// A macro call among items, or an `extern` block.
    #[default]
    Opaque,
    /// One name in a type's `derive`.
    Derive,
    /// An attribute that the compiler does not know, on a type or inside it.
    Attribute,
    /// A field's type.
    Field,
    /// The body of a function that is written inside a macro or its call.
    QuotedBody,
    /// A block with a mark somewhere inside.
    Block,
    /// A marked loop, or the call of a macro that produces marks.
    Statement,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mark {
    #[default]
    None,
    /// It has the attribute.
    Own,
    /// There is one in its body or its expansion.
    Inside,
}

impl Node {
    /// From the end of its visibility to its body, or to its end.
    pub(crate) fn header(&self) -> Tokens {
        self.visibility.end..self.body.unwrap_or(self.tokens.end)
    }
}

impl Tree {
    pub(crate) fn file_of(&self, node: NodeId) -> &File {
        &self.files[self.nodes[node].file]
    }

    pub(crate) fn lines(&self, node: NodeId) -> RangeInclusive<usize> {
        self.file_of(node).lines(&self.nodes[node].tokens)
    }

    pub(crate) fn parent(&self, node: NodeId) -> &Node {
        &self.nodes[self.nodes[node].parent]
    }

    pub(crate) fn children(&self, node: NodeId) -> impl Iterator<Item = &Node> {
        self.nodes[node]
            .children
            .iter()
            .map(|&child| &self.nodes[child])
    }

    /// The trait whose `impl` a node is a member of.
    pub(crate) fn implemented_trait(&self, node: NodeId) -> Option<&str> {
        match &self.parent(node).kind {
            Kind::Impl { of_trait, .. } => of_trait.as_deref(),
            _ => None,
        }
    }
}
