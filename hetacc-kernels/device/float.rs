//! The float methods that the real `std` adds to `core`'s.

use hetacc_kernels::math::{self, binary32, binary64};

/// Methods that call the function of the same name in `$module`.
macro_rules! forward {
    ($module:ident: $(
        [$($qualifier:tt)+] $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;
    )+) => {$(
        #[doc = concat!("`std`'s `", stringify!($name), "`.")]
        #[rustc_allow_incoherent_impl]
        #[inline(always)]
        pub $($qualifier)+ $name(self $(, $argument: $kind)*) -> $result {
            $module::$name(self $(, $argument)*)
        }
    )+};
}

macro_rules! float_methods {
    ($float:ident, $primitives:ident) => {
        impl $float {
            forward! { $primitives:
                [const fn] floor() -> Self;
                [const fn] ceil() -> Self;
                [const fn] round_ties_even() -> Self;
                [const fn] round() -> Self;
                [const fn] trunc() -> Self;
                [const fn] fract() -> Self;
                [const fn] mul_add(a: Self, b: Self) -> Self;
                [fn] sqrt() -> Self;
            }
            forward! { math:
                [fn] div_euclid(rhs: Self) -> Self;
                [fn] rem_euclid(rhs: Self) -> Self;
                [fn] abs_sub(other: Self) -> Self;
                [fn] powi(n: i32) -> Self;
                [fn] powf(n: Self) -> Self;
                [fn] cbrt() -> Self;
                [fn] hypot(other: Self) -> Self;
                [fn] exp() -> Self;
                [fn] exp2() -> Self;
                [fn] exp_m1() -> Self;
                [fn] ln() -> Self;
                [fn] ln_1p() -> Self;
                [fn] log(base: Self) -> Self;
                [fn] log2() -> Self;
                [fn] log10() -> Self;
                [fn] sin() -> Self;
                [fn] cos() -> Self;
                [fn] sin_cos() -> (Self, Self);
                [fn] tan() -> Self;
                [fn] asin() -> Self;
                [fn] acos() -> Self;
                [fn] atan() -> Self;
                [fn] atan2(other: Self) -> Self;
                [fn] sinh() -> Self;
                [fn] cosh() -> Self;
                [fn] tanh() -> Self;
                [fn] asinh() -> Self;
                [fn] acosh() -> Self;
                [fn] atanh() -> Self;
            }
        }
    };
}

float_methods!(f32, binary32);
float_methods!(f64, binary64);
