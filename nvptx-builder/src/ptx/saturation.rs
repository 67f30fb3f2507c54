//! Shortens a float's conversion to an unsigned integer, as an index from data needs it.
//!
//! LLVM clamps the result at both ends. The instruction does that itself, and only gets NaN wrong.

use hetacc_ptx::Statement;

use super::code::{block, code};

/// The float, the integer, zero, and the largest float that the integer holds.
const CONVERSIONS: [[&str; 4]; 4] = [
    ["f32", "32", "0f00000000", "0f4F7FFFFF"],
    ["f32", "64", "0f00000000", "0f5F7FFFFF"],
    ["f64", "32", "0d0000000000000000", "0d41EFFFFFFFE00000"],
    ["f64", "64", "0d0000000000000000", "0d43EFFFFFFFFFFFFF"],
];

/// What can stand for the last of five statements. `ptxas` removes the others if they are then dead.
fn shortened(five: &[Statement]) -> Option<Statement> {
    let (convert, [_, source]) = five[1].unguarded()? else {
        return None;
    };
    let (bits, float) = convert.strip_prefix("cvt.rzi.u")?.split_once('.')?;
    let [.., zero, largest] = CONVERSIONS.iter().find(|row| row[..2] == [float, bits])?;
    let destination = |at: usize| five[at].unguarded()?.1.first();
    let is_low = destination(0)?;
    let raw = destination(1)?;
    let floored = destination(2)?;
    let is_high = destination(3)?;
    let result = destination(4)?;
    let expected = code(&format!(
        "setp.ltu.{float} {is_low}, {source}, {zero};
         {convert} {raw}, {source};
         selp.b{bits} {floored}, 0, {raw}, {is_low};
         setp.gt.{float} {is_high}, {source}, {largest};
         selp.b{bits} {result}, -1, {floored}, {is_high};"
    ));
    // Floats and integers share registers of one size.
    let is_intact = ![raw, floored].contains(&source);
    (is_intact && five == expected).then(|| {
        block(&format!(
            ".reg .{float} floored; max.{float} floored, {source}, {zero}; {convert} {result}, floored;"
        ))
    })
}

pub(super) fn rewrite(body: &mut [Statement]) {
    for last in 4..body.len() {
        if let Some(shorter) = shortened(&body[last - 4..=last]) {
            body[last] = shorter;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLAMPED: &str = "\tsetp.ltu.f32 \t%p1, %r1, 0f00000000;\n\tcvt.rzi.u64.f32 \t%rd1, %r1;\n\
        \tselp.b64 \t%rd2, 0, %rd1, %p1;\n\tsetp.gt.f32 \t%p2, %r1, 0f5F7FFFFF;\n\
        \tselp.b64 \t%rd3, -1, %rd2, %p2;";

    fn rewritten(text: &str) -> Vec<Statement> {
        let mut body = code(text);
        rewrite(&mut body);
        body
    }

    #[test]
    fn a_conversion_needs_no_selection() {
        let (kept, _) = CLAMPED.rsplit_once('\n').unwrap();
        let short = "{ .reg .f32 floored; max.f32 floored, %r1, 0f00000000; \
                     cvt.rzi.u64.f32 %rd3, floored; }";
        assert_eq!(rewritten(CLAMPED), code(&format!("{kept} {short}")));
    }

    #[test]
    fn another_limit_or_operand_is_left_alone() {
        for (from, to) in [("0f5F7FFFFF", "0f437F0000"), ("%p2, %r1", "%p2, %r2")] {
            let other = CLAMPED.replace(from, to);
            assert_eq!(rewritten(&other), code(&other));
        }
    }
}
