//! Changes a function's text, and mends its control flow afterwards.
//!
//! A change may send a branch anywhere, and may split its block with a label. The blocks that can then no
//! longer be reached go, and each `phi` is told of the edges that are left.

use super::tokens::{bracketed, tokens};
use super::{Block, BlockId, Function, Instruction, Site};
use std::collections::{HashMap, HashSet};

/// Changes to a function. They are gathered first, so that every site keeps its meaning meanwhile.
#[derive(Default)]
pub(crate) struct Edits {
    /// What goes before the entry's instructions.
    pub(crate) prologue: Vec<Instruction>,
    /// What goes before the instruction at each site.
    pub(crate) insertions: HashMap<Site, Vec<Instruction>>,
    /// What takes its place.
    pub(crate) replacements: HashMap<Site, Vec<Instruction>>,
    /// The blocks that go after all others.
    pub(crate) epilogue: Vec<Instruction>,
    /// For a block's label, that of the block which `phi`s are to name instead.
    pub(crate) heirs: HashMap<String, String>,
}

impl Edits {
    pub(crate) fn insert(&mut self, site: Site, instructions: Vec<Instruction>) {
        self.insertions
            .entry(site)
            .or_default()
            .extend(instructions);
    }

    pub(crate) fn replace(&mut self, site: Site, instructions: Vec<Instruction>) {
        self.replacements.insert(site, instructions);
    }

    /// Has the edges from a block to one label go to another, after any change to its terminator so far.
    pub(crate) fn redirect(&mut self, function: &Function, block: BlockId, old: &str, new: &str) {
        let site = function.terminator(block);
        let instructions = self
            .replacements
            .entry(site)
            .or_insert_with(|| vec![function[site].clone()]);
        instructions
            .last_mut()
            .expect("a block has a terminator")
            .rename(old, new);
    }

    /// Has a branch go where it does when its condition has this value.
    pub(crate) fn force(&mut self, function: &Function, (branch, holds): (Site, bool)) {
        let to = function.blocks[branch.block].successors[usize::from(!holds)];
        self.replace(branch, vec![function.jump(to)]);
    }
}

impl Instruction {
    /// What starts a new block.
    pub(crate) fn label(label: &str) -> Instruction {
        Instruction::written(None, format!("{label}:"))
    }
}

impl Function {
    /// The result is only fit to be printed.
    pub(crate) fn edited(&self, mut edits: Edits) -> Function {
        let mut lines = vec![Instruction::label(&self.blocks[0].label)];
        lines.append(&mut edits.prologue);
        let mut last_pieces = HashMap::new();
        for (number, block) in self.blocks.iter().enumerate() {
            lines.extend((number != 0).then(|| Instruction::label(&block.label)));
            for (site, instruction) in self.instructions_in(number) {
                lines.extend(edits.insertions.remove(&site).into_iter().flatten());
                lines.extend(
                    edits
                        .replacements
                        .remove(&site)
                        .unwrap_or_else(|| vec![instruction.clone()]),
                );
            }
            let last = lines
                .iter()
                .rev()
                .find_map(|line| line.text.strip_suffix(':'));
            last_pieces.insert(
                block.label.as_str(),
                last.expect("a block has a label").to_owned(),
            );
        }
        lines.append(&mut edits.epilogue);
        let mut blocks = reachable(into_blocks(lines));
        let successors = HashMap::<_, _>::from_iter(
            blocks
                .iter()
                .map(|block| (block.label.clone(), targets(block))),
        );
        for Block {
            label,
            instructions,
            ..
        } in &mut blocks
        {
            let edges = |from: &str| {
                let from = edits.heirs.get(from).map_or(from, String::as_str);
                let from = last_pieces.get(from).map_or(from, String::as_str);
                let count = successors
                    .get(from)
                    .into_iter()
                    .flatten()
                    .filter(|to| *to == label)
                    .count();
                vec![from.to_owned(); count]
            };
            for phi in instructions
                .iter_mut()
                .filter(|it| it.text.starts_with("phi "))
            {
                phi.text = with_edges(&phi.text, edges);
            }
        }
        Function {
            name: self.name.clone(),
            parameters: self.parameters.clone(),
            blocks,
            subprogram: self.subprogram,
        }
    }
}

fn into_blocks(lines: Vec<Instruction>) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    for line in lines {
        match (line.text.strip_suffix(':'), blocks.last_mut()) {
            (None, Some(block)) => block.instructions.push(line),
            (label, _) => {
                let label = label.expect("a function starts with a label").to_owned();
                blocks.push(Block {
                    label,
                    instructions: Vec::new(),
                    successors: Vec::new(),
                });
            }
        }
    }
    blocks
}

/// The label at the end of each of its edges.
fn targets(block: &Block) -> Vec<String> {
    let words = tokens(block.instructions.last().map_or("", |last| &last.text));
    words
        .windows(2)
        .filter(|pair| pair[0] == "label")
        .map(|pair| pair[1].to_owned())
        .collect()
}

fn reachable(mut blocks: Vec<Block>) -> Vec<Block> {
    let by_label = HashMap::<_, _>::from_iter(blocks.iter().map(|block| (&block.label, block)));
    let mut pending = vec![blocks[0].label.clone()];
    let mut reached = HashSet::new();
    while let Some(label) = pending.pop() {
        if reached.insert(label.clone()) {
            pending.extend(targets(by_label[&label]));
        }
    }
    blocks.retain(|block| reached.contains(&block.label));
    blocks
}

/// A `phi` that has each of its values once for each of the `edges` that now stand for its block.
fn with_edges(phi: &str, edges: impl Fn(&str) -> Vec<String>) -> String {
    let words = tokens(phi);
    let mut head = Vec::new();
    let mut incoming = Vec::new();
    let mut seen = HashSet::new();
    let mut rest = &words[..];
    while let [first, after @ ..] = rest {
        rest = match (*first, bracketed(rest)) {
            ("[", Some(([value @ .., ",", from], after))) if from.starts_with('%') => {
                let edges = edges(from).into_iter().filter(|_| !seen.contains(from));
                incoming.extend(edges.map(|from| format!("[ {}, {from} ]", value.join(" "))));
                seen.insert(from);
                after.strip_prefix(&[","]).unwrap_or(after)
            }
            _ => {
                head.push(*first);
                after
            }
        };
    }
    format!("{} {}", head.join(" "), incoming.join(", "))
}
