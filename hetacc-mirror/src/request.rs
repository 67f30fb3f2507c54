//! What goes into [`compile`](crate::compile), and what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The roots of hetacc's own device crates, all of edition 2024.
#[derive(Clone, Debug)]
pub struct Support {
    /// The `no_std` crate `hetacc_kernels`.
    pub kernels: PathBuf,
    /// The `cfg`s that its build script set for the host.
    pub kernels_cfgs: &'static [&'static str],
    /// The stand-in for `std`. It can name `hetacc_kernels` and `alloc`. Its global allocator calls
    /// the undefined symbol `hetacc_allocate`, and its `ptr::eq` calls `hetacc_compare_addresses`.
    pub std: PathBuf,
    /// The device's `hetacc`. It can name `hetacc_kernels`, `std` and `hetacc_macros`.
    pub facade: PathBuf,
}

/// One marked function, or one marked loop in an unmarked function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// How the names of its entries start.
    pub entry_prefix: String,
    /// A hash of its own tokens and types, without line numbers.
    pub key: String,
    /// Its file, as `Span::file` gives it.
    pub file: String,
    /// Its lines.
    pub lines: RangeInclusive<usize>,
    /// The identifiers that its loops and their types mention.
    pub names: BTreeSet<String>,
}

/// A request's kernels, or why it has none.
pub type Outcome = Result<Vec<Kernel>, Vec<Refusal>>;

/// One entry, as a module of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// The entry's name after the request's prefix.
    pub suffix: String,
    /// The module, in which the entry is named `kernel`.
    pub ptx: String,
    /// The functions and variables that it reaches, under their linker names.
    pub symbols: BTreeSet<String>,
    /// The size of its parameters.
    pub parameter_bytes: usize,
    /// What a thread keeps outside registers.
    pub private_bytes: usize,
    /// The stack that a thread needs, or zero if the driver can work that out.
    pub stack_bytes: usize,
    /// Whether any of its code panics.
    pub can_panic: bool,
    /// What its inline assembly moves to registers with names, by those names.
    pub constants: BTreeMap<String, i64>,
    /// How the source has moved since the module was compiled.
    pub line_shifts: Vec<LineShift>,
}

/// Maps lines in the panic locations of a cached module to the lines of today's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineShift {
    /// The file, as a panic location names it.
    pub file: String,
    /// The first line that moved, as the module numbers it.
    pub first: u32,
    /// The last one.
    pub last: u32,
    /// What to add.
    pub by: i32,
}

/// Something that keeps a request from running on the device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// The user's file, as `Span::file` gives it.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
    /// What to write instead. Without it, hetacc does not know the loop to be at fault: the
    /// toolchain may be.
    pub help: Option<String>,
    /// The line and column in the marked function that lead there, if known.
    pub called_from: Option<(usize, usize)>,
}

impl Request {
    pub(crate) fn overlaps(&self, file: &str, lines: &RangeInclusive<usize>) -> bool {
        self.file == file && lines.start() <= self.lines.end() && self.lines.start() <= lines.end()
    }
}
