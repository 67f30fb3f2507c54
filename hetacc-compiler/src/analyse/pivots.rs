//! Finds an update in place whose iterations all read what a few of them own, as the pivot's row and column are read in
//! Floyd and Warshall's algorithm. Those few are the *pivots*.
//!
//! An inspector-executor scheme runs it. The first phase runs only the pivots, and fails if a store would change
//! anything. The second runs all others.
//!
//! Invariant: the footprint of the second phase has all that the pivots read and store to as reads. So they would have
//! seen the same values in their own turn.

use super::body::Body;
use super::effects::{Kind, Object, Touch};
use super::evolution::{Evolution, bits};
use super::nest::Level;
use super::objects;
use super::terms::{Atom, Term};
use crate::captures::input_name;
use crate::ir::{Op, Site, Type, Value};

/// The iterations in which one of the nest's loops has a certain counter.
pub(super) struct Pivot {
    pub(super) level: usize,
    pub(super) counter: Term,
}

/// The stores to arrays, or `None` if the loop writes in any other way than by storing numbers.
pub(super) fn stores(body: &Body<'_>, touches: &[Touch<'_>]) -> Option<Vec<Site>> {
    let writes = touches
        .iter()
        .filter(|it| it.writes && !it.object.is_local());
    let store = |touch: &Touch<'_>| {
        let is_number = matches!(
            body.function[touch.site].op,
            Op::Store {
                ty: Type::Int(_) | Type::Float(_),
                ..
            }
        );
        (is_number && touch.kind == Kind::Plain && touch.choice.is_none()).then_some(touch.site)
    };
    writes.map(store).collect()
}

/// A read is of a pivot's element if it is where a write is once a loop's variable equals one of the inputs.
pub(super) fn find(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    touches: &[Touch<'_>],
    levels: &[Level],
) -> Vec<Pivot> {
    let is_written = |object| {
        matches!(object, Object::Array(_))
            && touches.iter().any(|it| it.object == object && it.writes)
    };
    let updated = touches.iter().filter(|it| is_written(it.object));
    let places = Vec::from_iter(
        updated.filter_map(|it| Some((it, objects::place(body, evolution, touches, it)?))),
    );
    let mut pivots = Vec::<Pivot>::new();
    for (number, level) in levels.iter().enumerate() {
        let counter = evolution.terms.atom(Atom::Counter(level.id));
        for candidate in candidates(body, evolution, level) {
            let mut is_read = |(write, place): &(&Touch<'_>, Term)| {
                let owned = evolution.terms.substituted(place, &counter, &candidate);
                let reads_it = |(read, at): &(&Touch<'_>, Term)| {
                    !read.writes && read.object == write.object && *at == owned
                };
                owned != *place && places.iter().any(reads_it)
            };
            if places.iter().any(|it| it.0.writes && is_read(it)) {
                pivots.push(Pivot {
                    level: number,
                    counter: candidate,
                });
            }
        }
    }
    pivots
}

/// The counters at which the loop's variable is one of the inputs.
fn candidates(body: &Body<'_>, evolution: &mut Evolution<'_, '_>, level: &Level) -> Vec<Term> {
    let preheader = body.cfg.loops[level.id].preheader;
    let mut found = Vec::new();
    for (_, induction) in &level.inductions {
        let inputs = body.captures.inputs.iter().enumerate();
        let alike =
            inputs.filter(|(_, input)| input.ty == induction.ty && bits(&input.ty).is_some());
        for (number, integer) in alike.filter_map(|(number, input)| Some((number, input.integer?)))
        {
            let [value, first] = [&Value::Local(input_name(number)), &induction.first]
                .map(|it| evolution.exact(it, integer, preheader));
            let counter = value - first;
            if evolution.terms.is_invariant(&counter) && !found.contains(&counter) {
                found.push(counter);
            }
        }
    }
    found
}
