//! The functions that the compiler knows by their paths, and those that its code for the CPU calls.

use crate::backend::cpu::race_check;
pub use crate::backend::cpu::stack::{check_stack, mark_stack};
use crate::panic::{Panic, PanicLocation, Stop, out_of_bounds_message};
use core::panic::{Location, PanicInfo};
use std::any::Any;

/// Tells the compiler which loop an entry holds.
#[inline(never)]
pub fn declare(_identity: u64, _directive: &'static str) {}

/// True in what the compiler reads, and false in the program.
#[inline(never)]
pub fn is_compiled() -> bool {
    false
}

/// Starts each marked function that a marked one may call, and says whether one can have. In a loop's body none has.
#[inline(never)]
pub fn entered(_key: u64) -> bool {
    true
}

/// Tells the compiler that a call's arguments have been evaluated.
#[inline(never)]
pub fn calling(_call: u64) {}

/// Tells it that this call has returned.
#[inline(never)]
pub fn called(_call: u64) {}

/// Asks it what dropping a `T` does.
///
/// # Safety
///
/// Nothing calls it.
#[inline(never)]
pub unsafe fn dropped<T>(_place: u64, value: *const T) {
    // SAFETY: this never runs.
    unsafe { value.cast_mut().drop_in_place() }
}

/// Has a variable's type, and keeps no address from it.
#[inline(always)]
pub fn type_of<T>(_: *const T) -> *const T {
    std::ptr::null()
}

/// Asks the same of the type of a value that is assigned.
#[inline(never)]
pub fn assigned<T>(_place: u64, value: T, old: Option<T>) -> T {
    drop(old);
    value
}

/// A call of it stands for a step that the compiler cannot make for any position.
#[inline(never)]
pub fn iterator_without_positions() {}

/// Keeps the loop around it from being unrolled.
#[inline(never)]
pub fn iteration() {}

/// Tells the compiler the number of an item in its stretch.
#[inline(never)]
pub fn item(_number: usize) {}

/// Tells it that a stretch has no more items.
#[inline(never)]
pub fn finished() -> ! {
    unreachable!("only compiled code gets here")
}

/// Tells it that an iteration leaves its loop.
#[inline(never)]
pub fn leave() -> ! {
    unreachable!("only compiled code leaves so")
}

/// In a sort's iteration, the word of its [`Operands`](hetacc_kernels::sort::Operands) with this number.
#[inline(never)]
pub fn operand(_number: usize) -> u64 {
    unreachable!("only compiled code gets here")
}

/// Gives a sort the answer about its operands.
#[inline(never)]
pub fn answer(_answer: u64) {}

/// Tells the compiler that the value at an address in a static is also at another.
#[inline(never)]
pub fn redirect(_in_static: *const u8, _captured: *const u8) {}

/// Whether two types are one, but for their lifetimes.
#[inline]
fn is<A, B>() -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}

macro_rules! reductions {
    ($($marker:ident: $number:ty $(| $alike:ty)*;)*) => {
        $(
            /// Tells the compiler that an inner reduction starts from this value.
            #[inline(never)]
            pub fn $marker(first: $number) -> $number { first }
        )*

        /// Says that the next loop reduces the variable. Only a number is spread over lanes.
        #[inline]
        pub fn reduce<T>(variable: &mut T) {
            $(if is::<T, $number>() $(|| is::<T, $alike>())* {
                let number = std::ptr::from_mut(variable).cast::<$number>();
                // SAFETY: both types have one size and alignment, and the bits stay as they are.
                unsafe { *number = $marker(*number) };
            })*
        }

        #[inline]
        fn is_number<T>() -> bool {
            is::<T, u128>() || is::<T, i128>() $(|| is::<T, $number>() $(|| is::<T, $alike>())*)*
        }
    };
}

reductions! {
    reduced_f32: f32;
    reduced_f64: f64;
    reduced_u8: u8 | i8 | bool;
    reduced_u16: u16 | i16;
    reduced_u32: u32 | i32;
    reduced_u64: u64 | i64 | usize | isize;
}

/// Makes an update that a `reduction` clause names, in a way that the compiler can take apart. `IS_CLAIMED` says
/// that the clause names a function, and not an operator.
#[inline]
pub fn update<const IS_CLAIMED: bool, T, E, F: Fn(T, E) -> T>(
    operand: E,
    variable: &mut T,
    apply: F,
) {
    /// # Safety
    ///
    /// Both pointers are valid for their types, and `F` has no size.
    unsafe fn join<T, E, F: Fn(T, E) -> T>(earlier: *mut u8, later: *const u8) {
        // SAFETY: an `F` has no size, so any address holds one. Both pointers are valid, and need no alignment.
        unsafe {
            let apply = std::ptr::dangling::<F>().read();
            earlier.cast::<T>().write_unaligned(apply(
                earlier.cast::<T>().read_unaligned(),
                later.cast::<E>().read_unaligned(),
            ));
        }
    }
    assert!(
        !std::mem::needs_drop::<T>(),
        "only compiled code gets here, in which nothing is dropped"
    );
    let variable = std::ptr::from_mut(variable);
    // SAFETY: a value that needs no dropping may be moved out of its place for a moment.
    unsafe {
        if is::<T, E>()
            && size_of::<T>() != 0
            && size_of::<F>() == 0
            && (IS_CLAIMED || !is_number::<T>())
        {
            combine(
                variable.cast(),
                (&raw const operand).cast(),
                size_of::<T>(),
                align_of::<T>(),
                join::<T, E, F>,
            );
        } else {
            variable.write(apply(variable.read(), operand));
        }
    }
}

/// Has `join` update a variable of that size and alignment.
///
/// # Safety
///
/// That may be called with these pointers.
#[inline(never)]
pub unsafe fn combine(
    variable: *mut u8,
    operand: *const u8,
    _bytes: usize,
    _align: usize,
    join: unsafe fn(*mut u8, *const u8),
) {
    // SAFETY: `join` was made for the types that these pointers have.
    unsafe { join(variable, operand) }
}

/// In a fused loop, checks that two of its members have the same range or step.
#[inline]
pub fn same<A: PartialEq, B>(first: &A, later: &B) {
    // SAFETY: it is the same type.
    assert!(is::<A, B>() && *first == *unsafe { &*std::ptr::from_ref(later).cast::<A>() });
}

/// In a fused loop, the first member's number as an item of another's range.
#[inline]
pub fn like<T: Copy, I: Iterator>(item: T, _: &I) -> I::Item {
    assert!(is::<T, I::Item>());
    // SAFETY: it is the same type, and a range's items have no lifetimes.
    unsafe { std::mem::transmute_copy(&item) }
}

/// In code that never runs, gives two variables one type.
#[inline]
pub fn of_type<T: Copy>(_: std::marker::PhantomData<T>) -> T {
    unreachable!("it is called under `if false`")
}

/// The same for a value of any type.
#[inline]
pub fn any_like<T>(_: std::marker::PhantomData<T>) -> T {
    anything()
}

/// Shows the type of a loop's variable in MIR.
#[inline]
pub fn has_type<const SITE: u64, const VARIABLE: usize, T>(_: *const T) {}

/// Compiles only if the variable has that type. No coercion applies, since its own is inferred.
#[inline]
pub fn is_of_type<Expected, T: Same<*const Expected>>(_: T) {}

/// Each type has it only for itself.
pub trait Same<T> {}

impl<T> Same<T> for T {}

/// A value in code that never runs.
#[inline(never)]
pub fn anything<T>() -> T {
    unreachable!("nothing calls a twin")
}

/// Takes the place of the standard library's panic handler.
pub fn panicked(info: &PanicInfo<'_>) -> ! {
    let payload: Box<dyn Any + Send> = match info.message().as_str() {
        Some(literal) => Box::new(literal),
        None => Box::new(info.message().to_string()),
    };
    Panic {
        payload,
        place: info.location().map(PanicLocation::from),
    }
    .unwind()
}

/// Takes the place of the standard library's function for that, which spares the code `core::fmt`.
pub fn out_of_bounds(index: usize, len: usize, location: &Location<'_>) -> ! {
    let message = out_of_bounds_message(index as u64, len as u64);
    Panic {
        payload: Box::new(message),
        place: Some(location.into()),
    }
    .unwind()
}

/// Prints what an iteration has recorded.
pub fn printed(arguments: std::fmt::Arguments<'_>) {
    print!("{arguments}");
}

/// The same on standard error.
pub fn eprinted(arguments: std::fmt::Arguments<'_>) {
    eprint!("{arguments}");
}

/// Ends an iteration that the host is to run.
pub fn stopped(item: u64) -> ! {
    Panic::from(Stop::numbered(item)).unwind()
}

/// Notes that an iteration makes one of the model's accesses, to so many units from the `first`.
///
/// # Safety
///
/// `counters` points to one for each loop of the nest.
pub unsafe fn touched(access: usize, first: usize, units: usize, counters: *const u64) {
    // SAFETY: there is a counter for each loop of the nest, and no more loops than those are vouched for.
    let iteration = |vouched| unsafe { std::slice::from_raw_parts(counters, vouched) }.to_vec();
    race_check::touch_units(access, first..first.saturating_add(units), iteration);
}
