//! Finds an arg-min or an arg-max: `if v < best { best = v; at = i }`, with any number of payloads such as `at`.
//!
//! The loop ends with the assignments of the best `v` that beats the *first* value of `best`. So each iteration
//! can compare with that, and offer its values under the key `v`. No NaN passes the comparison, and so none is a key.
//!
//! The comparison may also be of some function of both, as in `if a[i].abs() > a[at].abs() { at = i }`.
//!
//! Invariant: the comparison decides nothing but those assignments, and nothing else reads their variables.

use super::Place;
use super::cells::{Cell, Cells};
use super::congruence::Congruence;
use crate::cfg::Cfg;
use crate::fold::{Operation, Order};
use crate::ir::{BlockId, Function, Op, Site, Value};
use crate::symbols::BOUNDS_PANIC;
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub(super) struct Picks {
    /// The loads of the best value so far, which become loads of its first.
    pub(super) loads: HashSet<Site>,
    /// Each assignment, with its key.
    pub(super) stores: HashMap<Site, (Order, Value)>,
    /// A best value whose assignments come with a check, which more iterations now make.
    pub(super) speculated: Option<String>,
}

/// One comparison with the best value so far, and the block that it guards.
struct Offer<'c, 'a> {
    order: Order,
    key: Value,
    stores: Vec<&'c Cell<'a>>,
    may_panic: bool,
    /// Whether it compares the best value itself. Without a payload, that is a plain `min` or `max`.
    is_direct: bool,
}

/// `variables` are the cells that may be taken out of memory.
pub(super) fn find<'a>(
    function: &Function,
    cfg: &Cfg,
    cells: &Cells<'a>,
    variables: &[&Cell<'a>],
) -> Picks {
    let mut picks = Picks::default();
    let congruence = Congruence {
        function,
        cfg,
        cells,
        definitions: function.definitions(),
    };
    let written = variables.iter().filter(|cell| cell.stored.is_some());
    for best in BTreeSet::from_iter(written.map(|cell| cell.place())) {
        let is_load = |cell: &&&Cell<'_>| cell.stored.is_none() && cell.place() == best;
        let loads = Vec::from_iter(variables.iter().filter(is_load));
        let offers = loads.iter().map(|load| offer(&congruence, variables, load));
        let offers = offers.collect::<Option<Vec<_>>>().unwrap_or_default();
        let Some(first) = offers
            .first()
            .filter(|first| first.stores.len() > 1 || !first.is_direct)
        else {
            continue;
        };
        let places = first.places();
        let is_alike = |offer: &Offer<'_, '_>| {
            // Two functions of one variable need not order its values alike.
            (offer.is_direct || offers.len() == 1)
                && offer.order == first.order
                && offer.stores.len() == places.len()
                && offer.places() == places
        };
        let stores = || offers.iter().flat_map(|offer| &offer.stores);
        let is_known = |cell: &Cell<'_>| {
            loads
                .iter()
                .copied()
                .chain(stores())
                .any(|known| known.site == cell.site)
        };
        let mut uses = cells
            .all
            .iter()
            .filter(|cell| stores().any(|store| store.overlaps(cell)));
        if offers.iter().all(is_alike) && uses.all(is_known) {
            picks.loads.extend(loads.iter().map(|load| load.site));
            for Offer {
                order,
                key,
                stores,
                may_panic,
                ..
            } in &offers
            {
                if *may_panic {
                    picks.speculated = Some(loads[0].name());
                }
                picks.stores.extend(
                    stores
                        .iter()
                        .map(|store| (store.site, (order.clone(), key.clone()))),
                );
            }
        }
    }
    picks
}

impl Offer<'_, '_> {
    fn places(&self) -> BTreeSet<Place> {
        self.stores.iter().map(|store| store.place()).collect()
    }
}

fn only_user(function: &Function, site: Site) -> Option<Site> {
    only_user_of(function, function[site].result.as_ref()?)
}

fn only_user_of(function: &Function, name: &str) -> Option<Site> {
    let mut users = function
        .instructions()
        .filter(|(_, it)| it.mentions.iter().any(|it| it == name));
    users
        .next()
        .filter(|_| users.next().is_none())
        .map(|(user, _)| user)
}

/// The one comparison that all uses of a value lead to, other than its checks, and the operand by which they do.
fn comparison_of<'f>(
    function: &'f Function,
    cfg: &Cfg,
    loaded: &'f str,
) -> Option<(Site, &'f str)> {
    // An index or its arithmetic has passed the same check when it was the candidate's. An `assert!` need not have.
    let is_built_in = |&to: &BlockId| {
        let callee = function.blocks[to]
            .instructions
            .iter()
            .find_map(|it| Some(it.call()?.0));
        cfg.is_doomed[to]
            && callee.is_some_and(|name| name == BOUNDS_PANIC || name.contains("panic_const"))
    };
    let is_check = |site: Site| {
        site == function.terminator(site.block)
            && function.blocks[site.block]
                .successors
                .iter()
                .any(is_built_in)
    };
    let mut pending = vec![loaded];
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(name) = pending.pop() {
        let users = function.instructions().filter(|(site, it)| {
            !cfg.is_doomed[site.block] && it.mentions.iter().any(|it| it == name)
        });
        for (site, user) in users {
            match user.op {
                Op::Branch { .. } if is_check(site) => {}
                Op::Compare { .. } | Op::FloatCompare { .. }
                    if !only_user(function, site).is_some_and(is_check) =>
                {
                    found.push((site, name))
                }
                Op::Phi { .. } | Op::Unknown => return None,
                Op::Call { .. } if !user.calls("llvm.") => return None,
                _ if seen.insert(site) => pending.push(user.result.as_deref()?),
                _ => {}
            }
        }
    }
    // The best value itself has no other use, not even in a check.
    found.pop().filter(|&(_, name)| {
        found.is_empty() && (name != loaded || only_user_of(function, loaded).is_some())
    })
}

/// The blocks from this one on that have one way in, and one way out but to a panic.
fn straight_run(function: &Function, cfg: &Cfg, first: BlockId) -> Vec<BlockId> {
    let next = |&block: &BlockId| cfg.ways_on(function, block).next();
    let is_straight = |&block: &BlockId| {
        cfg.predecessors[block].len() == 1 && cfg.ways_on(function, block).count() == 1
    };
    std::iter::successors(Some(first), next)
        .take_while(is_straight)
        .collect()
}

fn offer<'c, 'a>(
    congruence: &Congruence<'_, '_>,
    variables: &[&'c Cell<'a>],
    load: &Cell<'_>,
) -> Option<Offer<'c, 'a>> {
    let Congruence { function, cfg, .. } = *congruence;
    let loaded = function[load.site].result.as_deref()?;
    let (comparison, old) = comparison_of(function, cfg, loaded)?;
    let (Op::Compare {
        predicate,
        ty,
        left,
        right,
    }
    | Op::FloatCompare {
        predicate,
        ty,
        left,
        right,
    }) = &function[comparison].op
    else {
        return None;
    };
    let names = [old, loaded];
    let is_direct = old == loaded;
    let (old, key) = if left.local() == Some(old) {
        (left, right)
    } else {
        (right, left)
    };
    let is_conjunction = |site: Site| match &function[site].op {
        Op::Binary { opcode, .. } => opcode == "and",
        Op::Select { otherwise, .. } => *otherwise == Value::Int(0),
        _ => false,
    };
    let mut branch = only_user(function, comparison)?;
    let is_alone = !is_conjunction(branch);
    while is_conjunction(branch) && function[branch].ty == function[comparison].ty {
        branch = only_user(function, branch)?;
    }
    (branch == function.terminator(branch.block)).then_some(())?;
    let successors = &function.blocks[branch.block].successors;
    let stores_in = |blocks: &[BlockId]| {
        let is_there =
            |cell: &&Cell<'_>| blocks.contains(&cell.site.block) && cell.stored.is_some();
        Vec::from_iter(variables.iter().copied().filter(is_there))
    };
    let takes = |store: &&Cell<'_>| {
        store.place() == load.place()
            && store
                .stored
                .as_ref()
                .is_some_and(|stored| congruence.are_one_function(names, [key, stored]))
    };
    let (_, holds) = function.condition(branch.block, |block| {
        stores_in(&straight_run(function, cfg, block))
            .iter()
            .any(takes)
    })?;
    let taken = straight_run(function, cfg, successors[usize::from(!holds)]);
    let last = *taken.last()?;
    let after = successors[usize::from(holds)];
    let stores = stores_in(&taken);
    let mut guarded = taken
        .iter()
        .flat_map(|&block| function.instructions_in(block));
    let only_assigns = guarded.all(|(site, it)| match it.op {
        Op::Store { .. } => stores.iter().any(|store| store.site == site),
        Op::Call { .. } => it.calls("llvm.") && !it.calls("llvm.mem"),
        Op::Unknown => false,
        _ => true,
    });
    let hides_the_way = function.instructions_in(after).all(|(_, it)| {
        let Op::Phi { incoming, .. } = &it.op else {
            return true;
        };
        let from = |block| {
            incoming
                .iter()
                .find(|(_, from)| *from == block)
                .map(|(value, _)| value)
        };
        from(last) == from(branch.block)
    });
    let is_triangle = Vec::from_iter(cfg.ways_on(function, last)) == [after];
    ((holds || is_alone) && is_triangle && only_assigns && hides_the_way).then_some(())?;
    let operation = Operation::picking(&function[comparison].op, holds, old, key)?;
    let order = Order::by(operation, ty, predicate.ends_with('e') == holds)?;
    Some(Offer {
        order,
        key: key.clone(),
        may_panic: taken
            .iter()
            .any(|&block| function.blocks[block].successors.len() > 1),
        stores,
        is_direct,
    })
}
