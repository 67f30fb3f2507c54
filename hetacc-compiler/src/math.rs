//! The float functions that a host gets from its C library, and a device from `hetacc-kernels`.
//!
//! rustc asks for one either by its C name or as an intrinsic of LLVM's, and that differs between versions.

/// Its name in C for `f64`, its name in `hetacc_kernels::math`, and its parameters, of which `F` is the float.
/// `B` is the module for that float.
const FUNCTIONS: [(&str, &str, &str); 28] = [
    ("acos", "acos", "x: F"),
    ("acosh", "acosh", "x: F"),
    ("asin", "asin", "x: F"),
    ("asinh", "asinh", "x: F"),
    ("atan", "atan", "x: F"),
    ("atan2", "atan2", "x: F, y: F"),
    ("atanh", "atanh", "x: F"),
    ("cbrt", "cbrt", "x: F"),
    ("cos", "cos", "x: F"),
    ("cosh", "cosh", "x: F"),
    ("exp", "exp", "x: F"),
    ("exp2", "exp2", "x: F"),
    ("expm1", "exp_m1", "x: F"),
    ("fdim", "abs_sub", "x: F, y: F"),
    ("hypot", "hypot", "x: F, y: F"),
    ("log", "ln", "x: F"),
    ("log10", "log10", "x: F"),
    ("log1p", "ln_1p", "x: F"),
    ("log2", "log2", "x: F"),
    // C has none, and reserves this name.
    ("_Log", "log", "x: F, base: F"),
    ("pow", "powf", "x: F, y: F"),
    ("powi", "powi", "x: F, n: i32"),
    ("round", "B::round", "x: F"),
    ("sin", "sin", "x: F"),
    ("sinh", "sinh", "x: F"),
    ("tan", "tan", "x: F"),
    ("tanh", "tanh", "x: F"),
    // The builder takes any other truncation for part of a `%`.
    ("trunc", "B::trunc", "x: F"),
];

/// What takes the place of the conversions of the crate `half`, on a CPU too. Each has that name there and in `hetacc_kernels::math`,
/// after [`CONVERSION`].
pub(crate) const CONVERSIONS: [(&str, Number, Number); 3] = [
    ("f16_to_f32", BITS, SINGLE),
    ("bf16_to_f32", BITS, SINGLE),
    ("f32_to_f16", SINGLE, BITS),
];
pub(crate) const CONVERSION: &str = "hetacc_half_";

/// A type's name in Rust and in IR.
type Number = [&'static str; 2];
const BITS: Number = ["u16", "i16"];
const SINGLE: Number = ["f32", "float"];

/// The name that [`source`] gives to what a host's module calls `symbol`.
pub(crate) fn stand_in(symbol: &str) -> Option<String> {
    if symbol.starts_with(CONVERSION) {
        return Some(symbol.to_owned());
    }
    let is_known = |name: &str| FUNCTIONS.iter().any(|(known, ..)| *known == name);
    let (name, float) = match Vec::from_iter(symbol.split('.'))[..] {
        ["llvm", name, float @ ("f32" | "f64"), ..] => (name, float),
        [name] if is_known(name) => (name, "f64"),
        [name] => (name.strip_suffix('f')?, "f32"),
        _ => return None,
    };
    is_known(name).then(|| format!("hetacc_{name}_{float}"))
}

/// A crate for the device that defines them all.
pub(crate) fn source() -> String {
    let mut source = format!("#![no_std]\n{}", conversions());
    for (name, rust_name, parameters) in FUNCTIONS {
        let arguments = parameters.replace(": F", "").replace(": i32", "");
        for float in ["f32", "f64"] {
            let rust_name = rust_name.replace('B', &float.replace('f', "binary"));
            source += &format!(
                "#[unsafe(no_mangle)] pub extern \"C\" fn hetacc_{name}_{float}({}) -> {float} {{ \
                 hetacc_kernels::math::{rust_name}({arguments}) }}\n",
                parameters.replace('F', float),
            );
        }
    }
    source
}

/// The definitions of the [`CONVERSIONS`].
pub(crate) fn conversions() -> String {
    String::from_iter(CONVERSIONS.map(|(name, [from, _], [to, _])| {
        format!("#[unsafe(no_mangle)] pub extern \"C\" fn {CONVERSION}{name}(x: {from}) -> {to} {{ hetacc_kernels::math::{name}(x) }}\n")
    }))
}
