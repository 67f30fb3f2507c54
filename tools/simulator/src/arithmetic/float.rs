//! Instructions on floats.
//!
//! Rounding to nearest is the host's own arithmetic. The hardware's approximations are computed
//! accurately here, which is within their documented error but not their very bits.

use std::cmp::Ordering;

use super::{Operation, Update};

pub(super) fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// A GPU gives this one NaN for any `f32` result that is not a number.
pub(super) fn from_single(x: f32) -> u64 {
    u64::from(if x.is_nan() { 0x7fff_ffff } else { x.to_bits() })
}

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { x * 0.0 } else { x }
}

/// The outcomes for which a comparison holds: less, equal, greater and unordered.
fn outcomes(comparison: &str) -> Option<[bool; 4]> {
    let (ordered, if_unordered) = match comparison.strip_suffix('u') {
        Some(ordered) => (ordered, true),
        None => (comparison, comparison == "nan"),
    };
    let [less, equal, greater] = match ordered {
        "lt" => [true, false, false],
        "le" => [true, true, false],
        "eq" => [false, true, false],
        "ne" => [true, false, true],
        "ge" => [false, true, true],
        "gt" => [false, false, true],
        "num" => [true; 3],
        "nan" => [false; 3],
        _ => return None,
    };
    Some([less, equal, greater, if_unordered])
}

macro_rules! exact_operations {
    ($name:ident, $float:ty, $read:expr, $write:expr) => {
        fn $name(mnemonic: &str, modifiers: &[&str]) -> Option<Operation> {
            fn of<const N: usize>(
                each: impl Fn([$float; N]) -> $float + Copy + Send + Sync + 'static,
            ) -> Operation {
                Operation::new(move |bits| $write(each(bits.map($read))))
            }
            /// A NaN loses to a number, and the zeros are in order.
            fn pick([a, b]: [$float; 2], wanted: Ordering) -> $float {
                match b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted {
                    true => a,
                    false => b,
                }
            }
            Some(match (mnemonic, modifiers) {
                // Without `.rn`, a GPU may also fuse these.
                ("add", [] | ["rn"]) => of(|[a, b]| a + b),
                ("sub", [] | ["rn"]) => of(|[a, b]| a - b),
                ("mul", [] | ["rn"]) => of(|[a, b]| a * b),
                ("div", ["rn"]) => of(|[a, b]| a / b),
                ("rcp", ["rn"]) => of(|[a]| a.recip()),
                ("sqrt", ["rn"]) => of(|[a]| a.sqrt()),
                ("fma", ["rn"]) => of(|[a, b, c]| a.mul_add(b, c)),
                ("neg", []) => of(|[a]| -a),
                ("abs", []) => of(|[a]| a.abs()),
                ("min", []) => of(|both| pick(both, Ordering::Less)),
                ("max", []) => of(|both| pick(both, Ordering::Greater)),
                ("copysign", []) => Operation::new(|[sign, magnitude]| {
                    $read(magnitude).copysign($read(sign)).to_bits().into()
                }),
                ("testp", ["infinite"]) => Operation::new(|[a]| $read(a).is_infinite().into()),
                ("testp", ["finite"]) => Operation::new(|[a]| $read(a).is_finite().into()),
                ("setp", [comparison]) => {
                    let [less, equal, greater, unordered] = outcomes(comparison)?;
                    Operation::new(move |bits: [u64; 2]| {
                        let [a, b] = bits.map($read);
                        let is_unordered = a.is_nan() | b.is_nan();
                        let holds = less & (a < b) | equal & (a == b) | greater & (a > b);
                        (holds | unordered & is_unordered).into()
                    })
                }
                _ => return None,
            })
        }
    };
}

exact_operations!(on_singles, f32, single, from_single);
exact_operations!(on_doubles, f64, f64::from_bits, f64::to_bits);

fn approximation(mnemonic: &str) -> Option<Operation> {
    fn of<const N: usize>(each: fn([f32; N]) -> f32) -> Operation {
        Operation::new(move |bits| from_single(flushed(each(bits.map(single).map(flushed)))))
    }
    Some(match mnemonic {
        "sin" => of(|[a]| a.sin()),
        "cos" => of(|[a]| a.cos()),
        "ex2" => of(|[a]| a.exp2()),
        "lg2" => of(|[a]| a.log2()),
        "rcp" => of(|[a]| a.recip()),
        "sqrt" => of(|[a]| a.sqrt()),
        "rsqrt" => of(|[a]| a.sqrt().recip()),
        "div" => of(|[a, b]| a * flushed(b.recip())),
        _ => return None,
    })
}

pub(super) fn find(mnemonic: &str, modifiers: &[&str], bits: u32) -> Option<Operation> {
    match (bits, modifiers) {
        (32, ["approx", "ftz"]) => approximation(mnemonic),
        (32, _) => on_singles(mnemonic, modifiers),
        (64, _) => on_doubles(mnemonic, modifiers),
        _ => None,
    }
}

/// In global memory, that of `f32` flushes subnormal numbers to zero.
pub(super) fn atomic_sum(bits: u32) -> Update {
    Box::new(move |[old, b, _], is_global| match bits {
        32 if is_global => from_single(flushed(flushed(single(old)) + flushed(single(b)))),
        32 => from_single(single(old) + single(b)),
        _ => (f64::from_bits(old) + f64::from_bits(b)).to_bits(),
    })
}
