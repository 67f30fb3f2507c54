//! What the device math needs: each constant and polynomial, and how it is defined.

use crate::number::{Big, Format, WORKING_BITS, big, round, truncate};
use crate::remez::{Fit, Goal, fit};

/// One constant of the generated trait.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) doc: &'static str,
    pub(crate) value: Value,
}

pub(crate) enum Value {
    Scalar(Big),
    /// A leading part, and the rest.
    Pair(Big, Big),
    Parts([Big; 3]),
    Polynomial(Fit),
}

/// Half of `ln(2)`, and room for a nearest integer that is taken from a rounded product.
const EXP_RANGE: [f64; 2] = [-0.3467, 0.3467];
/// The square of `pi/4`, with the same room.
const SQUARED_ANGLES: [f64; 2] = [0.0, 0.6225];
/// From `sqrt(1/2) - 1` to `sqrt(2) - 1`.
const LN_RANGE: [f64; 2] = [-0.2929, 0.4143];
/// The squares of `2f / (2 + f)` for `f` in that range.
const PRECISE_LN_RANGE: [f64; 2] = [0.0, 0.1178];
/// Above this, `1 - 2 / (e^2x + 1)` cancels little.
const TANH_LIMIT: f64 = 0.75;

pub(crate) fn entries(format: Format) -> impl Iterator<Item = Entry> {
    constants(format).into_iter().chain(polynomials(format))
}

fn constants(format: Format) -> Vec<Entry> {
    let entry = |name, doc, value| Entry { name, doc, value };
    let split = |x: Big, bits| Value::Pair(round(&x, bits), &x - round(&x, bits));
    let pair = |x| split(x, format.precision());
    let short = |x| split(x, format.precision() - format.exponent_bits());
    let ln_2 = big(2.0).ln();
    let ln_10 = big(10.0).ln();
    let half_pi = Big::pi(WORKING_BITS) / 2u8;
    let mut rest = half_pi.clone();
    let parts = [(); 3].map(|()| {
        let part = truncate(&rest, format.precision());
        rest -= &part;
        part
    });
    vec![
        entry("LN_2", "`ln(2)`.", pair(ln_2.clone())),
        entry(
            "SHORT_LN_2",
            "`ln(2)`, whose high part times any exponent is exact.",
            short(ln_2.clone()),
        ),
        entry(
            "SHORT_LOG10_2",
            "`log10(2)`, split likewise.",
            short(&ln_2 / &ln_10),
        ),
        entry("LOG2_E", "`log2(e)`.", pair(1 / ln_2)),
        entry("LOG10_E", "`log10(e)`.", pair(1 / ln_10)),
        entry("TWELFTH", "`1/12`.", pair(1 / big(12.0))),
        entry("FRAC_2_PI", "`2/pi`.", Value::Scalar(1 / &half_pi)),
        entry("FRAC_PI_2", "`pi/2`.", pair(half_pi)),
        entry(
            "FRAC_PI_2_PARTS",
            "`pi/2` as a sum of positive parts.",
            Value::Parts(parts),
        ),
        entry(
            "TANH_LIMIT",
            "The largest `x` that `TANH` serves.",
            Value::Scalar(big(TANH_LIMIT)),
        ),
    ]
}

fn polynomials(format: Format) -> Vec<Entry> {
    let entry = |name, doc, range, terms: [usize; 2], goal: fn(&Big) -> Goal| {
        let fit = fit(goal, range, format.choose(terms), format.precision());
        Entry {
            name,
            doc,
            value: Value::Polynomial(fit),
        }
    };
    vec![
        entry(
            "EXP",
            "`e^x = 1 + x + x^2 P(x)`.",
            EXP_RANGE,
            [5, 10],
            |x| relative(x.exp(), 1 + x, x * x),
        ),
        entry("EXP2", "`2^x = 1 + x P(x)`.", [-0.5, 0.5], [6, 11], |x| {
            relative((x * big(2.0).ln()).exp(), big(1.0), x.clone())
        }),
        entry(
            "LN",
            "`ln(1 + x) = x + x^2 P(x)`.",
            LN_RANGE,
            [9, 21],
            |x| relative(x.ln_1p(), x.clone(), x * x),
        ),
        entry(
            "PRECISE_LN",
            "`2 atanh(x/2) = x + x^3/12 + x^5 P(x^2)`.",
            PRECISE_LN_RANGE,
            [3, 7],
            |z| {
                let x = z.sqrt();
                relative((&x / 2u8).atanh() * 2, &x + &x * z / 12, x * z * z)
            },
        ),
        entry(
            "SIN",
            "`sin(x) = x + x^3 P(x^2)`.",
            SQUARED_ANGLES,
            [3, 6],
            |z| odd(Big::sin, z),
        ),
        entry(
            "COS",
            "`cos(x) = 1 + x^2 P(x^2)`.",
            SQUARED_ANGLES,
            [4, 7],
            |z| relative(z.sqrt().cos(), big(1.0), z.clone()),
        ),
        entry(
            "TAN",
            "`tan(x) = x + x^3 P(x^2)`.",
            SQUARED_ANGLES,
            [6, 14],
            |z| odd(Big::tan, z),
        ),
        entry(
            "ASIN",
            "`asin(x) = x + x^3 P(x^2)`.",
            [0.0, 0.25],
            [5, 12],
            |z| odd(Big::asin, z),
        ),
        entry(
            "ATAN",
            "`atan(x) = x + x^3 P(x^2)`.",
            [0.0, 1.0],
            [9, 20],
            |z| odd(Big::atan, z),
        ),
        entry(
            "SINH",
            "`sinh(x) = x + x^3 P(x^2)`.",
            [0.0, 1.0],
            [4, 7],
            |z| odd(Big::sinh, z),
        ),
        entry(
            "TANH",
            "`tanh(x) = x + x^3 P(x^2)`.",
            [0.0, TANH_LIMIT * TANH_LIMIT],
            [6, 13],
            |z| odd(Big::tanh, z),
        ),
    ]
}

/// The goal for `P` in `exact = head + factor * P`, such that the error is relative to `exact`.
fn relative(exact: Big, head: Big, factor: Big) -> Goal {
    let weight = &factor / &exact;
    Goal {
        value: (exact - head) / factor,
        weight: weight.sign() * weight,
    }
}

/// The goal for `P` in `function(x) = x + x^3 P(x^2)`.
fn odd(function: fn(&Big) -> Big, square: &Big) -> Goal {
    let x = square.sqrt();
    relative(function(&x), x.clone(), x * square)
}
