//! Two analyses of a function's basic blocks, which only make it quicker to run.

use std::collections::HashMap;
use std::ops::Range;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::step::{FRAME, Register, Step};

fn blocks(steps: &mut [Step]) -> Vec<Range<usize>> {
    let mut start = 0;
    let ends = (0..steps.len()).filter(|&at| steps[at].targets().is_some());
    ends.map(|last| std::mem::replace(&mut start, last + 1)..last + 1)
        .collect()
}

/// For each step, its place in a weak topological order: a loop's steps come before all that follow
/// the loop. A warp whose lanes have diverged runs those with the lowest rank, so they meet again.
pub(super) fn ranks(steps: &mut [Step]) -> Vec<u32> {
    let blocks = blocks(steps);
    let mut graph = DiGraphMap::new();
    for block in &blocks {
        graph.add_node(block.start);
        for &mut target in steps[block.end - 1].targets().unwrap_or_default() {
            graph.add_edge(block.start, target, ());
        }
    }
    let mut order = Vec::new();
    append_in_order(&graph, &Vec::from_iter(graph.nodes()), &mut order);
    let ends: HashMap<_, _> = blocks.iter().map(|it| (it.start, it.end)).collect();
    let mut ranks = vec![0; steps.len()];
    for (rank, step) in (0..).zip(order.into_iter().flat_map(|start| start..ends[&start])) {
        ranks[step] = rank;
    }
    ranks
}

fn append_in_order(graph: &DiGraphMap<usize, ()>, blocks: &[usize], order: &mut Vec<usize>) {
    let mut part = DiGraphMap::<usize, ()>::new();
    for &block in blocks {
        part.add_node(block);
    }
    for &block in blocks {
        let inside = Vec::from_iter(graph.neighbors(block).filter(|&to| part.contains_node(to)));
        part.extend(inside.into_iter().map(|to| (block, to)));
    }
    for mut component in kosaraju_scc(&part).into_iter().rev() {
        component.sort_unstable();
        let is_outside = |block| component.binary_search(&block).is_err();
        let is_entered = |&block: &usize| graph.neighbors_directed(block, Incoming).any(is_outside);
        let header = component.iter().position(is_entered).unwrap_or(0);
        order.push(component.remove(header));
        append_in_order(graph, &component, order);
    }
}

/// Lets the registers that live within one block share their room, and returns how many are left.
/// LLVM gives each value a register of its own, which would not fit the host's caches.
pub(super) fn compact_registers(steps: &mut [Step], declared: usize) -> usize {
    let blocks = blocks(steps);
    // The step that first writes each, and the last that mentions it, while they are in one block.
    let mut lives: Vec<Option<Range<usize>>> = vec![None; declared];
    let mut is_lasting = vec![false; declared];
    is_lasting[FRAME as usize] = true;
    for block in &blocks {
        for at in block.clone() {
            let (read, written) = steps[at].registers();
            let mentions = read.iter().map(|it| (it, false));
            for (&&mut register, writes) in mentions.chain(written.iter().map(|it| (it, true))) {
                match &mut lives[register as usize] {
                    Some(life) if life.start >= block.start => life.end = at,
                    life @ None if writes => *life = Some(at..at),
                    _ => is_lasting[register as usize] = true,
                }
            }
        }
    }

    let mut renamed: Vec<Option<Register>> = vec![None; declared];
    renamed[FRAME as usize] = Some(FRAME);
    let mut count = FRAME + 1;
    let mut free = Vec::new();
    for (at, step) in steps.iter_mut().enumerate() {
        let (read, written) = step.registers();
        let mut ended = Vec::new();
        for register in read.into_iter().chain(written) {
            let old = *register as usize;
            *register = *renamed[old].get_or_insert_with(|| {
                let reused = (!is_lasting[old]).then(|| free.pop()).flatten();
                count += Register::from(reused.is_none());
                reused.unwrap_or(count - 1)
            });
            let ends = !is_lasting[old] && lives[old].as_ref().is_some_and(|life| life.end == at);
            if ends && !ended.contains(register) {
                ended.push(*register);
            }
        }
        free.append(&mut ended);
    }
    count as usize
}
