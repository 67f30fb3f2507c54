//! The host's arithmetic on floats between loops, which goes to the device where an operand is there.
//!
//! The macro writes such a statement with [`Scalar`]s. While the host has all operands, those are plain floats.

use super::captures::Closure;
use super::residency::Place;
use crate::array::{View, ViewMut};
use crate::backend::scalar::Operation;
use crate::call::{DeviceValue, Scalars};
use crate::coherence::{Subarray, elements};
use crate::context::registers::{Register, Value};
use crate::description::{Compiled, Source};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::rc::Rc;

/// `f32` or `f64`.
///
/// # Safety
///
/// No other type implements it.
pub unsafe trait Float:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// What a variable has while its value is on the device.
    const PLACEHOLDER: Self;
    /// The bit of the sign.
    const SIGN: u64;
    /// Its bits.
    fn to_word(self) -> u64;
    /// The reverse.
    fn from_word(word: u64) -> Self;
    /// Its square root.
    fn root(self) -> Self;
}

macro_rules! floats {
    ($($float:ty: $bits:ty),*) => {$(
        // SAFETY: it is one of the two.
        unsafe impl Float for $float {
            const PLACEHOLDER: $float = <$float>::NAN;
            const SIGN: u64 = 1 << (<$bits>::BITS - 1);

            #[inline]
            fn to_word(self) -> u64 { self.to_bits().into() }

            #[inline]
            fn from_word(word: u64) -> $float { <$float>::from_bits(word as $bits) }

            #[inline]
            fn root(self) -> $float { self.sqrt() }
        }
    )*};
}

floats!(f32: u32, f64: u64);

/// A float, or a register that has one.
pub struct Scalar<T>(Result<T, Rc<Register>>);

impl<T: Float> Scalar<T> {
    /// One that the host has.
    #[inline]
    pub fn known(value: T) -> Self {
        Scalar(Ok(value))
    }

    /// That of a variable which has this value on the host.
    #[inline]
    pub fn of(beside: &DeviceValue, value: T) -> Self {
        match beside.get() {
            None => Scalar::known(value),
            Some(register) => Scalar(register.known().map(T::from_word).ok_or(register)),
        }
    }

    /// Gives it to a variable, which is to have the result.
    #[inline]
    pub fn assign(self, beside: &DeviceValue) -> T {
        let value = *self.0.as_ref().unwrap_or(&T::PLACEHOLDER);
        beside.replace(self.0.err());
        value
    }

    /// Before the host reads a variable.
    #[inline]
    pub fn fetch(beside: &DeviceValue, variable: &mut T) {
        if let Some(register) = beside.replace(None) {
            *variable = T::from_word(register.fetch());
        }
    }

    /// `array[index]`, unless the host is to index the array. `place` is that of a guarded one.
    #[inline]
    pub fn load<'a>(
        place: Option<Place<'_>>,
        array: impl Into<View<'a, T>>,
        index: usize,
    ) -> Option<Self>
    where
        T: 'a,
    {
        // SAFETY: the element is a float, which the view borrows.
        let load = |element: &Subarray<'_>| unsafe { elements::load(element) };
        let register = on_device(place, array.into(), index, false, load)?;
        Some(Scalar(Err(Rc::new(register))))
    }

    /// Sets `array[index]`, or else gives the value for the host to do so.
    #[inline]
    pub fn store<'a>(
        self,
        place: Option<Place<'_>>,
        array: impl Into<ViewMut<'a, T>>,
        index: usize,
    ) -> Option<T>
    where
        T: 'a,
    {
        let array = array.into().into_view();
        let on_host = array.first().wrapping_add(index).cast();
        // SAFETY: the element is a `T` at that address, which the view borrows mutably.
        let store =
            |element: &Subarray<'_>| unsafe { elements::store(element, on_host, self.value()) };
        match on_device(place, array, index, true, store) {
            Some(()) => None,
            None => Some(
                self.0
                    .unwrap_or_else(|register| T::from_word(register.fetch())),
            ),
        }
    }

    /// As a float's.
    #[inline]
    pub fn sqrt(self) -> Self {
        self.apply(Operation::Root, Scalar::known(T::PLACEHOLDER), |a, _| {
            a.root()
        })
    }

    /// As a float's.
    #[inline]
    pub fn abs(self) -> Self {
        let mask = Scalar::known(T::from_word(T::SIGN - 1));
        self.apply(Operation::And, mask, |a, b| {
            T::from_word(a.to_word() & b.to_word())
        })
    }

    #[inline]
    fn value(&self) -> Value<'_> {
        match &self.0 {
            Ok(value) => Value::Bits(value.to_word()),
            Err(register) => Value::In(register),
        }
    }

    #[inline]
    fn apply(self, operation: Operation, other: Self, on_host: impl FnOnce(T, T) -> T) -> Self {
        match (&self.0, &other.0) {
            (Ok(a), Ok(b)) => Scalar::known(on_host(*a, *b)),
            (Err(register), _) | (_, Err(register)) => Scalar(Err(Rc::new(
                register.apply(operation, [self.value(), other.value()]),
            ))),
        }
    }
}

macro_rules! operators {
    ($($operator:ident, $method:ident, $operation:ident;)*) => {$(
        impl<T: Float> $operator for Scalar<T> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                self.apply(Operation::$operation, other, T::$method)
            }
        }
    )*};
}

operators! {
    Add, add, Add;
    Sub, sub, Subtract;
    Mul, mul, Multiply;
    Div, div, Divide;
}

impl<T: Float> Neg for Scalar<T> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        let sign = Scalar::known(T::from_word(T::SIGN));
        self.apply(Operation::Xor, sign, |a, b| {
            T::from_word(a.to_word() ^ b.to_word())
        })
    }
}

/// Has `work` use an element that a device may have. Where it does not, the element is fit for the host's use.
#[inline]
fn on_device<T, R>(
    place: Option<Place<'_>>,
    array: View<'_, T>,
    index: usize,
    writes: bool,
    work: impl FnOnce(&Subarray<'_>) -> Option<R>,
) -> Option<R> {
    (index < array.len()).then_some(())?;
    let work =
        |element: &Subarray<'_>| (!element.coherence.is_only_on_host()).then(|| work(element))?;
    let done = match array.subarray() {
        Some(all) => work(&Subarray {
            elements: all.at(index..index + 1),
            ..all
        }),
        None => place?.with_element(array.first().wrapping_add(index), writes, work),
    };
    if let (None, Some(place)) = (&done, place) {
        place.element(index, array, writes);
    }
    done
}

/// A variable that a loop may use while its value is on the device, by its address.
pub struct Shared<'a>(&'a DeviceValue, usize);

impl<'a> Shared<'a> {
    /// # Safety
    ///
    /// It stands beside that variable, which the loop uses as an `indirect` input or reduces, and in no other way.
    #[inline]
    pub unsafe fn new<T: Float>(beside: &'a DeviceValue, variable: *const T) -> Shared<'a> {
        Shared(beside, variable.addr())
    }
}

/// Whether the value of any is on the device.
pub(super) fn any_on_device(shared: &[Shared<'_>]) -> bool {
    shared.iter().any(|it| it.0.get().is_some())
}

/// The `indirect` inputs that are on the device, each with its place in the closure.
fn inputs<'s>(
    shared: &'s [Shared<'_>],
    closure: &'s Closure,
    compiled: &'static Compiled,
) -> impl Iterator<Item = (usize, crate::description::Place, Rc<Register>)> + 's {
    compiled.indirect.iter().filter_map(move |&input| {
        let Source::Bytes(place, _) = compiled.inputs[input] else {
            return None;
        };
        let address = closure.locate(place).addr();
        Some((
            input,
            place,
            shared.iter().find(|it| it.1 == address)?.0.get()?,
        ))
    })
}

/// Finds them among a call's inputs and variables. The variables of its reductions get the values that they start from.
pub(super) fn gather<'a>(
    shared: &[Shared<'a>],
    closure: &Closure,
    compiled: &'static Compiled,
) -> Scalars<'a> {
    let mut scalars = Scalars::default();
    scalars
        .inputs
        .extend(inputs(shared, closure, compiled).map(|(input, _, register)| (input, register)));
    for variable in compiled.variables {
        let address = closure.locate(variable.place);
        let Some(Shared(beside, _)) = shared.iter().find(|it| it.1 == address.addr()) else {
            continue;
        };
        let mut start = [0; size_of::<u64>()];
        // SAFETY: a shared variable is a float of that size, and the closure borrows this one mutably.
        unsafe {
            if let Some(register) = beside.replace(None) {
                address.copy_from_nonoverlapping(
                    register.fetch().to_le_bytes().as_ptr(),
                    variable.bytes,
                );
            }
            address.copy_to_nonoverlapping(start.as_mut_ptr(), variable.bytes);
        }
        if variable.is_float_sum && variable.bytes == compiled.variables[0].bytes {
            scalars.totals.push((u64::from_le_bytes(start), beside));
        }
    }
    if scalars.totals.len() != compiled.variables.len() {
        scalars.totals.clear();
    }
    scalars
}

/// Points the closure at the true values, for it to run as it is written.
///
/// # Safety
///
/// The closure is used only while the variables keep their registers.
pub(super) unsafe fn redirect(
    shared: &[Shared<'_>],
    closure: &Closure,
    compiled: &'static Compiled,
) {
    for (_, place, register) in Vec::from_iter(inputs(shared, closure, compiled)) {
        // SAFETY: the closure has a shared reference to such a float there, and the register's word starts with one.
        unsafe {
            closure
                .locate(&place[..1])
                .cast::<*const u64>()
                .write_unaligned(register.on_host())
        };
    }
}
