//! Shortens a float's conversion to an unsigned integer, as an index from data needs it.
//!
//! LLVM clamps the result at both ends. The instruction does that itself, and only gets NaN wrong.

use super::line::Line;

/// The float, the integer, zero, and the largest float that the integer holds.
const CONVERSIONS: [[&str; 4]; 4] = [
    ["f32", "32", "0f00000000", "0f4F7FFFFF"],
    ["f32", "64", "0f00000000", "0f5F7FFFFF"],
    ["f64", "32", "0d0000000000000000", "0d41EFFFFFFFE00000"],
    ["f64", "64", "0d0000000000000000", "0d43EFFFFFFFFFFFFF"],
];

/// What can stand for the last of five lines. `ptxas` removes the others if they are then dead.
fn shortened(lines: &[Line<'_>]) -> Option<String> {
    let [_, convert, _, _, last] = lines else {
        return None;
    };
    let (bits, float) = convert.opcode.strip_prefix("cvt.rzi.u")?.split_once('.')?;
    let [.., zero, largest] = CONVERSIONS.iter().find(|own| own[..2] == [float, bits])?;
    let [is_low, raw, floored, is_high, result] = [0, 1, 2, 3, 4].map(|at| lines[at].operands[0]);
    let source = *convert.operands.get(1)?;
    let expected = [
        (format!("setp.ltu.{float}"), vec![is_low, source, zero]),
        (convert.opcode.to_owned(), vec![raw, source]),
        (format!("selp.b{bits}"), vec![floored, "0", raw, is_low]),
        (format!("setp.gt.{float}"), vec![is_high, source, largest]),
        (
            format!("selp.b{bits}"),
            vec![result, "-1", floored, is_high],
        ),
    ];
    let is_it = |(line, (opcode, operands)): (&Line<'_>, &(String, Vec<&str>))| {
        line.opcode == opcode && line.operands == *operands
    };
    // Floats and integers share registers of one size.
    let is_intact = ![raw, floored].contains(&source);
    (is_intact && lines.iter().zip(&expected).all(is_it)).then(|| {
        format!(
            "\t{{ .reg .{float} floored; max.{float} floored, {source}, {zero}; {} {}, floored; }}",
            convert.opcode, last.operands[0]
        )
    })
}

pub(super) fn rewrite(body: String) -> String {
    if !body.contains("cvt.rzi.u") {
        return body;
    }
    let lines = Line::all(&body);
    let each = (0..lines.len()).map(|at| {
        shortened(&lines[at.saturating_sub(4)..=at]).unwrap_or_else(|| lines[at].text.to_owned())
    });
    each.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLAMPED: &str = "\tsetp.ltu.f32 \t%p1, %r1, 0f00000000;\n\tcvt.rzi.u64.f32 \t%rd1, %r1;\n\
        \tselp.b64 \t%rd2, 0, %rd1, %p1;\n\tsetp.gt.f32 \t%p2, %r1, 0f5F7FFFFF;\n\
        \tselp.b64 \t%rd3, -1, %rd2, %p2;";

    #[test]
    fn a_conversion_needs_no_selection() {
        let (kept, _) = CLAMPED.rsplit_once('\n').unwrap();
        let short = "{ .reg .f32 floored; max.f32 floored, %r1, 0f00000000; \
                     cvt.rzi.u64.f32 %rd3, floored; }";
        assert_eq!(rewrite(CLAMPED.into()), format!("{kept}\n\t{short}"));
    }

    #[test]
    fn another_limit_or_operand_is_left_alone() {
        for (from, to) in [("0f5F7FFFFF", "0f437F0000"), ("%p2, %r1", "%p2, %r2")] {
            let other = CLAMPED.replace(from, to);
            assert_eq!(rewrite(other.clone()), other);
        }
    }
}
