//! Loads a module: places its variables, and turns its functions into steps.
//!
//! All of a module is decoded at once, so an instruction that the simulator does not know is an
//! error even if no thread gets there.

mod builder;
mod decode;
mod flow;
mod product;
mod step;
mod symbols;

use std::ops::Range;

use hetacc_ptx::{Instruction, Item, Module};

use crate::arithmetic::Lanes;
use crate::fault::fail;
use crate::memory::Memory;
use crate::{Fault, Kind};
use builder::Builder;
pub(crate) use step::{Access, Callee, Exchange, FRAME, Register, Source, Special, Step};
use symbols::Globals;

/// What PTX 7.0 allows.
const MOST_PARAMETER_BYTES: usize = 4096;
const MOST_SHARED_BYTES: usize = 48 << 10;

pub(crate) struct Program {
    pub(crate) functions: Vec<Function>,
    /// The size and the address of each shared variable.
    pub(crate) shared: Vec<(usize, u64)>,
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) is_entry: bool,
    /// The most threads that a block may have.
    pub(crate) most_threads: Option<usize>,
    /// Parts of its frame, or for an entry of the launch's parameters.
    pub(crate) parameters: Vec<Range<usize>>,
    pub(crate) results: Vec<Range<usize>>,
    /// The local memory that it takes, which is a multiple of `frame_alignment`.
    pub(crate) frame_bytes: usize,
    pub(crate) frame_alignment: usize,
    pub(crate) registers: usize,
    pub(crate) constants: Vec<Lanes>,
    pub(crate) steps: Vec<Step>,
    /// See [`flow::ranks`].
    pub(crate) ranks: Vec<u32>,
    /// Each instruction, with the first of its steps.
    instructions: Vec<(usize, Instruction)>,
}

impl Function {
    /// For a message.
    pub(crate) fn describe(&self, step: usize) -> String {
        let after = (self.instructions).partition_point(|(first, _)| *first <= step);
        match after.checked_sub(1) {
            Some(index) => format!("`{}` of `{}`", self.instructions[index].1, self.name),
            None => format!("`{}`", self.name),
        }
    }
}

impl Program {
    /// Its global variables become allocations of `device`.
    pub(crate) fn load(ptx: &str, memory: &mut Memory, device: usize) -> Result<Program, Fault> {
        let module: Module = ptx
            .parse()
            .map_err(|error| Fault::new(Kind::Unknown, error))?;
        if module.header.address_size != Some(64) {
            fail!(Unknown, "a module without `.address_size 64`");
        }
        let mut globals = Globals::new(&module, memory, device)?;
        let mut functions = Vec::new();
        for item in &module.items {
            if let Item::Function(function) = item
                && let Some(body) = &function.body
            {
                let mut builder = Builder::new(function, &mut globals);
                decode::body(&mut builder, body)
                    .map_err(|fault| fault.within(format_args!("`{}`", function.name)))?;
                functions.push(builder.finish());
            }
        }
        let shared_bytes: usize = globals.shared.iter().map(|(bytes, _)| bytes).sum();
        if shared_bytes > MOST_SHARED_BYTES {
            fail!(
                Misuse,
                "a module has {shared_bytes} bytes of shared variables"
            );
        }
        let entries = functions.iter().filter(|function| function.is_entry);
        let mut ends = entries.filter_map(|entry| Some(entry.parameters.last()?.end));
        if let Some(bytes) = ends.find(|&bytes| bytes > MOST_PARAMETER_BYTES) {
            fail!(Misuse, "a kernel has {bytes} bytes of parameters");
        }
        let shared = globals.shared;
        Ok(Program { functions, shared })
    }

    /// Enough for any chain of calls in which no function comes twice.
    pub(crate) fn stack_bytes(&self) -> usize {
        let frames = self.functions.iter();
        frames.map(|it| it.frame_bytes + it.frame_alignment).sum()
    }
}
