//! Writes models in the notation of the loops that they describe.

use std::cell::{Cell, RefCell};
use std::ops;

use hetacc_footprint::*;

use crate::interpreter;

pub(crate) const USIZE: Integer = Integer {
    bits: 64,
    signed: false,
};
pub(crate) const I64: Integer = Integer {
    bits: 64,
    signed: true,
};
pub(crate) const U8: Integer = Integer {
    bits: 8,
    signed: false,
};

/// Loops with at most this many iterations in their nest are also run by brute force.
const SMALL: u64 = 150;

#[derive(Debug, Default)]
pub(crate) struct Builder {
    nodes: RefCell<Vec<Node>>,
    scopes: RefCell<Vec<Scope>>,
    lengths: RefCell<Vec<NodeId>>,
    accesses: RefCell<Vec<Access>>,
    outputs: RefCell<Vec<NodeId>>,
    inputs: RefCell<Vec<i128>>,
    current: Cell<Option<ScopeId>>,
    nest: Cell<usize>,
    pub(crate) vouched: Cell<usize>,
}

/// A value of the program. Each operation on it is held in its type, as in Rust.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    builder: &'a Builder,
    id: NodeId,
    integer: Integer,
}

/// A [`Value`] or a literal.
pub(crate) trait Operand: Copy {
    fn node(self, builder: &Builder) -> NodeId;
}

impl Operand for Value<'_> {
    fn node(self, _: &Builder) -> NodeId {
        self.id
    }
}

impl Operand for i128 {
    fn node(self, builder: &Builder) -> NodeId {
        builder.node(Node::Constant(self))
    }
}

/// The footprint of the loop that `write` describes, checked by brute force if it is small.
pub(crate) fn footprint(write: impl FnOnce(&Builder)) -> Footprint {
    let builder = Builder::default();
    write(&builder);
    builder.with_model(|model, inputs| {
        let footprint = analyse(model, inputs).expect("the loop has a footprint");
        let small = |&count: &u64| count <= SMALL;
        let short = |input: &i128| input.unsigned_abs() < 1 << 16;
        if footprint.counts.iter().all(small)
            && footprint.counts.iter().product::<u64>() <= SMALL
            && inputs.iter().all(short)
        {
            assert_eq!(interpreter::run(model, inputs).admits(&footprint), Ok(()));
        }
        footprint
    })
}

impl Builder {
    pub(crate) fn with_model<R>(&self, use_model: impl FnOnce(&Model<'_>, &[i128]) -> R) -> R {
        let model = Model {
            nodes: &self.nodes.borrow(),
            scopes: &self.scopes.borrow(),
            nest: self.nest.get(),
            vouched: self.vouched.get(),
            lengths: &self.lengths.borrow(),
            accesses: &self.accesses.borrow(),
            outputs: &self.outputs.borrow(),
        };
        use_model(&model, &self.inputs.borrow())
    }

    fn node(&self, node: Node) -> NodeId {
        let known = self.nodes.borrow().iter().position(|&known| known == node);
        known.unwrap_or_else(|| push(&self.nodes, node))
    }

    fn value(&self, node: Node, integer: Integer) -> Value<'_> {
        Value {
            builder: self,
            id: self.node(node),
            integer,
        }
    }

    pub(crate) fn input(&self, value: i128) -> Value<'_> {
        self.value(Node::Input(push(&self.inputs, value)), USIZE)
    }

    pub(crate) fn data(&self, integer: Integer) -> Value<'_> {
        let number = self.nodes.borrow().len();
        self.value(Node::Unknown(integer, number), integer)
    }

    pub(crate) fn array(&self, length: i128) -> usize {
        push(&self.lengths, self.input(length).id)
    }

    pub(crate) fn output(&self, value: Value<'_>) {
        push(&self.outputs, value.id);
    }

    /// Adds a level to the nest. All that follows lies inside it.
    pub(crate) fn parallel(&self, start: impl Operand, end: impl Operand) -> Value<'_> {
        self.parallel_by(start, end, 1)
    }

    pub(crate) fn parallel_by(
        &self,
        start: impl Operand,
        end: impl Operand,
        step: impl Operand,
    ) -> Value<'_> {
        self.nest.set(self.nest.get() + 1);
        self.serial_by(start, end, step)
    }

    /// Opens an inner loop, which lasts to the end of the [`block`](Self::block).
    pub(crate) fn serial(&self, start: impl Operand, end: impl Operand) -> Value<'_> {
        self.serial_by(start, end, 1)
    }

    pub(crate) fn serial_by(
        &self,
        start: impl Operand,
        end: impl Operand,
        step: impl Operand,
    ) -> Value<'_> {
        let start = start.node(self);
        let step = step.node(self);
        let span = self.node(Node::Binary(Operator::Sub, end.node(self), start));
        let scope = self.open(Scope::Loop {
            parent: self.current.get(),
            span,
            step,
        });
        let offset = self.node(Node::Binary(
            Operator::Mul,
            self.node(Node::Counter(scope)),
            step,
        ));
        self.value(Node::Binary(Operator::Add, start, offset), USIZE)
    }

    /// Opens an `if`, which lasts to the end of the [`block`](Self::block).
    pub(crate) fn guard(&self, left: impl Operand, relation: Relation, right: impl Operand) {
        let parent = self.current.get().expect("a guard lies in a loop");
        self.open(Scope::Guard {
            parent,
            left: left.node(self),
            relation,
            right: right.node(self),
        });
    }

    pub(crate) fn block(&self, body: impl FnOnce()) {
        let outer = self.current.get();
        body();
        self.current.set(outer);
    }

    fn open(&self, scope: Scope) -> ScopeId {
        let id = push(&self.scopes, scope);
        self.current.set(Some(id));
        id
    }

    pub(crate) fn access(&self, array: usize, index: impl Operand, effect: Effect, hoisted: bool) {
        let scope = self.current.get().expect("an access lies in a loop");
        push(
            &self.accesses,
            Access {
                array,
                scope,
                index: index.node(self),
                effect,
                hoisted,
            },
        );
    }

    pub(crate) fn read(&self, array: usize, index: impl Operand) {
        self.access(array, index, Effect::Read, true);
    }

    pub(crate) fn write(&self, array: usize, index: impl Operand) {
        self.access(array, index, Effect::Overwrite, true);
    }

    pub(crate) fn update(&self, array: usize, index: impl Operand) {
        self.access(array, index, Effect::Update, true);
    }
}

fn push<T>(list: &RefCell<Vec<T>>, item: T) -> usize {
    list.borrow_mut().push(item);
    list.borrow().len() - 1
}

impl Value<'_> {
    /// The operation in exact arithmetic.
    pub(crate) fn exact(self, operator: Operator, other: impl Operand) -> Self {
        self.builder.value(
            Node::Binary(operator, self.id, other.node(self.builder)),
            self.integer,
        )
    }

    pub(crate) fn apply(self, operator: Operator, other: impl Operand) -> Self {
        self.exact(operator, other).cast(self.integer)
    }

    /// `if self > 0 { then } else { otherwise }`
    pub(crate) fn select(self, then: Self, otherwise: Self) -> Self {
        let node = Node::Select(self.id, then.id, otherwise.id);
        self.builder.value(node, then.integer)
    }

    pub(crate) fn cast(self, integer: Integer) -> Self {
        self.builder.value(Node::Typed(integer, self.id), integer)
    }

    pub(crate) fn checked(self, integer: Integer) -> Self {
        self.builder.value(Node::Checked(integer, self.id), integer)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:ident,)*) => {$(
        impl<T: Operand> ops::$name<T> for Value<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(Operator::$operator, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    Shl shl Shl, Shr shr Shr, BitAnd bitand And,
}
