//! What the rewrites of a function's body share.

use hetacc_ptx::{Operand, Statement, for_each_instruction};

/// The statements that a rewrite has spelled.
pub(super) fn code(text: &str) -> Vec<Statement> {
    hetacc_ptx::statements(text).expect("a rewrite spells valid PTX")
}

/// The same in a block, so that they can take one statement's place and declare registers.
pub(super) fn block(text: &str) -> Statement {
    Statement::Block(code(text))
}

/// Calls `visit` with at least each register that `statement` writes.
pub(super) fn for_each_written<'a>(statement: &'a Statement, visit: &mut dyn FnMut(&'a str)) {
    for_each_instruction(
        std::slice::from_ref(statement),
        &mut |instruction| match instruction.operands.first() {
            None | Some(Operand::Address(_)) => {}
            Some(destination) => destination.for_each_name(visit),
        },
    );
}

/// The registers that the rewrites add to one function.
#[derive(Default)]
pub(super) struct Temporaries {
    singles: usize,
    doubles: usize,
}

impl Temporaries {
    /// A new register for an `f32` or an `f64`.
    pub(super) fn fresh(&mut self, float: &str) -> String {
        let count = match float {
            "f32" => &mut self.singles,
            _ => &mut self.doubles,
        };
        *count += 1;
        format!("%{float}_{}", *count - 1)
    }

    pub(super) fn declare_in(&self, body: &mut Vec<Statement>) {
        for (float, count) in [("f32", self.singles), ("f64", self.doubles)] {
            if count != 0 {
                body.splice(..0, code(&format!(".reg .{float} %{float}_<{count}>;")));
            }
        }
    }
}
