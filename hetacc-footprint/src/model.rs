//! A loop's accesses as plain data. The macro writes one [`Model`] for each loop.

/// A position in [`Model::nodes`]. A node refers only to nodes before it.
pub type NodeId = usize;
/// A position in [`Model::scopes`]. A scope's parent comes before it.
pub type ScopeId = usize;

/// Everything that is known about one marked loop before it is called.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    /// The integer expressions that the other fields refer to.
    pub nodes: &'a [Node],
    /// The loops and conditions that accesses lie in.
    pub scopes: &'a [Scope],
    /// How many loops could run in parallel. They are the first scopes, each inside the one
    /// before it, and their spans and steps depend on inputs alone.
    pub nest: usize,
    /// How many of those, from the outermost, the author vouches for.
    pub vouched: usize,
    /// The length of each array, which depends on inputs alone.
    pub lengths: &'a [NodeId],
    /// Every access to any of the arrays.
    pub accesses: &'a [Access],
    /// Values that the caller needs before the launch. They depend on inputs alone.
    pub outputs: &'a [NodeId],
}

/// One step of an integer expression, in exact arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A literal.
    Constant(i128),
    /// A value that the host supplies with each call.
    Input(usize),
    /// How many iterations of that [`Scope::Loop`] came before this one.
    Counter(ScopeId),
    /// A value from data. The number only tells nodes apart. Each run of an access sees a value
    /// of its own, which is the same in its index and in all the scopes around it.
    Unknown(Integer, usize),
    /// An operation on two values.
    Binary(Operator, NodeId, NodeId),
    /// The second value if the first is positive, and else the third. Only the chosen one is computed.
    Select(NodeId, NodeId, NodeId),
    /// The program holds the value in this type. Where it does not fit, it wraps.
    Typed(Integer, NodeId),
    /// The kernel panics before the access unless the value fits this type.
    Checked(Integer, NodeId),
}

/// The operations of [`Node::Binary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`, rounded towards zero.
    Div,
    /// `a % b`, with the sign of `a`.
    Rem,
    /// `a.rem_euclid(b)`
    RemEuclid,
    /// `a * 2^b`, for `b` from 0 to 127.
    Shl,
    /// `a / 2^b` rounded down, for `b` from 0 to 127.
    Shr,
    /// `a & b`
    And,
    /// `a.min(b)`
    Min,
    /// `a.max(b)`
    Max,
}

/// A primitive integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Integer {
    /// Its width, from 1 to 128.
    pub bits: u32,
    /// Whether it has negative values.
    pub signed: bool,
}

/// A loop or a condition around an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Runs once for each counter from 0 with `counter * step < span`.
    Loop {
        /// The scope that it lies in. Only the first scope has none.
        parent: Option<ScopeId>,
        /// May depend on the counters of the loops around it.
        span: NodeId,
        /// Positive, or the program panics instead of running the loop.
        step: NodeId,
    },
    /// Runs when the comparison holds, and only then.
    Guard {
        /// The scope that it lies in.
        parent: ScopeId,
        /// The comparison's first operand.
        left: NodeId,
        /// How the operands compare.
        relation: Relation,
        /// The comparison's second operand.
        right: NodeId,
    },
}

/// The comparisons of [`Scope::Guard`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
}

/// One place in the body that touches an array's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// A position in [`Model::lengths`].
    pub array: usize,
    /// The innermost scope around it, which is the nest's innermost loop or lies inside that.
    pub scope: ScopeId,
    /// The element. An index that is out of bounds panics, and touches nothing.
    pub index: NodeId,
    /// What it does to the element.
    pub effect: Effect,
    /// Whether the fast kernel leaves out this access's bounds check.
    pub hoisted: bool,
}

/// What an [`Access`] does to its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// May read it.
    Read,
    /// May read it and may change it.
    Update,
    /// Replaces all of it, every time that its scope runs, without reading it.
    Overwrite,
    /// May read and change it in a way that cannot race: atomically, or shown safe elsewhere.
    Shared,
}
