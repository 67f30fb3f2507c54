//! A function's control-flow graph: its dominators, its natural loops, and the blocks that only panic.
//!
//! A block is *doomed* when every path from it ends in `unreachable`, as after the call of a panic. It
//! counts as part of the loop that leads to it, though it never comes back there.
//!
//! Invariant: each loop has one way in, from its preheader, and one way back, from its latch. LLVM's
//! pass `loop-simplify` sees to that, and any other function has no graph.

use crate::ir::{BlockId, Edits, Function, Instruction, Op, Site};
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsPostOrder, Walker};

/// A position in [`Cfg::loops`].
pub(crate) type LoopId = usize;

pub(crate) struct Cfg {
    /// The blocks that can be reached, each after those that dominate it: reverse postorder.
    pub(crate) order: Vec<BlockId>,
    pub(crate) predecessors: Vec<Vec<BlockId>>,
    /// Each comes after the loops around it.
    pub(crate) loops: Vec<Loop>,
    /// The innermost loop of each block.
    pub(crate) loop_of: Vec<Option<LoopId>>,
    pub(crate) is_doomed: Vec<bool>,
    dominators: Dominators<BlockId>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub(crate) parent: Option<LoopId>,
    pub(crate) preheader: BlockId,
    pub(crate) header: BlockId,
    pub(crate) latch: BlockId,
}

impl Loop {
    /// Gives it a `phi` of this name, unless it has that, which counts the iterations that have come before.
    pub(crate) fn add_counter(&self, function: &Function, name: &str, edits: &mut Edits) {
        let first = Site {
            block: self.header,
            position: 0,
        };
        let added = edits.insertions.get(&first).into_iter().flatten();
        if added
            .filter_map(|it| it.result.as_deref())
            .any(|it| it == name)
        {
            return;
        }
        let [preheader, latch] =
            [self.preheader, self.latch].map(|block| &function.blocks[block].label);
        let phi = format!("phi i64 [ 0, {preheader} ], [ {name}.next, {latch} ]");
        edits.insert(first, vec![Instruction::written(Some(name), phi)]);
        let next =
            Instruction::written(Some(&format!("{name}.next")), format!("add i64 {name}, 1"));
        edits.insert(function.terminator(self.latch), vec![next]);
    }
}

impl Cfg {
    pub(crate) fn of(function: &Function) -> Option<Cfg> {
        let count = function.blocks.len();
        let mut graph = DiGraphMap::<BlockId, ()>::new();
        graph.add_node(0);
        for (block, from) in function.blocks.iter().zip(0..) {
            graph.extend(block.successors.iter().map(|&to| (from, to)));
        }
        let mut order = Vec::from_iter(DfsPostOrder::new(&graph, 0).iter(&graph));
        let mut predecessors = vec![Vec::new(); count];
        let mut is_doomed = vec![false; count];
        for &block in &order {
            let successors = &function.blocks[block].successors;
            successors
                .iter()
                .for_each(|&to| predecessors[to].push(block));
            let returns = function[function.terminator(block)].op == Op::Return;
            is_doomed[block] = !returns && successors.iter().all(|&to| is_doomed[to]);
        }
        order.reverse();
        let mut cfg = Cfg {
            order,
            predecessors,
            loops: Vec::new(),
            loop_of: vec![None; count],
            is_doomed,
            dominators: simple_fast(&graph, 0),
        };
        cfg.find_loops()?;
        Some(cfg)
    }

    fn find_loops(&mut self) -> Option<()> {
        let mut is_before = vec![false; self.loop_of.len()];
        for block in self.order.clone() {
            let (forward, back): (Vec<_>, Vec<_>) =
                (self.predecessors[block].iter()).partition(|&&from| is_before[from]);
            is_before[block] = true;
            match (&forward[..], &back[..]) {
                (_, []) if self.is_doomed[block] => {
                    self.loop_of[block] = self.dominator(block).and_then(|it| self.loop_of[it]);
                }
                (_, []) => {}
                (&[preheader], &[latch]) if self.dominates(block, latch) => self.add_loop(Loop {
                    parent: self.loop_of[block],
                    preheader,
                    header: block,
                    latch,
                }),
                _ => return None,
            }
        }
        Some(())
    }

    fn add_loop(&mut self, new: Loop) {
        let id = Some(self.loops.len());
        self.loops.push(new);
        self.loop_of[new.header] = id;
        let mut pending = vec![new.latch];
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.loop_of[block], id) != id {
                pending.extend(&self.predecessors[block]);
            }
        }
    }

    /// The immediate one.
    pub(crate) fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.dominators.immediate_dominator(block)
    }

    /// Whether every path to `block` goes through `first`, which may be the same.
    pub(crate) fn dominates(&self, first: BlockId, block: BlockId) -> bool {
        (self.dominators.dominators(block)).is_some_and(|mut all| all.any(|it| it == first))
    }

    /// A block's successors, other than those that only panic.
    pub(crate) fn ways_on(
        &self,
        function: &Function,
        block: BlockId,
    ) -> impl Iterator<Item = BlockId> {
        function.blocks[block]
            .successors
            .iter()
            .copied()
            .filter(|&to| !self.is_doomed[to])
    }

    /// The loops around a block, from the innermost.
    pub(crate) fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loop_of[block], |&inner| self.loops[inner].parent)
    }

    pub(crate) fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|around| around == id)
    }

    /// The loops directly in `parent`, or the outermost ones.
    pub(crate) fn children(&self, parent: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        (0..self.loops.len()).filter(move |&id| self.loops[id].parent == parent)
    }
}
