//! Which elements a loop touches: races, bounds and copies for hetacc.
//!
//! [`analyse()`] takes a [`Model`] of a loop and one call's inputs. With those inputs, each access
//! becomes a linear index over integer variables, under linear constraints. Every answer in the
//! [`Footprint`] is then a proof that some set of constraints has no solution: by intervals and
//! common divisors where that is enough, and otherwise by eliminating variables. A square of the
//! counters, as in a packed triangle's index, is one more variable with linear bounds.
//!
//! ```
//! use hetacc_footprint::{Access, Effect, Model, Node, Scope, analyse};
//!
//! // for i in 0..n { a[i] = 0 }
//! let effect = Effect::Overwrite;
//! let model = Model {
//!     nodes: &[Node::Input(0), Node::Constant(1), Node::Counter(0), Node::Input(1)],
//!     scopes: &[Scope::Loop { parent: None, span: 0, step: 1 }],
//!     nest: 1,
//!     vouched: 0,
//!     lengths: &[3],
//!     accesses: &[Access { array: 0, scope: 0, index: 2, effect, hoisted: true }],
//!     outputs: &[],
//! };
//! let footprint = analyse(&model, &[100, 128]).unwrap();
//! assert_eq!(footprint.depth, 1);
//! assert_eq!(footprint.arrays[0].replaced, (0..100).into());
//! assert!(footprint.in_bounds);
//! ```

#![forbid(unsafe_code)]

mod analyse;
mod constants;
mod cover;
mod equation;
mod extents;
mod footprint;
mod form;
mod interval;
mod lower;
mod model;
mod races;
mod ranges;
mod region;
mod solver;
mod system;
mod triangular;

pub use analyse::{analyse, extents, is_unhindered};
pub use footprint::{Conflict, Extent, Footprint, Undefined};
pub use model::{Access, Effect, Integer, Model, Node, NodeId, Operator, Relation, Scope, ScopeId};
pub use ranges::Ranges;
