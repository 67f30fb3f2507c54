// The macro's probe compiles this file too, for the host.

/// Holds no pointer, so its bytes mean the same on the device.
pub auto trait Plain {}

impl<T: ?Sized> !Plain for &T {}
impl<T: ?Sized> !Plain for &mut T {}
impl<T: ?Sized> !Plain for *const T {}
impl<T: ?Sized> !Plain for *mut T {}
impl<T: ?Sized> Plain for core::marker::PhantomData<T> {}

// One such impl takes the automatic one from every function pointer with that many parameters.
macro_rules! functions {
    () => {
        impl<Output> !Plain for fn() -> Output {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<Output, $first $(, $rest)*> !Plain for fn($first $(, $rest)*) -> Output {}
        functions!($($rest)*);
    };
}

functions!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z);
