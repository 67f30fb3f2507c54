//! Gives a loop's arrays the coherence states that its function's guards keep.
//!
//! An array's name says which node it belongs to, and its addresses say which buffers it meets in any node.
//!
//! Invariant: the loop reaches a buffer as one of its arrays, or finds it on the host.

use super::guard::{Path, ResidencyGuard};
use super::place::Place;
use super::tree::{Buffer, Hints, Node};
use crate::coherence::{Coherence, HostArray};
use crate::description::{Compiled, Length};
use crate::entry::captures::Closure;
use crate::support::source::SourceLine;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// A [`ResidencyGuard`] whose buffers a loop may use.
pub struct Guarded<'a> {
    guard: &'a ResidencyGuard,
    /// What the compiler calls the place at `path`, if the loop names that.
    name: Option<&'static str>,
    path: Path,
    /// Whether the name is that of a view of the place, whose fields are not the place's.
    is_view: bool,
    /// Whether the function itself gains by keeping its arrays on a device.
    pays: bool,
    /// Those that the host wants next.
    wanted: &'static [&'static str],
    can_be_retargeted: bool,
}

impl<'a> Guarded<'a> {
    /// # Safety
    ///
    /// In the loop, `name` is that place or a view of it. Until the guard is dropped, it is told before any other use of
    /// what the place reaches.
    #[inline]
    pub unsafe fn new(
        guard: &'a ResidencyGuard,
        path: Path,
        name: &'static str,
        is_view: bool,
        pays: bool,
        wanted: &'static [&'static str],
    ) -> Guarded<'a> {
        Guarded {
            guard,
            name: Some(name),
            path,
            is_view,
            pays,
            wanted,
            can_be_retargeted: false,
        }
    }

    /// One that only has to bring its buffers to the host if the loop meets them. A loop that has no code may point a variable
    /// elsewhere that `can_be_retargeted`.
    #[inline]
    pub fn watching(guard: &'a ResidencyGuard, can_be_retargeted: bool) -> Guarded<'a> {
        Guarded {
            guard,
            name: None,
            path: &[],
            is_view: false,
            pays: false,
            wanted: &[],
            can_be_retargeted,
        }
    }

    /// The node of the array with this name, if that lies in its place and is worth keeping.
    #[inline]
    fn node_of(&self, array: &'static str, site: SourceLine) -> Option<Rc<Node>> {
        if !self.pays {
            self.guard.known()?;
        }
        let rest = array.strip_prefix(self.name?)?;
        let fields = rest.strip_prefix('.').or(rest.is_empty().then_some(rest))?;
        let fields = if self.is_view { "" } else { fields };
        let place = Place::new(self.guard, self.path, site).lend(false)?;
        Some(
            fields
                .split_terminator('.')
                .fold(place.node, |node, field| {
                    node.set_hints(Hints {
                        is_uniform: false,
                        ..node.hints()
                    });
                    node.field(field)
                }),
        )
    }
}

#[inline]
fn each_buffer(all: &[Guarded<'_>], mut visit: impl FnMut(&Buffer)) {
    for guarded in all {
        guarded
            .guard
            .each_root(|root| root.each(&mut |node| node.each_buffer(&mut visit)));
    }
}

/// Before a loop that may do anything with what it names.
#[inline]
pub(in crate::entry) fn release_all(all: &[Guarded<'_>], site: SourceLine) {
    all.iter()
        .for_each(|guarded| guarded.guard.each_root(|root| root.open(true, site)));
}

/// The same for one that the compiler has not accepted.
pub(in crate::entry) fn detach_all(all: &[Guarded<'_>], site: SourceLine) {
    release_all(all, site);
    all.iter()
        .filter(|it| it.can_be_retargeted)
        .for_each(|it| it.guard.detach(false));
}

/// Before the host reads these addresses, or changes what they hold.
pub(in crate::entry) fn open_between(
    all: &[Guarded<'_>],
    addresses: &Range<usize>,
    writes: bool,
    site: SourceLine,
) {
    each_buffer(all, |buffer| {
        if buffer.meets(addresses) {
            buffer.open(writes, site);
        }
    });
}

/// Before the host reads the closure's values, which may lie in a fixed array.
#[inline]
pub(in crate::entry) fn open_values(all: &[Guarded<'_>], closure: &Closure, site: SourceLine) {
    each_buffer(all, |buffer| {
        if !buffer.coherence.is_vacant() && closure.has_value_in(&buffer.coherence.addresses()) {
            buffer.open(false, site);
        }
    });
}

/// The node that takes the elements which a loop pushes onto an empty `Vec`.
pub(in crate::entry) struct Keeper(Rc<Node>);

/// `None` if the host wants them next.
pub(in crate::entry) fn keeper_of(
    all: &[Guarded<'_>],
    array: &'static str,
    site: SourceLine,
) -> Option<Keeper> {
    let node = all
        .iter()
        .filter(|it| !it.wanted.contains(&array))
        .find_map(|it| it.node_of(array, site))?;
    (!node.is_closed()).then_some(Keeper(node))
}

impl Keeper {
    /// The state is bound to all of the `Vec`'s elements.
    pub(in crate::entry) fn keep(self, coherence: Arc<Coherence>, site: SourceLine) {
        self.0.add(Buffer {
            coherence,
            is_inline: false,
            is_made_on_device: true,
            end: Some(site),
        });
    }
}

/// `variables` are the addresses of those that the loop updates.
///
/// # Safety
///
/// The arrays are the closure's, or stand in for those.
#[inline]
pub(in crate::entry) unsafe fn attach(
    all: &[Guarded<'_>],
    compiled: &Compiled,
    arrays: &mut [HostArray<'_>],
    variables: &[*mut u8],
    site: SourceLine,
) {
    if all.iter().all(|it| !it.pays && it.guard.is_idle()) {
        return;
    }
    let mut has_stray = false;
    for (number, (array, about)) in arrays.iter_mut().zip(compiled.arrays).enumerate() {
        let name = compiled.array_names[number];
        let is_stand_in =
            array.strided.is_some() || compiled.shadows.iter().any(|it| it.array == number);
        let Some((guarded, node)) = all
            .iter()
            .find_map(|it| Some((it, it.node_of(name, site)?)))
        else {
            has_stray |= array.is_mutable;
            continue;
        };
        let is_inline = matches!(about.length, Length::Fixed(_));
        let is_appended = compiled.appended.iter().any(|it| it.array == number);
        if array.coherence.is_none()
            && !(about.has_cells || is_stand_in || is_appended || is_inline && !guarded.pays)
        {
            // SAFETY: the closure borrows the array, and the maker of the `Guarded` has said whose it is.
            array.coherence = unsafe {
                node.keep(
                    array,
                    is_inline,
                    matches!(about.length, Length::Growable(..)),
                    site,
                )
            };
            array.is_guarded = array.coherence.is_some();
            array.is_wanted_on_host =
                array.is_guarded && !guarded.guard.is_shared() && guarded.wanted.contains(&name);
        }
        node.set_hints(Hints::default());
    }
    // The loop writes an array that no guard knows by name, and that may be any node's.
    for guarded in all.iter().filter(|_| has_stray) {
        guarded.guard.each_root(|root| {
            root.each(&mut |node| {
                node.set_hints(Hints {
                    is_promised: node.hints().is_promised,
                    ..Hints::default()
                })
            })
        });
    }
    each_buffer(all, |buffer| {
        if buffer.coherence.is_vacant() {
            return;
        }
        let is_its_own = |array: &HostArray<'_>| {
            array
                .coherence
                .as_ref()
                .is_some_and(|(it, _)| Arc::ptr_eq(it, &buffer.coherence))
        };
        let room = |array: &HostArray<'_>| {
            array.first.addr()..array.first.addr() + array.capacity * array.element.size()
        };
        let mut others = arrays
            .iter()
            .filter(|array| !is_its_own(array) && buffer.meets(&room(array)));
        let addresses = buffer.coherence.addresses();
        if variables.iter().any(|it| addresses.contains(&it.addr()))
            || others.clone().any(|array| array.is_mutable)
        {
            buffer.open(true, site);
        } else if others.next().is_some() {
            buffer.open(false, site);
        }
    });
}
