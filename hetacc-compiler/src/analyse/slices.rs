//! Program slicing: the instructions that some others depend on, through their operands and through the
//! branches that decide whether they run.
//!
//! A branch to a panic decides nothing here, since the program ends if it is taken.

use super::body::Body;
use super::effects::{Effects, Object};
use crate::ir::{BlockId, Op, Site};
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graphmap::DiGraphMap;
use std::collections::HashSet;

pub(super) struct Slicer<'s, 'a> {
    body: &'s Body<'a>,
    effects: &'s Effects<'a>,
    postdominators: Dominators<BlockId>,
    /// For each block, those whose branches decide whether it runs: its control dependences.
    deciders: Vec<Vec<BlockId>>,
}

impl<'s, 'a> Slicer<'s, 'a> {
    pub(super) fn of(body: &'s Body<'a>, effects: &'s Effects<'a>) -> Self {
        let function = body.function;
        let cfg = &body.cfg;
        let mut reversed = DiGraphMap::<BlockId, ()>::new();
        let end = cfg
            .order
            .iter()
            .find(|&&block| function[function.terminator(block)].op == Op::Return);
        let end = reversed.add_node(end.copied().unwrap_or(0));
        for &block in &cfg.order {
            reversed.extend(body.ways_on(block).map(|to| (to, block)));
        }
        let postdominators = simple_fast(&reversed, end);
        let mut deciders = vec![Vec::new(); function.blocks.len()];
        for &block in &cfg.order {
            let join = postdominators.immediate_dominator(block);
            for first in body.ways_on(block) {
                let way = std::iter::successors(Some(first), |&it| {
                    postdominators.immediate_dominator(it)
                });
                way.take_while(|&it| Some(it) != join)
                    .for_each(|decided| deciders[decided].push(block));
            }
        }
        Slicer {
            body,
            effects,
            postdominators,
            deciders,
        }
    }

    /// The first block that every way on from this one comes to.
    pub(super) fn join(&self, block: BlockId) -> Option<BlockId> {
        self.postdominators.immediate_dominator(block)
    }

    /// Whether every way on from `block` comes to `later`.
    pub(super) fn leads_to(&self, block: BlockId, later: BlockId) -> bool {
        self.postdominators
            .dominators(block)
            .is_some_and(|mut all| all.any(|it| it == later))
    }

    /// The branches that decide whether a block runs.
    pub(super) fn deciders(&self, block: BlockId) -> impl Iterator<Item = Site> {
        self.deciders[block]
            .iter()
            .map(|&it| self.body.function.terminator(it))
    }

    /// The instructions that the one at `site` depends on directly. An array's elements count as given.
    pub(super) fn sources(&self, site: Site) -> Vec<Site> {
        let body = self.body;
        let function = self.body.function;
        let mut sources = Vec::from_iter(
            function[site]
                .mentions
                .iter()
                .filter_map(|name| body.site_of(name)),
        );
        let mut blocks = vec![site.block];
        if let Op::Phi { incoming, .. } = &function[site].op {
            blocks.extend(incoming.iter().map(|(_, from)| from));
            let forks = blocks[1..]
                .iter()
                .filter(|&&from| body.ways_on(from).nth(1).is_some());
            sources.extend(forks.map(|&from| function.terminator(from)));
        }
        sources.extend(blocks.iter().flat_map(|&block| self.deciders(block)));
        let on_stack = || {
            self.effects
                .touches
                .iter()
                .filter(|it| matches!(it.object, Object::Stack(_) | Object::Local))
        };
        if on_stack()
            .any(|touch| touch.site == site && !matches!(function[site].op, Op::Store { .. }))
        {
            let writes = on_stack().filter(|it| it.writes && !body.cfg.is_doomed[it.site.block]);
            sources.extend(writes.map(|touch| touch.site));
        }
        sources
    }

    /// These instructions, and all that they depend on.
    pub(super) fn slice(&self, roots: impl IntoIterator<Item = Site>) -> HashSet<Site> {
        let mut pending = Vec::from_iter(roots);
        let mut slice = HashSet::new();
        while let Some(site) = pending.pop() {
            if slice.insert(site) {
                pending.extend(self.sources(site));
            }
        }
        slice
    }
}
