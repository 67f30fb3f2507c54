//! Floats that only a device has: the totals of loops, and what the host's code makes of them and of single elements.
//!
//! Invariant: a register is used in one stream alone, so it can be handed out again as soon as the host lets go of it.

use super::Stream;
use super::transfer::{self, Host};
use crate::backend::scalar::{Instruction, MOST_TERMS, Operand, Operation};
use crate::backend::{Direction, Failure};
use crate::support::sync::Lock;
use hetacc_kernels::grid::Grid;
use std::cell::OnceCell;
use std::iter::once;
use std::ptr;

const REGISTER_BYTES: usize = size_of::<u64>();
const REGISTERS_AT_ONCE: usize = 64;
/// A loop with more variables gives its totals to the host.
const MOST_SUMS: usize = 4;

/// One float, from the place in its stream at which it was made.
pub(crate) struct Register {
    pub(crate) stream: &'static Stream,
    address: usize,
    is_wide: bool,
    fetched: OnceCell<u64>,
}

/// A float's bits, or the register that has them.
#[derive(Clone, Copy)]
pub(crate) enum Value<'r> {
    Bits(u64),
    In(&'r Register),
}

impl Value<'_> {
    pub(crate) fn operand(self, stream: &Stream) -> Operand {
        match self {
            Value::Bits(bits) => Operand::Bits(bits),
            Value::In(register) if register.stream.is(stream) => Operand::At(register.address),
            Value::In(register) => Operand::Bits(register.fetch()),
        }
    }
}

impl Register {
    /// Queues the instruction that `make` gives for its address.
    ///
    /// # Safety
    ///
    /// As for [`compute`](crate::backend::RawStream::compute), in its operands.
    pub(crate) unsafe fn new(
        stream: &'static Stream,
        make: impl FnOnce(usize) -> Instruction,
    ) -> Result<Register, Failure> {
        let address = take(
            stream,
            &stream.idle_registers,
            REGISTER_BYTES,
            REGISTERS_AT_ONCE,
        )?;
        let instruction = make(address);
        let register = Register {
            stream,
            address,
            is_wide: instruction.is_wide,
            fetched: OnceCell::new(),
        };
        // SAFETY: the register's earlier uses came earlier in this stream.
        unsafe { stream.raw.compute(instruction) }.map(|()| register)
    }

    /// The result of an operation other than a sum, in this one's stream. Registers among the operands are as wide as it is.
    pub(crate) fn apply(&self, operation: Operation, operands: [Value<'_>; 2]) -> Register {
        assert!(
            !matches!(operation, Operation::Sum { .. }),
            "a register is no run of terms"
        );
        let Register {
            stream, is_wide, ..
        } = *self;
        let operands = operands.map(|it| it.operand(stream));
        // SAFETY: each address is that of a register of this stream's.
        let made = unsafe {
            Register::new(stream, |result| Instruction {
                operation,
                is_wide,
                result,
                operands,
            })
        };
        stream.device.expect(made)
    }

    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// Its bits, once the host has them.
    pub(crate) fn known(&self) -> Option<u64> {
        self.fetched.get().copied()
    }

    /// Waits for its bits.
    pub(crate) fn fetch(&self) -> u64 {
        *self.on_host()
    }

    /// The same, where they start a word that stays as long as this does.
    pub(crate) fn on_host(&self) -> &u64 {
        self.fetched.get_or_init(|| {
            let mut bits = 0_u64;
            let host = Host {
                first: (&raw mut bits).cast(),
                element_bytes: if self.is_wide {
                    size_of::<f64>()
                } else {
                    size_of::<f32>()
                },
                is_pinned: false,
                strided: None,
            };
            let copy = host.transfer(ptr::with_exposed_provenance_mut(self.address), 0..1);
            // SAFETY: the register was written earlier in this stream, and the host's side is finished on return.
            let copied = unsafe { transfer::copy(self.stream, Direction::Down, once(copy)) };
            self.stream
                .device
                .expect(copied.and_then(|()| self.stream.wait()));
            bits
        })
    }
}

impl Drop for Register {
    fn drop(&mut self) {
        self.stream.idle_registers.lock().push(self.address);
    }
}

/// Room for the totals of a launch's parts, each of which is a few floats of one type.
pub(crate) struct Terms {
    stream: &'static Stream,
    address: usize,
    parts: u16,
    sums: usize,
    float_bytes: usize,
}

impl Terms {
    /// `None` unless an instruction can join them as the host would.
    pub(crate) fn new(
        stream: &'static Stream,
        grid: &Grid,
        sums: usize,
        float_bytes: usize,
    ) -> Option<Terms> {
        let fits = grid.is_one_run()
            && grid.parts() as usize <= MOST_TERMS
            && (1..=MOST_SUMS).contains(&sums);
        let bytes = MOST_TERMS * MOST_SUMS * REGISTER_BYTES;
        let address = fits.then(|| take(stream, &stream.idle_terms, bytes, 1).ok())??;
        Some(Terms {
            stream,
            address,
            parts: grid.parts() as u16,
            sums,
            float_bytes,
        })
    }

    pub(crate) fn first(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }

    /// The float with these bits, plus the sum with this number.
    ///
    /// # Safety
    ///
    /// A launch in this stream has written the terms.
    pub(crate) unsafe fn total(&self, sum: usize, start: u64) -> Result<Register, Failure> {
        assert!(sum < self.sums);
        let instruction = |result| Instruction {
            operation: Operation::Sum {
                terms: self.parts,
                stride: (self.sums * self.float_bytes) as u16,
            },
            is_wide: self.float_bytes == size_of::<f64>(),
            result,
            operands: [
                Operand::Bits(start),
                Operand::At(self.address + sum * self.float_bytes),
            ],
        };
        // SAFETY: the terms lie in this room, and have been written.
        unsafe { Register::new(self.stream, instruction) }
    }
}

impl Drop for Terms {
    fn drop(&mut self) {
        self.stream.idle_terms.lock().push(self.address);
    }
}

/// One of the idle pieces of this size. Where there is none, so many are allocated.
fn take(
    stream: &Stream,
    idle: &Lock<Vec<usize>>,
    bytes: usize,
    count: usize,
) -> Result<usize, Failure> {
    let mut idle = idle.lock();
    if idle.is_empty() {
        let first = stream.raw.allocate(bytes * count)?;
        // SAFETY: the memory is new. A launch that is cancelled leaves it as it is, for a sum to read.
        unsafe { stream.raw.clear(first, bytes * count) }?;
        idle.extend((first.expose_provenance()..).step_by(bytes).take(count));
    }
    Ok(idle.pop().expect("some have just been added"))
}
