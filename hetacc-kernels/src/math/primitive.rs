//! The operations that IEEE 754 defines to the bit: single instructions on the device, and `std`'s
//! on the host. Everything else is built from these, so both sides compute the same bits.
//!
//! The build finds LLVM's inexact `%` in the PTX by its truncation, and skips inline assembly.
//! So `trunc` and `mul_add` are assembly here, and nothing in `math` uses `%` on floats.

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

macro_rules! primitives {
    ($module:ident, $float:ident, $reg:ident) => {
        #[doc = concat!("The exactly rounded operations on `", stringify!($float), "`.")]
        pub mod $module {
            /// Rounds towards negative infinity.
            #[inline(always)]
            pub const fn floor(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => core::$float::math::floor(x),
                    _ => x.floor(),
                }
            }

            /// Rounds towards positive infinity.
            #[inline(always)]
            pub const fn ceil(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => core::$float::math::ceil(x),
                    _ => x.ceil(),
                }
            }

            /// Rounds to the nearest integer, and halves to the even one.
            #[inline(always)]
            pub const fn round_ties_even(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => core::$float::math::round_ties_even(x),
                    _ => x.round_ties_even(),
                }
            }

            /// Rounds to the nearest integer, and halves away from zero.
            #[inline(always)]
            pub const fn round(x: $float) -> $float {
                // A whole half would carry the float just below one half up to one.
                const ALMOST_HALF: $float = <$float>::next_down(0.5);
                trunc(x + ALMOST_HALF.copysign(x))
            }

            /// Rounds towards zero.
            #[inline(always)]
            pub const fn trunc(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => const_or!(trunc(x): $float, {
                        instruction!($reg, ["cvt.rzi", $float, $float], x)
                    }),
                    _ => x.trunc(),
                }
            }

            /// What [`trunc`] drops.
            #[inline(always)]
            pub const fn fract(x: $float) -> $float {
                x - trunc(x)
            }

            /// `x * a + b`, rounded once.
            #[inline(always)]
            pub const fn mul_add(x: $float, a: $float, b: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => const_or!(mul_add(x, a, b): $float, {
                        instruction!($reg, ["fma.rn", $float], x, a, b)
                    }),
                    _ => x.mul_add(a, b),
                }
            }

            /// `-x` as an operand of [`mul_add`], where it costs nothing. Before inline assembly,
            /// LLVM would spend an integer instruction on a plain `-x`.
            #[inline(always)]
            pub(in crate::math) fn negated(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => instruction!($reg, ["neg", $float], x),
                    _ => -x,
                }
            }

            /// `x / y`, which stays exact under `fast_math`.
            #[inline(always)]
            pub(in crate::math) fn quotient(x: $float, y: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => instruction!($reg, ["div.rn", $float], x, y),
                    _ => x / y,
                }
            }

            /// The square root.
            #[inline(always)]
            pub fn sqrt(x: $float) -> $float {
                cfg_select! {
                    target_arch = "nvptx64" => core::$float::math::sqrt(x),
                    _ => x.sqrt(),
                }
            }
        }
    };
}

/// `core`'s function in constants, which cannot run assembly, and `$body` in kernels.
#[cfg(target_arch = "nvptx64")]
macro_rules! const_or {
    ($function:ident($($operand:ident),+): $float:ident, $body:block) => {{
        const fn in_constant($($operand: $float),+) -> $float {
            core::$float::math::$function($($operand),+)
        }
        #[inline(always)]
        fn in_kernel($($operand: $float),+) -> $float $body
        core::intrinsics::const_eval_select(($($operand,)+), in_constant, in_kernel)
    }};
}

/// The result of one PTX instruction, whose name is `$opcode` with a suffix for each type.
#[cfg(target_arch = "nvptx64")]
macro_rules! instruction {
    ($register:ident, [$opcode:literal $(, $suffix:ident)+], $($operand:ident),+) => {{
        let result;
        // SAFETY: the instruction only reads its operands and writes its result.
        unsafe {
            core::arch::asm!(
                concat!(
                    $opcode, $(".", stringify!($suffix),)+
                    " {}", $(", {", stringify!($operand), "}",)+ ";"
                ),
                lateout($register) result,
                $($operand = in($register) $operand,)+
                options(pure, nomem, nostack),
            );
        }
        result
    }};
}

primitives!(binary32, f32, reg32);
primitives!(binary64, f64, reg64);
