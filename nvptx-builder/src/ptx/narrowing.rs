//! Spells out the truncation in a store of a register's low bits.
//!
//! Where a float instruction has written that register, `ptxas` 13.0 stores the float's value
//! as an integer, and not its bits. LLVM has such stores for `to_bits() as u8`, and for packed structs.

use hetacc_ptx::{Operand, Statement};

use super::code::block;

fn spelled_out(statement: &Statement) -> Option<Statement> {
    let (opcode, [address, Operand::Name(source)]) = statement.unguarded()? else {
        return None;
    };
    let (_, kind) = opcode.strip_prefix("st.").and(opcode.rsplit_once('.'))?;
    let stored: u32 = kind.strip_prefix(['b', 'u', 's'])?.parse().ok()?;
    let held = match source.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "%r" => 32,
        "%rd" => 64,
        _ => return None,
    };
    // There are no registers of one byte.
    let low = stored.max(16);
    (stored < held).then(|| {
        block(&format!(
            ".reg .b{low} low; cvt.u{low}.u{held} low, {source}; {opcode} {address}, low;"
        ))
    })
}

pub(super) fn rewrite(body: &mut [Statement]) {
    for statement in body {
        if let Statement::Block(inner) = statement {
            rewrite(inner);
        } else if let Some(longer) = spelled_out(statement) {
            *statement = longer;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::code::code;

    fn rewritten(text: &str) -> Vec<Statement> {
        let mut body = code(text);
        rewrite(&mut body);
        body
    }

    #[test]
    fn only_a_store_of_fewer_bits_than_its_register_has_is_changed() {
        assert_eq!(
            rewritten("st.global.b8 [%rd3+11], %r4; { st.b32 [%rd3], %rd5; }"),
            code(
                "{ .reg .b16 low; cvt.u16.u32 low, %r4; st.global.b8 [%rd3+11], low; }
                 {{ .reg .b32 low; cvt.u32.u64 low, %rd5; st.b32 [%rd3], low; }}"
            )
        );
        let whole = "st.b32 [%rd1], %r1; st.b8 [%rd1], %rs1; st.b8 [%rd1], 0; st.v2.b32 [%rd1], {%r1, %r2};";
        assert_eq!(rewritten(whole), code(whole));
    }
}
