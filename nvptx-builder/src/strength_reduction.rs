//! Finds the functions that LLVM 22 may miscompile by straight-line strength reduction.
//!
//! That pass derives one address from another. Where both indices are sign-extended, version 22 takes
//! their difference before the extension, which is wrong if it wraps, as `!flag as usize` does
//! (llvm/llvm-project#204278). Stencils are up to an eighth slower without the pass, so only the
//! functions that have such an index must do without it.

use std::collections::HashSet;

use crate::Compiler;

/// Whether `compiler` has the faulty pass.
pub(crate) fn is_faulty(compiler: &Compiler) -> bool {
    let major = compiler.version_field("LLVM version").split('.').next();
    !major.is_some_and(|major| major.parse().is_ok_and(|major: u32| major >= 23))
}

/// Whether any function of a module of LLVM IR indexes by a sign extension.
pub(crate) fn is_endangered(ir: &str) -> bool {
    ir.split("\ndefine ")
        .skip(1)
        .filter_map(|text| text.split("\n}").next())
        .any(indexes_by_sign_extension)
}

/// Passes each sign extension to 64 bits through a move that LLVM cannot see into, and `ptxas` removes.
pub(crate) fn hide_extensions(ir: &str) -> String {
    let hide = |(number, line): (usize, &str)| match line.split_once(" = sext ") {
        Some((result, operand)) if operand.contains(" to i64") => format!(
            "  %extended.{number} = sext {operand}\n\
             {result} = call i64 asm \"mov.b64 $0, $1;\", \"=l,l\"(i64 %extended.{number})\n"
        ),
        _ => format!("{line}\n"),
    };
    ir.lines().enumerate().map(hide).collect()
}

fn indexes_by_sign_extension(body: &str) -> bool {
    let mut extended = HashSet::new();
    loop {
        let known = extended.len();
        for line in body.lines() {
            let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
            let (Some(result), Some("="), Some(opcode)) =
                (words.next(), words.next(), words.next())
            else {
                continue;
            };
            let mut reads_extended = || words.any(|word| extended.contains(word));
            match opcode {
                "getelementptr" if reads_extended() => return true,
                // An earlier pass takes constants out of an index, and so can bare an extension.
                "add" | "sub" | "or" | "xor" if reads_extended() => extended.insert(result),
                "sext" => extended.insert(result),
                _ => continue,
            };
        }
        // A block may be printed before the one that defines its operands.
        if extended.len() == known {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(lines: &[&str]) -> bool {
        let body = lines.join("\n");
        is_endangered(&format!("\ndefine void @\"f.1\"(ptr %p) {{\n{body}\n}}\n"))
    }

    #[test]
    fn an_extension_counts_only_where_it_reaches_an_index() {
        let extend = "  %wide = sext i1 %flag to i64";
        let offset = "  %next = add nsw i64 %wide, 1";
        let index = "  %at = getelementptr i8, ptr %p, i64 %next";
        assert!(is_found(&[extend, offset, index]));
        assert!(is_found(&[index, offset, extend]));
        assert!(!is_found(&[extend, index]));
        assert!(!is_found(&[&hide_extensions(extend), offset, index]));
        assert!(!is_found(&[&extend.replace("sext", "zext"), offset, index]));
    }
}
