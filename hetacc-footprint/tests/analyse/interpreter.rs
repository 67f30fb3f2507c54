//! Runs a model one iteration at a time, with arithmetic that wraps as a release build's does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hetacc_footprint::*;

/// What the values from data are made from, in turn.
const DATA: [i128; 7] = [0, 1, 2, 3, 5, -1, 100];
/// Longer inner loops, which come from a bound that wraps, are cut short.
const MAX_TRIPS: i128 = 300;

/// The counters of the nest, and what that iteration did.
type Touch = (Vec<i128>, Effect);

/// What really happened.
#[derive(Default)]
pub(crate) struct Trace {
    nest: usize,
    vouched: usize,
    lengths: Vec<i128>,
    /// For each array and element, the iterations that touched it, and how.
    touches: BTreeMap<(usize, i128), Vec<Touch>>,
    /// The elements that were replaced, for each run that was complete.
    replaced: Vec<BTreeSet<(usize, i128)>>,
    /// Whether a hoisted access was out of bounds, or its index wrapped.
    pub(crate) needs_checks: bool,
    /// Whether any value wrapped.
    pub(crate) wrapped: bool,
}

struct Run<'a> {
    model: &'a Model<'a>,
    inputs: &'a [i128],
    outer: Range<u64>,
    data: usize,
    counters: Vec<i128>,
    trace: &'a mut Trace,
    replaced: BTreeSet<(usize, i128)>,
    wraps: usize,
    complete: bool,
}

pub(crate) fn run(model: &Model<'_>, inputs: &[i128]) -> Trace {
    run_part(model, inputs, 0..u64::MAX)
}

/// Runs the iterations whose outermost counter is in `outer`.
pub(crate) fn run_part(model: &Model<'_>, inputs: &[i128], outer: Range<u64>) -> Trace {
    let mut trace = Trace {
        nest: model.nest,
        vouched: model.vouched,
        ..Trace::default()
    };
    let has_data = model
        .nodes
        .iter()
        .any(|node| matches!(node, Node::Unknown(..)));
    for data in 0..if has_data { DATA.len() } else { 1 } {
        let mut run = Run {
            model,
            inputs,
            outer: outer.clone(),
            data,
            counters: vec![0; model.scopes.len()],
            trace: &mut trace,
            replaced: BTreeSet::new(),
            wraps: 0,
            complete: true,
        };
        run.trace.lengths = model
            .lengths
            .iter()
            .map(|&length| run.value(length).unwrap())
            .collect();
        run.scope(0);
        let Run {
            replaced,
            wraps,
            complete,
            ..
        } = run;
        trace.wrapped |= wraps > 0;
        trace.replaced.extend(complete.then_some(replaced));
    }
    trace
}

impl Run<'_> {
    /// Goes on after a panic, as the other iterations of a kernel do.
    fn scope(&mut self, id: ScopeId) {
        let trips = self.trips(id);
        self.complete &= trips.is_some_and(|trips| trips <= MAX_TRIPS);
        for counter in 0..trips.unwrap_or(0).min(MAX_TRIPS) {
            if id == 0 && !self.outer.contains(&(counter as u64)) {
                continue;
            }
            self.counters[id] = counter;
            for access in self
                .model
                .accesses
                .iter()
                .filter(|access| access.scope == id)
            {
                self.access(access);
            }
            for (child, scope) in self.model.scopes.iter().enumerate() {
                if let Scope::Loop {
                    parent: Some(parent),
                    ..
                }
                | Scope::Guard { parent, .. } = *scope
                    && parent == id
                {
                    self.scope(child);
                }
            }
        }
    }

    fn trips(&mut self, id: ScopeId) -> Option<i128> {
        Some(match self.model.scopes[id] {
            Scope::Loop { span, step, .. } => {
                let span = self.value(span)?;
                let step = self.value(step).filter(|&step| step > 0)?;
                if span > 0 { (span - 1) / step + 1 } else { 0 }
            }
            Scope::Guard {
                left,
                relation,
                right,
                ..
            } => {
                let left = self.value(left)?;
                let right = self.value(right)?;
                i128::from(match relation {
                    Relation::Equal => left == right,
                    Relation::NotEqual => left != right,
                    Relation::Less => left < right,
                    Relation::LessOrEqual => left <= right,
                })
            }
        })
    }

    fn access(&mut self, access: &Access) {
        let wraps = self.wraps;
        let Some(index) = self.value(access.index) else {
            self.complete = false;
            return;
        };
        let in_bounds = (0..self.trace.lengths[access.array]).contains(&index);
        self.trace.needs_checks |= access.hoisted && (!in_bounds || self.wraps > wraps);
        if in_bounds {
            let element = (access.array, index);
            let iteration = self.counters[..self.model.nest].to_vec();
            self.trace
                .touches
                .entry(element)
                .or_default()
                .push((iteration, access.effect));
            self.replaced
                .extend((access.effect == Effect::Overwrite).then_some(element));
        }
    }

    /// `None` is a panic.
    fn value(&mut self, id: NodeId) -> Option<i128> {
        match self.model.nodes[id] {
            Node::Constant(value) => Some(value),
            Node::Input(input) => Some(self.inputs[input]),
            Node::Counter(scope) => Some(self.counters[scope]),
            Node::Unknown(integer, number) => {
                Some(wrap(DATA[(self.data + number) % DATA.len()], integer))
            }
            Node::Binary(operator, a, b) => apply(operator, self.value(a)?, self.value(b)?),
            Node::Select(test, then, otherwise) => {
                let chosen = if self.value(test)? > 0 {
                    then
                } else {
                    otherwise
                };
                self.value(chosen)
            }
            Node::Typed(integer, operand) => {
                let value = self.value(operand)?;
                self.wraps += usize::from(wrap(value, integer) != value);
                Some(wrap(value, integer))
            }
            Node::Checked(integer, operand) => self
                .value(operand)
                .filter(|&value| wrap(value, integer) == value),
        }
    }
}

fn wrap(value: i128, integer: Integer) -> i128 {
    assert!(integer.signed || integer.bits < 128);
    let spare = 128 - integer.bits;
    if integer.signed {
        value << spare >> spare
    } else {
        value & (u128::MAX >> spare) as i128
    }
}

fn apply(operator: Operator, a: i128, b: i128) -> Option<i128> {
    let power = || 2i128.checked_pow(u32::try_from(b).ok()?);
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::Div => a.checked_div(b),
        Operator::Rem => a.checked_rem(b),
        Operator::RemEuclid => a.checked_rem_euclid(b),
        Operator::Shl => a.checked_mul(power()?),
        Operator::Shr => Some(a.div_euclid(power()?)),
        Operator::And => Some(a & b),
        Operator::Min => Some(a.min(b)),
        Operator::Max => Some(a.max(b)),
    }
}

impl Trace {
    /// How many loops, from the outermost, had no race.
    pub(crate) fn depth(&self) -> usize {
        let mut depth = self.nest;
        for touches in self.touches.values() {
            let racing = touches.iter().filter(|touch| touch.1 != Effect::Shared);
            let others: BTreeSet<_> = racing.clone().map(|touch| &touch.0).collect();
            let writers: BTreeSet<_> = racing
                .filter(|touch| touch.1 != Effect::Read)
                .map(|touch| &touch.0)
                .collect();
            for writer in writers {
                let levels = others.iter().filter_map(|other| {
                    (0..self.nest).find(|&level| writer[level] != other[level])
                });
                depth = levels
                    .filter(|&level| level >= self.vouched)
                    .fold(depth, usize::min);
            }
        }
        depth
    }

    /// Whether everything that `footprint` claims is true.
    pub(crate) fn admits(&self, footprint: &Footprint) -> Result<(), String> {
        if footprint.depth > self.depth() {
            return Err(format!("level {} races", self.depth()));
        }
        if footprint.in_bounds && self.needs_checks {
            return Err("an access needs its check".into());
        }
        self.admits_extents(&footprint.arrays)
    }

    /// Whether everything that `extents` claim is true.
    pub(crate) fn admits_extents(&self, extents: &[Extent]) -> Result<(), String> {
        for (&(array, index), touches) in &self.touches {
            let extent = &extents[array];
            let index = index as usize;
            for (ranges, exempt) in [
                (&extent.read, Effect::Overwrite),
                (&extent.written, Effect::Read),
            ] {
                if touches.iter().any(|touch| touch.1 != exempt) && !ranges.meets(index..index + 1)
                {
                    return Err(format!(
                        "element {index} of array {array} is outside {ranges:?}"
                    ));
                }
            }
        }
        for (array, extent) in extents.iter().enumerate() {
            if extent.touched().hull().end as i128 > self.lengths[array] {
                return Err(format!("the extent of array {array} is not clipped"));
            }
            let covers = |replaced: &BTreeSet<_>| {
                (extent.replaced.iter().flatten())
                    .all(|index| replaced.contains(&(array, index as i128)))
            };
            if !self.replaced.iter().all(covers) {
                return Err(format!("array {array} keeps an element"));
            }
        }
        Ok(())
    }

    /// Whether no range of `extents` could be shorter at either end.
    pub(crate) fn reaches_the_ends_of(&self, extents: &[Extent]) -> bool {
        extents.iter().enumerate().all(|(array, extent)| {
            let is_touched = |index: usize| self.touches.contains_key(&(array, index as i128));
            (extent.touched().iter())
                .all(|range| is_touched(range.start) && is_touched(range.end - 1))
        })
    }
}
