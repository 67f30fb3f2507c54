//! What an x86 host's code asks of its processor, in IR that any target can run.
//!
//! Most of `std::arch` is plain vector arithmetic already. The rest are intrinsics, and those that have
//! an exact meaning are defined here. An approximation such as `rsqrt` differs between processors, so
//! it stays an unknown call.

use nvptx_builder::ptx::demangle;

const PREFIX: &str = "llvm.x86.";
/// The predicates of `cmpps`, by their numbers.
const PREDICATES: &str = "oeq olt ole uno une uge ugt ord ueq ult ule false one oge ogt true";

/// What [`definitions`] would call a symbol that is the processor's.
pub(crate) fn stand_in(symbol: &str) -> Option<String> {
    if symbol.contains("CACHE") && demangle(symbol).ends_with("std_detect::detect::cache::CACHE") {
        return Some("x86.features".to_owned());
    }
    let name = format!("x86.{}", symbol.strip_prefix(PREFIX)?);
    // Any other keeps its name, since only an intrinsic may have its attributes.
    definitions().contains(&format!("@{name}(")).then_some(name)
}

/// A module with them all.
pub(crate) fn definitions() -> String {
    // Each word of `is_x86_feature_detected!` says that it is known, and has no feature. That is the
    // answer of the oldest processor that the program supports.
    let known = vec![format!("i64 {}", i64::MIN); 4].join(", ");
    let mut module = format!("@x86.features = constant [4 x i64] [{known}]\n");
    for (set, suffix, lanes, float, bits) in [
        ("sse", "ps", 4, "float", 32),
        ("sse2", "pd", 2, "double", 64),
    ] {
        let [ty, mask, integers] =
            [float, "i1", &format!("i{bits}")].map(|it| format!("<{lanes} x {it}>"));
        // With a NaN, or with two zeros, both give their second operand.
        for (name, predicate) in [("min", "olt"), ("max", "ogt")] {
            module += &format!(
                "define {ty} @x86.{set}.{name}.{suffix}({ty} %a, {ty} %b) {{
                    %is_a = fcmp {predicate} {ty} %a, %b
                    %result = select {mask} %is_a, {ty} %a, {ty} %b
                    ret {ty} %result
                }}\n"
            );
        }
        module += &format!(
            "define {ty} @x86.{set}.cmp.{suffix}({ty} %a, {ty} %b, i8 %number) {{\n%low = and i8 %number, 15\n"
        );
        let mut holds = "zeroinitializer".to_owned();
        for (number, predicate) in PREDICATES.split(' ').enumerate() {
            module += &format!(
                "%is.{number} = icmp eq i8 %low, {number}
                %its.{number} = fcmp {predicate} {ty} %a, %b
                %holds.{number} = select i1 %is.{number}, {mask} %its.{number}, {mask} {holds}\n"
            );
            holds = format!("%holds.{number}");
        }
        module += &format!(
            "%bits = sext {mask} {holds} to {integers}
            %result = bitcast {integers} %bits to {ty}
            ret {ty} %result
            }}\n"
        );
    }
    // What does not fit, and a NaN, becomes the lowest integer.
    module
        + "define <4 x i32> @x86.sse2.cvttps2dq(<4 x float> %a) {
            %size = call <4 x float> @llvm.fabs.v4f32(<4 x float> %a)
            %fits = fcmp olt <4 x float> %size, splat (float 2147483648.0)
            %whole = fptosi <4 x float> %a to <4 x i32>
            %result = select <4 x i1> %fits, <4 x i32> %whole, <4 x i32> splat (i32 -2147483648)
            ret <4 x i32> %result
        }"
}
