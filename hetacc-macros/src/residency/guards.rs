//! Which of a frame's variables get a residency guard, and for how long.

use super::entry::Entry;

use super::survey::{Frame, Place, Root, Step, Survey, Tick, Use};
use super::{Host, Loop, pointers};
use crate::edits::Edits;
use crate::facts::Subject;
use crate::facts::shape::{self, Core, Shape, Storage};
use crate::syntax::{self, Key, generated};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use std::ops::Range;
use syn::{Block, FnArg, Pat, Stmt};

/// A variable as one frame uses it, from a statement to the end of that's block.
pub(super) struct Variable<'a> {
    /// Its place among all of the function's.
    pub(super) number: usize,
    /// That frame's start.
    pub(super) frame: Tick,
    pub(super) place: Place,
    pub(super) token: Ident,
    pub(super) block: &'a Block,
    pub(super) statement: &'a Stmt,
    pub(super) scope: Range<Tick>,
}

pub(super) struct Guard<'a, 'v> {
    pub(super) variable: &'v Variable<'a>,
    pub(super) ty: &'a str,
    /// Whether it ends with its guard, and frees its buffers unread.
    pub(super) is_plain: bool,
    /// Whether it was there before the frame, so that it cannot borrow from one of the frame's own.
    pub(super) is_parameter: bool,
    /// Its position among the parameters, if a marked caller may hand its buffers over.
    pub(super) position: Option<usize>,
    /// From here on its name may be that of a variable which a macro has declared.
    pub(super) shadowed_at: Tick,
    /// Whether a raw pointer may lead to its buffers.
    pub(super) is_pointed_at: bool,
    /// Whether a loop or a marked function gets it.
    pub(super) is_for_loops: bool,
    /// Whether its buffers may come from another variable or function, or go to one.
    pub(super) is_linked: bool,
    /// Whether it starts as another name for a guarded place.
    pub(super) is_alias: bool,
    /// The places in it that a clause declares, each with whether that is as scratch.
    pub(super) declared: Vec<(Key, bool)>,
    /// The references that it is swapped with, which cannot have lent to it.
    pub(super) partners: Vec<Place>,
    pub(super) lenders: Option<Lenders>,
}

/// The variables that a local borrow may come from.
pub(super) struct Lenders {
    pub(super) places: Vec<Place>,
    /// Where its initialiser does not tell, any variable that is declared before this may be one.
    pub(super) any_before: Option<Tick>,
}

/// The first statement after a tick in the outermost of these blocks that has one.
pub(super) fn first_after<'a>(
    survey: &Survey<'a>,
    steps: &[Step<'a>],
    tick: Tick,
) -> Option<(&'a Block, &'a Stmt, Range<Tick>)> {
    let is_after = |statement: &&Stmt| survey.ticks(statement).start > tick;
    let block = steps.iter().find(|step| is_after(&step.statement))?.block;
    let statement = block.stmts.iter().find(is_after)?;
    Some((
        block,
        statement,
        survey.ticks(statement).start..survey.ticks(block.stmts.last()?).end,
    ))
}

/// All that the probe is asked about.
pub(super) fn variables<'a>(survey: &'a Survey<'a>, loops: &[Loop<'_>]) -> Vec<Variable<'a>> {
    let mut all = Vec::<Variable<'a>>::new();
    for frame in survey.frames.iter().filter(|frame| !frame.suspends) {
        let mut add = |place: &Place, spelt: Option<&Ident>, steps: &[Step<'a>]| {
            let binding = survey.binding(place.root);
            let token = match place.root {
                Root::Binding(_) => binding?.name,
                Root::Receiver => survey.receiver.as_ref()?,
                // Around a mark on a statement, nothing is in sight.
                Root::Unknown
                    if frame.is_function
                        || frame.start > 1
                        || survey.names.contains(place.key.root()) =>
                {
                    return None;
                }
                Root::Unknown => {
                    spelt.filter(|name| !name.to_string().starts_with(char::is_uppercase))?
                }
            };
            let (block, statement, scope) =
                first_after(survey, steps, binding.map_or(0, |binding| binding.tick))?;
            let place = Place {
                root: place.root,
                key: place.key.variable(),
            };
            let is_new = !all
                .iter()
                .any(|it| it.frame == frame.start && it.place == place && it.scope == scope);
            let number = all.len();
            is_new.then(|| {
                all.push(Variable {
                    number,
                    frame: frame.start,
                    place,
                    token: token.clone(),
                    block,
                    statement,
                    scope,
                })
            })
        };
        for mention in &frame.mentions {
            if let Use::Place(place, form) = &mention.what {
                let spelt = form
                    .site()
                    .and_then(|site| syntax::variable(syntax::place(site)?.0));
                add(place, spelt, &frame.units[mention.unit].steps);
            }
        }
        for placed in &frame.loops {
            for array in &loops[placed.number].arrays {
                add(
                    &array.named.place,
                    Some(&array.named.variable),
                    &placed.steps,
                );
            }
        }
        // One that is only moved into or passed in needs a guard too, or its buffers would come to the host.
        for (root, binding) in survey.bindings_in_order() {
            let step = match (binding.next, frame.units.first()) {
                (Some((start, step)), _) if start == frame.start => step,
                (_, Some(first)) if binding.is_parameter && frame.is_function => first.steps[0],
                _ => continue,
            };
            add(
                &Place {
                    root,
                    key: Key::of(binding.name),
                },
                None,
                &[step],
            );
        }
        if let (Some(receiver), true, Some(first)) =
            (&survey.receiver, frame.is_function, frame.units.first())
        {
            add(
                &Place {
                    root: Root::Receiver,
                    key: Key::of(receiver),
                },
                None,
                &first.steps,
            );
        }
    }
    all
}

impl Variable<'_> {
    pub(super) fn ty<'a>(&self, host: Host<'a>) -> Option<&'a str> {
        Some(&host.facts.get(&Subject::Variable(self.number).name(0))?.ty)
    }

    /// What the compiler calls it.
    pub(super) fn name(&self) -> &str {
        self.place
            .key
            .root()
            .trim_start_matches("r#")
            .trim_start_matches("__")
    }
}

/// A guard for each variable that can have one.
pub(super) fn possible<'a, 'v>(
    host: Host<'a>,
    frame: &Frame<'a>,
    variables: &'v [Variable<'a>],
) -> Vec<Guard<'a, 'v>> {
    let guard = |variable: &'v Variable<'a>| {
        let ty = variable.ty(host)?;
        let keeps_its_own =
            Shape::of(ty).is_some_and(|it| matches!(it.core, Core::Elements(Storage::Array)));
        let is_pointed_at = pointers::is_pointed_at(host, variable.place.key.root());
        let is_named = |clauses: &crate::clauses::Clauses| {
            clauses
                .data
                .iter()
                .any(|(_, it)| it.key.overlaps(&variable.place.key))
        };
        if shape::is_number(ty)
            || ty.starts_with('*')
            || keeps_its_own
            || is_ambiguous(host, frame, variable)
            || is_pointed_at
                && !host
                    .marks
                    .regions
                    .iter()
                    .any(|region| is_named(&region.clauses))
        {
            return None;
        }
        let binding = host.survey.binding(variable.place.root);
        let is_parameter =
            variable.place.root != Root::Unknown && binding.is_none_or(|it| it.tick < frame.body);
        let ends_here = match binding.and_then(|it| it.next) {
            Some((_, step)) => std::ptr::eq(step.statement, variable.statement),
            None => is_parameter && frame.is_function,
        };
        let is_it = |input: &FnArg| match input {
            FnArg::Receiver(_) => variable.place.root == Root::Receiver,
            FnArg::Typed(typed) => {
                matches!(&*typed.pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() && variable.place.root == Root::Binding(it))
            }
        };
        Some(Guard {
            variable,
            ty,
            is_plain: ends_here && !shape::has_lifetimes(ty) && host.questions().is_plain(host.answers, &variable.token),
            is_parameter,
            position: host.entry.filter(|_| frame.is_function && !is_pointed_at).and_then(|entry| entry.signature.inputs.iter().position(is_it)),
            shadowed_at: (frame.mentions.iter()).find(|it| variable.scope.contains(&it.tick) && matches!(&it.what, Use::Declares(name) if name == variable.place.key.root())).map_or(Tick::MAX, |it| it.tick),
is_pointed_at,
 is_for_loops: false,
            is_linked: false,
            is_alias: false,
            declared: Vec::new(),
            partners: Vec::new(),
            lenders: None,
        })
    };
    variables
        .iter()
        .filter(|it| it.frame == frame.start)
        .filter_map(guard)
        .collect()
}

/// Whether a name may mean another place than it seems to, here or in what the compiler calls a loop's arrays.
fn is_ambiguous<'a>(host: Host<'a>, frame: &Frame<'a>, variable: &Variable<'a>) -> bool {
    let own = &variable.place;
    // rustc joins a capture's fields with `__`.
    let is_odd = |name: &str| name.contains("__") || name.ends_with('_');
    let is_unclear = |place: &Place| match place.root == own.root {
        true => place.overlaps(own) && place.key.fields().iter().any(|field| is_odd(field)),
        false => place.root != Root::Unknown && place.key.root() == own.key.root(),
    };
    let loops = frame
        .loops
        .iter()
        .filter(|placed| variable.scope.contains(&placed.tick));
    let mut named = loops.filter_map(|placed| host.loops[placed.number].places.as_ref());
    is_odd(variable.name())
        || named
            .any(|places| places.iter().any(|it| it.overlaps(own)) && places.iter().any(is_unclear))
}

/// Declares the guards, and takes what a marked caller has handed over.
pub(super) fn define<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a, '_>],
    edits: &mut Edits<'a>,
) {
    let runtime = host.runtime();
    let (caller, result) = (Entry::caller(), Entry::result());
    let end = host.function.block.brace_token.span.close();
    let mut passes = quote_spanned!(end=> let #result = #caller.result(););
    for guard in guards {
        let (name, is_plain) = (guard.name(), guard.is_plain);
        let new = quote_spanned!(guard.variable.block.brace_token.span.close()=> ResidencyGuard::new(#is_plain));
        let definition = quote!(let #name = #runtime::#new;);
        match guard.position {
            Some(position) => passes.extend(quote!(#definition #caller.pass(#position, &#name);)),
            None => edits.before(guard.variable.statement, definition),
        }
    }
    if let Some(entry) = host.entry.filter(|_| frame.is_function) {
        edits.first.extend(entry.taking(passes));
    }
}

/// The place that these fields lead to from a guard or a temporary one, as the runtime has it. Copies name the span's line.
pub(super) fn at(guard: &Ident, fields: &[String], span: Span) -> TokenStream {
    let fields = fields.iter().map(|field| field.trim_start_matches("r#"));
    quote_spanned!(span=> #guard.at(&[#(#fields),*]))
}

impl Guard<'_, '_> {
    pub(super) fn name(&self) -> Ident {
        generated("hold", self.variable.number)
    }

    /// Whether a place that is named at a tick may lie in its variable.
    pub(super) fn covers(&self, place: &Place, tick: Tick) -> bool {
        self.variable.scope.contains(&tick) && self.variable.place.overlaps(place)
    }

    /// The same if that is certain.
    pub(super) fn has(&self, place: &Place, tick: Tick) -> bool {
        self.covers(place, tick)
            && self.variable.place.root == place.root
            && tick < self.shadowed_at
    }

    /// Whether code that is free to change the variable could point it at other buffers, which are not its own.
    pub(super) fn can_be_retargeted(&self, host: Host<'_>) -> bool {
        let binding = host.survey.binding(self.variable.place.root);
        let is_fixed = binding.map_or(
            self.variable.place.root == Root::Receiver && !host.survey.is_receiver_mutable,
            |it| !it.can_be_assigned(),
        );
        match shape::referent(self.ty) {
            Some((referent, is_mutable)) => {
                !is_fixed || is_mutable && shape::has_lifetimes(referent)
            }
            None => shape::has_lifetimes(self.ty),
        }
    }

    /// Whether a host loop inside the guard's scope lies around these steps.
    pub(super) fn repeats(&self, steps: &[Step<'_>]) -> bool {
        let mut inside = steps
            .iter()
            .skip_while(|step| !std::ptr::eq(step.block, self.variable.block));
        inside.any(|step| step.repeats)
    }
}
