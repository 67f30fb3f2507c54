//! A loop as `hetacc-footprint` takes it, and the lowering of terms to its nodes.

use super::terms::{Atom, AtomId, Term, Terms};
use crate::cfg::LoopId;
use crate::ir::Site;
use hetacc_footprint::{Access, Node, NodeId, Operator, Scope, ScopeId};
use std::collections::HashMap;

/// The owner of a [`hetacc_footprint::Model`]'s lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Model {
    pub(crate) nodes: Vec<Node>,
    pub(crate) scopes: Vec<Scope>,
    pub(crate) nest: usize,
    pub(crate) vouched: usize,
    /// Those of the captured arrays, then one that stands for the checks, and one for each of `scanned` and of `phantoms`.
    pub(crate) lengths: Vec<NodeId>,
    pub(crate) accesses: Vec<Access>,
    /// The margins of the checks before the loop.
    pub(crate) outputs: Vec<NodeId>,
    /// The instruction that makes each access.
    pub(crate) sites: Vec<Site>,
    /// Which of the captures' inputs each of the model's is.
    pub(crate) inputs: Vec<usize>,
    /// For each captured array, the bytes that the model counts as one element. A struct's fields, or
    /// a nested array's numbers, each count on their own.
    pub(crate) units: Vec<u64>,
    /// The arrays that a scan indexes, each with the input that the scan starts from.
    pub(crate) scanned: Vec<(usize, usize)>,
    /// The scratch arrays, and the pools that are written.
    pub(crate) phantoms: Vec<usize>,
}

impl Model {
    /// What the footprint takes.
    pub(crate) fn borrowed(&self) -> hetacc_footprint::Model<'_> {
        hetacc_footprint::Model {
            nodes: &self.nodes,
            scopes: &self.scopes,
            nest: self.nest,
            vouched: self.vouched,
            lengths: &self.lengths,
            accesses: &self.accesses,
            outputs: &self.outputs,
        }
    }
}

#[derive(Default)]
pub(super) struct Builder {
    pub(super) model: Model,
    /// The scope of each loop that has one so far.
    pub(super) loops: HashMap<LoopId, ScopeId>,
    nodes: HashMap<Node, NodeId>,
    atoms: HashMap<AtomId, NodeId>,
}

impl Builder {
    pub(super) fn push(&mut self, node: Node) -> NodeId {
        *self.nodes.entry(node).or_insert_with(|| {
            self.model.nodes.push(node);
            self.model.nodes.len() - 1
        })
    }

    pub(super) fn access(&mut self, site: Site, access: Access) {
        self.model.sites.push(site);
        self.model.accesses.push(access);
    }

    pub(super) fn scope(&mut self, scope: Scope) -> ScopeId {
        self.model.scopes.push(scope);
        self.model.scopes.len() - 1
    }

    pub(super) fn term(&mut self, terms: &Terms, term: &Term) -> NodeId {
        // Each node costs time in each call with new sizes.
        let mut sum = Some(term.constant_part())
            .filter(|&it| it != 0)
            .map(|it| self.push(Node::Constant(it)));
        for (atoms, &coefficient) in term.0.iter().filter(|(atoms, _)| !atoms.is_empty()) {
            let mut product = (coefficient != 1).then(|| self.push(Node::Constant(coefficient)));
            for &atom in atoms {
                let factor = self.atom(terms, atom);
                product = Some(self.joined(Operator::Mul, product, factor));
            }
            sum = product.map(|product| self.joined(Operator::Add, sum, product));
        }
        sum.unwrap_or_else(|| self.push(Node::Constant(0)))
    }

    fn joined(&mut self, operator: Operator, left: Option<NodeId>, right: NodeId) -> NodeId {
        left.map_or(right, |left| self.push(Node::Binary(operator, left, right)))
    }

    fn atom(&mut self, terms: &Terms, atom: AtomId) -> NodeId {
        if let Some(&node) = self.atoms.get(&atom) {
            return node;
        }
        let node = match &terms[atom] {
            Atom::Input(input, _) => {
                self.model.inputs.push(*input);
                Node::Input(self.model.inputs.len() - 1)
            }
            Atom::Counter(id) => Node::Counter(self.loops[id]),
            Atom::Unknown(_, integer) => Node::Unknown(*integer, atom),
            Atom::Wrapped(integer, term) => Node::Typed(*integer, self.term(terms, term)),
            Atom::Binary(operator, left, right) => {
                Node::Binary(*operator, self.term(terms, left), self.term(terms, right))
            }
            Atom::Select(parts) => {
                let [test, then, otherwise] = parts.each_ref().map(|it| self.term(terms, it));
                Node::Select(test, then, otherwise)
            }
        };
        let node = self.push(node);
        self.atoms.insert(atom, node);
        node
    }
}
