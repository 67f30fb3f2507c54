//! Keeps each request's kernels under a key that covers what can affect them, but no line numbers.

use std::cell::OnceCell;
use std::fs;

use nvptx_builder::{Cache, Digest};
use serde::{Deserialize, Serialize};

use crate::mirror::reach::{Live, Reach, own_tokens};
use crate::source::{File, Input, Kind, Mark, Node, NodeId, ROOT, Tokens, Tree};
use crate::{Kernel, LineShift, Request};

/// What is known of each item of a [`Reach`], worked out when first needed.
pub(crate) struct Digests(Vec<OnceCell<Piece>>);

#[derive(Clone)]
struct Piece {
    digest: Digest,
    /// Its lines, if it can hold the location of a panic.
    lines: Option<(u32, u32)>,
    /// Whether it can read a line number as a value, which no shift would correct.
    reads_lines: bool,
}

/// Where a request's kernels are kept, and where their source is today.
pub(crate) struct Slot<'a> {
    key: Digest,
    places: Vec<(&'a str, (u32, u32))>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    kernels: Vec<Kernel>,
    lines: Vec<(u32, u32)>,
}

impl Piece {
    fn of_tokens(start: Digest, file: &File, tokens: Tokens) -> Piece {
        let (lines, column) = (file.lines(&tokens), file.position(tokens.start).1);
        let mut piece = Piece {
            digest: start.and(&file.shown),
            lines: None,
            reads_lines: false,
        };
        if !tokens.is_empty() {
            piece.digest = piece
                .digest
                .and(file.source(tokens.clone()))
                .and_number(column as u128);
            piece.lines = Some((*lines.start() as u32, *lines.end() as u32));
        }
        for input in file.inputs_in(tokens) {
            match input {
                Input::File(path) => {
                    piece.digest = piece.digest.and(fs::read(path).unwrap_or_default())
                }
                Input::Variable(value) => piece.digest = piece.digest.and_all(value),
                Input::Line => piece.reads_lines = true,
            }
        }
        piece
    }

    fn of_node(tree: &Tree, id: NodeId) -> Piece {
        let (node, file) = (&tree.nodes[id], tree.file_of(id));
        let mut digest = path_of(tree, id).and(file.source(node.visibility.clone()));
        digest = digest.and_all(
            node.attributes
                .iter()
                .map(|attribute| file.source(attribute.clone())),
        );
        match &node.kind {
            Kind::Import { path } => digest = digest.and_all(path),
            Kind::Module { file: own, inner } => {
                let file = own.map_or(file, |own| &tree.files[own]);
                digest =
                    digest.and_all(inner.iter().map(|attribute| file.source(attribute.clone())));
            }
            _ => {}
        }
        Piece::of_tokens(digest, file, own_tokens(tree, id))
    }
}

/// Which module, function and block a node is in.
fn path_of(tree: &Tree, id: NodeId) -> Digest {
    let ancestors =
        std::iter::successors(Some(id), |&id| (id != ROOT).then(|| tree.nodes[id].parent));
    ancestors.fold(Digest::default(), |digest, id| match tree.nodes[id].kind {
        Kind::Block => {
            let earlier = tree
                .parent(id)
                .children
                .iter()
                .filter(|&&other| other < id && tree.nodes[other].kind == Kind::Block);
            digest.and_number(earlier.count() as u128)
        }
        _ => digest.and(&tree.nodes[id].name),
    })
}

/// The innermost node around a request, which decides what its names resolve to.
fn scope_of(tree: &Tree, file: usize, tokens: &Tokens) -> NodeId {
    let is_around = |node: &Node| {
        node.file == file && node.tokens.start < tokens.end && tokens.start < node.tokens.end
    };
    tree.nodes
        .iter()
        .rposition(|node| {
            (node.mark != Mark::None || node.kind == Kind::Statement) && is_around(node)
        })
        .unwrap_or(ROOT)
}

impl Digests {
    pub(crate) fn new(reach: &Reach<'_>) -> Digests {
        Digests(reach.items().map(|_| OnceCell::new()).collect())
    }

    /// The living items that are compiled as they are, whichever requests are wanted.
    fn pieces<'a>(&self, reach: &Reach<'a>, live: &Live) -> Vec<(&'a Tree, NodeId, &Piece)> {
        let living = reach
            .items()
            .zip(&self.0)
            .zip(&live.items)
            .filter(|(_, is_live)| **is_live)
            .map(|(item, _)| item);
        let items = living.filter(|((tree, id), _)| {
            !matches!(tree.nodes[*id].kind, Kind::Block | Kind::Statement)
        });
        items
            .map(|((tree, id), cell)| (tree, id, cell.get_or_init(|| Piece::of_node(tree, id))))
            .collect()
    }

    /// The living items of the crate with this number, with their numbers, and perhaps their lines.
    pub(crate) fn of_crate(
        &self,
        reach: &Reach<'_>,
        live: &Live,
        index: usize,
        with_lines: bool,
    ) -> Digest {
        let tree = reach
            .items()
            .filter(|(_, id)| *id == ROOT)
            .nth(index)
            .map(|(tree, _)| tree);
        let own = self
            .pieces(reach, live)
            .into_iter()
            .filter(|(other, ..)| tree.is_some_and(|tree| std::ptr::eq(tree, *other)));
        own.fold(Digest::default(), |digest, (_, id, piece)| {
            let line = piece
                .lines
                .filter(|_| with_lines)
                .map_or(0, |(first, _)| first);
            digest
                .and_digest(piece.digest)
                .and_number(id as u128)
                .and_number(line.into())
        })
    }

    /// `settings` stands for all that is not in the user's files.
    pub(crate) fn slot<'a>(
        &self,
        reach: &Reach<'a>,
        current: &'a Tree,
        request: &'a Request,
        settings: Digest,
    ) -> Slot<'a> {
        let live = reach.from(request.names.iter().map(String::as_str));
        let own = current
            .files
            .iter()
            .enumerate()
            .find(|(_, file)| file.shown == request.file)
            .map(|(index, file)| {
                let tokens = file.tokens_on(&request.lines);
                Piece::of_tokens(
                    path_of(current, scope_of(current, index, &tokens)),
                    file,
                    tokens,
                )
            });
        let items = self
            .pieces(reach, &live)
            .into_iter()
            .map(|(tree, id, piece)| (tree.file_of(id).shown.as_str(), piece));
        let mut slot = Slot {
            key: settings.and(&request.key),
            places: Vec::new(),
        };
        let mut reads_lines = false;
        for (file, piece) in own
            .iter()
            .map(|piece| (request.file.as_str(), piece))
            .chain(items)
        {
            slot.key = slot.key.and_digest(piece.digest);
            slot.places.extend(piece.lines.map(|lines| (file, lines)));
            reads_lines |= piece.reads_lines;
        }
        // A `macro_rules!` is in scope only below its definition.
        let is_above = |(file, (first, _)): &&(&str, (u32, u32))| {
            *file == request.file && (*first as usize) < *request.lines.start()
        };
        slot.key = slot
            .key
            .and_number(slot.places.iter().skip(1).filter(is_above).count() as u128);
        if reads_lines || own.is_none() {
            let lines = slot
                .places
                .iter()
                .map(|(_, (first, _))| *first as usize)
                .chain([*request.lines.start()]);
            slot.key = lines.fold(slot.key, |key, line| key.and_number(line as u128));
        }
        slot
    }
}

impl Slot<'_> {
    pub(crate) fn load(&self, cache: &Cache) -> Option<Vec<Kernel>> {
        let Stored { mut kernels, lines } = serde_json::from_slice(&cache.read(self.key)?).ok()?;
        let mut shifts: Vec<LineShift> = Vec::new();
        for (&(file, (today, _)), &(first, last)) in self.places.iter().zip(&lines) {
            let by = today as i32 - first as i32;
            let covers = |shift: &LineShift| {
                shift.file == file && shift.first <= first && last <= shift.last
            };
            if by != 0 && !shifts.iter().any(covers) {
                shifts.push(LineShift {
                    file: file.to_owned(),
                    first,
                    last,
                    by,
                });
            }
        }
        for kernel in &mut kernels {
            kernel.line_shifts.clone_from(&shifts);
        }
        Some(kernels)
    }

    pub(crate) fn store(&self, cache: &Cache, kernels: &[Kernel]) {
        let stored = Stored {
            kernels: kernels.to_vec(),
            lines: self.places.iter().map(|(_, lines)| *lines).collect(),
        };
        // A full disk must not fail a build that has its kernels.
        let _ = serde_json::to_vec(&stored).map(|bytes| cache.write(self.key, &bytes));
    }
}
