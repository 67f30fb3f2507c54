//! Finds what each pointer that a loop loads from an array points to: Steensgaard's points-to analysis, by type.
//!
//! All objects behind one field of one type are one [`Kind`] of object. Kinds whose pointers meet in a `phi` or a
//! `select`, as the two children of a tree's node do, are one *class*.
//!
//! Invariant: a pointer that has an [`Address`] points into an object of that class, or is null, unless a `phi` or a
//! `select` has mixed it with a pointer that has none.

use super::links::{self, Content, Form, Leaf};
use crate::captures::array_name;
use crate::captures::layout::{Layout, POINTER_BYTES};
use crate::cfg::Cfg;
use crate::ir::{Function, Instruction, Offset, Op, Site, Type, Value};
use num_integer::gcd;
use std::collections::{BTreeMap, HashMap, HashSet};

/// A position in [`PointsTo::kinds`].
pub(super) type KindId = usize;

/// The elements of a captured array, or the objects behind one link.
pub(super) struct Kind<'a> {
    /// The captured array from which they are reached.
    pub(super) root: usize,
    pub(super) element: Layout<'a>,
    pub(super) leaves: Vec<Leaf<'a>>,
    /// The kind that first led here, and which of its leaves. `None` for a captured array.
    pub(super) source: Option<(KindId, usize)>,
    pub(super) form: Form,
    /// Another of its class, or itself for the first.
    parent: KindId,
}

/// Where in an object a pointer points: at `offset` plus some multiple of `stride`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    /// One of its class.
    pub(super) kind: KindId,
    /// A bit for each kind that it may point into.
    kinds: u128,
    offset: i128,
    stride: i128,
    /// The load or the choice that it comes from, if it is sure to point into the object that this has last given.
    pub(super) origin: Option<Site>,
}

pub(super) struct PointsTo<'f, 'a> {
    function: &'f Function,
    definitions: HashMap<&'f str, Site>,
    pub(super) kinds: Vec<Kind<'a>>,
    addresses: HashMap<String, Address>,
    /// The `phi`s and `select`s that choose between objects.
    choices: HashSet<Site>,
}

impl Address {
    fn start(kind: KindId, origin: Option<Site>) -> Address {
        // The kinds beyond the last bit share it.
        Address {
            kind,
            kinds: 1 << kind.min(127),
            offset: 0,
            stride: 0,
            origin,
        }
    }
}

impl Kind<'_> {
    /// Whether an access of so many bytes may touch this leaf.
    pub(super) fn may_touch(&self, address: Address, bytes: u64, leaf: &Leaf<'_>) -> bool {
        let earliest = i128::from(leaf.bytes.start) - i128::from(bytes) + 1;
        self.distance(address, earliest) < i128::from(leaf.bytes.end) - earliest
    }

    /// Whether all of the access may lie in this leaf.
    pub(super) fn may_lie_in(&self, address: Address, bytes: u64, leaf: &Leaf<'_>) -> bool {
        self.distance(address, leaf.bytes.start.into()) + i128::from(bytes)
            <= i128::from(leaf.bytes.end - leaf.bytes.start)
    }

    /// Whether the address has one place in an element.
    pub(super) fn is_exact(&self, address: Address) -> bool {
        address.stride % i128::from(self.element.bytes()) == 0
    }

    /// From this offset in an element to the next that the address may have.
    fn distance(&self, address: Address, from: i128) -> i128 {
        let period = gcd(address.stride, self.element.bytes().into());
        (address.offset - i128::from(self.form.header()) - from).rem_euclid(period)
    }
}

impl<'f, 'a> PointsTo<'f, 'a> {
    /// `roots` are the captured arrays whose elements have pointers, with the types of those.
    pub(super) fn of(
        function: &'f Function,
        cfg: &Cfg,
        roots: &BTreeMap<usize, Layout<'a>>,
    ) -> Self {
        let mut found = PointsTo {
            function,
            definitions: function.definitions(),
            kinds: Vec::new(),
            addresses: HashMap::new(),
            choices: HashSet::new(),
        };
        let start = |(&root, &element)| {
            (
                array_name(root),
                Address::start(found.add(root, element, None, Form::PLAIN), None),
            )
        };
        let captured = HashMap::from_iter(roots.iter().map(start));
        loop {
            found.addresses.clone_from(&captured);
            found.propagate(cfg);
            // What comes from the first pointer that has no one origin then has that pointer as its own.
            let is_choice = |(site, it): &(Site, &Instruction)| {
                let address = it
                    .result
                    .as_ref()
                    .and_then(|name| found.addresses.get(name));
                matches!(it.op, Op::Phi { .. } | Op::Select { .. })
                    && address.is_some_and(|it| it.origin.is_none() && !found.is_captured(it.kind))
                    && !found.choices.contains(site)
            };
            match cfg
                .order
                .iter()
                .flat_map(|&block| function.instructions_in(block))
                .find(is_choice)
            {
                Some((site, _)) => _ = found.choices.insert(site),
                None => return found,
            }
        }
    }

    fn propagate(&mut self, cfg: &Cfg) {
        let function = self.function;
        loop {
            let before = (self.addresses.clone(), self.classes());
            for (site, instruction) in cfg
                .order
                .iter()
                .flat_map(|&block| function.instructions_in(block))
            {
                if let (Some(name), Some(mut address)) =
                    (&instruction.result, self.result(site, cfg))
                {
                    if self.choices.contains(&site) {
                        address.origin = Some(site);
                    }
                    // Joining with the earlier answer makes the rounds end.
                    if let Some(&known) = self.addresses.get(name) {
                        address = self.join(known, address);
                    }
                    self.addresses.insert(name.clone(), address);
                }
            }
            if (&self.addresses, self.classes()) == (&before.0, before.1) {
                return;
            }
        }
    }

    /// Whether its class is just one captured array.
    pub(super) fn is_captured(&self, kind: KindId) -> bool {
        self.peers(kind)
            .all(|peer| self.kinds[peer].source.is_none())
    }

    pub(super) fn address(&self, value: &Value) -> Option<Address> {
        self.addresses.get(value.local()?).copied()
    }

    /// The first kind of its class.
    pub(super) fn class(&self, kind: KindId) -> KindId {
        match self.kinds[kind].parent {
            parent if parent == kind => kind,
            parent => self.class(parent),
        }
    }

    fn classes(&self) -> Vec<KindId> {
        (0..self.kinds.len()).map(|kind| self.class(kind)).collect()
    }

    /// All kinds of this one's class.
    pub(super) fn peers(&self, kind: KindId) -> impl Iterator<Item = KindId> {
        (0..self.kinds.len()).filter(move |&other| self.class(other) == self.class(kind))
    }

    /// Those that it may point into.
    pub(super) fn kinds_at(&self, address: Address) -> impl Iterator<Item = KindId> {
        self.peers(address.kind)
            .filter(move |&kind| address.kinds >> kind.min(127) & 1 == 1)
    }

    /// What one of a kind's leaves leads to, if the loop follows it.
    pub(super) fn target(&self, kind: KindId, leaf: usize) -> Option<KindId> {
        let holder = &self.kinds[kind];
        if let Content::Edge = holder.leaves.get(leaf)?.content {
            return Some(kind);
        }
        self.kinds.iter().position(|target| {
            target.source.is_some_and(|(source, known)| {
                known == leaf
                    && target.root == holder.root
                    && self.kinds[source].element.0.is(holder.element.0)
            })
        })
    }

    fn add(
        &mut self,
        root: usize,
        element: Layout<'a>,
        source: Option<(KindId, usize)>,
        form: Form,
    ) -> KindId {
        let parent = self.kinds.len();
        self.kinds.push(Kind {
            root,
            element,
            leaves: links::leaves(element, form),
            source,
            form,
            parent,
        });
        parent
    }

    fn join(&mut self, one: Address, other: Address) -> Address {
        let mut classes = [one.kind, other.kind].map(|kind| self.class(kind));
        classes.sort_unstable();
        self.kinds[classes[1]].parent = classes[0];
        Address {
            stride: gcd(gcd(one.stride, other.stride), one.offset - other.offset),
            kinds: one.kinds | other.kinds,
            origin: one.origin.filter(|_| one.origin == other.origin),
            ..one
        }
    }

    fn result(&mut self, site: Site, cfg: &Cfg) -> Option<Address> {
        let instruction = &self.function[site];
        match &instruction.op {
            Op::Address { base, offsets } => {
                let step = |address: Address, Offset { index, scale, .. }: &Offset| match index {
                    Value::Int(index) => Address {
                        offset: address.offset + index * scale,
                        ..address
                    },
                    _ => Address {
                        stride: gcd(address.stride, self.divisor(index, 4) * scale),
                        ..address
                    },
                };
                Some(offsets.iter().fold(self.address(base)?, step))
            }
            Op::Cast {
                from: Type::Pointer,
                value,
                ..
            } => self.address(value),
            Op::Select {
                then, otherwise, ..
            } => self.join_all([then, otherwise]),
            Op::Phi { incoming, .. } => {
                let address = self.join_all(incoming.iter().map(|(value, _)| value))?;
                // A loop's header may have what an earlier run of the load gave.
                let is_header = cfg.loops.iter().any(|natural| natural.header == site.block);
                let is_current = |load: &Site| {
                    !is_header || load.block != site.block && cfg.dominates(load.block, site.block)
                };
                Some(Address {
                    origin: address.origin.filter(is_current),
                    ..address
                })
            }
            Op::Load {
                ty: Type::Pointer,
                address,
                ..
            } => self.loaded(site, self.address(address)?),
            _ => None,
        }
    }

    fn join_all<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Option<Address> {
        let addresses = Vec::from_iter(values.into_iter().filter_map(|value| self.address(value)));
        addresses
            .into_iter()
            .reduce(|one, other| self.join(one, other))
    }

    /// A number that this one is sure to be a multiple of.
    fn divisor(&self, value: &Value, depth: u32) -> i128 {
        let definition = value
            .local()
            .and_then(|name| self.definitions.get(name))
            .filter(|_| depth != 0);
        let divisor = |operand| self.divisor(operand, depth - 1);
        match (value, definition.map(|&site| &self.function[site].op)) {
            (Value::Int(value), _) => *value,
            (
                _,
                Some(Op::Select {
                    then, otherwise, ..
                }),
            ) => gcd(divisor(then), divisor(otherwise)),
            (
                _,
                Some(Op::Binary {
                    opcode,
                    left,
                    right,
                    ..
                }),
            ) => match (opcode.as_str(), right) {
                ("add" | "sub", _) => gcd(divisor(left), divisor(right)),
                ("mul", Value::Int(factor @ ..=0xffff_ffff)) if *factor > 0 => *factor,
                ("shl", Value::Int(shift @ 0..=32)) => 1 << shift,
                _ => 1,
            },
            _ => 1,
        }
    }

    /// The links that a load of a pointer may read, as each one's kind and leaf. `None` if it may read any other pointer.
    pub(super) fn links_at(&self, address: Address) -> Option<Vec<(KindId, usize)>> {
        let mut links = Vec::new();
        for id in self.kinds_at(address) {
            let kind = &self.kinds[id];
            let leaves = kind.leaves.iter().enumerate();
            for (number, leaf) in
                leaves.filter(|(_, leaf)| kind.may_touch(address, POINTER_BYTES, leaf))
            {
                match leaf.content {
                    Content::Plain => {}
                    Content::Link(_) | Content::Edge
                        if kind.may_lie_in(address, POINTER_BYTES, leaf) =>
                    {
                        links.push((id, number))
                    }
                    _ => return None,
                }
            }
        }
        Some(links).filter(|links| !links.is_empty())
    }

    fn loaded(&mut self, site: Site, address: Address) -> Option<Address> {
        let mut loaded = None;
        for (holder, leaf) in self.links_at(address)? {
            let kind = self.target(holder, leaf).or_else(|| {
                let link = self.kinds[holder].leaves[leaf].link()?;
                Some(self.add(
                    self.kinds[holder].root,
                    link.element,
                    Some((holder, leaf)),
                    link.form,
                ))
            })?;
            let start = Address::start(kind, Some(site));
            loaded = Some(loaded.map_or(start, |other| self.join(other, start)));
        }
        loaded
    }
}
