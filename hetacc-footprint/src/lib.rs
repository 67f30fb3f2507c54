//! Which elements a loop touches: races, bounds and copies for hetacc.

mod footprint;
mod model;

pub use footprint::{Conflict, Extent, Footprint, Undefined};
pub use model::{Access, Effect, Integer, Model, Node, NodeId, Operator, Relation, Scope, ScopeId};
