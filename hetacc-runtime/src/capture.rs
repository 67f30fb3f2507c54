//! How generated code hands its captures over.

use hetacc_kernels::frame::Layouts;
use std::alloc::Layout;
use std::marker::PhantomData;

/// A borrowed array of the host's, without its type.
pub struct HostArray<'a> {
    pub(crate) first: *mut u8,
    pub(crate) len: usize,
    pub(crate) element: Layout,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> HostArray<'a> {
    /// An array that the loop only reads.
    pub fn read<T: Copy>(elements: &'a [T]) -> Self {
        Self::new(std::ptr::from_ref(elements).cast_mut())
    }

    /// An array that the loop may write.
    pub fn write<T: Copy>(elements: &'a mut [T]) -> Self {
        Self::new(elements)
    }

    fn new<T>(elements: *mut [T]) -> Self {
        HostArray {
            first: elements.cast(),
            len: elements.len(),
            element: Layout::new::<T>(),
            borrow: PhantomData,
        }
    }
}

/// The host's fingerprint of the types that cross.
pub fn fingerprint<Types: Layouts>(_: Types) -> u32 {
    Types::FINGERPRINT
}

/// Whether a generic argument is the one that an instance was built for.
pub fn same_type<A: ?Sized, B: ?Sized>() -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}

/// Whether a generic argument is a number, which threads can share whatever its bounds say.
pub fn is_primitive<T: ?Sized>() -> bool {
    macro_rules! any_of {
        ($($t:ty)*) => { false $(|| same_type::<T, $t>())* };
    }
    any_of!(f32 f64 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize bool char)
}

/// Confirms that `field` is a part of `whole`, and not something that it dereferences to.
#[track_caller]
pub fn inside<Whole, Field>(whole: *const Whole, field: *const Field) {
    let offset = field.addr().wrapping_sub(whole.addr());
    assert!(
        offset <= size_of::<Whole>() && size_of::<Field>() <= size_of::<Whole>() - offset,
        "hetacc: a helper of this loop reaches a field through `Deref`; pass the field instead"
    );
}
