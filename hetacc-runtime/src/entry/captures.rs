//! Reads a loop's values and arrays out of its closure.

use crate::backend::Slot;
use crate::call::{Request, Serial};
use crate::coherence::{Coherence, HostArray};
use crate::description::{Array, Axes, Compiled, Length, Owner, Place, Source};
use crate::plan::Plan;
use hetacc_footprint::Integer;
use hetacc_kernels::frame::SLOT_BYTES;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

pub(super) type Slots = SmallVec<[Slot; 16]>;
pub(super) type Arrays<'a> = SmallVec<[HostArray<'a>; 6]>;

pub(super) struct Closure {
    address: *mut u8,
    compiled: &'static Compiled,
}

impl Closure {
    /// # Safety
    ///
    /// The description is of the closure's type. The closure is valid, and is not used while this lasts.
    pub(super) unsafe fn new(address: *mut u8, compiled: &'static Compiled) -> Closure {
        Closure { address, compiled }
    }

    #[inline]
    pub(super) fn locate(&self, place: Place) -> *mut u8 {
        let (last, pointers) = place.split_last().expect("a place has an offset");
        // SAFETY: the compiler follows only references and boxes, which are valid.
        let follow =
            |at: *mut u8, &offset| unsafe { at.add(offset).cast::<*mut u8>().read_unaligned() };
        pointers
            .iter()
            .fold(self.address, follow)
            .wrapping_add(*last)
    }

    /// # Safety
    ///
    /// The description has a `T` there.
    #[inline]
    unsafe fn read<T>(&self, place: Place) -> T {
        // SAFETY: a `T` lies at that place, and the read needs no alignment.
        unsafe { self.locate(place).cast::<T>().read_unaligned() }
    }

    /// # Safety
    ///
    /// The description has so many `usize`s there.
    unsafe fn numbers(&self, place: Place, count: usize) -> impl Iterator<Item = usize> + use<> {
        let first = self.locate(place).cast::<usize>();
        // SAFETY: each position is below `count`, and so is one of the `usize`s there.
        (0..count).map(move |position| unsafe { first.add(position).read_unaligned() })
    }

    /// The length and the stride of each of these axes, which are the description's.
    pub(super) fn axes(&self, axes: &Axes) -> SmallVec<[(usize, isize); 4]> {
        // SAFETY: the description has them there.
        let [lengths, strides] =
            [axes.lengths, axes.strides].map(|place| unsafe { self.numbers(place, axes.count) });
        lengths.zip(strides.map(usize::cast_signed)).collect()
    }

    /// An input that is a length.
    #[inline(always)]
    fn count(&self, input: usize) -> usize {
        // SAFETY: a length is a `usize`, or lies between two pointers.
        unsafe {
            match self.compiled.inputs[input] {
                Source::Bytes(place, _) => self.read(place),
                Source::Product(place, count) => self.numbers(place, count).product(),
                Source::Distance(first, end, element_bytes) => {
                    (self.read::<*mut u8>(end).addr() - self.read::<*mut u8>(first).addr())
                        / element_bytes
                }
                Source::Runtime => 0,
            }
        }
    }

    #[inline]
    pub(super) fn add_values(&self, slots: &mut Slots) {
        // Each is filled where it stays. A copy of what has just been written in pieces would stall.
        slots.resize(
            self.compiled.inputs.len(),
            Slot([MaybeUninit::new(0); SLOT_BYTES]),
        );
        for (number, (source, slot)) in self.compiled.inputs.iter().zip(slots).enumerate() {
            let to = slot.0.as_mut_ptr();
            // SAFETY: the description has so many bytes there, and no more than fit a slot.
            unsafe {
                match *source {
                    // A copy of a constant size is one instruction.
                    Source::Bytes(place, 8) => {
                        to.cast::<MaybeUninit<u64>>().write(self.read(place))
                    }
                    Source::Bytes(place, 4) => {
                        to.cast::<MaybeUninit<u32>>().write(self.read(place))
                    }
                    Source::Bytes(place, bytes) => {
                        to.copy_from_nonoverlapping(self.locate(place).cast(), bytes)
                    }
                    Source::Product(..) | Source::Distance(..) | Source::Runtime => {
                        to.cast::<usize>().write(self.count(number))
                    }
                }
            }
        }
    }

    /// Frees the `Vec`s that the loop consumes.
    ///
    /// # Safety
    ///
    /// The loop has run, and nothing uses, calls or drops the closure afterwards.
    #[inline]
    pub(super) unsafe fn free_consumed(&self) {
        for &(array, align) in self.compiled.consumed {
            let mut host = HostArray::EMPTY;
            self.fill(&self.compiled.arrays[array], &mut host);
            let bytes = host.capacity * host.element.size();
            if bytes != 0 {
                // SAFETY: the closure owns the `Vec`, and its own code would end by freeing it with this layout.
                unsafe {
                    std::alloc::dealloc(host.first, Layout::from_size_align_unchecked(bytes, align))
                };
            }
        }
    }

    /// Whether the host reads one of the values from these addresses.
    pub(super) fn has_value_in(&self, addresses: &Range<usize>) -> bool {
        self.compiled.inputs.iter().any(|source| {
            matches!(source, Source::Bytes(place, _) if addresses.contains(&self.locate(place).addr()))
        })
    }

    #[inline]
    pub(super) fn variable_addresses(&self) -> SmallVec<[*mut u8; 4]> {
        let mut addresses = SmallVec::new();
        self.compiled
            .variables
            .iter()
            .for_each(|variable| addresses.push(self.locate(variable.place)));
        addresses
    }

    #[inline]
    pub(super) fn add_arrays<'a>(&'a self, arrays: &mut Arrays<'a>) {
        for array in self.compiled.arrays {
            arrays.push(HostArray::EMPTY);
            self.fill(array, arrays.last_mut().expect("it has just been added"));
        }
    }

    #[inline(always)]
    fn fill<'a>(&'a self, array: &Array, host: &mut HostArray<'a>) {
        // SAFETY: the description has these fields there. It says that an array is written only if the closure
        // borrows it exclusively.
        unsafe {
            let (len, capacity) = match array.length {
                Length::Fixed(len) => (len, len),
                Length::Input(input) => [self.count(input); 2].into(),
                Length::Growable(len, capacity) => (self.read(len), self.count(capacity)),
            };
            let coherence = match array.owner {
                Owner::Plain | Owner::Axes(_) => None,
                Owner::Array(place) => {
                    let coherence = &*self.locate(place).cast::<Option<Arc<Coherence>>>();
                    coherence.as_ref().map(|coherence| (coherence, 0))
                }
                Owner::View(place) => self.read::<Option<(&Arc<Coherence>, usize)>>(place),
            };
            host.element = Layout::from_size_align_unchecked(array.element_bytes, 1);
            if !array.first.is_empty() {
                host.first = self.read(array.first);
            }
            host.len = len;
            host.is_mutable = array.is_written;
            host.capacity = capacity;
            host.coherence = coherence.map(|(coherence, start)| (Arc::clone(coherence), start));
            host.must_be_present = array.must_be_present;
        }
    }
}

/// That of a call with these values.
pub(super) fn plan(
    request: &Request<'_>,
    values: &[Slot],
) -> Result<Cow<'static, Arc<Plan>>, Serial> {
    let &Request {
        marked,
        compiled,
        state,
        ..
    } = request;
    let mut inputs = SmallVec::new();
    add_model_inputs(compiled, values, &mut inputs);
    state
        .plan(compiled, &inputs)
        .map_err(|_| Serial::new(marked, Some(format!("{marked} has too many iterations"))))
}

/// The values of the model's inputs, from among a call's.
#[inline]
pub(super) fn add_model_inputs(
    compiled: &Compiled,
    values: &[Slot],
    inputs: &mut SmallVec<[i128; 12]>,
) {
    for &(input, Integer { bits, signed }) in compiled.model_inputs {
        // SAFETY: an integer of at most 64 bits is initialised, and the rest of its slot is zeros.
        let word = unsafe { values[input].word() };
        let spare = u64::BITS - bits;
        inputs.push(match signed {
            true => i128::from((word << spare).cast_signed() >> spare),
            false => i128::from(word),
        });
    }
}

/// Gives an input that is not in the closure its value.
pub(super) fn set(slot: &mut Slot, value: usize) {
    slot.0[..size_of::<usize>()].copy_from_slice(&value.to_ne_bytes().map(MaybeUninit::new));
}
