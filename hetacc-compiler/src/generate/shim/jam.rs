//! The closures of a kernel whose blocks take squares of a nest through its one inner loop.

use super::inner::{self, OPEN, loaded};
use super::{Writer, items, list, nth};
use crate::generate::iteration;
use crate::generate::lower::Variant;
use crate::generate::steps::Part;
use crate::ir::Type;
use crate::schedule::Jam;

/// The pieces of an iteration.
pub(super) struct Jammed {
    /// The closure that tells the iterations that have an effect, as an `Option`.
    domain: String,
    /// Code that uses `frame` and `states`.
    before: String,
    after: String,
    /// The code of a step that is given its `loads`, and of one that is not.
    steps: [String; 2],
    /// Blocks that give the list of places that a row reads in a step, and that a column does.
    places: [String; 2],
}

impl Jammed {
    /// If it `is_product`, a step is given its factors in the type of their sum.
    pub(super) fn of(
        writer: &mut Writer<'_>,
        jam: &Jam,
        drivers: &[Option<String>],
        is_product: bool,
    ) -> Jammed {
        let analysis = &writer.found.analysis;
        let inner = &analysis.inner[0];
        let variant = Variant::default();
        let [before, after] = inner::stages(writer, variant, drivers);
        let hoist = inner::hoist(writer, variant, inner, &inner.hoisting.direct, &[]);
        let places = jam.lines.each_ref().map(|line| {
            let places = list(
                line.iter()
                    .map(|&element| format!("hoist.places{}", nth(element))),
            );
            format!(
                "{{ let mut room = MaybeUninit::<Pair<Frame, States>>::uninit();
                let state = room.as_mut_ptr();
                {OPEN} {before};
                let hoist = {hoist};
                {places} }}"
            )
        });
        let pointers = [0, 1].map(|side| loaded(&format!("loads.{side}"), jam.lines[side].len()));
        let elements = jam
            .lines
            .iter()
            .flatten()
            .map(|&it| inner.hoisting.direct.elements[it].clone());
        let mut elements = Vec::from_iter(elements);
        for factor in inner.factors.iter().flatten().filter(|_| is_product) {
            let loads = elements.iter_mut().flat_map(|it| &mut it.loads);
            loads
                .filter(|it| it.0 == factor.load)
                .for_each(|it| it.0 = factor.widened);
        }
        let elements = Vec::from_iter(elements.iter().zip(pointers.concat()));
        let states = items("(*states)", inner.states.len());
        let steps = [&elements[..], &[]].map(|elements| {
            inner::step(writer, variant, inner, &states, elements, &[], Part::Whole)
        });
        let domain = analysis.domain.as_ref().map_or("None::<fn(_) -> bool>".to_owned(), |domain| {
            let function = iteration::computed("hetacc_domain", writer.found, domain, &Type::Int(1));
            let call = writer.call_at_counters(function, vec!["&raw mut is_inside".to_owned()]);
            format!(
                "Some(#[inline(always)] |counters: [u64; {}]| {{ let mut is_inside = true; {call}; is_inside }})",
                analysis.levels.len()
            )
        });
        Jammed {
            domain,
            before,
            after,
            steps,
            places,
        }
    }

    /// The closures of `gpu::jam`, but for the last.
    pub(super) fn for_squares(self, jam: &Jam) -> String {
        let Jammed {
            domain,
            before,
            after,
            steps: [hoisting, plain],
            places,
        } = self;
        let [rows, columns] = [0, 1].map(|side| {
            format!(
                "#[inline(always)] |counters, number| {}, {}",
                places[side], jam.run[side]
            )
        });
        format!(
            "{domain}, #[inline(always)] |counters, with_frame, with_states| {{
                let (frame, states) = (&raw mut (*with_frame).0, &raw mut (*with_states).1); {before} }}, {rows}, {columns},
            #[inline(always)] |state, number, loads| {{ {OPEN} match loads {{ Some(loads) => {hoisting}, None => {plain} }} }},
            #[inline(always)] |counters, totals, state| {{ {OPEN} {after} }}"
        )
    }

    /// The same for `gpu::multiply`.
    pub(super) fn for_tensor_cores(self, jam: &Jam, sum: &str) -> String {
        let Jammed {
            domain,
            before,
            after,
            steps: [step, _],
            places,
        } = self;
        let [rows, columns] = [0, 1].map(|side| {
            format!(
                "(#[inline(always)] |counters, number| ({}).0.cast(), {})",
                places[side], jam.run[side]
            )
        });
        format!(
            "{domain}, #[inline(always)] |counters, state| {{ {OPEN} {before} }}, {rows}, {columns},
            #[inline(always)] |state, sum| {{ let number = 0; let loads = Pair(Pair(sum, ()), Pair(1.0_{sum}, ())); {OPEN} {step} }},
            #[inline(always)] |counters, totals, state| {{ {OPEN} {after} }}"
        )
    }
}
