//! Three-address code on single floats in a device's memory, with which a device does the host's arithmetic between loops.
//!
//! Invariant: each operation gives the bits that the host's would, and a sum has the tree of a reduction.

use hetacc_kernels::cpu::tree::join_leaves;

/// A sum has no more terms.
pub(crate) const MOST_TERMS: usize = 1 << 12;

/// One operation. Its operands and its result are all `f64`s, or all `f32`s.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) operation: Operation,
    pub(crate) is_wide: bool,
    /// An address.
    pub(crate) result: usize,
    pub(crate) operands: [Operand; 2],
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Bits(u64),
    At(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// Of the bits. It makes copies and negations, which keep a NaN's payload.
    Xor,
    /// Of the bits.
    And,
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Of the first operand.
    Root,
    /// Adds to the first operand the total of so many floats, so many bytes apart, of which the second is the first.
    Sum {
        terms: u16,
        stride: u16,
    },
}

impl Instruction {
    pub(crate) fn copy(is_wide: bool, result: usize, source: Operand) -> Instruction {
        Instruction {
            operation: Operation::Xor,
            is_wide,
            result,
            operands: [source, Operand::Bits(0)],
        }
    }

    /// Carries it out on the host's own memory.
    ///
    /// # Safety
    ///
    /// Its addresses are exposed ones of such floats, which nothing else uses meanwhile.
    pub(super) unsafe fn execute(self) {
        macro_rules! execute {
            ($float:ty, $bits:ty) => {{
                let at = std::ptr::with_exposed_provenance_mut::<$float>;
                // SAFETY: each address is that of a float.
                let read = |address| unsafe { at(address).read() };
                let [a, b] = self.operands.map(|operand| match operand {
                    Operand::Bits(bits) => <$float>::from_bits(bits as $bits),
                    Operand::At(address) => read(address),
                });
                let result = match (self.operation, self.operands[1]) {
                    (Operation::Xor, _) => <$float>::from_bits(a.to_bits() ^ b.to_bits()),
                    (Operation::And, _) => <$float>::from_bits(a.to_bits() & b.to_bits()),
                    (Operation::Add, _) => a + b,
                    (Operation::Subtract, _) => a - b,
                    (Operation::Multiply, _) => a * b,
                    (Operation::Divide, _) => a / b,
                    (Operation::Root, _) => a.sqrt(),
                    (Operation::Sum { terms, stride }, Operand::At(first)) => {
                        let each = (first..).step_by(stride.into()).take(terms.into());
                        let sum = hetacc_kernels::fold::Sum::<$float>::default();
                        a + join_leaves(sum, &mut Vec::from_iter(each.map(read)))
                    }
                    (Operation::Sum { .. }, Operand::Bits(_)) => {
                        unreachable!("terms are in memory")
                    }
                };
                // SAFETY: that address is a float's too, which nothing else uses now.
                unsafe { at(self.result).write(result) }
            }};
        }
        match self.is_wide {
            true => execute!(f64, u64),
            false => execute!(f32, u32),
        }
    }
}
