//! What a kernel reaches, whether it recurses, and how much stack it needs.

use std::collections::{HashMap, HashSet};

use super::{Item, Kind, Module};

/// How deep calls through pointers are taken to nest, as when one `Debug` calls another.
const INDIRECT_DEPTH: usize = 4;
/// What a call may spill beside its locals: the registers that it saves, and its return address.
const FRAME_OVERHEAD_BYTES: usize = 256;

/// Two calls that each save all of a thread's registers.
const MOST_SAVED_BYTES: usize = 2 * 255 * 4;

/// A module as one kernel sees it.
pub(super) struct Graph<'a> {
    pub(super) module: &'a Module,
    /// A function whose body is left out.
    pub(super) emptied: Option<usize>,
    /// One that bounds its callers' recursion, to so many bytes.
    pub(super) stack_check: Option<(usize, usize)>,
}

impl Graph<'_> {
    /// Appends what `from` reaches to `order`, each item after the ones that it refers to.
    pub(super) fn reach(&self, from: usize, order: &mut Vec<usize>) {
        let mut seen: HashSet<usize> = order.iter().copied().collect();
        self.visit(from, &mut seen, order);
    }

    fn visit(&self, index: usize, seen: &mut HashSet<usize>, order: &mut Vec<usize>) {
        if seen.insert(index) {
            for &next in self.calls(index).iter().chain(self.addresses(index)) {
                self.visit(next, seen, order);
            }
            order.push(index);
        }
    }

    fn calls(&self, index: usize) -> &[usize] {
        if self.emptied == Some(index) {
            &[]
        } else {
            &self.module.items[index].calls
        }
    }

    fn addresses(&self, index: usize) -> &[usize] {
        if self.emptied == Some(index) {
            &[]
        } else {
            &self.module.items[index].addresses
        }
    }

    /// The functions whose address one of `reached` takes.
    pub(super) fn pointed_at(&self, reached: &[usize]) -> HashSet<usize> {
        let targets = reached
            .iter()
            .flat_map(|&index| self.addresses(index))
            .copied();
        targets
            .filter(|&target| self.module.items[target].kind != Kind::Variable)
            .collect()
    }

    /// The stack past which this function is not called, if it checks that.
    fn bound(&self, index: usize) -> Option<usize> {
        let (check, bytes) = self.stack_check?;
        self.calls(index).contains(&check).then_some(bytes)
    }

    /// A function of `reached` that calls itself with no bound, by way of functions that `counts` accepts.
    pub(super) fn cycle(&self, reached: &[usize], counts: fn(&Item) -> bool) -> Option<usize> {
        let mut finished = HashMap::new();
        reached
            .iter()
            .rev()
            .find_map(|&start| self.cycle_from(start, counts, &mut finished))
    }

    fn cycle_from(
        &self,
        index: usize,
        counts: fn(&Item) -> bool,
        finished: &mut HashMap<usize, bool>,
    ) -> Option<usize> {
        if let Some(&finished) = finished.get(&index) {
            return (!finished).then_some(index);
        }
        finished.insert(index, false);
        let mut callees = self
            .calls(index)
            .iter()
            .filter(|&&next| counts(&self.module.items[next]) && self.bound(next).is_none());
        let found = callees.find_map(|&next| self.cycle_from(next, counts, finished));
        finished.insert(index, true);
        found
    }

    pub(super) fn stack_bytes(&self, entry: usize, reached: &[usize]) -> usize {
        let calls_indirectly = |&index: &usize| {
            self.emptied != Some(index) && self.module.items[index].calls_indirectly
        };
        let bound = reached.iter().find_map(|&index| self.bound(index));
        if bound.is_none()
            && !reached.iter().any(calls_indirectly)
            && self.cycle(reached, |_| true).is_none()
        {
            return 0;
        }
        let mut known = HashMap::new();
        let direct = self.deepest(entry, &mut known);
        let targets = self.pointed_at(reached);
        let in_order = reached.iter().filter(|index| targets.contains(index));
        let indirect = in_order
            .map(|&target| self.deepest(target, &mut known))
            .max()
            .unwrap_or(if bound.is_some() { 0 } else { direct });
        // The check counts from its first call. One that has passed it may go on to the deepest chain, and to one more of its own kind.
        let callees = reached.iter().filter(|&&index| index != entry);
        let chain = callees
            .map(|&index| self.deepest(index, &mut known))
            .max()
            .unwrap_or(0);
        let recursion = bound.map_or(0, |bytes| bytes + 2 * chain + MOST_SAVED_BYTES);
        (direct + recursion + INDIRECT_DEPTH * indirect).next_multiple_of(256)
    }

    /// The stack that the deepest chain of direct calls from `index` takes.
    pub(super) fn deepest(&self, index: usize, known: &mut HashMap<usize, usize>) -> usize {
        if let Some(&bytes) = known.get(&index) {
            return bytes;
        }
        let frame = FRAME_OVERHEAD_BYTES + self.module.items[index].local_bytes;
        known.insert(index, frame);
        let below = self
            .calls(index)
            .iter()
            .map(|&next| self.deepest(next, known))
            .max();
        known.insert(index, frame + below.unwrap_or(0));
        frame + below.unwrap_or(0)
    }
}

/// The size of an entry's parameters.
pub(super) fn parameter_bytes(entry: &Item) -> usize {
    let parameters = entry.function().into_iter();
    let parameters = parameters.flat_map(|function| &function.signature.parameters);
    parameters.fold(0, |end: usize, parameter| {
        end.next_multiple_of(parameter.alignment()) + parameter.bytes()
    })
}
