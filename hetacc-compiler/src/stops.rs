//! Has an iteration *stop* where it would leave its loop, or run code that only the host can.
//!
//! A stop ends the launch as a panic does, and names the outermost loop's item. The runtime then undoes the launch, and the
//! host runs that item as it is written.
//!
//! Invariant: a stop is right anywhere, and only costs time. So what is missed here has the loop refused, and changes no result.

use crate::analyse::Analysis;
use crate::ir::{BlockId, Edits, Function, Instruction, Module, Op, Site, Value};
use crate::link::PANIC_HANDLER;
use crate::math;
use crate::refusal::{Cause, MANY_MARKED, TOO_LARGE};
use crate::symbols::{FINISHED, ITEM, ITERATION, LEAVE, STOP};
use hetacc_kernels::record::OUT_OF_HEAP;
use nvptx_builder::ptx::demangle;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsEvent, depth_first_search};

/// What a loop's stops come to.
#[derive(Clone, Copy)]
pub(crate) struct Stops {
    /// Whether the footprint cannot rule them all out.
    pub(crate) are_on_data: bool,
    /// Whether a call's sizes and flags decide on one that lies outside the inner loops, as on a report of progress.
    pub(crate) has_flag: bool,
    /// Whether any is for the host, and not for want of memory.
    pub(crate) have_items: bool,
}

impl Stops {
    /// `None` if it has none.
    pub(crate) fn of(function: &Function, analysis: &Analysis) -> Option<Stops> {
        let cfg = &analysis.cfg;
        let graph = Graph::of(function);
        let stops = blocks_with(function, |it| it.calls(STOP));
        let leads_to_one = graph.reaching(&stops, |block| cfg.is_doomed[block]);
        let mut ruled_on = analysis
            .hoisted_checks
            .iter()
            .chain(&analysis.preconditions);
        let ruled_on = Vec::from_iter(ruled_on.by_ref().map(|(site, _)| site.block));
        let checks = cfg.order.iter().filter(|&&block| {
            !cfg.is_doomed[block] && graph.next[block].iter().any(|&to| leads_to_one[to])
        });
        let (flags, on_data): (Vec<BlockId>, Vec<_>) = checks.partition(|it| ruled_on.contains(it));
        stops.contains(&true).then(|| Stops {
            are_on_data: !on_data.is_empty(),
have_items: function.instructions().any(|(_, it)| matches!(it.call(), Some((STOP, [(_, item)])) if *item != Value::Int(OUT_OF_HEAP.cast_signed().into()))),
            has_flag: (flags.iter()).any(|&it| cfg.loop_of[it] == Some(analysis.levels[0].id)),
        })
    }
}

/// Whether the outermost loop of the nest is the marked one, so that the runtime may count its items.
pub(crate) fn counts_items(function: &Function, analysis: &Analysis) -> bool {
    let start = start_of_iteration(function);
    start.is_some_and(|block| analysis.cfg.loop_of[block] == Some(analysis.levels[0].id))
}

/// For a loop that is resumed, which returns once it has no more items. `None` if its first iteration is sure to leave.
pub(crate) fn at_jumps(body: &Module) -> Option<Module> {
    let mut function = body.function.clone();
    for block in &mut function.blocks {
        if let Some(end) = block.instructions.iter().position(|it| it.calls(FINISHED)) {
            block.instructions.truncate(end);
            block.instructions.push(Instruction {
                op: Op::Return,
                ..Instruction::written(None, "ret void".to_owned())
            });
        }
    }
    let leaving = blocks_with(&function, |it| it.calls(LEAVE));
    cut(
        &Module {
            function,
            ..body.clone()
        },
        leaving,
    )
}

/// Also gives what the first such code does. `None` if there is none, or an iteration cannot avoid it.
pub(crate) fn at_host_code(body: &Module) -> Option<(Module, Cause)> {
    let function = &body.function;
    let graph = Graph::of(function);
    let returns = graph.reaching(&blocks_with(function, |it| it.op == Op::Return), |_| true);
    let mut seeds = vec![false; function.blocks.len()];
    let mut first = None;
    for (site, _) in function.instructions() {
        // Such code is the device's where it can be, and elsewhere may only seem rare: a `Vec` of no elements allocates nothing.
        let is_rare = |cause: &Cause| {
            !returns[site.block] || !matches!(cause, Cause::Allocation | Cause::IndirectCall)
        };
        if let Some(cause) = host_only(body, site).filter(is_rare) {
            seeds[site.block] = true;
            first.get_or_insert(cause);
        }
    }
    Some((cut(body, seeds)?, first?))
}

/// Why no device can run the instruction.
fn host_only(body: &Module, site: Site) -> Option<Cause> {
    let instruction = &body.function[site];
    let is_static = |name: &&String| name.starts_with('@') && !body.constants.contains(*name);
    if let Some(name) = instruction.mentions.iter().find(is_static) {
        return Some(Cause::Static(demangle(name[1..].trim_matches('"'))));
    }
    let Some((callee, _)) = instruction.call() else {
        return (instruction.op == Op::Unknown).then(|| Cause::of_unknown(instruction));
    };
    let is_ours = callee.starts_with("hetacc") && ![TOO_LARGE, MANY_MARKED].contains(&callee);
    let is_known = is_ours
        || callee.starts_with("llvm.")
        || body.helpers.contains(callee)
        || math::stand_in(callee).is_some()
        || demangle(callee) == PANIC_HANDLER;
    (!is_known).then(|| Cause::of_call(callee))
}

fn blocks_with(function: &Function, is_it: impl Fn(&Instruction) -> bool) -> Vec<bool> {
    let blocks = function.blocks.iter();
    blocks
        .map(|it| it.instructions.iter().any(&is_it))
        .collect()
}

/// The block with the outermost loop's marker. A marked function that the body calls has one too.
fn start_of_iteration(function: &Function) -> Option<BlockId> {
    let is_marked = blocks_with(function, |it| it.calls(ITERATION));
    let is_first = Graph::of(function).reached(|block| !is_marked[block]);
    (0..is_marked.len()).find(|&block| is_marked[block] && is_first[block])
}

/// Stops each iteration as soon as it can no longer avoid the `seeds`.
fn cut(body: &Module, mut seeds: Vec<bool>) -> Option<Module> {
    let function = &body.function;
    let graph = Graph::of(function);
    let start = start_of_iteration(function)?;
    let is_outside = graph.reached(|block| block != start);
    let ends = blocks_with(function, |it| it.op == Op::Return);
    let back_edges = graph.back_edges();
    let goes_on = loop {
        let goes_on = graph.reaching(&ends, |block| {
            !seeds[block] || is_outside[block] && block != start
        });
        let is_reached = graph.reached(|block| goes_on[block]);
        let is_live = |block: BlockId| is_reached[block] && goes_on[block];
        // A loop is there to be entered, so one whose steps all stop is as good as a stop.
        let mut broken = back_edges.iter().filter(|&&(_, header)| {
            is_live(header)
                && !back_edges
                    .iter()
                    .any(|&(latch, to)| to == header && is_live(latch))
        });
        match broken.next() {
            Some(&(_, header)) if is_outside[header] && header != start => return None,
            Some(&(_, header)) => seeds[header] = true,
            None => break goes_on,
        }
    };
    goes_on[start].then_some(())?;
    let marker = function.instructions().find(|(_, it)| it.calls(ITEM));
    let item = marker.and_then(|(_, it)| Some(it.call()?.1[0].1.to_string()));
    let is_bound_to_stop = graph.reaching(&seeds, |block| !goes_on[block]);
    let mut edits = Edits::default();
    for (site, instruction) in function.instructions() {
        if is_bound_to_stop[site.block] && !is_outside[site.block] {
            let call = format!("call void @{STOP}(i64 {})", item.as_deref().unwrap_or("0"));
            let stop = [call, "unreachable".to_owned()].map(|text| Instruction {
                location: instruction.location,
                ..Instruction::written(None, text)
            });
            let is_last = site == function.terminator(site.block);
            edits.replace(site, if is_last { stop.into() } else { Vec::new() });
        }
    }
    Some(Module {
        function: function.edited(edits),
        rest: body.rest.clone() + &declaration(&body.rest),
        ..body.clone()
    })
}

/// What the rest of a module lacks to call [`STOP`].
pub(crate) fn declaration(rest: &str) -> String {
    // Merged stops would have one condition, and the footprint could rule on none of its parts.
    match rest.contains(&format!("@{STOP}(")) {
        true => String::new(),
        false => format!("declare void @{STOP}(i64) cold nomerge noreturn nounwind\n"),
    }
}

/// A function's blocks. Host code need not have the regular loops that a `Cfg` does.
struct Graph {
    next: Vec<Vec<BlockId>>,
    previous: Vec<Vec<BlockId>>,
}

impl Graph {
    fn of(function: &Function) -> Graph {
        let next = Vec::from_iter(function.blocks.iter().map(|it| it.successors.clone()));
        let mut previous = vec![Vec::new(); next.len()];
        for (from, all) in next.iter().enumerate() {
            all.iter().for_each(|&to| previous[to].push(from));
        }
        Graph { next, previous }
    }

    /// Which blocks the entry leads to, by way of those that are `passable`.
    fn reached(&self, is_passable: impl Fn(BlockId) -> bool) -> Vec<bool> {
        let mut is_reached = vec![false; self.next.len()];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) && is_passable(block) {
                pending.extend(&self.next[block]);
            }
        }
        is_reached
    }

    /// Which blocks start a path to one of the `goals` that has only passable ones.
    fn reaching(&self, goals: &[bool], is_passable: impl Fn(BlockId) -> bool) -> Vec<bool> {
        let mut reaches = vec![false; goals.len()];
        let mut pending = Vec::from_iter((0..goals.len()).filter(|&block| goals[block]));
        while let Some(block) = pending.pop() {
            if is_passable(block) && !std::mem::replace(&mut reaches[block], true) {
                pending.extend(&self.previous[block]);
            }
        }
        reaches
    }

    fn back_edges(&self) -> Vec<(BlockId, BlockId)> {
        let edges = self.next.iter().enumerate();
        let edges = edges.flat_map(|(from, all)| all.iter().map(move |&to| (from, to)));
        let mut graph = DiGraphMap::<BlockId, ()>::from_edges(edges);
        graph.add_node(0);
        let mut found = Vec::new();
        depth_first_search(&graph, [0], |event| {
            if let DfsEvent::BackEdge(latch, header) = event {
                found.push((latch, header));
            }
        });
        found
    }
}
