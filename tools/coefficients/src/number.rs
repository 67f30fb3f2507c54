//! Big floats, and their rounding to `f32` and `f64`.

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;

/// A binary float of any precision.
pub(crate) type Big = FBig<HalfEven, 2>;

/// Leaves ample bits after the cancellation in a target function and in the fit.
pub(crate) const WORKING_BITS: usize = 192;

/// `x` at the working precision.
pub(crate) fn big(x: f64) -> Big {
    widen(Big::try_from(x).expect("a finite number"))
}

fn widen(x: Big) -> Big {
    x.with_precision(WORKING_BITS).value()
}

/// The nearest number to `x` with `bits` significant bits.
pub(crate) fn round(x: &Big, bits: usize) -> Big {
    widen(x.clone().with_precision(bits).value())
}

/// The first `bits` significant bits of `x`.
pub(crate) fn truncate(x: &Big, bits: usize) -> Big {
    let toward_zero: FBig = x.clone().with_rounding();
    widen(toward_zero.with_precision(bits).value().with_rounding())
}

/// The first `count` 64-bit words after the point of a positive `x`.
pub(crate) fn fraction_words(x: &Big, count: usize) -> Vec<u64> {
    let word = |index: usize| {
        let shifted = (x.clone() << (64 * index) as isize).fract() << 64;
        u64::try_from(shifted.trunc().to_int().value()).expect("64 bits")
    };
    (0..count).map(word).collect()
}

/// A float type of Rust.
#[derive(Clone, Copy)]
pub(crate) enum Format {
    Single,
    Double,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        self.choose(["f32", "f64"])
    }

    /// The bits in the significand.
    pub(crate) fn precision(self) -> usize {
        self.choose([24, 53])
    }

    pub(crate) fn exponent_bits(self) -> usize {
        self.choose([8, 11])
    }

    /// The first for `f32`, the second for `f64`.
    pub(crate) fn choose<T: Copy>(self, options: [T; 2]) -> T {
        options[self as usize]
    }

    /// The shortest literal for the nearest float to `x`.
    pub(crate) fn literal(self, x: &Big) -> String {
        match self {
            Self::Single => format!("{:?}", x.to_f32().value()),
            Self::Double => format!("{:?}", x.to_f64().value()),
        }
    }
}
